"""Python's runners other than pytest."""

from ..fold import fold
from ..marks import Format, Needs, Rule, Sign

_RAN = r"Ran (?P<total>\d++) tests? in \d[\d.]*+s\n"
_DETAILS = r"\((?P<counts>[a-z ]++=\d++(?:, [a-z ]++=\d++)*+)\)"
_TEST = r"\w++ \([\w.]++\)"

_UNITTEST = Format(
    ("unittest", "django"),
    ("Ran ", "FAILED (", ") ... ", "FAIL: test", "ERROR: test", "NO TESTS RAN"),
    (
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
        Rule(
            Sign.TRACE, r"(?:Creating|Destroying) test database for alias |Testing against Django ", Needs.THIS_RUNNER
        ),
        Rule(Sign.TRACE, r"Found \d++ test\(s\)\.$", Needs.THIS_RUNNER),
    ),
    fold,
)

_SYMPY = Format(
    ("sympy",),
    ("test process starts", "tests finished: "),
    (
        Rule(Sign.BEGIN, r"=++ test process starts =++$"),
        # The summary wraps at the terminal's width.
        Rule(Sign.SUMMARY, r"=* *+tests finished: (?P<counts>\d++ passed.*+(?:(?<!seconds)(?<!=)\n.*+)?)"),
        Rule(Sign.FAIL, r"\S+?\.py\[\d++\] .*\[FAIL\]$"),
        Rule(Sign.NAME, r"_*+ (?P<name>\S+?\.py:\w++) _*+$"),
        Rule(Sign.BROKEN, r"DO \*NOT\* COMMIT!$", Needs.THIS_RUNNER),
    ),
    fold,
)

_DOCTEST = Format(
    ("doctest",),
    ("***Test Failed***", "Test passed."),
    (
        Rule(Sign.SUMMARY, r"(?P<passed>\d++) passed(?: and 0 failed)?\.\nTest passed\.$"),
        Rule(Sign.BROKEN, r"\*\*\*Test Failed\*\*\* \d++ failure"),
    ),
    fold,
)

FORMATS = (_UNITTEST, _SYMPY, _DOCTEST)
