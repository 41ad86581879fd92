import multiprocessing
import os
import sqlite3
import stat
import threading
from contextlib import closing

import pytest

from runcard.ledger import BadInput, Ledger, StorageError
from runcard.ledger.api import log_of
from runcard.ledger.base.lock import FileLock
from runcard.ledger.core.events import MessageSent, UnknownEvent
from runcard.ledger.store import chain
from runcard.ledger.store.codec import Draft, seal
from support.project import GOOD, tamper


def message(text, key=None):
    return Draft(MessageSent(speaker="agent", text=text), "r1", key=key)


def test_a_retry_with_the_same_key_adds_nothing(ledger):
    log = log_of(ledger)
    assert log.append([message("a", "k"), message("a", "k"), message("b")]) == [1, 1, 2]
    assert log.append([message("a", "k")]) == [1]
    assert log.head() == 2


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET actor = 'x'",
        "DELETE FROM events",
        "INSERT OR REPLACE INTO events SELECT * FROM events WHERE seq = 1",
        "REPLACE INTO events SELECT * FROM events WHERE seq = 2",
    ],
)
def test_events_refuse_to_be_changed(ledger, statement):
    log_of(ledger).append([message("a", "k"), message("b")])
    with pytest.raises(sqlite3.IntegrityError, match="immutable"):
        sqlite3.connect(ledger.path).execute(statement)


def test_free_text_is_kept_out_of_the_permanent_body(ledger):
    log = log_of(ledger)
    log.append([message("a private word " * 100)])
    assert "private" not in log.database.rows("SELECT body FROM events")[0][0]
    assert log.get(1).event.text == "a private word " * 100


def test_text_that_is_not_unicode_is_stored_readably(ledger):
    log = log_of(ledger)
    log.append([message("half \udcb2 a pair")])
    assert log.get(1).event.text == "half \\udcb2 a pair"
    assert ledger.verify().ok


@pytest.mark.posix("permission bits")
def test_the_ledger_is_private_and_ignored_by_git(project, ledger):
    ledger.scan()
    assert stat.S_IMODE(ledger.path.stat().st_mode) == 0o600
    assert (project.root / ".runcard/.gitignore").read_text() == "*\n"


def test_reading_creates_no_ledger(project):
    assert project.run("passed").code == 3
    assert project.run("runs", "--json").json == []
    assert project.run("log", "--json").json == []
    assert not project.database.exists()


def test_one_content_is_stored_once(project, ledger):
    project.write("copy.txt", "good\n")
    ledger.scan()
    assert log_of(ledger).database.rows("SELECT count(*) FROM contents") == [(1,)]


@pytest.mark.parametrize("content", [b"just some notes, long enough to be read as a header" * 9, None])
def test_a_file_that_is_not_a_ledger_is_left_alone(project, tmp_path, content):
    path = tmp_path / "other.db"
    if content:
        path.write_bytes(content)
    else:
        sqlite3.connect(path, isolation_level=None).execute("CREATE TABLE accounts (id)").connection.close()
    before = path.read_bytes()
    done = project.run("--ledger", path, "check", "--", "true")
    assert (done.code, path.read_bytes()) == (2, before)
    assert "is not a runcard ledger" in done.err


def test_a_newer_format_is_refused_with_the_remedy(project):
    project.run("scan")
    tamper(project.database, "PRAGMA user_version = 99")
    done = project.run("status")
    assert done.code == 2
    assert "Upgrade runcard" in done.err


def test_a_folder_is_not_a_ledger(tmp_path):
    with pytest.raises(BadInput, match="is a folder"):
        Ledger.open(tmp_path).verify()


def test_a_full_disk_loses_nothing_and_writes_nothing(ledger):
    log = log_of(ledger)
    log.append([message("first")])
    ((pages,),) = log.database.rows("PRAGMA page_count")
    log.database.rows(f"PRAGMA max_page_count = {pages}")
    with pytest.raises(StorageError, match="free space"):
        log.append([message("small"), message(os.urandom(100_000).hex())])
    assert (ledger.verify().ok, log.head()) == (True, 1)
    log.database.rows("PRAGMA max_page_count = 100000")
    assert log.append([message("second")]) == [2]


