"""JavaScript's and TypeScript's runners."""

# ruff: noqa: RUF001 (these runners print symbols that look like letters)

from ..fold import fold
from ..marks import Format, Mark, Needs, Rule, RunnerOutput, Sign

_FILE = r"\S+?\.[cm]?[jt]sx?"
_DURATION = r"\(\d[\d.]*+ ?(?:ms|s|m|h)\)"
_JEST_TESTS = r" {0,2}Tests: ++(?P<counts>(?>(?:\d++ \w++, )*)\d++ total)$"
_VITEST_TESTS = r" *+Tests  ++(?:(?P<counts>\d++ [a-z ]++(?>(?:\| \d++ [a-z ]++)*))\(\d++\)|(?P<idle>no tests))$"
_VITEST_ERRORS = r"(?:\n *+Type Errors .*+)?"

_JEST = Format(
    ("jest",),
    ("Tests: ", "Test Suites: ", "No tests found", "Ran all test suites", "PASS ", "FAIL "),
    Rule(Sign.SUMMARY, rf" {{0,2}}Test Suites: (?P<broken>\d++ failed)?.*+\n{_JEST_TESTS}"),
    Rule(Sign.PARTIAL, _JEST_TESTS),
    Rule(Sign.BROKEN, r" {0,2}Test Suites: \d++ failed"),
    Rule(Sign.PARTIAL, r" {0,2}Test Suites: (?:\d++ skipped, )?\d++ passed, (?:\d++ of )?\d++ total$"),
    Rule(Sign.EMPTY, r"No tests found(?:, exiting with code \d| related to files changed)"),
    Rule(Sign.FAIL, rf" ?FAIL  ?(?:\S++ ++)?{_FILE}(?: \(\d.*+)?$"),
    Rule(Sign.PASS, rf" ?PASS  ?(?:\S++ ++)?{_FILE}(?: \(\d.*+)?$"),
    Rule(Sign.NAME, r" *+● (?!Console$|Test suite failed|Validation |Deprecation )(?P<name>.++)"),
    Rule(Sign.TRACE, r"Ran all test suites\b"),
)

_VITEST = Format(
    ("vitest",),
    ("Tests  ", "Test Files ", "RUN  v", "DEV  v", "No test files found", "FAIL  ", "⎯⎯"),
    Rule(Sign.BEGIN, r" *+(?:RUN|DEV)  v\d++\.\d"),
    Rule(
        Sign.SUMMARY,
        rf" *+Test Files  (?P<broken>\d++ failed)?.*+\n{_VITEST_TESTS}{_VITEST_ERRORS}"
        r"(?:\n *+Errors  (?P<failed>\d++) error)?",
    ),
    Rule(Sign.PARTIAL, rf"{_VITEST_TESTS}{_VITEST_ERRORS}(?:\n *+Errors  (?P<failed>\d++) error)?"),
    Rule(Sign.BROKEN, r" *+Test Files  \d++ failed|Vitest caught \d++ unhandled error|⎯++ (?:Startup|Unhandled) Error"),
    Rule(Sign.BROKEN, r" *+Errors  \d++ errors?$", Needs.THIS_RUNNER),
    Rule(Sign.PARTIAL, r" *+Test Files  \d++ passed (?:\| \d++ skipped )?\(\d++\)$"),
    Rule(Sign.EMPTY, r"No test files found, exiting with code \d"),
    Rule(Sign.FAIL, rf" *+FAIL  ++(?:\S++ ++)?(?P<name>{_FILE}(?: > .++|(?= \[ )))"),
    Rule(Sign.FAIL, rf" *+❯ (?:\S++ ++)?{_FILE} ++\(\d++ tests? \| \d++ failed|⎯++ Failed (?:Tests|Suites) \d"),
    Rule(Sign.PASS, rf" *+✓ (?:\S++ ++)?{_FILE} ++\(\d++ tests?[ )]"),
    Rule(Sign.TRACE, r" *+Duration  \d\S*+ \(transform "),
)

