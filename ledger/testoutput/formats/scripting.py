"""Python's runners other than pytest, and those of Ruby, PHP, Elixir and Perl."""

from ..marks import Format, Needs, Rule, Sign

_RAN = r"Ran (?P<total>\d++) tests? in \d[\d.]*+s\n"
_DETAILS = r"\((?P<counts>[a-z ]++=\d++(?>(?:, [a-z ]++=\d++)*))\)"
_TEST = r"\w++ \([\w.]++\)"

_UNITTEST = Format(
    ("unittest", "django"),
    ("Ran ", "FAILED (", ") ... ", "FAIL: test", "ERROR: test", "NO TESTS RAN"),
    # A test's own buffered output can land between the two lines of the summary.
    Rule(
        Sign.SUMMARY,
        rf"{_RAN}(?:(?!Ran \d).*+\n){{0,8}}?(?:OK|PASSED|NO TESTS RAN|(?P<broken>FAILED))(?: {_DETAILS})?$",
    ),
    Rule(Sign.BROKEN, r"FAILED \((?:failures|errors|unexpected successes|skipped)=\d"),
    Rule(Sign.EMPTY, r"NO TESTS RAN\b|Ran 0 tests in \d"),
    Rule(Sign.ABORT, r"Ran \d++ tests? in \d[\d.]*+s$"),
    Rule(Sign.PARTIAL, r"OK(?: \([a-z ]++=\d.*+)?$", Needs.THIS_RUNNER),
    Rule(Sign.FAIL, rf"(?:======++\n)?(?:FAIL|ERROR): (?P<name>test{_TEST}|\S++ \(unittest\.loader\.[\w.]++\))"),
    Rule(Sign.FAIL, rf"======++\n(?:FAIL|ERROR): (?P<name>{_TEST})"),
    Rule(Sign.FAIL, rf"(?P<name>{_TEST}) \.\.\. (?:FAIL|ERROR)$"),
    Rule(Sign.PASS, rf"{_TEST} \.\.\. ok$"),
    Rule(Sign.TRACE, r"(?:Creating|Destroying) test database for alias |Testing against Django ", Needs.THIS_RUNNER),
    Rule(Sign.TRACE, r"Found \d++ test\(s\)\.$", Needs.THIS_RUNNER),
)

_SYMPY = Format(
    ("sympy",),
    ("test process starts", "tests finished: "),
    Rule(Sign.BEGIN, r"=++ test process starts =++$"),
    # The summary wraps at the terminal's width.
    Rule(Sign.SUMMARY, r"=* *+tests finished: (?P<counts>\d++ passed.*+(?:(?<!seconds)(?<!=)\n.*+)?)"),
    Rule(Sign.FAIL, r"\S+?\.py\[\d++\] .*\[FAIL\]$"),
    Rule(Sign.NAME, r"_*+ (?P<name>\S+?\.py:\w++) _*+$"),
    Rule(Sign.BROKEN, r"DO \*NOT\* COMMIT!$", Needs.THIS_RUNNER),
)

_DOCTEST = Format(
    ("doctest",),
    ("***Test Failed***", "Test passed."),
    Rule(Sign.SUMMARY, r"(?P<passed>\d++) passed(?: and 0 failed)?\.\nTest passed\.$"),
    Rule(Sign.BROKEN, r"\*\*\*Test Failed\*\*\* \d++ failure"),
)

_RSPEC = Format(
    ("rspec",),
    ("1 example, ", " examples, ", "rspec ./"),
    Rule(
        Sign.SUMMARY,
        r"(?P<counts>\d++ examples?, \d++ failures?(?:, \d++ pending)?)(?P<broken>, \d++ errors? occurred .*+)?$",
    ),
    Rule(Sign.FAIL, r"rspec '?(?P<name>\./\S+?)'? # "),
    Rule(Sign.ABORT, r"RSpec is shutting down and will print the summary"),
)

_MINITEST = Format(
    ("minitest",),
    (" assertions, ",),
    Rule(Sign.SUMMARY, r"(?P<counts>\d++ (?:runs|tests), \d++ assertions, \d++ failures, \d++ errors.*+)"),
    Rule(Sign.NAME, r"(?P<name>[A-Z][\w:]*+#test_[^\s:]++)(?: \[.*\])?:$"),
    Rule(Sign.ABORT, r"Interrupted\. Exiting\.\.\.$", Needs.THIS_RUNNER),
)

_PHPUNIT = Format(
    ("phpunit",),
    ("PHPUnit ", "OK (", ", Assertions: ", "No tests executed!", " assertions)"),
    Rule(Sign.SUMMARY, r"OK \((?P<passed>\d++) tests?, \d++ assertions?\)$"),
    Rule(Sign.SUMMARY, r"(?P<counts>Tests: \d++, Assertions: \d++.*+)"),
    Rule(Sign.SUMMARY, r" *+Tests: ++(?P<counts>\d++ \w++(?>(?:, \d++ \w++)*)) \(\d++ assertions\)$"),  # Pest
    Rule(Sign.EMPTY, r"No tests executed!$"),
    Rule(Sign.NAME, r"\d++\) (?P<name>[\w\\]++::\w++)"),
    Rule(Sign.TRACE, r"PHPUnit \d\S*+ by .*+\n\n(?:Runtime|[.FESIRW]++ )"),
)

_EXUNIT = Format(
    ("exunit",),
    tuple(f"{digit} failure" for digit in range(10)),
    Rule(
        Sign.SUMMARY,
        r"(?P<counts>(?:\d++ (?:doctests?|propert(?:y|ies)|tests?), ){1,3}\d++ failures?"
        r"(?>(?:, \d++ (?:skipped|excluded))*))"
        r"(?P<broken>, \d++ invalid.*+)?(?: \(\d++ excluded\))?$",
    ),
    Rule(Sign.NAME, r" ++\d++\) (?P<name>test .++)"),
)

_PROVE = Format(
    ("prove",),
    (", Tests=",),
    Rule(Sign.SUMMARY, r"Files=\d++, Tests=(?P<total>\d++),.*+\nResult: (?:PASS|NOTESTS)$"),
    Rule(Sign.BROKEN, r"Files=\d++, Tests=\d++,.*+\nResult: FAIL$"),
)

FORMATS = (_UNITTEST, _SYMPY, _DOCTEST, _RSPEC, _MINITEST, _PHPUNIT, _EXUNIT, _PROVE)