def test_a_full_disk_never_gives_a_false_pass(project, ledger):
    assert ledger.check(command=GOOD)
    database = log_of(ledger).database
    database.rows(f"PRAGMA max_page_count = {database.rows('PRAGMA page_count')[0][0]}")
    for number in range(400):
        project.write(f"new/{number}.txt", os.urandom(200).hex())
    answer = ledger.passed()
    assert answer.holds == "no"
    assert "could not be recorded" in answer.reason


def test_a_stuck_lock_is_named_and_never_gives_a_false_pass(project, monkeypatch):
    assert project.run("check", "--", GOOD).code == 0
    project.write("value.txt", "bad\n")
    monkeypatch.setenv("RUNCARD_LOCK_TIMEOUT", "0.05")
    with FileLock(f"{project.database}.lock", 1):
        checked, passed = project.run("check"), project.run("passed")
    assert checked.code == 2
    assert "ledger.db.lock" in checked.err
    assert passed.code == 1


def append_unknown(log, critical, workspace):
    sealed = seal(Draft(MessageSent(speaker="agent"), workspace=workspace), log.redactor)
    sealed.kind, sealed.critical, sealed.body = "moon.landed", critical, '{"kind":"moon.landed","crater":7}'
    sealed.body_digest = chain.sha256(sealed.body.encode()).digest()
    return log.append_sealed([sealed])[0]


def test_an_unknown_event_is_kept_whole_and_changes_nothing(project, ledger):
    assert ledger.check(command=GOOD)
    seq = append_unknown(log_of(ledger), 0, None)
    assert log_of(ledger).get(seq).event == UnknownEvent(fields={"kind": "moon.landed", "crater": 7})
    assert project.run("log", "--json").json[-1]["crater"] == 7
    assert ledger.passed() and ledger.verify().ok


@pytest.mark.parametrize("in_workspace", [True, False])
def test_nothing_passes_past_an_unknown_critical_event(ledger, in_workspace):
    assert ledger.check(command=GOOD)
    append_unknown(log_of(ledger), 1, ledger._workspace.id if in_workspace else None)
    assert ledger.passed().holds == "unknown"
    assert not ledger.check()


def write_many(path, number, barrier):
    barrier.wait()
    with Ledger.open(path) as ledger, ledger.run(workspace=None, key=f"writer-{number}") as run:
        for step in range(40):
            run.say(f"{number}:{step}")


@pytest.mark.posix("fork")
def test_eight_processes_create_and_write_one_ledger(tmp_path):
    context, path = multiprocessing.get_context("fork"), tmp_path / "new" / "ledger.db"
    barrier = context.Barrier(8)
    writers = [context.Process(target=write_many, args=(path, number, barrier)) for number in range(8)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0] * 8
    with Ledger.open(path) as ledger:
        said = [record.event.text for record in log_of(ledger).find(kind="message.sent").records(text=True)]
        assert sorted(said) == sorted(f"{number}:{step}" for number in range(8) for step in range(40))
        assert ledger.verify().ok


def test_closing_a_ledger_leaves_no_descriptor_open(project):
    def use():
        with Ledger.open() as ledger:
            ledger.check(command=GOOD)
        return len(os.listdir("/dev/fd"))

    first = use()
    assert max(use() for _ in range(5)) <= first


def test_a_new_ledger_waits_for_the_locks_of_a_creator_that_is_dying(tmp_path):
    path = tmp_path / "ledger.db"
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as dying:
        dying.execute("BEGIN IMMEDIATE")
        (timer := threading.Timer(0.2, dying.rollback)).start()
        try:
            with Ledger.open(path, workspace=tmp_path) as ledger:
                assert ledger.run({"goal": "Wait", "owner": "dana"}, workspace=None) and ledger.verify()
        finally:
            timer.join()