_MOCHA = Format(
    ("mocha",),
    (" passing (", " failing\n"),
    Rule(Sign.SUMMARY, rf" {{0,2}}(?P<counts>\d++ passing {_DURATION}(?>(?:\n ++\d++ (?:pending|failing)$)*))"),
    Rule(Sign.BROKEN, r" {0,2}[1-9]\d*+ failing$", Needs.TEST_COMMAND),
    Rule(Sign.BROKEN, r" *+Exception during run: ", Needs.THIS_RUNNER),
    Rule(Sign.EMPTY, r"Error: No test files found", Needs.THIS_RUNNER),
    Rule(Sign.NAME, r" ++\d++\) (?P<name>.*[^:\n])$"),
)

_NODE_REST = r"(?:\n[#ℹ] (?:fail|cancelled|skipped|skip|todo) ++\d++$)"
# How node names a file in which it found no test: by its absolute path or, in later versions, its relative one.
NODE_FILE = r"(?:(?:/|[A-Z]:\\)(?:.*[/\\])?[^\s/\\]*|(?=\S*(?:test|spec))\S*)\.[cm]?[jt]sx?"
_NODE_GROUP = Rule(Sign.TRACE, rf"▶ (?P<name>{NODE_FILE})$", Needs.THIS_RUNNER)


def _fold_node(form: Format, marks: list[Mark], known: Needs) -> list[RunnerOutput]:
    """A group of tests may also be named after its file."""
    groups = {mark.group("name") for mark in marks if mark.rule is _NODE_GROUP}
    kept = [mark for mark in marks if mark.rule.sign is not Sign.NO_TEST or mark.group("name") not in groups]
    return fold(form, kept, known)


_NODE = Format(
    ("node", "tap", "bats"),
    ("# pass", "ℹ ", "# fail", "TAP version", "ok 1", "not ok ", "✖ ", "Bail out!"),
    Rule(Sign.BEGIN, r"TAP version 1\d$"),
    Rule(Sign.SUMMARY, rf"(?P<counts>[#ℹ] pass ++\d++(?:(?>{_NODE_REST}+)|(?=\n\n?# ok$)))"),
    Rule(Sign.BROKEN, r"[#ℹ] (?:fail|cancelled) ++[1-9]\d*+$|Bail out!"),
    Rule(Sign.PARTIAL, r"[#ℹ] fail 0\n[#ℹ] cancelled 0\n[#ℹ] skipped 0$"),
    _NODE_GROUP,
    Rule(Sign.NO_TEST, rf"# Subtest: {NODE_FILE}\nok \d++ - {NODE_FILE}$", Needs.TEST_COMMAND),
    Rule(Sign.NO_TEST, rf"✔ (?P<name>{NODE_FILE}) \([\d.]++ms\)$", Needs.TEST_COMMAND),
    Rule(Sign.PLAN, r"1\.\.(?P<total>\d++)(?: #.*+)?$", Needs.TEST_COMMAND),
    Rule(Sign.SKIP, r"(?:not )?ok \d++ .*?# (?i:skip|todo)", Needs.TEST_COMMAND),
    Rule(Sign.FAIL, r"not ok \d++(?: -)? ?(?P<name>.*+)"),
    Rule(Sign.PASS, r"ok 1(?: |$)", Needs.TEST_COMMAND),
    Rule(Sign.PASS, r"ok \d++(?: |$)", Needs.THIS_RUNNER),
    Rule(Sign.FAIL, r" *+✖ (?P<name>.+?) \(\d++\.\d++ms\)$", Needs.TEST_COMMAND),
    Rule(Sign.PASS, r" *+✔ .+? \(\d++\.\d++ms\)$", Needs.TEST_COMMAND),
    Rule(Sign.TRACE, r"[#ℹ] (?:duration_ms|tests|pass) \d"),
    fold=_fold_node,
)

