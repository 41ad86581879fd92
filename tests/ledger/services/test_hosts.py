"""One ledger on several hosts: no copy runs ahead of the server, and nothing is decided on one that is behind."""

import json
import shutil

import pytest

from runcard.ledger import Act, BadInput, CallHeld, Finish, Ledger, StorageError, run_loop
from runcard.ledger.store import server, shared
from runcard.projections import events_of, runs_of
from support.cutting import AFTER, BEFORE, Relay
from support.project import Project
from support.service import HELD, ROW, start


@pytest.fixture
def relay(fleet):
    started = Relay(fleet.url).start()
    yield started
    started.close()


def said_in(ledger):
    return [event["text"] for event in events_of(ledger) if event["kind"] == "message.sent"]


def bytes_under(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_new_host_catches_up_by_itself(host, monkeypatch):
    monkeypatch.setattr(server, "PAGE", 3)
    monkeypatch.setattr(shared, "PAGE", 3)
    texts = [f"it's \\ {number} %s $1 \0 é" for number in range(10)]
    start(host("a")).record(*({"kind": "message.sent", "speaker": "user", "text": text} for text in texts))
    new = host("b")
    assert said_in(new) == texts
    assert new.verify() == host("a").verify()
    assert new.verify()


def test_the_first_host_brings_its_history_and_no_other_may(host, tmp_path, bank):
    for name in ("a", "b"):
        with Ledger.open(tmp_path / name / "ledger.db") as alone:
            start(alone).tool(bank.refund, once=["order"])(name)
    assert len(runs_of(host("a"))) == 1
    assert start(host("c")).tool(bank.refund, once=["order"])("a") == {"refund": 1}
    with pytest.raises(BadInput, match="another ledger"):
        start(host("b"))


def test_a_run_with_files_is_refused_and_leaves_nothing(host):
    ledger = host("a")
    with pytest.raises(BadInput, match="workspace=None"):
        ledger.check(command="true")
    assert runs_of(ledger) == runs_of(host("b")) == []


def test_with_the_server_away_nothing_is_written_and_nothing_is_a_yes(host, relay, bank):
    ledger = host("a", relay.url)
    run = start(ledger, ROW)
    assert run.measure("row", lambda: True)
    before = ledger.verify()
    relay.is_down = True
    relay.cut_all()
    attempts = [run.passed, ledger.approved, lambda: run.say("Hello"), lambda: run.gate("refund", {})]
    for attempt in [*attempts, lambda: run.tool(bank.refund)("A")]:
        with pytest.raises(StorageError, match="shared ledger") as raised:
            attempt()
        assert relay.url.split(":")[2].partition("@")[0] not in str(raised.value)
    relay.is_down = False
    assert bank.keys == []
    assert ledger.verify() == before
    assert run.passed()


def test_a_copy_opened_without_its_server_takes_nothing_and_gives_no_yes(host, tmp_path):
    ledger = host("a")
    assert start(ledger, ROW).measure("row", lambda: True)
    with Ledger.open(ledger.path) as alone:
        run = alone.resume("t")
        for attempt in (run.passed, lambda: run.say("Hello"), lambda: run.gate("refund", {})):
            with pytest.raises(StorageError, match="RUNCARD_SHARED"):
                attempt()


def test_a_commit_whose_reply_is_lost_is_acknowledged_only_if_it_happened(host, relay):
    run = start(host("a", relay.url))
    relay.cut_next(AFTER)
    run.say("kept")
    relay.cut_next(BEFORE)
    with pytest.raises(StorageError, match="Nothing was recorded"):
        run.say("lost")
    run.say("next")
    assert relay.cuts == {AFTER: 1, BEFORE: 1}
    assert said_in(host("a")) == said_in(host("b")) == ["kept", "next"]


def test_a_loop_that_lost_its_lease_does_no_more(host, relay, bank):
    def policy(seen):
        relay.cut_all()
        return Act("refund", {"order": "A"})

    run = start(host("a", relay.url))
    with pytest.raises(StorageError, match="lease"):
        run_loop(run, policy, [bank.refund])
    assert bank.keys == []
    assert run_loop(run, lambda seen: Finish("Done."), []).cause == "message"


def test_a_server_that_has_lost_history_is_refused(host, fleet, bank):
    run = start(host("a"))
    run.tool(bank.refund, once=["order"])("A")
    fleet.rows("ALTER TABLE runcard_shared.events DISABLE TRIGGER immutable")
    fleet.rows("DELETE FROM runcard_shared.events WHERE seq > 1")
    with pytest.raises(StorageError, match="lost or changed history"):
        run.tool(bank.refund, once=["order"])("A")
    assert len(bank.keys) == 1


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM runcard_shared.events",
        "UPDATE runcard_shared.events SET body = 'x'",
        "UPDATE runcard_shared.events SET data = 'x'",
        "INSERT INTO runcard_shared.events SELECT seq + 1, hash, header, body FROM runcard_shared.events",
    ],
)
def test_the_server_refuses_what_would_break_the_chain(host, fleet, statement):
    import psycopg

    start(host("a"))
    with pytest.raises(psycopg.IntegrityError):
        fleet.rows(statement)


