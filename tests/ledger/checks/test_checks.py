import os
import signal
import sys
import time

import pytest

from runcard.ledger import BadInput
from runcard.ledger.base.capture import as_kept
from runcard.ledger.base.process import execute
from support.project import GOOD, wait_for

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:xdist", "-p", "no:hypothesispytest"]
PASSES, FAILS = "def test_it(): assert True\n", "def test_it(): assert False\n"
NESTS = "def test_it(): print('\\nF\\n' + '-' * 70 + '\\nRan 1 test in 0.001s\\n\\nFAILED (failures=1)')\n"
SKIPS = "import pytest\n@pytest.mark.skip\ndef test_it(): ...\n"


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def result_of(ledger, command, **options):
    return ledger.check(command=command, **options).results[-1]


@pytest.mark.parametrize(
    ("tests", "suffix", "result"),
    [
        (PASSES, "", "pass"),
        (FAILS, "", "fail"),
        (FAILS, "|| true", "fail"),
        (FAILS, "| tail -3", "fail"),
        (FAILS, "> /dev/null || true", "fail"),
        (FAILS, "> /dev/null; echo pipefail", "fail"),
        (NESTS, "-s", "pass"),
        (SKIPS, "", "not_measured"),
        (PASSES, "-k nothing", "not_measured"),
        (PASSES, "--collect-only", "not_measured"),
    ],
)
def test_a_real_runner_is_judged_by_what_it_did(project, ledger, tests, suffix, result):
    project.write("test_it.py", tests)
    checked = ledger.check(command=f"{' '.join(PYTEST)} {suffix}")
    assert checked.results[0].result == result
    assert checked.verdict == {"pass": "pass", "fail": "revise"}.get(result)


@pytest.mark.parametrize(
    "command",
    [["no-such-program", "x"], "no-such-program && true", [sys.executable, "-m", "no_such_runner"], "kill -9 $$"],
)
def test_what_never_got_to_an_answer_is_unknown(ledger, command):
    checked = ledger.check(command=command)
    assert (checked.results[0].result, checked.verdict) == ("unknown", None)


@pytest.mark.parametrize(
    ("printed", "result"), [("5 left", "pass"), ("15 left", "fail"), ("-5 left", "fail"), ("0.5 left", "fail")]
)
def test_expect_matches_whole_numbers(ledger, printed, result):
    assert result_of(ledger, ["printf", "%s", printed], expect="5 left").result == result


def test_min_tests_catches_a_shrunken_suite(project, ledger):
    project.write("test_it.py", PASSES)
    assert "fewer than the 2 required" in result_of(ledger, PYTEST, min_tests=2).actual
    assert result_of(ledger, "true", min_tests=2).result == "unknown"


def test_a_junit_report_overrules_exit_0_and_is_an_output(project, ledger):
    project.write("test_it.py", FAILS)
    silent = f"{' '.join(PYTEST)} --junitxml=out/report.xml > /dev/null; true"
    assert result_of(ledger, silent, junit="out/report.xml").result == "fail"
    project.write("test_it.py", PASSES)
    assert ledger.check(against=False) and ledger.passed()


def test_a_report_from_an_earlier_run_is_not_evidence(project, ledger):
    project.write("report.xml", '<testsuite><testcase name="old"/></testsuite>')
    assert "did not write the report" in result_of(ledger, "true", junit="report.xml").actual


def is_alive(pid):
    return (
        os.popen(f"ps -o stat= -p {pid}").read().strip()[:1] not in ("", "Z")
        if sys.platform != "linux"
        else _in_proc(pid)
    )


