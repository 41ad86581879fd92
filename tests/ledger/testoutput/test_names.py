"""Which tests a runner names, and which of its passes are tests at all."""

# ruff: noqa: RUF001, E501 (runners print long lines, and symbols that look like letters)

import shutil
import subprocess

import pytest

from runcard.ledger.testoutput import read_junit, read_output

GO = '{{"Time":"2026-01-01T00:00:00Z","Action":"{}","Package":"x/{}"{}}}\n'.format

# runner, output, passed, failed, skipped
SAMPLES = [
    (
        "pytest",
        "t.py::a PASSED  [ 33%]\nt.py::p[a - b] FAILED  [ 66%]\nt.py::T::s SKIPPED (no)  [100%]\n"
        "FAILED t.py::p[a - b] - assert 1\nERROR test_u.py - ImportError\n1 failed, 1 passed in 0.1s\n",
        ["t.py::a"],
        ["t.py::p[a - b]", "test_u.py"],
        ["t.py::T::s"],
    ),
    ("pytest", "t.py::a PASSED  [100%]\nSUBFAILED(i=1) t.py::a - no\n1 failed in 0.1s\n", [], ["t.py::a"], []),
    ("pytest", "=== FAILURES ===\n____ T.test_a ____\n1 failed in 0.1s\n", [], ["T.test_a"], []),
    ("pytest", "ImportError while loading conftest '/a/b/conftest.py'.\n", [], ["conftest.py"], []),
    (
        "unittest",
        "test_a (m.T.test_a)\nIts docstring. ... ok\ntest_b (m.T) ... skipped 'no'\nFAIL: test_c (m.T.test_c) (i=1)\n"
        "ERROR: n (unittest.loader._FailedTest.n)\nRan 4 tests in 0.1s\n\nFAILED (failures=1, errors=1)\n",
        ["m.T.test_a"],
        ["m.T.test_c", "n"],
        ["m.T.test_b"],
    ),
    (
        "go",
        "--- FAIL: TestA (0.00s)\n    --- SKIP: TestA/b (0.00s)\nFAIL\nFAIL\tx/a\t0.003s\nFAIL\tx/b [build failed]\n"
        "--- PASS: TestA (0.01s)\nok  \tx/c\t0.003s\n",
        ["x/c::TestA"],
        ["x/a::TestA", "x/b"],
        ["x/a::TestA/b"],
    ),
    (
        "go",
        GO("fail", "a", ',"Test":"TestA"')
        + GO("pass", "b", ',"Test":"TestA"')
        + GO("fail", "a", "")
        + GO("fail", "c", ""),
        ["x/b::TestA"],
        ["x/a::TestA", "x/c"],
        [],
    ),
    (
        "cargo",
        "     Running tests/it.rs (target/debug/deps/it-d6c00e1614d165e9)\ntest a - should panic ... ok\n"
        "test b ... FAILED\ntest c ... ignored, slow\n   Doc-tests shop\ntest src/lib.rs - f (line 9) ... ok\n",
        ["it::a", "shop::src/lib.rs - f"],
        ["it::b"],
        ["it::c"],
    ),
    ("cargo", 'error: could not compile `shop` (test "it") due to 1 previous error\n', [], ["it"], []),
    (
        "nextest",
        "  PASS [  0.004s] (1/2) shop tests::a\n  FAIL [  0.004s] (2/2) shop::it b\n",
        ["shop::tests::a"],
        ["shop::it::b"],
        [],
    ),
    (
        "jest",
        "FAIL t/a.test.js\n  cart\n    ✕ b (2 ms)\n    ○ skipped c\n  ✓ a (4 ms)\n\n  ● cart › b\n\n"
        "FAIL t/b.test.js\n  ● Test suite failed to run\n",
        ["t/a.test.js > a"],
        ["t/a.test.js > cart > b", "t/b.test.js"],
        ["t/a.test.js > cart > c"],
    ),
    (
        "vitest",
        " ✓ a.test.js > a 1ms\n ↓ a.test.js > c\n FAIL  b.test.js [ b.test.js ]\n FAIL  a.test.js > cart > b\n",
        ["a.test.js > a"],
        ["b.test.js", "a.test.js > cart > b"],
        ["a.test.js > c"],
    ),
    (
        "mocha",
        "  cart\n    ✔ a (90ms)\n    1) b\n    - c\n\n  1 passing (4ms)\n  1 pending\n  1 failing\n\n"
        "  1) cart\n       b:\n     Error: x\n",
        ["cart > a"],
        ["cart > b"],
        ["cart > c"],
    ),
    ("bats", "1..3\nok 1 a\nnot ok 2 b\nok 3 c # skip later\n", ["a"], ["b"], ["c"]),
    (
        "maven",
        "[ERROR] shop.CartTest.bad -- Time elapsed: 0.01 s <<< FAILURE!\nold(shop.CartTest)  Time elapsed: 0 sec  <<< ERROR!\n"
        "[ERROR] Tests run: 3, Failures: 1, Errors: 1, Skipped: 0\n",
        [],
        ["shop.CartTest::bad", "shop.CartTest::old"],
        [],
    ),
    (
        "maven",
        "[ERROR] COMPILATION ERROR :\n[ERROR] /a/b/src/test/java/B.java:[1,19] cannot find symbol\n",
        [],
        ["src/test/java/B.java"],
        [],
    ),
    (
        "gradle",
        "> Task :test FAILED\nCartTest > b() FAILED\nCartTest > a() PASSED\n",
        ["CartTest > a()"],
        ["CartTest > b()"],
        [],
    ),
]