def test_an_erasure_reaches_the_server_and_each_host_when_it_next_connects(host, fleet, tmp_path):
    away = host("a")
    start(away).say("Quentin")
    away.close()
    assert b"Quentin" in bytes_under(tmp_path / "a")
    host("b").erase(text="Quentin")
    assert "Quentin" not in repr(fleet.rows("SELECT * FROM runcard_shared.events"))
    back = host("a")
    start(back).say("Quentin again")
    assert back.verify()
    assert b"Quentin" not in bytes_under(tmp_path)
    assert host("c").verify() == back.verify()


def test_a_host_without_the_key_holds_what_may_be_a_repeat(host, bank, monkeypatch):
    start(host("a")).tool(bank.refund, once=["order"])("A")
    monkeypatch.delenv("RUNCARD_KEY")
    with pytest.warns(UserWarning, match="RUNCARD_KEY"):
        run = start(host("b"))
    with pytest.raises(CallHeld):
        run.tool(bank.refund, once=["order"])("A")
    assert len(bank.keys) == 1


def test_the_key_never_goes_to_the_server(host, fleet, bank, monkeypatch):
    import os

    start(host("a")).tool(bank.refund, once=["order"])("A")
    stored = [fleet.rows(f"SELECT * FROM runcard_shared.{table}") for table in ("ledger", "events")]
    assert os.environ["RUNCARD_KEY"] not in repr(stored)


def test_the_command_line_on_an_empty_disk(host, fleet, bank, tmp_path, monkeypatch):
    run = start(host("a"), HELD, subject="customer-81")
    with pytest.raises(CallHeld) as held:
        run.tool(bank.refund)("order-of-quentin")
    monkeypatch.setenv("RUNCARD_SHARED", fleet.url)
    desk = Project(tmp_path / "desk")

    def runcard(*arguments):
        done = desk.run(*arguments)
        assert done.code == 0, done.err
        return done.out

    assert held.value.call in runcard("runs", "--waiting", "--json")
    runcard("approve", held.value.call, "--as", "dana")
    assert run.carry_out(held.value.call, bank.refund) == {"refund": 1}
    assert json.loads(runcard("query", "--json", "SELECT count(*) AS runs FROM runs")) == [{"runs": 1}]
    assert "order-of-quentin" in runcard("search", "quentin")
    for command in (["status", "t"], ["scorecard", "t"], ["log", "t"], ["verify"], ["rebuild"], ["checkpoint"]):
        runcard(*command)
    runcard("erase", "--subject", "customer-81", "--yes")
    runcard("stop", "--all")
    assert not run.stop()
    assert b"quentin" not in bytes_under(tmp_path)
    runcard("export", "--backup", "-o", tmp_path / "backup.db")
    shutil.rmtree(desk.root / ".runcard")
    monkeypatch.delenv("RUNCARD_SHARED")
    runcard("--ledger", tmp_path / "backup.db", "verify")
