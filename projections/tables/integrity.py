"""Checks that the views' stored rows are those that the log gives."""

from collections import Counter
from typing import Any

from runcard.ledger.base.errors import StorageError
from runcard.ledger.runs.history import opening_of
from runcard.ledger.runs.lookup import all_runs
from runcard.ledger.store.log import Log

from .catch_up import cursor_of, project, row_values, snapshot, within_64_bits
from .schema import VIEWS, Rows
from .search import INDEX

_LATEST = """SELECT max(seq) FROM (SELECT last_seq AS seq FROM runs WHERE run = ?1
    UNION ALL SELECT seq FROM changes WHERE run = ?1
    UNION ALL SELECT invalidated_seq FROM verdicts WHERE run = ?1) WHERE typeof(seq) = 'integer'"""


def require_sound_tables(log: Log) -> None:
    """The views and the search index can be read, and the views say what the log does."""
    database = log.database
    if cursor_of(log) is not None:
        for view, columns in VIEWS.items():
            names = ", ".join(f"[{name}]" for name in columns)
            database.rows(f"SELECT {names} FROM {view} LIMIT 1")
    if database.writable and database.rows("SELECT 1 FROM sqlite_master WHERE name = ?", (INDEX,)):
        with database.for_derived_tables():
            database.rows(f"INSERT INTO {INDEX} ({INDEX}) VALUES ('integrity-check')")
    if first_altered_run(log):
        raise StorageError(f"{database.path} is damaged (its views differ from its events). Run `runcard rebuild`.")


def first_altered_run(log: Log) -> tuple[str, int] | None:
    """The first run whose rows are not those that the log gives, with the seq at which it began.

    That is 0 for rows of a run that the log does not have. Tables that the next reader would rebuild are not looked at.
    """
    with snapshot(log):
        cursor = cursor_of(log)
        if cursor is None:
            return None
        expected = all_runs(log, cursor)
        unexpected = sorted(_stored_runs(log).difference(expected), key=str)
        for run in (*expected, *unexpected):
            opening = opening_of(log, run) if isinstance(run, str) else None
            if opening is None:
                return str(run), 0
            # A catch-up that was cut short leaves rows that are ahead of the cursor.
            ((latest,),) = log.database.rows(_LATEST, (run,))
            as_of = max(cursor, latest or 0)
            if as_of < opening.seq or not _is_stored(log, run, project(log, run, as_of)):
                return run, opening.seq
    return None


def _stored_runs(log: Log) -> set[Any]:
    """An altered table can hold a value of any type."""
    runs = set()
    for view in VIEWS:
        for (run,) in log.database.rows(f"SELECT DISTINCT run FROM {view}"):
            runs.add(run)
    return runs


def _is_stored(log: Log, run: str, rows: Rows) -> bool:
    for view in VIEWS:
        stored = log.database.rows(f"SELECT * FROM {view} WHERE run = ?", (run,))
        expected = [tuple(map(within_64_bits, row_values(view, run, row))) for row in rows[view]]
        if Counter(stored) != Counter(expected):
            return False
    return True
