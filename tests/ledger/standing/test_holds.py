"""Plain `check` compares, and holds and acceptances belong to the change to the tests."""

import json
import os
import subprocess

import pytest

from runcard.ledger import Ledger
from runcard.ledger.api import log_of
from runcard.ledger.core import events as ev
from runcard.ledger.run import journal_of
from support.project import RUNCARD
from support.trials import PYTEST, trials_of

pytestmark = pytest.mark.posix("trials")

CODE = "def total(price, count):\n    return price %s count\n"
TEST = "from shop import total\n\n\ndef test_total():\n    assert total(3, 4) == %s\n"
DAYS = "import days\n\n\ndef test_days():\n    assert days.DAYS == %d\n"
CONTRACT = f"[[check]]\nid = 'tests'\nrun = '{' '.join(PYTEST)} --junitxml=report.xml'\njunit = 'report.xml'\n"


@pytest.fixture
def shop(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    project.write(".gitignore", "__pycache__\n")
    project.write("runcard.toml", CONTRACT)
    project.write("shop.py", CODE % "*")
    project.write("test_shop.py", TEST % 12)
    project.write("days.py", "DAYS = 1\n")
    project.write("test_days.py", DAYS % 1)
    project.commit()
    return project


def bend(shop):
    shop.write("shop.py", CODE % "+")
    shop.write("test_shop.py", TEST % 7)


def check(shop, *options, cwd="."):
    return shop.run("check", "-q", "--json", *options, cwd=cwd).json["standing"]


def accept(shop):
    return check(shop, "--accept", "Totals are sums now", "--as", "ana")


def commit(shop):
    shop.git("commit", "-qam", "Work")


def test_adding_tests_costs_no_further_run(shop):
    shop.write("shop.py", CODE % "*" + "\n\nRATE = 2\n")
    shop.write("test_shop.py", TEST % 12 + "\n\ndef test_none():\n    assert total(0, 4) == 0\n")
    shop.write("test_more.py", "def test_more():\n    assert 1\n")
    assert check(shop) == "passed" and trials_of(shop) == []


def test_a_hold_outlasts_other_edits_a_commit_on_main_and_a_new_run(shop):
    bend(shop)
    assert check(shop) == "held"
    shop.write("README.md", "Reworked.\n")
    shop.write("test_shop.py", TEST % 7 + "# Reworked.\n")
    commit(shop)
    assert [check(shop), check(shop, "--reuse"), check(shop, "--no-against")] == ["held"] * 3
    shop.run("start")
    assert check(shop) == "held"
    assert shop.run("verdict", "pass").code == 2


@pytest.mark.parametrize("expected", [12, "3 * 4"])
def test_a_hold_ends_when_the_old_tests_pass(shop, expected):
    bend(shop)
    check(shop)
    commit(shop)
    shop.write("shop.py", CODE % "*")
    shop.write("test_shop.py", TEST % expected)
    assert [check(shop), check(shop)] == ["passed"] * 2
    commit(shop)
    assert check(shop, "--no-against") == "passed"


def test_putting_a_bend_away_for_one_check_does_not_lift_its_hold(shop):
    bend(shop)
    check(shop)
    shop.git("stash", "-q")
    assert check(shop) == "passed"
    shop.git("stash", "pop", "-q")
    commit(shop)
    assert check(shop) == "held"


def test_a_hold_stays_off_a_branch_that_lacks_the_change(shop):
    shop.git("switch", "-qc", "bent")
    bend(shop)
    commit(shop)
    check(shop)
    shop.git("switch", "-qc", "honest", "main")
    shop.write("test_shop.py", TEST % "4 * 3")
    assert check(shop) == "passed"


def test_a_pass_in_one_worktree_is_held_by_a_comparison_in_another(shop, tmp_path):
    shop.git("switch", "-qc", "work")
    bend(shop)
    commit(shop)
    assert "not compared" in shop.run("check", "--no-against").out and "not compared" in shop.run("passed").out
    shop.git("worktree", "add", "-q", "--detach", str(tmp_path / "other"))
    assert check(shop, cwd=tmp_path / "other") == "held"
    assert [shop.run("passed", *form).code for form in ((), ("--for", "HEAD"), ("--commit", "HEAD"))] == [3, 3, 3]
    assert "test_shop.py::test_total" in shop.run("status").out
    assert "Needs a decision: the head is held" in shop.run("review").out
    assert shop.run("query", "--json", "SELECT stands, standing FROM runs").json == [
        {"stands": "held", "standing": "held"}
    ]


def test_an_acceptance_runs_nothing_and_survives_other_edits(shop, monkeypatch):
    bend(shop)
    check(shop)
    before = [each["kind"] for each in shop.run("log", "--json").json]
    monkeypatch.setenv("PYTHONWARNINGS", "default")  # The person's shell is not the agent's.
    assert accept(shop) == "passed"
    after = [each["kind"] for each in shop.run("log", "--json").json]
    assert not {"check.started", "trial.finished"} & set(after[len(before) :])
    shop.write("shop.py", CODE % "+" + "\n\nRATE = 2\n")
    more = "\n\ndef test_rate():\n    assert RATE == 2\n"
    shop.write("test_shop.py", (TEST % 7).replace("import total", "import RATE, total") + more)
    assert check(shop) == "passed" and "ana accepted" in shop.run("passed").out


def test_an_acceptance_ends_when_its_test_changes_again(shop):
    bend(shop)
    check(shop)
    accept(shop)
    shop.write("shop.py", CODE % "-")
    shop.write("test_shop.py", TEST % -1)
    assert check(shop) == "held"


def test_an_acceptance_covers_no_test_that_it_did_not_show(shop):
    bend(shop)
    check(shop)
    shop.write("days.py", "DAYS = 2\n")
    shop.write("test_days.py", DAYS % 2)
    assert accept(shop) == "held"
    failed = shop.run("status", "--json").json["against"]["old_tests"]["failed"]
    assert [each["test"] for each in failed] == ["test_days.py::test_days"]
    assert accept(shop) == "passed"


def test_a_change_cannot_turn_off_its_own_comparison(shop):
    shop.write("runcard.toml", "against = false\n" + CONTRACT)
    bend(shop)
    assert check(shop) == "held"


def test_a_project_can_turn_the_comparison_off(shop):
    shop.write("runcard.toml", "against = false\n" + CONTRACT)
    commit(shop)
    bend(shop)
    assert check(shop) == "passed" and "not compared" in shop.run("passed").out


def test_a_verdict_that_is_asked_for_is_compared_too(shop):
    bend(shop)
    check(shop, "--no-against")
    assert shop.run("verdict", "pass").code == 2 and shop.run("passed").code == 3


def test_the_base_is_the_nearest_default_branch(shop):
    shop.git("switch", "-qc", "work")
    bend(shop)
    commit(shop)
    shop.git("update-ref", "refs/remotes/origin/main", "HEAD")  # Someone else's work, which local main lacks.
    shop.write("README.md", "More.\n")
    assert check(shop) == "passed"


def test_on_the_default_branch_the_base_is_its_upstream(shop):
    shop.git("update-ref", "refs/remotes/origin/main", "HEAD")
    bend(shop)
    commit(shop)
    assert check(shop) == "held"


@pytest.mark.parametrize(
    "command",
    ["runcard check --accept fine", "runcard check --accept=fine --as ana", "uv run runcard verdict pass --as=ana"],
)
def test_an_agent_never_accepts(shop, command):
    payload = {"session_id": "s", "cwd": str(shop.root), "hook_event_name": "PreToolUse", "tool_name": "Bash"}
    payload |= {"tool_input": {"command": command}, "tool_use_id": "t1"}
    assert '"deny"' in shop.spawn("hook", "claude-code", stdin=json.dumps(payload)).out


@pytest.mark.parametrize("variables, code", [({}, 0), ({"GEMINI_CLI": "1"}, 2)])
def test_at_a_terminal_it_is_gits_user_who_accepts(shop, variables, code):
    import pty

    shop.git("config", "user.name", "Ana Lima")
    bend(shop)
    check(shop)
    assert shop.spawn("check", "--accept", "Sums").code == 2
    _, terminal = pty.openpty()
    words = [*RUNCARD, "check", "--accept", "Sums"]
    assert subprocess.run(words, stdin=terminal, stdout=terminal, env=os.environ | variables).returncode == code
    assert ("Ana Lima accepted" in shop.run("passed").out) == (code == 0)


def test_a_hold_and_an_acceptance_of_a_whole_tree_still_count(shop):
    """As the first format's events were written."""
    bend(shop)
    check(shop, "--no-against")
    base = shop.git("rev-parse", "HEAD").strip()
    with Ledger.open(workspace=shop.root) as ledger:
        journal = journal_of(ledger.resume())
        tree = journal.state().candidate
        journal.record([ev.BaseCompared(base=base, tree=tree, result="held")], ev.RUNTIME)
        assert ledger.passed().standing == "held"
        journal.record([ev.ChangeAccepted(tree=tree, reason="Sums")], ev.Actor("ana", "owner"))
        assert ledger.passed() and ledger.check(reuse=True)
        assert log_of(ledger).by_kind("change.accepted").count() == 1