_BUN_OTHERS = r"(?: *+\d++ (?:skip|todo|filtered out)\n){0,3}"
_BUN_ERRORS = r"(?:\n *+\d++ errors?$)?"
_BUN_RAN = r"(?: *+\d++ (?:snapshots?|expect).*+\n){0,2}Ran (?P<total>\d++) tests? across "
_BUN_WORDS = ("bun test v", "did not match any test", "No tests found!", "Unhandled error between")
_BUN = Format(
    ("bun",),
    (*_BUN_WORDS, " fail\n", "(fail) ", "(pass) ", " tests across ", " test across "),
    Rule(Sign.BEGIN, r"bun test v\d"),
    Rule(Sign.SUMMARY, rf" *+(?P<counts>\d++ pass\n{_BUN_OTHERS} *+\d++ fail${_BUN_ERRORS})"),
    Rule(Sign.PARTIAL, rf" *+(?:(?P<skipped>\d++) skip\n *+)?0 fail\n{_BUN_RAN}"),
    Rule(Sign.BROKEN, r" ?[1-9]\d*+ fail$", Needs.TEST_COMMAND),
    Rule(Sign.BROKEN, rf" *+(?:0 fail\n *+)?\d++ errors?\n{_BUN_RAN}"),
    Rule(Sign.BROKEN, r"# Unhandled error between tests$"),
    Rule(Sign.EMPTY, r"(?:error: )?(?:No tests found!|0 test files matching )", Needs.TEST_COMMAND),
    Rule(Sign.EMPTY, r"The following filters did not match any test files|error: regex .* matched 0 tests"),
    Rule(Sign.FAIL, r"\(fail\) (?P<name>.+?)(?: \[[\d.]++m?s\])?$"),
    Rule(Sign.PASS, r"\(pass\) "),
    Rule(Sign.TRACE, r"Ran \d++ tests? across \d++ files?\."),
)

_STEPS = r"(?: \(\d++ steps?\))?"
_DENO = Format(
    ("deno",),
    (" passed | ", " steps) | ", " step) | ", "tests from ./", "No test modules found"),
    Rule(Sign.SUMMARY, rf"(?:ok|(?P<broken>FAILED)) \| (?P<counts>\d++ passed{_STEPS} \| \d++ failed.*+)"),
    Rule(Sign.START, r"running \d++ tests? from \S"),
    Rule(Sign.NAME, r"(?P<name>\S.*?) \.\.\. FAILED \(\d"),
    Rule(Sign.EMPTY, r"error: No test modules found"),
    Rule(Sign.BROKEN, r"error: (?:Test failed|Type checking failed)", Needs.THIS_RUNNER),
)

_PLAYWRIGHT = Format(
    ("playwright",),
    (" passed (", " tests using ", " test using ", " failed\n", "No tests found", "a part of any test"),
    Rule(Sign.BEGIN, r"Running \d++ tests? using \d++ workers?"),
    Rule(Sign.SUMMARY, rf" {{0,2}}(?P<counts>\d++ passed) {_DURATION}$(?!\n ++\d++ errors? w)"),
    Rule(Sign.SUITE, r" {0,2}(?P<counts>\d++ (?:failed|flaky))(?=\n {4}\S.* › )"),
    Rule(Sign.SUITE, r" {0,2}(?P<counts>\d++ (?:failed|flaky|skipped|did not run))$", Needs.THIS_RUNNER),
    Rule(Sign.ABORT, r" {0,2}\d++ interrupted$", Needs.THIS_RUNNER),
    Rule(Sign.BROKEN, r" {0,2}\d++ errors? w(?:as|ere) not a part of any test"),
    Rule(Sign.EMPTY, r"Error: No tests found", Needs.TEST_COMMAND),
    Rule(Sign.NAME, r" {2}\d++\) (?P<name>\S.* › [^─\n]++)"),
)

_JASMINE = Format(
    ("jasmine",),
    ("1 spec, ", " specs, "),
    Rule(Sign.SUMMARY, r"(?P<counts>\d++ specs?, \d++ failures?(?:, \d++ pending)?)(?: specs?)?$"),
)

_KARMA = Format(("karma",), ("TOTAL: ",), Rule(Sign.SUMMARY, r"TOTAL: (?P<counts>(?:\d++ FAILED, )?\d++ SUCCESS)$"))

_AVA = Format(
    ("ava",),
    (" ─\n",),
    Rule(Sign.SUMMARY, r"  ─\n\n  (?P<counts>\d++ tests? (?:passed|failed|skipped)(?>(?:\n  \d++ [a-z ]++$)*))"),
    Rule(Sign.BROKEN, r"  \d++ (?:uncaught exception|unhandled rejection)s?$", Needs.THIS_RUNNER),
)

FORMATS = (_JEST, _VITEST, _MOCHA, _NODE, _BUN, _DENO, _PLAYWRIGHT, _JASMINE, _KARMA, _AVA)
