"""Ruby's, PHP's, Elixir's and Perl's runners."""

from ..fold import fold
from ..marks import Format, Needs, Rule, Sign

_RSPEC = Format(
    ("rspec",),
    ("1 example, ", " examples, ", "rspec ./"),
    (
        Rule(
            Sign.SUMMARY,
            r"(?P<counts>\d++ examples?, \d++ failures?(?:, \d++ pending)?)(?P<broken>, \d++ errors? occurred .*+)?$",
        ),
        Rule(Sign.FAIL, r"rspec '?(?P<name>\./\S+?)'? # "),
        Rule(Sign.ABORT, r"RSpec is shutting down and will print the summary"),
    ),
    fold,
)

_MINITEST = Format(
    ("minitest",),
    (" assertions, ",),
    (
        Rule(Sign.SUMMARY, r"(?P<counts>\d++ (?:runs|tests), \d++ assertions, \d++ failures, \d++ errors.*+)"),
        Rule(Sign.NAME, r"(?P<name>[A-Z][\w:]*+#test_[^\s:]++)(?: \[.*\])?:$"),
        Rule(Sign.ABORT, r"Interrupted\. Exiting\.\.\.$", Needs.THIS_RUNNER),
    ),
    fold,
)

_PHPUNIT = Format(
    ("phpunit",),
    ("PHPUnit ", "OK (", ", Assertions: ", "No tests executed!", " assertions)"),
    (
        Rule(Sign.SUMMARY, r"OK \((?P<passed>\d++) tests?, \d++ assertions?\)$"),
        Rule(Sign.SUMMARY, r"(?P<counts>Tests: \d++, Assertions: \d++.*+)"),
        Rule(Sign.SUMMARY, r" *+Tests: ++(?P<counts>\d++ \w++(?:, \d++ \w++)*+) \(\d++ assertions\)$"),  # Pest
        Rule(Sign.EMPTY, r"No tests executed!$"),
        Rule(Sign.NAME, r"\d++\) (?P<name>[\w\\]++::\w++)"),
        Rule(Sign.TRACE, r"PHPUnit \d\S*+ by .*+\n\n(?:Runtime|[.FESIRW]++ )"),
    ),
    fold,
)

_EXUNIT = Format(
    ("exunit",),
    tuple(f"{digit} failure" for digit in range(10)),
    (
        Rule(
            Sign.SUMMARY,
            r"(?P<counts>(?:\d++ (?:doctests?|propert(?:y|ies)|tests?), ){1,3}\d++ failures?"
            r"(?:, \d++ (?:skipped|excluded))*+)"
            r"(?P<broken>, \d++ invalid.*+)?(?: \(\d++ excluded\))?$",
        ),
        Rule(Sign.NAME, r" ++\d++\) (?P<name>test .++)"),
    ),
    fold,
)

_PROVE = Format(
    ("prove",),
    (", Tests=",),
    (
        Rule(Sign.SUMMARY, r"Files=\d++, Tests=(?P<total>\d++),.*+\nResult: (?:PASS|NOTESTS)$"),
        Rule(Sign.BROKEN, r"Files=\d++, Tests=\d++,.*+\nResult: FAIL$"),
    ),
    fold,
)

FORMATS = (_RSPEC, _MINITEST, _PHPUNIT, _EXUNIT, _PROVE)
