"""Without the key, nothing that a ledger keeps can confirm a guess at a redacted or an erased text.

The same story is played with the same random numbers. A digest would confirm a guess if it changed with the secret, and
did not change with the key.
"""

import json
import os
import random
import re
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from runcard.ledger import CallHeld, Ledger
from runcard.ledger.store import codec
from support.agents import Agent
from support.project import Project
from support.service import HELD, ROW, Bank, start

# An event's own digests are left out: what salts them is erased with the text, or else that text is redacted.
KEPT = """SELECT run, workspace, key, body FROM events
    UNION ALL SELECT NULL, NULL, lower(hex(digest)), lower(hex(redacted)) FROM contents"""


def passwords_in_checks(project, ledger, secret):
    contract = {"goal": "Migrate", "check": [{"id": "db", "run": f"true --password={secret}"}]}
    run = ledger.run(contract)
    run.check()
    ledger.run().check(command=["env", f"PGPASSWORD={secret}", "true"])


def a_password_in_a_file(project, ledger, secret):
    project.commit()
    project.write("app.cfg", f"DB_PASSWORD={secret}\n")
    ledger.check(command="cat app.cfg")


def a_password_in_an_ignored_file(project, ledger, secret):
    project.write(".gitignore", ".env\n")
    project.commit()
    project.write(".env", f"PIN={secret}\n")
    ledger.check(command="grep -q PIN .env")


def a_password_in_a_hooked_call(project, ledger, secret):
    agent = Agent(project, "gemini-cli")
    agent.prompt()
    agent.shell(f"true --password={secret}")


def a_password_in_a_transcript(project, ledger, secret):
    messages = [{"role": "user", "content": f"Use password={secret}"}, {"role": "assistant", "content": "Done."}]
    path = project.root.parent / "chat.json"
    path.write_text(json.dumps(messages))
    ledger.import_runs(path)


def an_erased_customer(project, ledger, secret):
    bank = Bank()
    run = start(ledger, ROW, key=secret, subject=secret)
    run.tool(bank.refund, once=["order"])(secret)
    run.tool(bank.refund, "again")(secret)
    run.artifact("customer", content={"id": secret}, shared=True)
    with suppress(CallHeld):
        start(ledger, HELD, key="other", subject=secret).tool(bank.refund)(secret)
    ledger.erase(subject=secret)


def an_erased_text(project, ledger, secret):
    run = ledger.run(HELD)
    run.gate("refund", {"order": secret})
    ledger.run().check(command=["echo", secret])
    ledger.erase(text=secret)


def digests_after(story, folder, secret, key, monkeypatch):
    shutil.rmtree(folder, ignore_errors=True)
    project = Project(folder / "shop")
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("RUNCARD_KEY", key * 32)
    monkeypatch.setattr(os, "urandom", random.Random(1).randbytes)
    with Ledger.open(durability="normal") as ledger:
        story(project, ledger, secret)
    monkeypatch.chdir(folder.parent)
    with closing(sqlite3.connect(project.database)) as connection:
        texts = [codec.unpack(data) for (data,) in connection.execute("SELECT data FROM texts")]
        kept = repr([connection.execute(KEPT).fetchall(), texts])
    assert secret not in kept
    return {digest for digest in re.findall(r"[0-9a-f]{8,}", kept) if not digest.isdigit()}


@pytest.mark.parametrize(
    "story",
    [
        passwords_in_checks,
        a_password_in_a_file,
        a_password_in_an_ignored_file,
        a_password_in_a_hooked_call,
        a_password_in_a_transcript,
        an_erased_customer,
        an_erased_text,
    ],
)
def test_no_digest_confirms_a_guess(story, tmp_path, monkeypatch):
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2026-01-01T00:00:00Z")
    folder = tmp_path / "story"
    real = digests_after(story, folder, "xy4831zq", "a", monkeypatch)
    right_guess = digests_after(story, folder, "xy4831zq", "b", monkeypatch)
    wrong_guess = digests_after(story, folder, "xy9999zq", "b", monkeypatch)
    assert real
    assert real & right_guess <= wrong_guess
