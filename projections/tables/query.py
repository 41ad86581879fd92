"""Runs a user's SQL, which can only read, and not for ever."""

import re
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from runcard.ledger.base.errors import BadInput, LedgerError
from runcard.ledger.base.phrases import nearest
from runcard.ledger.core.contract.model import OwnFinding
from runcard.ledger.store.derived import json_in_sql, text_in_sql
from runcard.ledger.store.log import Log

from .catch_up import Progress, caught_up
from .functions import Functions
from .present import Warn, scanned
from .result import MAX_VALUE_BYTES, Table, collected, timed_out
from .schema import ALL_COLUMNS, CUT_MARK, CUT_TEXTS, VIEWS, WHOLE_TEXTS, Row, as_json, table_of

TIMEOUT_S = 10
_STEPS_BETWEEN_CHECKS = 1000
Answer = TypeVar("Answer")
OwnRules = Callable[[], Sequence[OwnFinding]]

_READS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE)
_SAFE_PRAGMAS = ("table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "data_version")
_UNSAFE_FUNCTIONS = ("load_extension", "fts3_tokenizer")
_STANDINGS = ("standing", "stands", "held_seq", "invalidated_seq", "invalidated_paths")
_ONLY_READS = "A query can only read: it cannot write, attach a file, set a PRAGMA or load an extension. Use SELECT."
_THE_VIEWS = f"The views are {', '.join(VIEWS)}."


class _Guard:
    """SQLite asks it about each thing that a statement would do, while compiling it."""

    def __init__(self, sql: str) -> None:
        self._names_tables = table_of("") in sql.lower()
        self.refused = False
        self.reads_standings = False

    def __call__(self, action: int, first: str | None, second: str | None, *_: object) -> int:
        # A view reads every column of its table, so a read of the table counts only if the statement names one.
        is_asked_for = first in VIEWS or self._names_tables
        if action == sqlite3.SQLITE_READ and second in _STANDINGS and is_asked_for:
            self.reads_standings = True
        if _only_reads(action, first, second):
            return sqlite3.SQLITE_OK
        self.refused = True
        return sqlite3.SQLITE_DENY


def _only_reads(action: int, first: str | None, second: str | None) -> bool:
    if action == sqlite3.SQLITE_FUNCTION:
        return second not in _UNSAFE_FUNCTIONS
    if action == sqlite3.SQLITE_PRAGMA:
        return (first or "").lower() in _SAFE_PRAGMAS
    if action == sqlite3.SQLITE_UPDATE:
        # Asked when `json_each` and its like are first used. SQLite itself refuses a real update there.
        return first == "sqlite_master"
    return action in _READS


class _NeedsScan(Exception):
    """The statement turned out to read a standing."""


def query(
    log: Log,
    sql: str,
    timeout_s: float | None,
    warn: Warn,
    progress: Progress = iter,
    *,
    rules: OwnRules = tuple,
    values: Sequence[object] = (),
) -> Table:
    """`rules` gives the project's own findings. It is asked only if the statement may read them."""
    wanted: Sequence[OwnFinding] = ()
    if re.search(r"\bfindings\b", sql, re.IGNORECASE):
        wanted = rules()

    def ask(current: Log, is_scanned: bool) -> Table:
        return _execute(current, sql, timeout_s, is_scanned, found_by(wanted, current, is_scanned), values)

    return _answered(log, ask, warn, progress)


def runs_where(log: Log, condition: str, warn: Warn, progress: Progress, *, rules: OwnRules) -> list[str]:
    """The runs whose row of `runs` meets a condition in SQL."""
    if not condition.strip() or re.match(r"\s*(?:select|where)\b", condition, re.IGNORECASE):
        raise BadInput("--where takes only a condition on `runs`, such as: reward = 0 AND model = 'm'")
    sql = f"SELECT run FROM runs WHERE (\n{condition.strip().rstrip(';')}\n) ORDER BY first_seq"
    table = query(log, sql, None, warn, progress, rules=rules)
    return list(dict.fromkeys(run for (run,) in table.rows))


def own_findings(log: Log, rules: Sequence[OwnFinding], warn: Warn, progress: Progress = iter) -> list[Row]:
    """What a project's `[[finding]]` tables find now, as rows of `findings`."""
    if not rules:
        return []
    return _answered(log, partial(found_by, rules), warn, progress)


def _answered(log: Log, ask: Callable[[Log, bool], Answer], warn: Warn, progress: Progress) -> Answer:
    """A statement that reads a standing is about the present, so the files are scanned and it is asked again."""
    try:
        with caught_up(log, progress) as current:
            return ask(current, False)
    except _NeedsScan:
        with scanned(log, warn, progress) as current:
            return ask(current, True)


def found_by(rules: Sequence[OwnFinding], log: Log, is_scanned: bool) -> list[Row]:
    if not rules:
        return []
    from .own_findings import finding_rows

    rows: list[Row] = []
    for rule in rules:
        try:
            table = _execute(log, rule.sql, None, is_scanned)
            runs = {run for (run,) in log.database.rows("SELECT run FROM runs")}
            rows += finding_rows(rule, table, runs)
        except BadInput as error:
            raise BadInput(f"The finding '{rule.name}' in runcard.toml cannot be used. {error}") from None
    return rows


def _execute(
    log: Log, sql: str, limit_s: float | None, is_scanned: bool, own: Sequence[Row] = (), values: Sequence[object] = ()
) -> Table:
    timeout_s = limit_s or TIMEOUT_S
    deadline = time.monotonic() + timeout_s
    too_slow = timed_out(timeout_s, can_be_raised=limit_s is not None)
    guard = _Guard(sql)
    functions = Functions(deadline, too_slow)

    def must_scan() -> bool:
        return guard.reads_standings and not is_scanned

    def must_stop() -> bool:
        return must_scan() or time.monotonic() > deadline

    with _confined(log, own, guard, must_stop) as cursor:
        functions.add_to(cursor.connection)
        try:
            cursor.execute(sql, values)
            if must_scan():
                raise _NeedsScan
            if cursor.description is None:
                raise BadInput("That gives no result. Write a SELECT, such as: SELECT run, claim FROM runs")
            return collected([column[0] for column in cursor.description], cursor)
        except (sqlite3.Error, ValueError) as error:
            if functions.failure:
                raise functions.failure from None
            was_interrupted = getattr(error, "sqlite_errorname", "") == "SQLITE_INTERRUPT"
            if guard.refused and not was_interrupted:
                raise BadInput(_ONLY_READS) from None
            if not was_interrupted:
                raise _explained(log, error, sql) from None
            if must_scan():
                raise _NeedsScan from None
            if time.monotonic() <= deadline:  # Ctrl-C arrived inside the handler, where sqlite3 swallows it.
                raise KeyboardInterrupt from None
            raise too_slow from None


@contextmanager
def _confined(log: Log, own: Sequence[Row], guard: _Guard, must_stop: Callable[[], bool]) -> Iterator[sqlite3.Cursor]:
    with overlaid(log, own) as connection:
        cursor = connection.execute("PRAGMA query_only = ON")
        longest = connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        connection.text_factory = lambda data: data.decode(errors="backslashreplace")
        connection.set_authorizer(guard)
        connection.set_progress_handler(must_stop, _STEPS_BETWEEN_CHECKS)
        try:
            yield cursor
        finally:
            cursor.close()
            connection.set_progress_handler(None, 0)
            connection.set_authorizer(None)
            connection.text_factory = str
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)
            connection.execute("PRAGMA query_only = OFF")


