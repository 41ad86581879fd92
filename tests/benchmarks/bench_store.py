"""Append, fold, verify and rebuild, beside the `eventsourcing` library and a bare read."""

import itertools
import sqlite3
import subprocess
import sys
from uuid import NAMESPACE_URL, uuid5

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event
from measuring import Row, best, ms
from realistic import fill, step

from runcard.ledger import Ledger
from runcard.ledger.api import log_of
from runcard.ledger.base.parallel import mapped
from runcard.ledger.core.events import WORKER, ActionTaken
from runcard.ledger.core.rules.evolve import fold
from runcard.ledger.core.rules.state import RunState
from runcard.ledger.runs.history import state_of
from runcard.ledger.runs.lookup import all_runs
from runcard.ledger.store.codec import Draft
from runcard.ledger.store.schema import STATEMENTS
from runcard.projections.run_view import RunView
from runcard.projections.tables.catch_up import rebuild

INSERT = """INSERT OR FAIL INTO events (seq, run, kind, actor, role, recorded_us, critical, text_digest, hash, body)
    VALUES (?, '0123456789abcdef', 'action.taken', 'agent', 'worker', 1, 0, zeroblob(32), zeroblob(32), ?)"""
PEAK = """
import sys
from runcard.ledger import Ledger
assert Ledger.open(sys.argv[1]).resume("long").state == "running"
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


class Session(Aggregate):
    def __init__(self, name):
        self.tool_calls = 0

    @staticmethod
    def create_id(name):
        return uuid5(NAMESPACE_URL, name)

    @event("Acted")
    def act(self, call, tool, arguments, command):
        self.tool_calls += 1

    @event("Observed")
    def observe(self, call, status, exit_code, output):
        pass

    def take(self, number):
        taken = step(number)
        if isinstance(taken, ActionTaken):
            self.act(taken.call, taken.tool, taken.arguments, taken.command)
        else:
            self.observe(taken.call, taken.status, taken.exit_code, taken.output)


def peer(path, durability):
    application = Application(env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(path)})
    with application.factory.datastore.get_connection(commit=False) as connection:
        connection._sqlite_conn.execute(f"PRAGMA synchronous = {durability}")
    session = Session("one")
    application.save(session)
    with application.factory.datastore.get_connection(commit=True) as connection:
        assert (
            connection._sqlite_conn.execute("PRAGMA synchronous").fetchone()[0] == {"normal": 1, "full": 2}[durability]
        )
    return application, session


def appends(bench, durability, batch, total):
    name = f"{durability}-{batch}"
    application, session = peer(bench.folder / f"peer-{name}.db", durability)
    log = log_of(Ledger.open(bench.folder / f"ours-{name}.db", durability=durability))

    def theirs():
        for start in range(0, total, batch):
            for number in range(start, start + batch):
                session.take(number)
            application.save(session)

    def ours():
        for start in range(0, total, batch):
            log.append(
                [Draft(step(number), "0123456789abcdef", None, WORKER) for number in range(start, start + batch)]
            )

    raw = sqlite3.connect(bench.folder / f"raw-{name}.db")
    raw.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = {durability}; CREATE TABLE events (body)")

    def bare():
        for start in range(0, total, batch):
            with raw:
                raw.executemany(
                    "INSERT INTO events VALUES (?)", [(repr(step(n)),) for n in range(start, start + batch)]
                )

    tables, seqs = sqlite3.connect(bench.folder / f"tables-{name}.db"), itertools.count(1)
    settings = ["PRAGMA page_size = 2048", "PRAGMA journal_mode = WAL", f"PRAGMA synchronous = {durability}"]
    tables.executescript(";".join([*settings, *STATEMENTS]))

    def only_sqlite():
        for number, seq in zip(range(total), seqs, strict=False):
            with tables:
                tables.execute(INSERT, (seq, f"call {number}".ljust(60)))
                tables.execute("INSERT INTO texts VALUES (?, zeroblob(16), ?)", (seq, repr(step(number))[:250]))

    is_default = (durability, batch) == ("full", 1)
    slow, fast, floor, *least = best(theirs, ours, bare, *[only_sqlite] * is_default, rounds=9)
    how = "singly" if batch == 1 else f"{batch:,} at a time"
    ours_us, theirs_us, bare_us = (round(each / total * 1e6) for each in (fast, slow, floor))
    detail = f"{ours_us} µs against {theirs_us} µs an event; a bare insert takes {bare_us}"
    work = f"Append {how}, synchronous={durability.upper()}"
    if is_default:
        yield Row(f"{work}: over a bare insert", fast / floor, f"{ours_us} µs against {bare_us} µs")
        yield Row("SQLite alone, on the ledger's tables: over a bare insert", least[0] / floor, ms(least[0], floor))
    yield Row(f"{work}: speed over eventsourcing", slow / fast, detail)


def folds(bench, total):
    path = bench.folder / "long.db"
    application, session = peer(bench.folder / "peer-long.db", "normal")
    for number in range(total):
        session.take(number)
        if number % 1000 == 999:
            application.save(session)
    with Ledger.open(path, durability="normal") as ledger:
        run, log = ledger.run(key="long", workspace=None), log_of(ledger)
        for start in range(0, total, 1000):
            log.append([Draft(step(number), run.id, None, WORKER) for number in range(start, start + 1000)])
        slow, fast, whole = best(
            lambda: application.repository.get(session.id),
            lambda: state_of(log, run.id),
            lambda: fold(RunState(run=run.id), log.of_run(run.id)),
            rounds=2,
        )
        assert state_of(log, run.id).spent.tool_calls == total // 2
    yield Row(f"Fold {total:,} events: speed over eventsourcing", slow / fast, ms(fast, slow), at_least=15)
    yield Row("The same, decoding the observations too, which no rule needs here", slow / whole, ms(whole, slow))
    if sys.platform == "linux":
        peak_kb = int(subprocess.run([bench.python, "-c", PEAK, path], check=True, capture_output=True).stdout)
        yield Row("That fold's peak memory", peak_kb / 1024, "the whole process", at_most=100, unit=" MB")


def audit_each_run(log):
    def calls_in(run):
        return RunView(log, run, log.head()).audit.tool_calls

    assert all(mapped(calls_in, all_runs(log, log.head()), is_worth_forking=True))


def upkeep(bench, total):
    with Ledger.open(bench.folder / "many.db", durability="normal") as ledger:
        log, reader = log_of(ledger), sqlite3.connect(ledger.path) if fill(ledger, total) else None

        def bare():
            for _ in reader.execute("SELECT * FROM events"):
                pass

        read, verified = best(bare, ledger.verify, rounds=3)
        rebuilt, audited = best(lambda: rebuild(log), lambda: audit_each_run(log), rounds=2)
    yield Row(
        f"Verify {total:,} events, with their text: over a bare read", verified / read, ms(verified, read), at_most=8
    )
    yield Row("Rebuild the run tables: over a bare read", rebuilt / read, ms(rebuilt, read), at_most=15)
    yield Row("Only auditing those runs, which the tables need: over a bare read", audited / read, ms(audited, read))


def measure(bench):
    for durability in ("normal", "full"):
        yield from appends(bench, durability, 1, 2000)
    yield from appends(bench, "full", 1000, 10_000)
    yield from folds(bench, 1_000_000 if bench.full else 100_000)
    yield from upkeep(bench, 200_000 if bench.full else 40_000)
