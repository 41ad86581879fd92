"""Runs made to order, for the views that look back at them."""

from contextlib import contextmanager
from itertools import count

from runcard.ledger.api import log_of
from runcard.ledger.core import events as ev
from runcard.ledger.recording.ingest import ingest
from runcard.ledger.transcripts.transcript import Entry, Transcript
from support.project import wait_for

_sessions = count()


def call(tool, arguments=None, output="ok", status="ok", exit_code=None, **fields):
    action = {"tool": tool, "arguments": arguments, **fields}
    return action, {"status": status, "output": output, "exit_code": exit_code}


def shell(command, output="", exit_code=0, tool="Bash", key="command"):
    status = "error" if exit_code else "ok"
    return call(tool, {key: command}, output, status, exit_code, effect="shell", command=command)


def imported(ledger, *steps, format="tau-bench", cwd=None, began_s=None, **described):
    """A step is a call, the agent's words, or an event. With `began_s`, each comes a minute after the last."""
    entries = []
    for number, step in enumerate(steps):
        if isinstance(step, tuple):
            events = [ev.ActionTaken(call=f"c{number}", **step[0]), ev.ObservationMade(call=f"c{number}", **step[1])]
        else:
            events = [ev.MessageSent(speaker="agent", text=step) if isinstance(step, str) else step]
        at_us = None if began_s is None else (began_s + 60 * number) * 1_000_000
        entries += [Entry(f"{number}.{index}", event, at_us) for index, event in enumerate(events)]
    opened = ev.SessionOpened(format=format, session=f"s{next(_sessions)}", cwd=cwd)
    transcript = Transcript(opened=opened, described=ev.SessionDescribed(**described), entries=entries)
    return ledger.resume(ingest(log_of(ledger), transcript).run)


@contextmanager
def checking(project, folder):
    """After a PASS, the check runs again, and has a temporary file in the workspace. It must pass in the end."""
    hold = folder / "hold"
    command = f"touch temporary; while [ -e {hold} ]; do sleep 0.02; done; rm temporary"
    assert project.run("check", "--", command).code == 0
    hold.touch()
    with project.start("check") as running:
        try:
            wait_for((project.root / "temporary").exists)
            yield
        finally:
            hold.unlink()
        said = running.communicate()
    assert running.returncode == 0, said


def erase_text(ledger, kind):
    with log_of(ledger).database as connection:
        connection.execute("DELETE FROM texts WHERE seq IN (SELECT seq FROM events WHERE kind = ?)", (kind,))


def make_read_only(monkeypatch):
    """Permissions do not bind root, so the ledger is told that it cannot write."""
    from runcard.ledger.store.database import Database

    monkeypatch.setattr(Database, "writable", property(lambda self: "/.runcard/" not in self.path))