def _explained(log: Log, error: Exception, sql: str) -> LedgerError:
    cause, _, name = str(error).partition(": ")
    if cause == "no such table":
        return BadInput(f"There is no view '{name}'.{_guess(name, VIEWS)} {_THE_VIEWS}")
    if cause == "no such column":
        return _no_such_column(name, sql)
    if "one statement" in cause:
        return BadInput("That is more than one statement. Give one at a time.")
    if "modif" in cause:  # SQLite refuses a write to a view before it asks the guard.
        return BadInput(_ONLY_READS)
    code = getattr(error, "sqlite_errorname", "")
    if isinstance(error, sqlite3.Error) and code.startswith(("SQLITE_CORRUPT", "SQLITE_IOERR", "SQLITE_BUSY")):
        return log.database.explain(error)
    said = str(error).rstrip(".")
    return BadInput(f"SQLite cannot run that query: {said}. `runcard query --help` lists the columns.")


def _no_such_column(name: str, sql: str) -> BadInput:
    """Lists the columns of the views that the statement names."""
    words = set(re.findall(r"\w+", sql.lower()))
    columns: list[str] = []
    listings = []
    for view in VIEWS:
        if view in words or table_of(view) in words:
            columns += ALL_COLUMNS[view]
            listings.append(f"{view} has {', '.join(ALL_COLUMNS[view])}.")
    guess = _guess(name.rpartition(".")[2], columns)
    return BadInput(f"There is no column '{name}'.{guess} {' '.join(listings) or _THE_VIEWS}")


