"""Each runner's output, in small samples of our own."""

# ruff: noqa: RUF001 (some runners print symbols that look like letters)

from collections.abc import Callable

import pytest

from runcard.ledger.testoutput import read_output

HEADER = "===== test session starts =====\ncollected 2 items\n\n"
GO_EVENT = '{{"Time":"2026-01-01T00:00:00Z","Action":"{}","Package":"x/a"{}}}\n'.format
NODE = "@ tests 3\n@ suites 0\n@ pass {}\n@ fail {}\n@ cancelled {}\n@ skipped 0\n@ todo 0\n@ duration_ms 9.1\n".format
CARGO = "test result: {}. {} passed; {} failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.01s\n".format
BUILT = "    Finished `test` profile [unoptimized] target(s) in 1s\n"
MAVEN = "[INFO] Tests run: {}, Failures: {}, Errors: 0, Skipped: {}\n".format
DOTNET = (
    "{}!  - Failed:     {}, Passed:     {}, Skipped:     0, Total:     4, Duration: 5 ms - {}.dll (net8.0)\n".format
)

# runner, outcome, passed, failed, text
UNMISTAKABLE: list[tuple[str, str, int | None, int | None, str]] = [
    ("pytest", "passed", 2, 0, HEADER + "t.py ..  [100%]\n\n===== 2 passed, 1 warning in 61.20s (0:01:01) =====\n"),
    ("pytest", "passed", 2, 0, "===== 2 passed in 0.12 seconds =====\n"),
    ("pytest", "passed", 4, 0, "..R.x.  [100%]\n4 passed, 1 xfailed, 1 rerun, 6 subtests passed in 0.3s\n"),
    ("pytest", "passed", 1, 0, "1 xpassed in 0.3s\n"),
    ("pytest", "failed", 5, 3, "2 failed, 5 passed, 1 error in 1.0s\n"),
    ("pytest", "failed", 0, 1, "!!!! Interrupted: 1 error during collection !!!!\n1 error in 0.1s\n"),
    ("pytest", "failed", None, None, "ImportError while loading conftest '/p/conftest.py'.\n"),
    ("pytest", "failed", None, None, "[gw1] [ 50%] FAILED t.py::test_a\n"),
    ("pytest", "failed", 2, 1, "Results (0.31s):\n       2 passed\n       1 failed\n         - t.py:3 test_a\n"),
    ("pytest", "empty", 0, 0, "4 deselected in 0.01s\n"),
    ("pytest", "empty", 0, 0, HEADER + "===== no tests ran in 0.01s =====\n"),
    ("pytest", "unfinished", 1, 0, ".\n!!!! KeyboardInterrupt !!!!\n1 passed in 9.0s\n"),
    ("unittest", "passed", 5, 0, "Ran 8 tests in 0.1s\n\nOK (skipped=1, expected failures=2)\n"),
    ("unittest", "passed", 1, 0, "test the sum ... ok\nRan 1 test in 0.1s\n\nlate print\nOK\n"),
    ("unittest", "passed", 2, 0, "Ran 2 tests in 0.1s\n\nOK\nDestroying test database for alias 'default'...\n"),
    ("unittest", "failed", 1, 3, "Ran 4 tests in 0.1s\n\nFAILED (failures=1, errors=2)\n"),
    ("unittest", "failed", 1, 1, "Ran 2 tests in 0.1s\n\nFAILED (unexpected successes=1)\n"),
    ("unittest", "empty", 0, 0, "Ran 0 tests in 0.000s\n\nOK\n"),
    ("unittest", "empty", 0, 0, "Ran 0 tests in 0.000s\n\nNO TESTS RAN\n"),
    ("unittest", "unfinished", None, None, "Ran 4 tests in 0.1s\n"),
    ("sympy", "passed", 9, 0, "=== tests finished: 9 passed, 2 expected to fail, in 1.10 seconds ===\n"),
    ("sympy", "failed", 9, 1, " tests finished: 9 passed, 3 skipped, \n1 exceptions, in 1.10 seconds \n"),
    ("sympy", "empty", 0, 0, "=== test process starts ===\n=== tests finished: 0 passed, in 0.00 seconds ===\n"),
    ("doctest", "failed", None, None, "***Test Failed*** 2 failures.\n"),
    ("jest", "passed", 3, 0, "Test Suites: 1 passed, 1 total\nTests:       1 todo, 3 passed, 4 total\n"),
    ("jest", "failed", 3, None, "Test Suites: 1 failed, 1 passed, 2 total\nTests:       3 passed, 3 total\n"),
    ("jest", "failed", None, None, "PASS src/a.test.ts\nFAIL src/b.test.ts (5.1 s)\n"),
    ("jest", "empty", 0, 0, "No tests found, exiting with code 0\n"),
    ("jest", "unfinished", None, None, "Time:        1 s\nRan all test suites.\n"),
    ("vitest", "passed", 7, 0, " RUN  v3.1.0 /p\n Test Files  2 passed (2)\n      Tests  7 passed | 1 skipped (8)\n"),
    ("vitest", "failed", 7, 1, " Test Files  2 passed (2)\n      Tests  7 passed (7)\n     Errors  1 error\n"),
    ("vitest", "failed", 0, None, " Test Files  1 failed (1)\n      Tests  no tests\n"),
    ("vitest", "failed", 1, 1, " FAIL  a.test.ts > adds\n RUN  v4.0.1 /p\n      Tests  1 failed | 1 passed (2)\n"),
    ("vitest", "unfinished", None, None, " RUN  v3.1.0 /p\n ✓ a.test.ts (2 tests) 3ms\n"),
    ("mocha", "passed", 4, 0, "  4 passing (2s)\n  1 pending\n"),
    ("mocha", "failed", 4, 2, "  4 passing (9ms)\n  1 pending\n  2 failing\n"),
    ("mocha", "empty", 0, 0, "  0 passing (1ms)\n"),
    ("node", "passed", 3, 0, "TAP version 13\nnot ok 1 - later # TODO\n" + NODE(3, 0, 0).replace("@", "#")),
    ("node", "failed", 2, 1, NODE(2, 0, 1).replace("@", "ℹ")),
    ("node", "passed", 2, 0, "# tests 2\n# pass  2\n\n# ok\n"),
    ("bun", "passed", 6, 0, "error: expected\n 6 pass\n 1 skip\n 0 fail\nRan 7 tests across 2 files. [9.00ms]\n"),
    ("bun", "failed", 6, 2, " 6 pass\n 0 fail\n 2 errors\nRan 6 tests across 2 files. [9.00ms]\n"),
    ("bun", "failed", None, None, " 0 fail\n 1 error\n 9 expect() calls\nRan 6 tests across 2 files. [9.00ms]\n"),
    ("bun", "passed", 1, 0, " 1 pass\n 0 fail\nbun test v1.2.0 (abc)\n"),
    ("deno", "passed", 3, 0, "running 3 tests from ./a_test.ts\nok | 3 passed (2 steps) | 0 failed (8ms)\n"),
    ("deno", "failed", 2, 1, "FAILED | 2 passed | 1 failed (8ms)\n"),
    ("playwright", "passed", 4, 0, "Running 4 tests using 2 workers\n  1 flaky\n    a.ts:1:1 › x\n  3 passed (2.1s)\n"),
    ("playwright", "failed", 3, 1, "  1 failed\n    [webkit] › a.ts:1:1 › x\n  3 passed (1.2m)\n"),
    ("playwright", "empty", 0, 0, "Running 2 tests using 1 worker\n  2 skipped\n"),
    ("jasmine", "failed", 2, 1, "3 specs, 1 failure\n"),
    ("karma", "failed", 2, 1, "TOTAL: 1 FAILED, 2 SUCCESS\n"),
    ("ava", "passed", 2, 0, "  ─\n\n  2 tests passed\n"),
    ("go", "passed", None, 0, "ok  \tx/a\t(cached)\n?   \tx/b\t[no test files]\n"),
    ("go", "passed", 1, 0, "=== RUN   TestA\n=== RUN   TestA/b\n--- PASS: TestA (0.00s)\nPASS\nok  \tx/a\t0.1s\n"),
    ("go", "failed", None, None, "panic: nil map\nFAIL\tx/a\t0.1s\nok  \tx/b\t0.1s\n"),
    ("go", "failed", None, None, "FAIL\tx/a [build failed]\n"),
    ("go", "failed", None, None, "ok  \tx/y\t0.1s\nok  \tx/z\t0.1s\nFAIL\n"),
    ("go", "empty", 0, 0, "ok  \tx/a\t0.1s [no tests to run]\n?   \tx/b\t[no test files]\n"),
    ("go", "empty", 0, 0, "=== RUN   TestA\n--- SKIP: TestA (0.00s)\nPASS\nok  \tx/a\t0.1s\n"),
    ("go", "unfinished", None, None, "ok  \tx/a\t0.1s\n=== RUN   TestB\n"),
    (
        "go",
        "passed",
        1,
        0,
        GO_EVENT("run", ',"Test":"TestA"') + GO_EVENT("pass", ',"Test":"TestA"') + GO_EVENT("pass", ""),
    ),
    ("go", "failed", 0, 1, GO_EVENT("fail", ',"Test":"TestA"') + GO_EVENT("fail", ',"Elapsed":1')),
    ("go", "failed", 0, 1, GO_EVENT("fail", ',"Test":"TestA"') + "ok  \tx/b\t0.1s\n"),
    ("go", "empty", 0, 0, GO_EVENT("skip", ',"Elapsed":0')),
    ("go", "failed", 6, 1, "DONE 9 tests, 2 skipped, 1 failure in 0.4s\n"),
    ("cargo", "passed", 5, 0, BUILT + CARGO("ok", 2, 0) + CARGO("ok", 3, 0) + CARGO("ok", 0, 0)),
    ("cargo", "passed", 2, 0, "running 2 tests\n" + CARGO("ok", 2, 0) + BUILT),
    ("cargo", "failed", 3, 1, BUILT + CARGO("ok", 2, 0) + CARGO("FAILED", 1, 1)),
    ("cargo", "failed", 2, None, CARGO("ok", 2, 0) + "error: 1 target failed:\n    `--lib`\n"),
    ("cargo", "empty", 0, 0, BUILT + "running 0 tests\n" + CARGO("ok", 0, 0)),
    ("cargo", "unfinished", 2, 0, BUILT + CARGO("ok", 2, 0) + "running 4 tests\n"),
    ("nextest", "passed", 5, 0, "     Summary [   0.1s] 5 tests run: 5 passed (1 flaky), 2 skipped\n"),
    ("nextest", "failed", 1, 1, "     Summary [   0.1s] 2/5 tests run: 1 passed, 1 timed out, 0 skipped\n"),
    ("nextest", "unfinished", 2, 0, "     Summary [   0.1s] 2/5 tests run: 2 passed, 0 skipped\n"),
    ("ctest", "passed", 2, 0, "100% tests passed, 0 tests failed out of 2\n"),
    ("ctest", "failed", 1, 1, "50% tests passed, 1 tests failed out of 2\n"),
    ("ctest", "empty", 0, 0, "100% tests passed, 0 tests failed out of 1\n\t  1 - gpu (Skipped)\n"),
    ("ctest", "empty", 0, 0, "Test project /p/build\nNo tests were found!!!\n"),
    ("googletest", "failed", 2, 1, "[  PASSED  ] 2 tests.\n[  FAILED  ] 1 test, listed below:\n[  FAILED  ] A.b\n"),
    ("catch2", "passed", 2, 0, "All tests passed (7 assertions in 2 test cases)\n"),
    ("meson", "failed", 3, 1, "Ok:      3\nExpected Fail:   0\nFail:    1\n"),
    ("automake", "failed", 2, 1, "# TOTAL: 3\n# PASS:  2\n# SKIP:  0\n# XFAIL: 0\n# FAIL:  0\n# XPASS: 1\n"),
    ("swift", "passed", 3, 0, "Test Suite 'All tests' passed at 1.\n\t Executed 3 tests, with 0 failures (0 un"),
    ("bazel", "failed", None, None, "Executed 2 out of 2 tests: 1 test passes and 1 fails locally.\n"),
    ("dart", "failed", 4, 1, "00:02 +4 -1: Some tests failed.\n"),
    ("rspec", "passed", 2, 0, "3 examples, 0 failures, 1 pending\n"),
    ("rspec", "failed", 0, None, "0 examples, 0 failures, 1 error occurred outside of examples\n"),
    ("minitest", "failed", 3, 1, "5 runs, 9 assertions, 0 failures, 1 errors, 1 skips\n"),
    ("phpunit", "passed", 3, 0, "OK (3 tests, 5 assertions)\n"),
    ("phpunit", "failed", 2, 1, "FAILURES!\nTests: 3, Assertions: 5, Failures: 1.\n"),
    ("exunit", "passed", 4, 0, "1 doctest, 3 tests, 0 failures\n"),
    ("exunit", "empty", 0, 0, "3 tests, 0 failures, 3 excluded\n"),
    ("prove", "passed", 4, 0, "Files=1, Tests=4,  0 wallclock secs\nResult: PASS\n"),
    ("maven", "passed", 5, 0, MAVEN(2, 0, "0, Time elapsed: 1 s") + MAVEN(2, 0, 0) + MAVEN(4, 0, 1)),
    ("maven", "failed", 1, 1, MAVEN(2, 1, 0) + "[INFO] BUILD SUCCESS\n"),
    ("maven", "unfinished", 2, 0, MAVEN(2, 0, 0) + "[INFO] BUILD FAILURE\n"),
    ("gradle", "passed", None, 0, "> Task :app:testClasses\n> Task :app:test\n\nBUILD SUCCESSFUL in 2s\n"),
    ("gradle", "failed", 4, 1, "> Task :test FAILED\n5 tests completed, 1 failed\nBUILD FAILED in 2s\n"),
    ("gradle", "empty", 0, 0, "> Task :compileTestJava\n> Task :test NO-SOURCE\nBUILD SUCCESSFUL in 1s\n"),
    ("sbt", "failed", 2, 1, "[info] Tests: succeeded 2, failed 1, canceled 0, ignored 0, pending 0\n"),
    ("dotnet", "passed", 8, 0, DOTNET("Passed", 0, 4, "A") + DOTNET("Passed", 0, 4, "B")),
    ("dotnet", "failed", 7, 1, DOTNET("Failed", 1, 3, "A") + DOTNET("Passed", 0, 4, "B")),
    ("dotnet", "passed", 3, 0, "Test Run Successful.\nTotal tests: 3\n     Passed: 3\n"),
    ("dotnet", "failed", 2, 1, "Test summary: total: 3, failed: 1, succeeded: 2, skipped: 0, duration: 1.2s\n"),
    ("dotnet", "empty", 0, 0, "No test is available in A.dll. Make sure that test discoverers are registered.\n"),
    ("pre-commit", "passed", None, 0, "ruff.........Failed\npytest.........Passed\n"),
    ("pre-commit", "failed", None, None, "Run unit tests.........Failed\n- hook id: unit\n- exit code: 1\n"),
    ("tox", "failed", None, None, "py311: exit 1 (1.20 seconds) /p> python -m pytest pid=7\n"),
    ("nox", "failed", None, None, "nox > Command pytest -q failed with exit code 1\n"),
]


