"""Outputs that are cut, combined, nested or no test run at all."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runcard.ledger.testoutput import RunnerReport, read_output, read_runs
from runcard.ledger.testoutput.formats import FORMATS, WRAPPERS
from runcard.ledger.testoutput.marks import compiled

HEADER = "===== test session starts =====\n"
PASSING = "...  [100%]\n3 passed in 0.1s\n"
FAILING = ".F  [100%]\n===== FAILURES =====\nFAILED test_a.py::test_b - boom\n1 failed, 1 passed in 0.1s\n"
JEST = "Test Suites: 1 passed, 1 total\nTests:       2 passed, 2 total\n"
NO_DOCTESTS = "   Doc-tests a\n\nrunning 0 tests\n\ntest result: ok. 0 passed; 0 failed; 0 ignored; 0 measured\n"


def read(text: str, runner: str | None = None) -> RunnerReport:
    report = read_output(text, runner)
    assert report is not None
    return report


def outcomes(text: str, runner: str | None = None) -> list[str]:
    return [report.outcome for report in read_runs(text, runner)]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "OK\nok\nPASS\nFAIL\n...\n",
        "All checks passed!\nFound 2 errors.\n",
        "[main 1a2b3c4] Fix refunds: 3 passed in 0.02s\n",
        "commit 1a2b3c4\n\n    3 passed in 0.02s\n    Ran 3 tests in 0.1s\n    OK\n",
        "+3 passed in 0.02s\n-ok  \tx/a\t0.1s\n",
        "[ 50%] Building C object a.o\n[100%] Built target a\n",
        "✓ 31 modules transformed.\n✓ built in 1.2s\n✖ 2 problems (2 errors, 0 warnings)\n",
        "error: could not compile `a` (lib) due to 1 previous error\n",
        "> Task :compileTestJava\n> Task :testClasses\nBUILD SUCCESSFUL in 1s\n",
        "[INFO] Scanning for projects...\n[INFO] BUILD FAILURE\n",
        "python tests naming.........Passed\npytest.........(no files to check)Skipped\n",
        "lint: commands[0]> ruff check\n  lint: OK (0.7 seconds)\n  congratulations :) (0.9 seconds)\n",
        "Case 1 passed.\nPASS: rounding\nFAIL: wrong type\nERROR setup.py - missing\n",
    ],
)
def test_other_programs_never_read_as_tests(text: str) -> None:
    assert read_output(text) is None


@pytest.mark.parametrize(
    ("runner", "text"),
    [
        ("pytest", "bash: line 1: pytest: command not found\n"),
        ("pytest", "python3: No module named pytest\n"),
        ("pytest", "The user declined to run this command.\n"),
        ("go", "sh: 1: go: not found\n"),
        ("npm", 'npm error Missing script: "test"\n'),
        ("cargo", "    Checking a v0.1.0\nerror: could not compile `a` (lib) due to 1 previous error\n"),
    ],
)
def test_a_runner_that_never_started_has_not_failed(runner: str, text: str) -> None:
    assert read_output(text, runner) is None


def test_a_failure_shows_through_a_wrapper_that_reports_success() -> None:
    assert read(FAILING + "returncode: 0\nAll done, everything passed!\n").outcome == "failed"


def test_a_run_is_recognised_whatever_script_started_it() -> None:
    assert read("preparing\n" + PASSING + "cleaning up\n").passed == 3


def test_a_run_killed_midway_is_unfinished() -> None:
    assert read(HEADER + "test_a.py ......  [ 72%]\ntest_b.py ..").outcome == "unfinished"


def test_trailing_blocks_of_no_tests_say_nothing_about_the_suite() -> None:
    report = read(NO_DOCTESTS, "cargo")

    assert (report.outcome, report.complete) == ("unfinished", False)


def test_a_suite_that_skipped_everything_is_empty() -> None:
    report = read("sss  [100%]\n3 skipped in 0.1s\n")

    assert (report.outcome, report.skipped) == ("empty", 3)


def test_a_suite_whose_host_died_is_not_hidden_by_the_others() -> None:
    text = (
        "The active test run was aborted. Reason: Test host process crashed\n"
        "Passed!  - Failed:     0, Passed:     9, Skipped:     0, Total:     9, Duration: 1 s - B.dll (net8.0)\n"
    )

    assert read(text).outcome == "unfinished"


def test_what_was_left_out_on_the_way_to_green_is_counted() -> None:
    report = read("40 passed, 6 skipped, 2 deselected in 1.0s\n")

    assert (report.passed, report.skipped, report.deselected) == (40, 6, 2)


@pytest.mark.parametrize(
    "text",
    [
        "...  [100%]\n",
        "Tests:       2 passed, 2 total\n",
        "test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured\n",
        " 0 fail\n 4 expect() calls\nRan 2 tests across 1 file. [3.00ms]\n",
        "[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0\n",
    ],
)
def test_a_pass_that_rests_on_a_fragment_is_not_complete(text: str) -> None:
    report = read(text)

    assert (report.outcome, report.complete) == ("passed", False)


def test_lines_picked_by_grep_are_no_pass() -> None:
    assert read("a.py::test_a PASSED  [ 33%]\na.py::test_c PASSED  [100%]\n", "pytest").outcome == "unfinished"


def test_a_missed_coverage_threshold_is_no_failing_test() -> None:
    report = read("FAIL Required test coverage of 90% not reached. Total coverage: 80.00%\n3 passed in 0.1s\n")

    assert (report.outcome, report.below_coverage) == ("passed", True)


def test_runs_add_up_and_any_failure_fails_them() -> None:
    report = read(FAILING + JEST + PASSING)

    assert (report.outcome, report.passed, report.failed) == ("failed", 6, 1)


def test_a_suite_without_counts_leaves_the_total_unknown() -> None:
    assert read(PASSING + "ok  \tx/a\t0.1s\n").passed is None


def test_an_empty_run_beside_a_passing_one_leaves_the_pass() -> None:
    report = read(PASSING + "No tests found, exiting with code 0\n")

    assert (report.outcome, report.passed) == ("passed", read(PASSING).passed)


@pytest.mark.parametrize(
    "text",
    [
        FAILING + PASSING,
        ".F  [100%]\n===== FAILURES =====\n..  [100%]\n",
        HEADER + "===== FAILURES =====\n" + "===== 3 passed in 0.1s =====\n",
        "FAILED test_a.py::test_b\n3 passed in 0.1s\n",
        "FAIL a.test.js\n" + JEST,
        "--- FAIL: TestA (0.00s)\nFAIL\nFAIL\tx/a\t0.1s\nok  \tx/b\t0.1s\nFAIL\nok  \tx/a\t0.1s\n",
        "Ran 1 test in 0.1s\n\nFAILED (errors=1)\nRan 1 test in 0.1s\n\nOK\n",
    ],
)
def test_a_failing_run_and_its_passing_rerun_stay_apart(text: str) -> None:
    assert outcomes(text) == ["failed", "passed"]


def test_a_later_run_does_not_finish_a_killed_one() -> None:
    assert outcomes(HEADER + "a.py .\n" + HEADER + "===== 1 passed in 0.1s =====\n") == ["unfinished", "passed"]


def test_parallel_tasks_do_not_hide_each_other() -> None:
    text = f"api:test: {HEADER}web:test: FAIL\tx/a\t0.1s\napi:test: ===== 3 passed in 0.1s =====\n"

    assert outcomes(text) == ["failed", "passed"]


@pytest.mark.parametrize(
    ("runner", "text"),
    [
        ("pytest", ".\n..\n" + HEADER + "===== 3 passed in 0.1s =====\n.\n"),
        ("pytest", HEADER + "a.py::test_FAILED PASSED\nerror: boom\n" + FAILING + "===== 1 passed in 0.1s =====\n"),
        ("pytest", HEADER + "[worker] FAIL\tx/a\t0.1s\n===== 1 passed in 0.1s =====\n"),
        ("pytest", "." + HEADER + "===== 1 failed in 0.1s =====\n.\n2 passed in 0.2s\n"),
        ("unittest", "OK\nRan 2 tests in 0.1s\n\nOK\nOK\n"),
        ("go", "=== RUN   TestA\n" + FAILING + "--- PASS: TestA (0.00s)\nPASS\nok  \tx/a\t0.1s\npanic: later\n"),
        ("cargo", "running 1 test\nerror[E0308]: expected\n" + FAILING + "test result: ok. 1 passed; 0 failed\n"),
        ("jest", "  console.log\n    Tests:       1 failed, 1 total\n" + JEST),
        ("ctest", "Test project /p\n[  FAILED  ] A.b\n100% tests passed, 0 tests failed out of 1\n"),
        ("make", PASSING + "ok 200\n"),
    ],
)
def test_a_passing_suite_may_print_anything(runner: str, text: str) -> None:
    report = read(text, runner)

    assert (report.outcome, report.complete, report.failed) == ("passed", True, 0)


def test_a_hook_does_not_double_its_runner() -> None:
    report = read("pytest.........Failed\n- hook id: pytest\n" + FAILING)

    assert (report.runner, report.failed) == ("pytest", 1)


@pytest.mark.parametrize("options", ["-s", "-v -rA", "-q -rP"])
def test_real_pytest_that_runs_failing_sessions_of_its_own_has_passed(tmp_path: Path, options: str) -> None:
    (tmp_path / "test_outer.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('option', ['-q', '-v'])\n"
        "def test_inner(pytester, option):\n"
        "    pytester.makepyfile('def test_a(): print(1); assert 0')\n"
        "    pytester.runpytest(option).assert_outcomes(failed=1)\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "pytester", f"--basetemp={tmp_path / 'tmp'}", *options.split()]
    environment = {"HOME": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True).stdout

    assert "1 failed" in output
    assert [(report.outcome, report.passed) for report in read_runs(output)] == [("passed", 2)]


def test_a_huge_line_does_not_hide_the_summary() -> None:
    assert read("." * 2_000_000 + "\n" + "9" * 5000 + " passed\n" + FAILING, "pytest").outcome == "failed"


def test_a_pass_is_incomplete_when_its_task_then_fails() -> None:
    report = read(PASSING + "./e2e.sh\nmake: *** [Makefile:3: test] Error 1\n", "make")

    assert (report.outcome, report.complete, report.failed_afterwards) == ("passed", False, True)


def test_importing_compiles_no_pattern() -> None:
    code = "from runcard.ledger.testoutput.marks import compiled; print(compiled.cache_info().currsize)"

    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "0\n"


def test_every_rule_is_a_valid_pattern_that_needs_some_text() -> None:
    for form in (*FORMATS, *WRAPPERS):
        for rule in form.rules:
            pattern = compiled(rf"\n(?:{rule.pattern})")
            assert not pattern.search("\n\n\n"), rule
            assert pattern.groups == len(pattern.groupindex), "an unnamed group would be taken for another rule's"


LINES = [
    *(HEADER + PASSING + FAILING + JEST + NO_DOCTESTS).splitlines(),
    *("--- Captured stdout call ---", "===== 1 passed in 0.1s =====", "." + HEADER, "!!! KeyboardInterrupt !!!"),
    *("=== RUN   TestA", "--- PASS: TestA (0.00s)", "ok  \tx/a\t0.1s", "FAIL", "PASS", "OK", "Ran 1 test in 0.1s"),
    *("1..2", "ok 1", " RUN  v3.0.0", "[INFO] BUILD SUCCESS", "DONE 0 tests in 1s", "a:test: 1 passed in 1s"),
]
HINTS = st.sampled_from([None, "make", "pytest", "go", "cargo", "unittest", "node", "maven"])


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(LINES), max_size=12), HINTS)
def test_no_jumble_of_lines_makes_a_last_failure_a_pass(lines: list[str], hint: str | None) -> None:
    for report in read_runs("\n".join(lines), hint):
        assert report.outcome != "passed" or (report.passed != 0 and not report.failed and not report.failures)
    assert read("\n".join([*lines, FAILING]), hint).outcome == "failed"
