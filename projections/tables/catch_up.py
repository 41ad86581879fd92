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

from .filing import last_filed
from .schema import CURSOR_TABLE, VIEWS, Rows, table_of

Progress = Callable[[list[str]], Iterable[str]]
_COLUMNS_AFTER_RUN = {view: list(columns)[1:] for view, columns in VIEWS.items()}
_WORTH_FORKING_EVENTS = 5000
_RUNS_PER_COMMIT = 200


def can_catch_up(log: Log) -> bool:
    return bool(log.ledger_id()) and (log.database.writable or cursor_of(log) == log.head())


@contextmanager
def caught_up(
    log: Log, progress: Progress = iter, unrecorded: Sequence[Draft] = (), *, in_a_copy: bool = False
) -> Iterator[Log]:
    """A log whose views are current: this one, or a temporary copy if it cannot be written or lacks some events."""
    needs_a_copy = unrecorded or in_a_copy or not can_catch_up(log)
    if not needs_a_copy:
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
            connection = log.database.connection()
            if connection and connection.in_transaction:
                log.database.rows("RELEASE snapshot")


def rebuild(log: Log, progress: Progress = iter) -> int:
    """Drops everything that is derived, and projects it again. Returns the number of runs."""
    if not log.ledger_id():
        return 0
    with log.database.for_derived_tables() as connection:
        drop_projected(connection)
        _create(connection)
        connection.execute("DROP TABLE IF EXISTS scan_cache")
    return catch_up(log, progress)


def catch_up(log: Log, progress: Progress = iter) -> int:
    """Returns the number of runs that it projected."""
    head = log.head()
    cursor = cursor_of(log)
    if cursor == head:
        return 0
    if cursor is None:
        cursor = _create_unless_present(log)

    runs = _runs_to_project(log, cursor, head)
    is_worth_forking = head - cursor >= _WORTH_FORKING_EVENTS and not log.database.in_transaction
    if is_worth_forking:
        from ..audit import load_readers

        load_readers()  # Once here, and not again in each child.
    projected = mapped(lambda run: project(log, run, head), runs, is_worth_forking=is_worth_forking)

    batch: dict[str, Rows] = {}
    for run, rows in zip(progress(runs), projected, strict=True):
        batch[run] = rows
        if len(batch) >= _RUNS_PER_COMMIT:
            _write(log, batch, head, is_last=False)
            batch = {}
    _write(log, batch, head, is_last=True)
    return len(runs)


def _create_unless_present(log: Log) -> int:
    """Returns the cursor. Another process may have made the tables while this one waited for the write lock."""
    with log.database.for_derived_tables() as connection:
        cursor = cursor_of(log)
        if cursor is not None:
            return cursor
        _create(connection)
        return 0


def project(log: Log, run: str, until: int) -> Rows:
    from ..run_view import RunView  # Tables that are current need none of the readers.
    from .rows import rows_of

    return rows_of(RunView(log, run, until))


def within_64_bits(value: object) -> object:
    if isinstance(value, int):
        return max(-(2**63), min(value, 2**63 - 1))
    return value


def row_values(view: str, run: str, row: dict[str, object]) -> list[object]:
    return [run, *map(row.get, _COLUMNS_AFTER_RUN[view])]


def cursor_of(log: Log) -> int | None:
    return stored_cursor(log, CURSOR_TABLE, code_version(), [*VIEWS, *map(table_of, VIEWS)])


def stored_cursor(log: Log, cursor_table: str, version: int, tables: list[str]) -> int | None:
    """The last event that `tables` cover. None if they are missing, or were made by other code or from another log."""
    names = (cursor_table, *tables)
    found = log.database.rows(f"SELECT name FROM sqlite_master WHERE name IN {names}")
    if len(found) != len(names):
        return None
    with suppress(StorageError):
        for seq, event_hash, made_by in log.database.rows(f"SELECT seq, hash, version FROM {cursor_table}"):
            if made_by != version or not isinstance(seq, int):
                continue
            if seq == 0 or event_hash == log.hash_at(seq):
                return seq
    return None


def _create(connection: sqlite3.Connection) -> None:
    from .creation import create_tables  # sqlite-utils is slow to load, and current tables do not need it.

    create_tables(connection)


def _runs_to_project(log: Log, cursor: int, head: int) -> list[str]:
    """Those with new events or a new row in `changes`, and those whose verdict a new change may have invalidated."""
    if cursor == 0:
        return all_runs(log, head)
    runs = list(log.find(after=cursor, until=head).distinct("run"))
    runs += last_filed(log, cursor, head)
    with_a_verdict = f"SELECT run FROM {table_of('runs')} WHERE standing <> 'invalidated' AND workspace = ?"
    for workspace in log.find(kind=CHANGES, after=cursor, until=head).distinct("workspace"):
        runs += [run for (run,) in log.database.rows(with_a_verdict, (workspace,))]
    return list(dict.fromkeys(runs))


def _write(log: Log, batch: dict[str, Rows], head: int, *, is_last: bool) -> None:
    """The cursor moves with the last rows, so work that is cut short is simply done again."""
    with log.database.for_derived_tables() as connection:
        cursor = cursor_of(log)
        if cursor is None or cursor > head:  # Another process has dropped the tables, or got further.
            return
        for view in VIEWS:
            _replace_rows(connection, view, batch)
        if is_last:
            connection.execute(f"UPDATE {CURSOR_TABLE} SET seq = ?, hash = ?", (head, log.hash_at(head)))


def _replace_rows(connection: sqlite3.Connection, view: str, batch: dict[str, Rows]) -> None:
    placeholders = ", ".join(["?"] * len(VIEWS[view]))
    delete = f"DELETE FROM {table_of(view)} WHERE run = ?"
    insert = f"INSERT INTO {table_of(view)} VALUES ({placeholders})"
    runs = [(run,) for run in batch]
    values = []
    for run, rows in batch.items():
        values += [row_values(view, run, row) for row in rows[view]]

    connection.executemany(delete, runs)
    try:
        connection.executemany(insert, values)
    except OverflowError:  # One absurd count must not put every table out of use for good.
        connection.executemany(delete, runs)
        connection.executemany(insert, [list(map(within_64_bits, row)) for row in values])
