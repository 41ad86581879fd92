import os
import shutil
import subprocess
import sys

import pytest
from click.shell_completion import ShellComplete

from runcard.cli.group import cli
from runcard.ledger.api import log_of
from support import reference

CONTRACT = {
    "goal": "Refunds\nfor \x1b[31m12 hours",
    "owner": "dana",
    "check": [{"id": name, "done": f"The {name} passes", "run": "true"} for name in ("suite", "style", "types")],
    "gate": [{"tool": "issue_refund", "decision": "hold"}],
}
# Each turns completion on with the documented line, then asks it about `runcard check su`.
ASKING = {
    "bash": 'COMP_WORDS=(runcard check su); COMP_CWORD=2; _runcard_completion runcard; echo "${COMPREPLY[@]}"',
    "zsh": "_describe() { print -l ${(P)3} }; words=(runcard check su); CURRENT=3; $_comps[runcard]",
    "fish": "complete --do-complete 'runcard check su'",
}


def offers(line):
    *words, typed = line.split(" ")
    found = ShellComplete(cli, {}, "runcard", "_RUNCARD_COMPLETE").get_completions(words, typed)
    return {item.value: item.help for item in found}


def test_commands_and_options_complete(project):
    assert "scorecard" in offers("sco")
    assert list(offers("check --contract")) == ["--contract-from"]


@pytest.mark.parametrize("words", ["status", "scorecard --run", "diff", "diff abc", "checkout", "start --after"])
def test_runs_complete_with_the_latest_first(ledger, words):
    first, second = ledger.run(workspace=None), ledger.run(CONTRACT)

    found = offers(f"{words} ")

    assert [ledger.resume(each).id for each in found] == [second.id, first.id]
    assert all(meaning.isprintable() for meaning in found.values() if meaning)
    assert list(offers(f"{words} {first.id[:-1]}")) == [first.id]


@pytest.mark.parametrize("words", ["check", "defer", "verdict pass --only"])
def test_checks_complete(ledger, words):
    ledger.run(CONTRACT)

    assert offers(f"{words} s") == {"suite": "The suite passes", "style": "The style passes"}


def test_checks_are_those_of_the_named_run_without_those_already_given(ledger):
    named = ledger.run(CONTRACT, workspace=None)
    ledger.run()

    assert list(offers(f"check --run {named.id} suite ")) == ["style", "types"]
    assert offers("check ") == {}


def test_a_projects_checks_complete_before_any_run_and_no_ledger_is_made(project):
    project.write("runcard.toml", "[[check]]\nid = 'suite'\ndone = 'It passes'\nrun = 'true'\n")

    assert (list(offers("check ")), offers("status "), offers("approve ")) == (["suite"], {}, {})
    assert not project.database.exists()


def test_only_calls_that_await_a_decision_complete(ledger):
    run, stopped = ledger.run(CONTRACT, workspace=None), ledger.run(CONTRACT, workspace=None)
    waiting, approved, rejected = (run.gate("issue_refund", {"amount": amount}).call for amount in range(3))
    run.approve(approved, by="dana")
    run.reject(rejected, by="dana")
    stopped.gate("issue_refund", {})
    stopped.stop()

    assert list(offers("approve ")) == list(offers("reject ")) == [waiting]


def test_completion_reads_the_named_ledger_and_appends_nothing(ledger, project, tmp_path, monkeypatch):
    ledger.run(CONTRACT).check()
    project.write("value.txt", "changed\n")
    head = log_of(ledger).head()
    assert offers("check ") and offers("status ")
    monkeypatch.chdir(tmp_path)

    assert (len(offers(f"--ledger {ledger.path} status ")), offers("status ")) == (1, {})
    assert log_of(ledger).head() == head


@pytest.mark.parametrize("broken", [".runcard/ledger.db", "runcard.toml"])
def test_a_broken_file_completes_nothing(project, broken):
    project.write(broken, "not what it should be" * 20)

    assert offers("check ") == offers("status ") == offers("approve ") == {}


@pytest.mark.parametrize("shell", ASKING)
def test_the_documented_line_turns_completion_on_in_a_real_shell(ledger, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    ledger.run(CONTRACT)
    before = "autoload -U compinit; compinit -u -D\n" if shell == "zsh" else ""
    script = f"{before}{reference.COMPLETION[shell][1]}\n{ASKING[shell]}"
    environment = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}

    done = subprocess.run([shell, "-c", script], env=environment, capture_output=True, text=True)

    assert done.stdout.startswith("suite") and "style" not in done.stdout, done.stderr