def labelled(label: str) -> Callable[[str], str]:
    return lambda text: "".join(label + line for line in text.splitlines(keepends=True))


DISGUISES: dict[str, Callable[[str], str]] = {
    "plain": lambda text: text,
    "stripped": lambda text: text.rstrip(),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "colour": lambda text: text.replace(" ", "\x1b[1;32m \x1b[0m"),
    "spinner": lambda text: "working |\rworking /\r\x1b[2K" + text,
    "turbo": labelled("@shop/web:test: "),
    "pnpm": labelled("packages/web test: "),
    "mise": labelled("[test:ci] "),
    "compose": labelled("web-1  | "),
    "buildkit": labelled("#9 1.250 "),
}


@pytest.mark.parametrize(("runner", "outcome", "passed", "failed", "text"), UNMISTAKABLE)
def test_a_runner_is_read_with_any_hint_and_behind_any_task_runner(
    runner: str, outcome: str, passed: int | None, failed: int | None, text: str
) -> None:
    for hint in (None, "make", runner):
        for name, disguise in DISGUISES.items():
            report = read_output(disguise(text), hint)

            assert report is not None, (hint, name)
            shown = (report.runner, report.outcome, report.passed, report.failed)
            assert shown == (runner, outcome, passed, failed), (hint, name)


