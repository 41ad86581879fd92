"""Brings the tables up to the head of the log. A run that has new events is projected again, whole."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from tempfile import TemporaryDirectory

from runcard.ledger.base.errors import StorageError
from runcard.ledger.base.parallel import mapped
from runcard.ledger.runs.history import CHANGES
from runcard.ledger.runs.lookup import all_runs
from runcard.ledger.store.codec import Draft
from runcard.ledger.store.database import Database
from runcard.ledger.store.derived import drop_projected
from runcard.ledger.store.log import Log
from runcard.ledger.store.memo import code_version

from .schema import CURSOR_TABLE, VIEWS, Rows, table_of

Progress = Callable[[list[str]], Iterable[str]]
_AFTER_RUN = {view: list(columns)[1:] for view, columns in VIEWS.items()}
_WORTH_FORKING_EVENTS = 5000
_RUNS_PER_COMMIT = 200


def can_catch_up(log: Log) -> bool:
    return bool(log.ledger_id()) and (log.database.writable or cursor_of(log) == log.head())


@contextmanager
def caught_up(
    log: Log, progress: Progress = iter, unrecorded: Sequence[Draft] = (), *, in_a_copy: bool = False
) -> Iterator[Log]:
    """A log whose views are current: this one, or a temporary copy if it cannot be written or lacks some events."""
    if not (unrecorded or in_a_copy) and can_catch_up(log):
        catch_up(log, progress)
        yield log
        return
    with TemporaryDirectory(prefix="runcard-") as folder, closing(Database(f"{folder}/ledger.db", "normal")) as file:
        log.database.copy_to(file.path)
        copy = Log(file, log.redactor, log.clock)
        copy.append(unrecorded)
        catch_up(copy, progress)
        yield copy


@contextmanager
def snapshot(log: Log) -> Iterator[None]:
    """Reads within it see one state of the file, whatever other processes write."""
    with log.database.mutex:
        log.database.rows("SAVEPOINT snapshot")
        try:
            yield
        finally:
            if (connection := log.database.connection()) and connection.in_transaction:
                log.database.rows("RELEASE snapshot")


def rebuild(log: Log, progress: Progress = iter) -> int:
    """Drops everything that is derived, and projects it again. Returns the number of runs."""
    if not log.ledger_id():
        return 0
    with log.database as connection:
        drop_projected(connection)
        _create(connection)
        connection.execute("DROP TABLE IF EXISTS scan_cache")
    return catch_up(log, progress)


def catch_up(log: Log, progress: Progress = iter) -> int:
    head, cursor = log.head(), cursor_of(log)
    if cursor == head:
        return 0
    if cursor is None:
        with log.database as connection:
            if (cursor := cursor_of(log)) is None:  # Unless another process has just done it.
                _create(connection)
    runs = _runs_to_project(log, cursor or 0, head)
    batch: dict[str, Rows] = {}
    is_large = head - (cursor or 0) >= _WORTH_FORKING_EVENTS and not log.database.in_transaction
    if is_large:
        from ..audit import load_readers

        load_readers()
    projected = mapped(lambda run: project(log, run, head), runs, is_worth_forking=is_large)
    for run, rows in zip(progress(runs), projected, strict=True):
        batch[run] = rows
        if len(batch) >= _RUNS_PER_COMMIT:
            _write(log, batch, head, is_last=False)
            batch = {}
    _write(log, batch, head, is_last=True)
    return len(runs)


def project(log: Log, run: str, until: int) -> Rows:
    from ..run_view import RunView  # Tables that are current need none of the readers.
    from .rows import rows_of

    return rows_of(RunView(log, run, until))


def within_64_bits(value: object) -> object:
    return max(-(2**63), min(value, 2**63 - 1)) if isinstance(value, int) else value


def row_values(view: str, run: str, row: dict[str, object]) -> list[object]:
    return [run, *map(row.get, _AFTER_RUN[view])]


def cursor_of(log: Log) -> int | None:
    return stored_cursor(log, CURSOR_TABLE, code_version(), [*VIEWS, *map(table_of, VIEWS)])


def stored_cursor(log: Log, table: str, version: int, described: list[str]) -> int | None:
    """The last event that some tables cover. None if they are missing, from other code, or of another history."""
    names = (table, *described)
    if log.database.rows(f"SELECT count(*) FROM sqlite_master WHERE name IN {names}") != [(len(names),)]:
        return None
    with suppress(StorageError):
        for seq, at, made_by in log.database.rows(f"SELECT seq, hash, version FROM {table}"):
            if made_by == version and isinstance(seq, int) and (seq == 0 or at == log.hash_at(seq)):
                return seq
    return None


def _create(connection: sqlite3.Connection) -> None:
    from .creation import create_tables  # sqlite-utils is slow to load, and current tables do not need it.

    create_tables(connection)


def _runs_to_project(log: Log, cursor: int, head: int) -> list[str]:
    """Those with new events, and those whose verdict a new change may have ended."""
    if cursor == 0:
        return all_runs(log, head)
    changed = log.find(kind=CHANGES, after=cursor, until=head).distinct("workspace")
    valid = f"SELECT run FROM {table_of('runs')} WHERE standing <> 'invalidated' AND workspace = ?"
    at_risk = [run for workspace in changed for (run,) in log.database.rows(valid, (workspace,))]
    return list(dict.fromkeys([*log.find(after=cursor, until=head).distinct("run"), *at_risk]))


def _write(log: Log, batch: dict[str, Rows], head: int, *, is_last: bool) -> None:
    """The cursor moves with the last rows, so work that is cut short is simply done again."""
    with log.database as connection:
        cursor = cursor_of(log)
        if cursor is None or cursor > head:  # Another process has dropped the tables, or got further.
            return
        for view, columns in VIEWS.items():
            delete, runs = f"DELETE FROM {table_of(view)} WHERE run = ?", [(run,) for run in batch]
            insert = f"INSERT INTO {table_of(view)} VALUES ({', '.join('?' * len(columns))})"
            values = [row_values(view, run, row) for run, rows in batch.items() for row in rows[view]]
            connection.executemany(delete, runs)
            try:
                connection.executemany(insert, values)
            except OverflowError:  # One absurd count must not put every table out of use for good.
                connection.executemany(delete, runs)
                connection.executemany(insert, [list(map(within_64_bits, row)) for row in values])
        if is_last:
            connection.execute(f"UPDATE {CURSOR_TABLE} SET seq = ?, hash = ?", (head, log.hash_at(head)))
