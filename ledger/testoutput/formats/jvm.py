"""The build tools that run tests on the JVM and on .NET."""

from ..marks import Format, Needs, Rule, Sign

_LEVEL = r"(?:\[(?:INFO|WARNING|WARN|ERROR)\] ++)?"
_SUREFIRE = r"Tests run: \d++, Failures: \d++, Errors: \d++, Skipped: \d++"

_MAVEN = Format(
    ("maven",),
    ("Tests run: ", "T E S T S", "surefire"),
    Rule(Sign.BEGIN, r"\[INFO\] Scanning for projects\.\.\.$", Needs.THIS_RUNNER),
    Rule(Sign.SUITE, rf"{_LEVEL}(?P<counts>{_SUREFIRE})(?:, Flakes: \d++)?$"),
    Rule(Sign.PASS, rf"{_LEVEL}Tests run: \d++, Failures: 0, Errors: 0, Skipped: \d++, Time "),
    Rule(Sign.FAIL, rf"{_LEVEL}{_SUREFIRE}, Time "),
    Rule(Sign.START, rf"{_LEVEL} ?T E S T S$"),
    Rule(Sign.SKIP, rf"{_LEVEL}(?:Tests are skipped|No tests to run)\.$", Needs.TEST_COMMAND),
    Rule(Sign.NAME, r"\[ERROR\]   (?P<name>[A-Z][\w$]*+[.>][\w$.>]++)"),
    Rule(Sign.BROKEN, r"\[ERROR\] (?:.*There are test failures|.*The forked VM terminated without)"),
    Rule(Sign.BROKEN, r"\[ERROR\] COMPILATION ERROR", Needs.THIS_RUNNER),
    Rule(Sign.DONE, rf"{_LEVEL}BUILD SUCCESS$", Needs.THIS_RUNNER),
    Rule(Sign.HALT, rf"{_LEVEL}BUILD FAILURE$", Needs.THIS_RUNNER),
)

# Tasks such as `testClasses` and `compileTestJava` only prepare for tests.
_PREPARES = (
    "compile|process|generate|merge|package|assemble|lint|ktlint|detekt|kapt|ksp|pre|jacoco|checkstyle|pmd|spotbugs"
)
_TEST_TASK = rf"> Task \S*:(?!{_PREPARES}|javaPre|bundle|create)(?:test|[a-z]\w*Test)"
_GRADLE = Format(
    ("gradle",),
    ("> Task ", " completed, ", "There were failing tests"),
    Rule(Sign.SUITE, r"(?P<total>\d++) tests? completed, (?P<counts>\d++ failed(?:, \d++ skipped)?)$"),
    Rule(Sign.PASS, rf"{_TEST_TASK}(?: UP-TO-DATE| FROM-CACHE)?$"),
    Rule(Sign.SKIP, rf"{_TEST_TASK} (?:NO-SOURCE|SKIPPED)$"),
    Rule(Sign.BROKEN, rf"{_TEST_TASK} FAILED$|(?:> )?There were failing tests\b"),
    Rule(Sign.BROKEN, r"> Task \S*:compile\w*+ FAILED$", Needs.THIS_RUNNER),
    Rule(Sign.NAME, r"(?P<name>[\w.$]++ > .+?) FAILED$"),
    Rule(Sign.DONE, r"BUILD SUCCESSFUL\b", Needs.THIS_RUNNER),
    Rule(Sign.HALT, r"BUILD FAILED\b", Needs.THIS_RUNNER),
)

_SBT = Format(
    ("sbt",),
    ("Tests: succeeded ", ": Total "),
    Rule(Sign.SUITE, r"(?:\[info\] )?Tests: (?P<counts>succeeded \d++, failed \d++.*+)"),
    Rule(Sign.SUITE, r"\[(?:info|error)\] (?:Passed|Failed|Error): (?P<counts>Total \d++, Failed \d++.*+)"),
    Rule(Sign.BROKEN, r"(?:\[info\] )?\*\*\* (?:\d++ SUITES?|RUN) ABORTED \*\*\*"),
)

_NO_TEST = ("No test is available", "No test matches")
_DOTNET = Format(
    ("dotnet",),
    ("- Failed: ", "Test Run ", "Test summary: ", "Test run ", "test run was", *_NO_TEST),
    Rule(
        Sign.SUITE,
        r"(?:Passed|Skipped|(?P<broken>Failed))! ++- (?P<counts>Failed: .*?Total: ++\d++)(?:.* - (?P<name>.++))?",
    ),
    Rule(
        Sign.SUITE,
        r"Test Run (?:Successful|(?P<broken>Failed))\.\n(?P<counts>Total tests: \d++(?>(?:\n ++\w++: \d++$)*))",
    ),
    Rule(Sign.SUMMARY, r"Test summary: (?P<counts>total: \d++[,;] failed: .*+)"),
    Rule(
        Sign.SUMMARY,
        r"Test run summary: (?:(?P<broken>Failed)|Passed|Zero).*+\n(?:.*+\n){0,20}?"
        r"(?P<counts> ++total: \d++(?>(?:\n ++\w++: \d++$)*))",
    ),
    Rule(Sign.ABORT, r"Test Run Aborted|The active test run was aborted"),
    Rule(Sign.BROKEN, r"Test Run Failed\.$"),
    Rule(Sign.BROKEN, r"\S.*?: error (?:CS|FS|BC)\d++: |Build FAILED\.$", Needs.THIS_RUNNER),
    Rule(Sign.SUITE, r"No test (?:is available in|matches the given testcase filter) (?P<idle>.)"),
    Rule(Sign.FAIL, r"  Failed (?P<name>\S.*?) \[[^\[\]\n]*+\]$", Needs.TEST_COMMAND),
    Rule(Sign.TRACE, r"Test run for \S.*\.dll"),
)

FORMATS = (_MAVEN, _GRADLE, _SBT, _DOTNET)
