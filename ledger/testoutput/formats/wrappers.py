"""Programs that run a test runner, and may show only their own verdict on it."""

from ..marks import Format, Rule, Sign

# Hooks such as `python tests naming` and `check test files` are lints.
_TEST_HOOK = (
    r"(?i:(?:run(?:ning)? )?(?>(?:(?:all|fast|quick|python|backend|frontend|unit|integration|go|cargo|npm|bun)[ -]?)*)"
    r"(?:pytest(?:-check)?|jest|vitest|rspec|tests?)(?: suite| \([\w ,-]++\))?)\.{3,}+"
)

_PRE_COMMIT = Format(
    ("pre-commit",),
    ("...Passed", "...Failed"),
    Rule(Sign.SUMMARY, rf"{_TEST_HOOK}Passed$"),
    Rule(Sign.BROKEN, rf"{_TEST_HOOK}Failed$(?!\n- hook id: .*+\n(?:- duration.*+\n)?- files were modified)"),
)

_TEST_COMMAND = r"(?:pytest|py\.test|unittest|manage\.py test|runtests\.py|stestr)\b"
_TOX = Format(
    ("tox",),
    (": exit ",),
    # Exit 5 is pytest's and unittest's way to say that they found no test.
    Rule(Sign.BROKEN, rf"[\w.-]++: exit [12] \([\d.]++ seconds\) [^>\n]*+> (?:\S++ ){{0,3}}?{_TEST_COMMAND}"),
)

_NOX = Format(
    ("nox",),
    ("nox > Command ",),
    Rule(Sign.BROKEN, rf"nox > Command (?:\S++ ){{0,3}}?{_TEST_COMMAND}.* failed with exit code [12]\b"),
)

_COUNTS = r"(?P<counts>[\d,]++ (?:failed|passed)(?>(?:, [\d,]++ (?:passed|skipped))*))"
_RUNCARD = Format(
    ("runcard",),
    ("verdict ", '"verdict_given"'),
    Rule(Sign.SUMMARY, rf"(?:pass|fail)  .{{1,1000}}?  \({_COUNTS}[,;)]"),
    Rule(Sign.SUMMARY, rf' {{6}}"result": "(?:pass|fail)",\n {{6}}"actual": "{_COUNTS}.*+\n.*+\n {{6}}"reused"'),
)

FORMATS = (_PRE_COMMIT, _TOX, _NOX, _RUNCARD)