@pytest.mark.parametrize(("runner", "output", "passed", "failed", "skipped"), SAMPLES)
def test_each_runner_names_its_tests(runner, output, passed, failed, skipped):
    results = {"passed": passed, "failed": failed, "skipped": skipped}

    assert read_output(output, runner, with_tests=True).tests == {
        name: result for result, names in results.items() for name in names
    }


def test_a_failure_that_a_passing_test_printed_is_not_named():
    output = "=== test session starts ===\nt.py::a PASSED\nFAILED inner.py::b\n=== 1 passed in 0.1s ===\n"

    assert read_output(output, "pytest", with_tests=True).tests == {"t.py::a": "passed"}


def node_report(folder, reporter, files):
    if not shutil.which("node"):
        pytest.skip("needs node")
    for name, text in files.items():
        (folder / name).write_text(text)
    ran = subprocess.run(["node", "--test", f"--test-reporter={reporter}"], cwd=folder, capture_output=True)
    return read_junit(ran.stdout) if reporter == "junit" else read_output(ran.stdout.decode(), with_tests=True)


@pytest.mark.parametrize("reporter", ["spec", "tap", "junit"])
def test_a_file_with_no_test_is_no_passed_test(tmp_path, reporter):
    report = node_report(tmp_path, reporter, {"a.test.js": "// nothing"})

    assert (report.outcome, report.passed, report.tests) == ("empty", 0, {})


@pytest.mark.parametrize("reporter", ["spec", "tap", "junit"])
def test_every_reporter_of_node_gives_the_same_ids(tmp_path, reporter):
    tests = """const {describe, it} = require('node:test');
    describe('a.test.js', () => { it('a # 1', () => {}); it('b', () => { throw Error() }); it.skip('c', () => {}) });
    it('/api serves app.js', () => {});"""
    report = node_report(tmp_path, reporter, {"a.test.js": tests, "b.test.js": "", "c.test.js": "require('./none')"})

    assert report.passed == 2
    assert report.tests == {
        "a.test.js > a # 1": "passed",
        "a.test.js > b": "failed",
        "a.test.js > c": "skipped",
        "/api serves app.js": "passed",
        "c.test.js": "failed",
    }


@pytest.mark.parametrize(
    "output",
    [
        "t.py::a PASSED  [ 33%]\nt.py::b PASSED  [ 66%]\nt.py::c PASSED  [100%]\n",
        "[gw0] [ 33%] PASSED t.py::a\n[gw1] [ 66%] PASSED t.py::b\n[gw0] [100%] PASSED t.py::c\n",
        "t.py ..  [ 50%]\nu.py s.  [100%]\n",
        "=== test session starts ===\nt.py ...  [100%]\n",
    ],
)
def test_pytest_listing_every_test_needs_no_summary(output):
    report = read_output(output, "pytest")

    assert (report.outcome, report.passed, report.complete) == ("passed", 3, True)


@pytest.mark.parametrize(
    "output", ["t.py::b PASSED  [ 66%]\nt.py::c PASSED  [100%]\n", "t.py::c PASSED  [100%]\n", ".. [ 90%]\n. [100%]\n"]
)
def test_the_end_of_pytests_list_is_not_the_whole_run(output):
    assert not read_output(output, "pytest").complete