def _guess(name: str, choices: Iterable[str]) -> str:
    """Empty when no choice is close, since the message lists them all anyway."""
    suggestion = nearest(name, choices)
    if suggestion.endswith("?"):
        return f" {suggestion}"
    return ""


@contextmanager
def overlaid(log: Log, findings: Sequence[Row] = ()) -> Iterator[sqlite3.Connection]:
    """Adds whole texts and the project's own findings, with temporary views that shadow those in the file."""
    with log.database.mutex:
        connection = log.database.connection()
        assert connection is not None
        views = _views_with_texts(connection) | _views_with_uncut_texts(connection)
        if findings:
            views["findings"] = _view_with_findings(connection, findings)
        try:
            for view, select in views.items():
                log.database.rows(f"CREATE TEMP VIEW {view} AS {select}")
            yield connection
        finally:
            for view in views:
                connection.execute(f"DROP VIEW IF EXISTS temp.{view}")


def _views_with_texts(connection: sqlite3.Connection) -> dict[str, str]:
    text_of = text_in_sql(connection, MAX_VALUE_BYTES)
    views = {}
    for view, texts in WHOLE_TEXTS.items():
        added = ", ".join(f"{text_of(f'p.{seq}', field)} AS {name}" for name, (seq, field) in texts.items())
        views[view] = f"SELECT p.*, {added} FROM {table_of(view)} AS p"
    return views


def _views_with_uncut_texts(connection: sqlite3.Connection) -> dict[str, str]:
    """The log is read only for a value that was cut, and only if the statement uses its column."""
    readers = {
        "arguments": json_in_sql(connection, MAX_VALUE_BYTES),
        "command": text_in_sql(connection, MAX_VALUE_BYTES),
    }
    views = {}
    for view, cut in CUT_TEXTS.items():
        columns = {name: f"p.{name}" for name in VIEWS[view]}
        for name in cut:
            whole = readers[name]("p.seq", name)
            columns[name] = f"coalesce(CASE WHEN instr(p.{name}, '{CUT_MARK}') THEN {whole} END, p.{name})"
        selected = ", ".join(f"{value} AS {name}" for name, value in columns.items())
        views[view] = f"SELECT {selected} FROM {table_of(view)} AS p"
    return views


def _view_with_findings(connection: sqlite3.Connection, findings: Sequence[Row]) -> str:
    encoded = as_json(findings)
    connection.create_function("own_findings", 0, lambda: encoded)
    columns = ", ".join(f"json_extract(value, '$.{name}')" for name in VIEWS["findings"])
    return f"SELECT * FROM {table_of('findings')} UNION ALL SELECT {columns} FROM json_each(own_findings())"