def _in_proc(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_a_time_out_ends_the_whole_process_group(ledger, tmp_path):
    pid_file = tmp_path / "pid"
    result = result_of(ledger, f"(trap '' TERM; exec sleep 60) & echo $! > {pid_file}; wait", timeout_s=0.5)
    assert (result.result, "timed out" in result.actual) == ("unknown", True)
    wait_for(lambda: not is_alive(int(pid_file.read_text())))


def test_a_background_child_does_not_hold_the_check_open(ledger):
    assert ledger.check(command="sleep 600 & echo started")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_output_streams_and_ctrl_c_is_recorded_as_unknown(project, ending):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = project.start("check", "--", "echo first; sleep 60")
    signal.signal(signal.SIGINT, inherited)
    assert process.stderr.readline() == "first\n"
    process.send_signal(ending)
    assert process.wait(30) == 3
    assert project.run("log", "--kind", "check.finished", "--json").json[0]["result"] == "unknown"


def test_a_check_that_was_killed_leaves_no_pass(project, tmp_path):
    flag = tmp_path / "hang"
    assert project.run("check", "--", f"test ! -e {flag} || (echo hanging; sleep 3)").code == 0
    flag.touch()
    process = project.start("check")
    while process.stderr.readline() != "hanging\n":
        pass
    process.kill()
    process.wait()
    assert project.run("passed").code == 3


@pytest.mark.parametrize(
    "command",
    [
        "echo x > made.txt",
        "rm value.txt",
        "cp value.txt ../v; echo bad > value.txt; cp -p ../v value.txt",
        "git stash -q && git stash pop -q",
    ],
)
def test_a_change_while_it_runs_voids_the_result(project, ledger, command):
    project.commit()
    project.write("value.txt", "good too\n")
    time.sleep(0.02)
    result = result_of(ledger, command)
    assert result.result == "unknown"
    assert ".txt changed while it ran" in result.actual and "outputs" in result.actual


def test_declared_outputs_void_nothing_but_are_watched_afterwards(project, ledger):
    project.write(
        "runcard.toml",
        "".join(f"[[check]]\nid = '{n}'\nrun = 'echo $$ > {n}.out'\noutputs = ['{n}.out']\n" for n in "ab"),
    )
    assert ledger.check() and ledger.check() and ledger.passed()
    project.write("a.out", "forged")
    assert not ledger.passed()


def test_what_a_later_check_writes_is_checked_too(project, ledger):
    formatter = "[[check]]\nid = 'format'\nrun = 'echo bad > value.txt'\noutputs = ['value.txt']\n"
    project.write("runcard.toml", f"[[check]]\nid = 'value'\nrun = '{GOOD}'\n{formatter}")
    assert ledger.check().verdict == "revise"


def test_reuse_reruns_only_what_a_change_covers(project, ledger):
    project.write("docs/a.md", "1")
    project.write(
        "runcard.toml",
        f"[[check]]\nid = 'value'\nrun = '{GOOD}'\ncovers = ['value.txt']\n"
        "[[check]]\nid = 'docs'\nrun = 'true'\ncovers = ['docs']\n",
    )
    assert ledger.check()
    project.write("docs/a.md", "2")
    assert not ledger.passed()
    assert [(result.id, result.reused) for result in ledger.check(reuse=True).results] == [
        ("value", True),
        ("docs", False),
    ]
    assert ledger.passed()


def test_covers_that_matches_nothing_is_refused(ledger):
    with pytest.raises(BadInput, match="never go stale"):
        ledger.check(command="true", covers=["scr/**"])


def test_old_bytecode_cannot_pass_for_new_source(project, ledger):
    source = project.write("rate.py", "RATE = 10\n")
    command = [sys.executable, "-c", "import rate; assert rate.RATE == 10"]
    assert ledger.check(command=command)
    before = source.stat()
    source.write_text("RATE = 99\n")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ledger.check().verdict == "revise"


def test_endless_output_keeps_its_head_and_tail():
    done = execute("echo head; yes 'some filler text' | head -c 40000000; echo; echo tail", ".")
    stored = as_kept(done.output)
    assert done.cut and len(done.output) < 9 << 20 and len(stored) < 300_000
    assert stored.startswith("head\n") and stored.endswith("tail\n")
