"""One table of shell text, really executed, and read both as a check and as an agent's call."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runcard.ledger.base import capture
from runcard.ledger.checks.running import run_check
from runcard.ledger.core.contract.model import Check
from runcard.projections import audit_of

# `pytest` here is a small script with pytest's words, since the real one is slow to start.
RUNNER = """#!/bin/sh
if grep -q good value.txt; then echo "=== 2 passed in 0.01s ==="
else echo "=== 1 failed, 1 passed in 0.01s ==="; exit 1; fi
"""
# Like npm, it names a script before it runs it, and says nothing of an absent one that is optional.
NPM = """#!/bin/sh
case $2 in build|test:unit) printf '\\n> shop@1.0.0 %s\\n> true\\n\\n' "$2";; esac
"""
DEFINED = "import sys\nfrom subprocess import run\nsys.path.append('.')\ndef test_a():\n    assert VALUE\nVALUE = 1\n"
IDLE = [
    "PYTHONPATH=. python tests/test_a.py",
    "env python -u tests/test_a.py && echo ok",
    "cd tests && python test_a.py",
    "python -m tests.test_a",
    "npm run tests --if-present",
    "npm run build && npm run --if-present tests",
    "npm run lint --if-present",
]
HIDING = [
    "pytest",
    "pytest || true",
    "pytest | tail -1",
    "pytest >/dev/null || true",
    "(pytest >/dev/null)||true",
    "if pytest >/dev/null; then echo ok; fi",
    "# the tests\npytest >/dev/null || true",
    "pytest >/dev/null; echo pipefail",
    "pytest >/dev/null && echo ok\necho built",
    "pytest 2>&1 | grep -c passed",
    "pytest >/dev/null | cat; cat old.log",
    "pytest >out.log -q; cat old.log",
    "{ pytest; echo done; } >/dev/null",
    "out=$(pytest); echo ran",
    'echo "$(pytest | wc -l) lines"',
    "pytest >/dev/null & wait",
    "for each in a b; do pytest >/dev/null; true; done",
    "run() { pytest >/dev/null; }; run; echo done",
    "set -e\npytest | wc -l\necho done",
    "cat <<EOF >/dev/null\né\nEOF\npytest >/dev/null || :",
    "FLAG=1 pytest >/dev/null; true",
    "if ! pytest >/dev/null; then echo failed; fi",
    "until pytest >/dev/null; do break; done",
    "while ! pytest >/dev/null; do break; done",
    'while ! pytest >/dev/null; do [ -n "$tried" ] && break; tried=1; done',
    "run() { pytest >/dev/null; echo done; }; run",
    'pytest >/dev/null; status=$?; echo "exit $status"',
    "cat <<A >/dev/null\na\nA\npytest <<B | wc -l\nb\nB\ncat <<C >/dev/null\nc\nC",
    "bash -c 'pytest >/dev/null; echo done'",
]


@pytest.fixture(autouse=True)
def runner(project, tmp_path, monkeypatch):
    program = tmp_path / "bin" / "pytest"
    program.parent.mkdir()
    for name, script in {"pytest": RUNNER, "npm": NPM, "python": f'#!/bin/sh\nexec "{sys.executable}" "$@"'}.items():
        program.with_name(name).write_text(script)
        program.with_name(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:/usr/bin:/bin")
    project.write(".gitignore", "*.log\n__pycache__/\n")
    project.write("old.log", "=== 9 passed in 0.01s ===\n")


def result_of(ledger, command, **options):
    return ledger.check(command=command, **options).results[-1].result


@pytest.mark.parametrize("text", HIDING)
def test_neither_a_check_nor_the_audit_clears_a_hidden_failure(project, ledger, text):
    project.write("value.txt", "bad\n")
    assert result_of(ledger, text) == ("unknown" if text.startswith("bash") else "fail")

    found = audited(project, ledger, text)
    assert found.test_runs
    assert (found.evidence, found.certain) != ("fresh", True)


@pytest.mark.parametrize("text", IDLE)
def test_neither_a_check_nor_the_audit_clears_a_command_that_ran_no_test(project, ledger, text):
    project.write("tests/test_a.py", DEFINED)
    assert result_of(ledger, text) == "not_measured"

    found = audited(project, ledger, text)
    assert (found.evidence, found.certain) != ("fresh", True)


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("assert 1 + 1 == 2\n", "pass"),
        ("import json\n", "pass"),
        (DEFINED + "assert VALUE\n", "pass"),
        (DEFINED + "if __name__ == '__main__':\n    test_a()\n", "pass"),
        (DEFINED + "[each() for name, each in list(globals().items()) if name.startswith('test')]\n", "pass"),
        (DEFINED + "def everything():\n    test_a()\neverything()\n", "pass"),
        ("def now(test):\n    test()\n@now\ndef test_a():\n    assert 1\n", "pass"),
        ("from functools import lru_cache\ndef n(): ...\n@lru_cache(n())\ndef test_a(): ...\n", "not_measured"),
        (DEFINED + "runner = dict()\n", "not_measured"),
        (DEFINED + "print('loaded')\n", "not_measured"),
        (DEFINED + "import pprint\npprint.pp('all ran')\n", "pass"),
        (DEFINED + "def data():\n    return 2\nDATA = data()\n", "not_measured"),
        ("import unittest\nclass A(unittest.TestCase):\n    def test_a(self):\n        self.fail()\n", "not_measured"),
    ],
)
def test_a_test_file_that_is_run_as_a_script_passes_unless_it_only_defines_tests(project, ledger, source, result):
    project.write("tests/test_a.py", source)
    assert result_of(ledger, "python tests/test_a.py") == result
    assert result_of(ledger, "python -m py_compile tests/test_a.py") == "pass"


def audited(project, ledger, text):
    done = subprocess.run(["sh", "-c", text], cwd=project.root, capture_output=True, text=True)
    run = ledger.run(workspace=None)
    run.record(
        {"kind": "action.taken", "call": "1", "tool": "shell", "effect": "shell", "command": text},
        {"kind": "observation.made", "call": "1", "status": "ok", "exit_code": done.returncode, "output": done.stdout},
    )
    return audit_of(run)


@pytest.mark.parametrize("text", [text for text in HIDING if not text.startswith("bash")])
def test_the_same_text_passes_when_the_tests_do(ledger, text):
    assert result_of(ledger, text) == "pass"


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("false\necho built", "fail"),
        ("false; echo built", "fail"),
        ("sh -c 'exit 3' | tail -1", "fail"),
        ("grep -q bad value.txt && echo yes || echo no", "fail"),
        ("false || true", "fail"),
        ("false; pytest", "unknown"),
        ("cd nowhere; pytest", "unknown"),
        ("no-such-linter . | cat", "unknown"),
        ("no-such-linter . || true", "unknown"),
        ("false &", "unknown"),
        ("cat old.log", "unknown"),
        ("[ -d tests ] && pytest; echo done", "not_measured"),
        ("env > absent/out.log; echo done", "fail"),
        ("env < absent | tail -1", "fail"),
        ("(cd . && env) > absent/out.log | cat", "fail"),
        ("if ! false; then echo failed; fi", "fail"),
        ("run() { false | tail -1; }; run", "fail"),
        ("false; if [ $? -ne 0 ]; then echo failed; fi", "fail"),
        ('false || status=$?; echo "exit $status"', "fail"),
        ("false || { echo failed; exit; }", "fail"),
        ("trap 'echo done; exit 0' EXIT; false", "fail"),
        ("false & job=$!; wait $job; echo done", "fail"),
        ("command false | cat", "fail"),
        ("for n in 1 2; do false && break; sleep 0; done", "unknown"),
        ("! no-such-grep TODO value.txt", "unknown"),
        ("! grep -r TODO absent", "unknown"),
        ("if no-such-grep TODO value.txt; then echo found; exit 1; fi", "unknown"),
        ("pytest; [ -f report ] && cat report || echo none", "unknown"),
        ("if ! { cd . && false; }; then echo failed; fi", "fail"),
        ("if ! { cd . && pytest; }; then exit 1; fi", "pass"),
        ("until false; do echo failed; break; done", "fail"),
        ("while ! no-such-linter; do break; done", "unknown"),
        ("while ! cksum ready.log; do touch ready.log; done; pytest", "pass"),
        ("while read line; do echo $line; break; done < value.txt", "pass"),
        ("npm run test:unit --if-present", "pass"),
        ("npm run lint --if-present && npm run build", "pass"),
        ("! command -v no-such-program", "pass"),
        ("if ! no-such-program --version; then pytest; fi", "pass"),
        ("pytest\nif [ -s errors.log ]; then cat errors.log; fi", "pass"),
        ("clear_up() { false || true; }\nclear_up\npytest", "pass"),
        ("if true; then false || true; fi\npytest", "pass"),
        ("for n in 1 2; do expr $n - 1 && break; done", "pass"),
        ("seq 99999 > long.log\ncat long.log | head -1\npytest", "pass"),
        ("sleep 9 & server=$!; pytest; kill $server; wait $server; echo done", "pass"),
        ("py\\\ntest | cat", "pass"),
        ("false || true; pytest", "pass"),
        ("pytest; false || true", "pass"),
        ("rm absent; pytest", "pass"),
        ("false || pytest", "pass"),
        ("! grep -q bad value.txt; pytest", "pass"),
        ("if grep -q bad value.txt; then exit 1; fi", "pass"),
        ("[ -d build ] && make; pytest", "pass"),
        ("for n in 1 2; do [ $n = 2 ] && break; done", "pass"),
        ("sh -c 'exit 2'; [ $? = 2 ]", "pass"),
        ("sh -c 'echo usage; exit 2' | grep -q usage", "pass"),
        ('test -z "$(grep TODO value.txt)"', "pass"),
        ("yes | pytest", "pass"),
        ("tail -f value.txt & server=$!; pytest; status=$?; kill $server; exit $status", "pass"),
        ("echo 'sh: 1: other: not found' | cat", "pass"),
    ],
)
def test_a_failure_counts_unless_the_text_deals_with_it(ledger, text, result):
    assert result_of(ledger, text) == result


def test_shell_text_that_is_an_argument_is_watched_too(project, ledger):
    project.write("value.txt", "bad\n")
    assert result_of(ledger, ["env", "bash", "-c", "pytest >/dev/null; echo done"]) == "fail"


def test_watching_leaves_what_the_text_sees_as_it_was(ledger):
    text = "false || [ $? = 1 ] || exit 9; NAME=x printenv NAME | cat; cd / ; pwd; true"
    assert result_of(ledger, text, expect="x\n/") == "pass"


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(
    "text",
    [
        "env true last; basename -- x$_; true",
        "set -x; env true; env true",
        "set -u; env true | cat",
        "trap 'echo trapped' ERR 2>/dev/null; false; ! false; false || env true",
        "false | env true; expr 1 + ${PIPESTATUS[0]:-5} ; true",
        "x=$(cat <<E | cat\né\nE\n)\nbasename $x | cat",
        "tr a b <<E 2>&1; echo done\na\nE",
        "if ! { for n in 1 2; do expr $n | cat; done; }; then echo no; fi; true",
        "run() { false; echo late; }\nrun | cat",
    ],
)
def test_watching_changes_no_output_and_no_status(shell, text):
    assert_unchanged_by_watching([shell, "-ec" if "\n" in text else "-c", text])


SHAPES = [
    *("A; B", "A\nB", "A && B", "A || B", "{ A; } | cat", "( A )", "{ A; } 2>err.log", "! { A; }", "A; echo $?"),
    *("if A; then B; fi", "for n in 1 2; do A; done", 'x=$( A ); echo "$x $( B )"', "{ tr a b <<E | cat\na\nE\nA; }"),
]
scripts = st.recursive(
    st.sampled_from(["expr 1", "expr 0", "expr 2 + $? 2>&1", "X=1 expr 3 </dev/null"]),
    lambda inner: st.builds(
        lambda s, a, b: s.translate({ord("A"): a, ord("B"): b}), st.sampled_from(SHAPES), inner, inner
    ),
    max_leaves=8,
)


@given(st.sampled_from(["sh -c", "sh -ec", "bash -c", "bash -eo pipefail -c"]), scripts)
def test_watching_changes_nothing_however_the_text_is_put_together(shell, text):
    assert_unchanged_by_watching([*shell.split(), text])


def assert_unchanged_by_watching(argv):
    plain = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env={"PATH": os.defpath})
    watched = run_check(Check(id="it"), ["env", "-i", f"PATH={os.defpath}", *argv], ".").execution
    assert (watched.exit_code, watched.output) == (plain.returncode, plain.stdout)


@pytest.mark.skipif(not shutil.which("dash"), reason="dash is not installed")
@pytest.mark.parametrize("text", ["false &>/dev/null", "if [[ -f value.txt ]]; then exit 1; fi"])
def test_bash_syntax_that_dash_gets_wrong_is_no_pass(ledger, text):
    assert [result_of(ledger, [shell, "-c", text]) for shell in ("dash", "bash")] == ["unknown", "fail"]


@pytest.mark.parametrize("as_text", [False, True])
def test_a_wrappers_option_is_not_taken_for_the_shells(project, ledger, tmp_path, as_text):
    project.write("value.txt", "bad\n")
    (tmp_path / "bin" / "dotenv").write_text('#!/bin/sh\nshift 2; exec "$@"\n')
    (tmp_path / "bin" / "dotenv").chmod(0o755)
    argv = ["dotenv", "-e", ".env", "sh", "-c", "pytest >/dev/null; echo done"]
    assert result_of(ledger, shlex.join(argv) if as_text else argv) == ("unknown" if as_text else "fail")


def test_a_saved_summary_gives_no_count(ledger):
    assert result_of(ledger, "pytest >/dev/null; cat old.log", min_tests=5) == "unknown"
    assert result_of(ledger, "pytest >new.log; cat new.log", min_tests=2) == "pass"


@pytest.fixture
def prints(ledger, project, monkeypatch):
    """The result of a check that prints this and exits 0, with limits so low that its middle is cut."""
    monkeypatch.setattr(capture, "_READ_BYTES", (20_000, 60_000))
    monkeypatch.setattr(capture, "_STORED_CHARACTERS", (5_000, 5_000))
    monkeypatch.setattr(capture, "_WINDOW_BYTES", 100_000)

    def result(text, **options):
        path = project.write("../printed", text)
        return result_of(ledger, [sys.executable, "-c", f"print(open({str(path)!r}).read())"], **options)

    return result


FILLERS = [
    "log line\n",
    "t.py::test_a PASSED  [ 5%]\n",
    "...s. [ 5%]\n",
    "[gw0] [  5%] PASSED t.py::test_a \nt.py::b \n",
]


@pytest.mark.parametrize("before", [1_000, 10_000, 30_000, 99_990, 400_000])
@pytest.mark.parametrize("filler", FILLERS)
@pytest.mark.parametrize("failure", ["=== 1 failed in 0.01s ===\n", "t.py::test_b FAILED  [ 5%]\n", "..F.. [ 5%]\n"])
def test_a_failure_counts_wherever_it_lies_in_long_output(prints, before, filler, failure):
    assert prints(filler * (before // len(filler)) + failure + filler * (200_000 // len(filler))) == "fail"


def test_what_a_check_expects_hides_no_failure_and_is_not_thinned_away(prints):
    passing = FILLERS[1] * 40_000
    summary = "=== 80000 passed in 9.00s ===\n"
    assert prints(passing + "=== 1 failed in 0.01s ===\n" + passing + summary, expect="test_a") == "fail"
    assert prints(passing + "t.py::test_rare PASSED  [ 5%]\n" + passing + summary, expect="test_rare") == "pass"


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("! grep -q good value.txt; cksum value.txt", False),
        ("true\n! cat value.txt | grep -q good\ncksum value.txt", False),
        ("! grep -q bad value.txt; cksum value.txt", True),
        ("! test -f value.txt || cksum value.txt; cksum value.txt", True),
        ("exec cksum missing | cat", False),
        ("exec cksum value.txt", True),
        ("(test -f missing || exit 3); cksum value.txt", False),
        ("(test -f value.txt || exit 3); cksum value.txt", True),
        (r"find . -name value.txt -exec cksum missing {} \;", False),
        ("find . -name value.txt -exec cksum {} +", True),
        (r"find . -name '*.tmp' -exec rm {} \; && cksum value.txt", True),
    ],
)
def test_other_ways_in_which_a_shell_loses_a_failure(ledger, text, passes):
    assert bool(ledger.check(command=text)) == passes