@pytest.mark.parametrize(
    ("hint", "outcome", "text"),
    [
        ("pytest", "failed", "..F.\n"),
        ("pytest", "unfinished", "....\n"),
        ("pytest", "unfinished", "12 passed\n"),
        ("pytest", "empty", "pytest: error: unrecognized arguments: --quick\n"),
        ("django", "passed", "OK\n"),
        ("django", "unfinished", "Creating test database for alias 'default'...\n"),
        ("go", "passed", "PASS\n"),
        ("go", "failed", "# x/a [x/a.test]\na_test.go:3:1: undefined: y\n"),
        ("cargo", "failed", "error: could not compile `a` (lib) due to 1 previous error\n"),
        ("maven", "passed", "[INFO] BUILD SUCCESS\n"),
        ("maven", "empty", "[INFO] Scanning for projects...\n[INFO] BUILD SUCCESS\n"),
        ("maven", "failed", "[ERROR] COMPILATION ERROR :\n[INFO] BUILD FAILURE\n"),
        ("gradle", "failed", "> Task :compileTestJava FAILED\n"),
        ("npm", "failed", "  2 failing\n"),
        ("bats", "passed", "1..2\nok 1 adds\nok 2 later # skip\n"),
        ("bats", "unfinished", "1..3\nok 1 adds\n"),
    ],
)
def test_a_weak_sign_counts_only_with_a_hint(hint: str, outcome: str, text: str) -> None:
    report = read_output(text, hint)

    assert report is not None
    assert report.outcome == outcome
    assert read_output(text) is None


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (
            "FAILED t.py::test_a[x y] - boom\nERROR t.py::test_b\n1 failed, 1 error in 1s\n",
            ["t.py::test_a[x y]", "t.py::test_b"],
        ),
        ("FAIL: test_a (m.C.test_a)\nRan 1 test in 0.1s\n\nFAILED (failures=1)\n", ["test_a (m.C.test_a)"]),
        ("--- FAIL: TestA (0.00s)\n    --- FAIL: TestA/b (0.00s)\nFAIL\tx/a\t0.1s\n", ["TestA", "TestA/b"]),
        ("test a::b ... FAILED\n" + CARGO("FAILED", 0, 1), ["a::b"]),
        ("FAIL a.test.js\n  ● cart › adds\nTests:       1 failed, 1 total\n", ["cart › adds"]),
        ("1 example, 1 failure\n\nrspec ./spec/a_spec.rb:4 # adds\n", ["./spec/a_spec.rb:4"]),
    ],
)
def test_failing_tests_are_named(text: str, names: list[str]) -> None:
    report = read_output(text)

    assert report is not None
    assert list(report.failures) == names
