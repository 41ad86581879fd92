"""History outlives a clean, and its loss is never silent."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from runcard.ledger import Ledger
from runcard.ledger.base.errors import StorageError
from runcard.ledger.workspace.locate import Workspace
from support.agents import Agent
from support.project import GOOD

CLEANS = ["git clean -fdxq", "git -c user.name=D -c user.email=d@e stash -aq", "rm -rf .runcard", "rm .runcard/*.db"]


@pytest.fixture
def replica(project):
    project.commit()
    return project.root / ".git" / "runcard" / f"{Workspace(str(project.root)).id}.db"


def clean(project, command="git clean -fdxq"):
    subprocess.run(command, shell=True, cwd=project.root, check=True)


def rows(path):
    with closing(sqlite3.connect(path)) as ledger:
        return [ledger.execute(f"SELECT * FROM {table}").fetchall() for table in ("events", "texts", "contents")]


def block(replica):
    """As a sandbox would, even for root. Returns what lifts the block."""
    lock = replica.with_suffix(".db.lock")
    lock.unlink()
    lock.mkdir()
    return lock.rmdir


@pytest.mark.parametrize("command", CLEANS)
def test_a_clean_between_commands_loses_nothing_and_is_reported_once(project, replica, command):
    project.run("check", "--", GOOD)
    before = rows(project.database)
    clean(project, command)
    done = project.run("passed")
    assert done.code == 0 and done.err.count("\n") == 1
    assert "restored" in done.err and f"delete it and {replica}" in done.err
    assert rows(project.database) == before and project.run("passed").err == ""
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("command", CLEANS)
def test_a_check_that_cleans_is_recorded(project, replica, command):
    project.run("check", "--", GOOD)
    done = project.spawn("check", "--", command)
    assert done.code == 0 and "deleted while in use" in done.err
    assert [project.run(name).code for name in ("passed", "verify")] == [0, 0]
    assert len(project.run("log", "--kind", "check.finished", "--json").json) == 2


def test_outside_git_the_open_file_is_enough(project):
    assert project.spawn("check", "--", "rm -rf .runcard").code == 0
    assert project.run("passed").code == 0


def test_no_pass_is_printed_where_the_ledger_cannot_come_back(project):
    done = project.spawn("check", "--", "rm -rf .runcard; touch .runcard")
    assert done.code == 2 and "PASS" not in done.out and "cannot be restored" in done.err


def test_a_ledger_that_another_process_restored_is_joined(project, replica, ledger):
    assert ledger.check(command="test ! -e ../broken")
    ledger._log.database.replicate()
    clean(project)
    (project.root.parent / "broken").touch()
    assert project.spawn("check").code == 1
    assert not ledger.passed() and ledger.verify()


def test_events_that_the_replica_lacked_come_back_from_the_open_file(project, replica, ledger):
    project.spawn("check", "--", GOOD)
    run = ledger.run(workspace=None)
    clean(project)
    project.spawn("log")
    run.annotate("still here")
    assert "still here" in project.run("log", run.id).out and project.run("verify").code == 0


def test_other_history_in_the_ledgers_place_is_not_overwritten(project, ledger):
    run = ledger.run(workspace=None)
    clean(project, "rm -rf .runcard")
    project.spawn("check", "--", GOOD)
    with pytest.raises(StorageError, match="other history"):
        run.annotate("lost")
    (aside,) = project.database.parent.glob("*.aside-*")
    assert rows(aside)[0][0][1] == run.id and project.run("passed").code == 0


def test_an_agents_clean_keeps_its_session_and_the_user_is_told(project, replica):
    agent = Agent(project, "claude-code")
    call = agent.call("git clean -fdx")
    agent.before(call)
    clean(project)
    assert "restored" in agent.send("after", **call, tool_response={"stdout": ""})["systemMessage"]
    assert agent.audit()["tool_calls"] == 1 and "git clean" in project.run("log").out


def test_the_replica_is_a_ledger_that_grows_in_place(project, replica):
    project.run("check", "--", GOOD)
    inode = replica.stat().st_ino
    project.write("new.txt", "more")
    project.run("check")
    assert rows(replica) == rows(project.database) and replica.stat().st_ino == inode
    assert project.run("--ledger", replica, "verify").code == 0


def test_a_program_that_never_closes_its_ledger_is_replicated(project, replica):
    program = "from runcard.ledger import Ledger; ledger = Ledger.open(); ledger.run().annotate('x')"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert rows(replica) == rows(project.database)


def test_a_worktrees_history_outlives_it(project, replica):
    project.git("worktree", "add", "-q", "../other")
    project.run("check", "--", GOOD, cwd="../other")
    project.git("worktree", "remove", "../other")
    (kept,) = replica.parent.glob("*.db")
    assert kept.with_suffix(".path").read_text() == str(project.root.parent / "other")
    assert "verdict" in project.run("--ledger", kept, "log").out


def test_a_replica_that_cannot_be_written_is_no_error_and_catches_up(project, replica):
    project.run("check", "--", GOOD)
    lift = block(replica)
    done = project.run("check", "--quiet")
    assert (done.code, done.err) == (0, "") and rows(replica) != rows(project.database)
    assert "replica cannot be updated" in project.run("doctor").out
    lift()
    project.run("annotate", "later")
    assert rows(replica) == rows(project.database)


@pytest.mark.parametrize("blocked", [False, True])
def test_erasure_reaches_the_replica(project, replica, blocked):
    project.write("note.txt", "ZEBRA-7731")
    project.run("check", "--", "cat note.txt")
    assert b"ZEBRA-7731" in replica.read_bytes()
    lift = block(replica) if blocked else None
    done = project.run("erase", "--text", "ZEBRA-7731", "-y")
    assert (done.code, str(replica) in done.err) == (2 if blocked else 0, blocked)
    if lift:
        lift()
        project.run("annotate", "later")
    assert b"ZEBRA-7731" not in replica.read_bytes() and rows(replica) == rows(project.database)


@pytest.mark.parametrize("fault", ["diverged", "damaged"])
def test_a_replica_that_differs_is_set_aside(project, replica, fault):
    project.run("check", "--", GOOD)
    shutil.copy(project.database, project.root.parent / "old.db")
    project.run("annotate", "only in the replica")
    if fault == "damaged":
        replica.write_bytes(b"x" * 5000)
    held = replica.read_bytes()
    os.replace(project.root.parent / "old.db", project.database)
    done = project.run("annotate", "another way")
    (aside,) = replica.parent.glob("*.aside-*")
    assert str(aside) in done.err and aside.read_bytes() == held and rows(replica) == rows(project.database)
    erased = project.run("erase", "--text", "only in", "-y")
    assert (erased.code, str(aside) in erased.err) == ((1, True) if fault == "damaged" else (0, False))
    assert b"only in" not in aside.read_bytes()


def test_deleting_both_starts_afresh(project, replica):
    project.run("check", "--", GOOD)
    clean(project, f"rm -rf .runcard {replica}")
    assert project.run("log", "--json").json == []


def test_a_named_ledger_has_no_replica(project, replica, monkeypatch):
    project.run("--ledger", "../a.db", "check", "--", GOOD)
    monkeypatch.setenv("RUNCARD_LEDGER", str(project.root.parent / "b.db"))
    with Ledger.open() as ledger:
        assert ledger.check(command=GOOD)
    assert not replica.parent.exists()
