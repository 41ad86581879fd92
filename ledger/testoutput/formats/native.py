"""Runners for compiled languages, other than `go test` and `cargo test`."""

from ..marks import Format, Needs, Rule, Sign

_CTEST_LINE = r" *+\d++/\d++ Test ++#\d++: (?P<name>\S++) [. ]*+"
_CTEST = Format(
    ("ctest",),
    ("% tests passed", "Test project ", "..   Passed", "..***", "No test", "tests FAILED"),
    Rule(Sign.BEGIN, r"Test project \S"),
    Rule(
        Sign.SUMMARY, r"(?P<skips_pass>\d++)% tests passed(?:, (?P<failed>\d++) tests? failed)? out of (?P<total>\d++)$"
    ),
    Rule(Sign.PASS, rf"{_CTEST_LINE}Passed "),
    Rule(Sign.SKIP, rf"{_CTEST_LINE}\*\*\*Skipped "),
    Rule(Sign.START, rf"{_CTEST_LINE}\*\*\*Not Run \(Disabled\)"),
    Rule(Sign.FAIL, rf"{_CTEST_LINE}(?:\*\*\*|Subprocess aborted|Child aborted)"),
    Rule(Sign.BROKEN, r"The following tests FAILED:$"),
    Rule(Sign.NAME, r"\t *+\d++ - (?P<name>\S++) \((?!Skipped|Disabled)"),
    Rule(Sign.SKIP, r"\t *+\d++ - \S++ \(Skipped\)", Needs.THIS_RUNNER),
    Rule(Sign.EMPTY, r"No tests were found!!!|No test configuration file found!"),
)

_GOOGLETEST = Format(
    ("googletest",),
    ("[==========]", "[  PASSED  ]", "[  FAILED  ]"),
    Rule(Sign.BEGIN, r"\[==========\] Running \d++ tests? from "),
    Rule(
        Sign.SUMMARY,
        r"\[  PASSED  \] (?P<passed>\d++) tests?\.(?:\n\[  SKIPPED \] (?P<skipped>\d++) test.*+)?"
        r"(?>(?:\n\[  SKIPPED \].*+)*)(?:\n\[  FAILED  \] (?P<failed>\d++) test)?",
    ),
    Rule(Sign.FAIL, r"\[  FAILED  \] (?P<name>[A-Za-z_][^\s,]*+)"),
)

_CATCH = Format(
    ("catch2",),
    ("All tests passed (", "test cases: "),
    Rule(Sign.SUMMARY, r"All tests passed \(\d++ assertions? in (?P<passed>\d++) test cases?\)$"),
    Rule(Sign.SUMMARY, r"test cases: ++\d++ \| ++(?P<counts>\d++ \w++(?>(?: \| ++\d++ \w++)*))$"),
)

_MESON = Format(
    ("meson",),
    ("Ok:  ",),
    Rule(
        Sign.SUMMARY,
        r"Ok: ++(?P<passed>\d++)\n(?:Expected Fail: .*+\n)?Fail: ++(?P<failed>\d++)"
        r"(?:\nUnexpected Pass: ++0)?(?:\nSkipped: ++(?P<skipped>\d++))?"
        r"(?P<broken>\n(?:Timeout|Unexpected Pass): ++[1-9])?",
    ),
)

_AUTOMAKE = Format(
    ("automake",),
    ("# TOTAL: ",),
    Rule(Sign.SUITE, r"# TOTAL: \d++\n(?P<counts># PASS: ++\d++(?>(?:\n# (?:SKIP|XFAIL|FAIL|XPASS|ERROR): ++\d++$)+))"),
)

_NEXTEST = Format(
    ("nextest",),
    ("Summary [", "PASS [", "FAIL [", " tests across ", "test run failed"),
    Rule(Sign.BEGIN, r" *+Starting \d++ tests? across \d++ binar"),
    Rule(Sign.SUMMARY, r" *+Summary \[[ \d.]++s\] \d++(?P<cut>/\d++)? tests? run: (?P<counts>.*+)"),
    Rule(Sign.FAIL, r" *+(?:FAIL|SIG[A-Z]++|TIMEOUT|ABORT) \[[ \d.]++s\] (?:\([ \d/]++\) )?(?P<name>.++)"),
    Rule(Sign.PASS, r" *+PASS \[[ \d.]++s\] "),
    Rule(Sign.BROKEN, r"error: test run failed$"),
    Rule(Sign.BROKEN, r"error: could not compile `", Needs.THIS_RUNNER),
)

_XCTEST = Format(
    ("swift",),
    ("Test Suite '", "Test run with ", "** TEST "),
    Rule(
        Sign.SUITE,
        r"Test Suite '(?:All|Selected) tests' (?:passed|(?P<broken>failed)) .*+\n[\t ]*+Executed (?P<total>\d++) "
        r"tests?, with (?:(?P<skipped>\d++) tests? skipped and )?(?P<failed>\d++) failure",
    ),
    Rule(Sign.SUITE, r"\S{1,2} ++Test run with (?P<total>\d++) tests? (?:in \d++ suites? )?passed after "),
    Rule(Sign.BROKEN, r"\S{1,2} ++Test run with \d++ tests? (?:in \d++ suites? )?failed after |\*\* TEST FAILED \*\*"),
    Rule(Sign.FAIL, r"Test [Cc]ase '(?P<name>[^'\n]++)' failed "),
    Rule(Sign.DONE, r"\*\* TEST SUCCEEDED \*\*"),
)

_BAZEL = Format(
    ("bazel",),
    ("Executed ",),
    Rule(Sign.SUMMARY, r"Executed \d++ out of \d++ tests?: (?P<passed>\d++) tests? pass(?:es)?\.$"),
    Rule(Sign.BROKEN, r"Executed \d++ out of \d++ tests?: .*\bfails? (?:locally|remotely|to build)"),
)

_DART = Format(
    ("dart",),
    ("All tests passed!", "Some tests failed.", "All tests skipped."),
    Rule(
        Sign.SUMMARY,
        r"\d++:\d\d \+(?P<passed>\d++)(?: ~(?P<skipped>\d++))?(?: -(?P<failed>\d++))?: "
        r"(?:All tests passed!|All tests skipped\.|(?P<broken>Some tests failed\.))",
    ),
)

FORMATS = (_CTEST, _GOOGLETEST, _CATCH, _MESON, _AUTOMAKE, _NEXTEST, _XCTEST, _BAZEL, _DART)
