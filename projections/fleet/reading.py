"""Questions to the fleet's database. None can write, and each sees one state of it."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import date
from decimal import Decimal
from itertools import count as numbers
from typing import Any

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, count, moment
from runcard.ledger.custody import checkpoints
from runcard.ledger.custody.checkpoints import Checkpoint
from runcard.ledger.store.log import Log

from ..reports.model import Sql
from ..tables.present import Warn
from ..tables.result import Table, collected, timed_out
from ..tables.schema import VIEWS
from . import schema
from .server import Server, connected, one

_REPORT_TIMEOUT_S = 600
_ONLY_READS = "A query can only read, and is one statement. Write a SELECT, such as: SELECT ledger, run FROM runs"
_NOT_A_SELECT = ("42601", "0A000")  # The SQLSTATEs of bad syntax, and of what a cursor does not support.
_PUSHES = """SELECT count(*), extract(epoch FROM min(pushed_at)),
    count(*) FILTER (WHERE as_of < (SELECT max(seq) FROM events AS e WHERE e.ledger = l.ledger) OR pushed_at IS NULL),
    count(*) FILTER (WHERE refused_at > coalesce(pushed_at, '-infinity')) FROM ledgers AS l"""
# Two ledgers can have the same key, transcript or folder, so these ids are unique only within one.
_LOCAL_IDS = ("run", "workspace")
_LEDGER_AS_LABEL = """UNION ALL SELECT run || '@' || ledger, 'ledger', ledger FROM {schema}.runs AS r WHERE NOT EXISTS
    (SELECT 1 FROM {schema}.labels AS l WHERE l.ledger = r.ledger AND l.run = r.run AND l.key = 'ledger')"""


def head_of(server: Server, ledger: str) -> Checkpoint | None:
    head = one(server, "SELECT seq, hash FROM events WHERE ledger = $1 ORDER BY seq DESC LIMIT 1", ledger)
    if not head:
        return None
    seq, event_hash = head
    return Checkpoint(ledger, seq, event_hash.hex())


def pushed_checkpoint(log: Log, url: str) -> Checkpoint:
    with _reading(url) as server:
        ledger = checkpoints.take(log).ledger
        if stated := head_of(server, ledger):
            return stated
    raise BadInput(
        f"That database has nothing from ledger {ledger[:SHORT_ID]}. If one was pushed from here, this is not that "
        "one. Otherwise run `runcard push` first."
    )


@contextmanager
def report_sql(url: str, tell: Warn) -> Iterator[Sql]:
    with _reading(url) as server:

        def rows(statement: str, values: Sequence[object]) -> list[tuple[Any, ...]]:
            found = server.execute(_with_numbered_parameters(statement), values)
            return [tuple(map(_plain, row)) for row in found]

        _set_timeout(server, _REPORT_TIMEOUT_S)
        yield across_ledgers(rows, "runcard", schema.columns_in(server))
        tell(_age_note(server))


def query(url: str, sql: str, timeout_s: float, tell: Warn) -> Table:
    if "\0" in sql:
        raise BadInput("The query contains a NUL character. Take it out.")
    with _reading(url) as server:
        import psycopg

        note = _age_note(server)
        deadline = time.monotonic() + timeout_s
        try:
            _set_timeout(server, timeout_s)
            # Only a SELECT can be a cursor, and the binary protocol takes only one statement.
            server.execute(f"DECLARE answer NO SCROLL CURSOR FOR\n{sql}", binary=True)
            columns = [column.name for column in server.execute("FETCH 0 FROM answer").description or ()]
            _set_timeout(server, deadline - time.monotonic())
            with closing(server.cursor().stream("FETCH ALL FROM answer")) as found:  # type: ignore[type-var]
                table = collected(columns, (map(_plain, row) for row in found))
        except psycopg.errors.QueryCanceled:
            raise timed_out(timeout_s) from None
        except psycopg.errors.ReadOnlySqlTransaction:
            raise BadInput(_ONLY_READS) from None
        except psycopg.Error as error:
            if server.broken:
                raise
            cause = error.diag.message_primary or error
            remedy = error.diag.message_hint or _remedy_for(error.sqlstate)
            raise BadInput(f"PostgreSQL cannot run that query: {cause}. {remedy}") from None
    tell(note)
    return table


@contextmanager
def _reading(url: str) -> Iterator[Server]:
    with connected(url) as server, server.transaction(force_rollback=True):
        server.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        schema.require(server)
        yield server


def _with_numbered_parameters(statement: str) -> str:
    """Turns each `?` into $1, $2 and so on."""
    place = numbers(1)
    return re.sub(r"\?", lambda _: f"${next(place)}", statement)


def _remedy_for(sqlstate: str | None) -> str:
    if sqlstate in _NOT_A_SELECT:
        return _ONLY_READS
    return "`runcard query --help` lists the columns."


def _set_timeout(server: Server, seconds: float) -> None:
    milliseconds = max(round(seconds * 1000), 1)  # 0 would turn the timeout off.
    server.execute(f"SET LOCAL statement_timeout = {min(milliseconds, 2**31 - 1)}")


def _age_note(server: Server) -> str:
    """No scan can be made from here, so a reader must be told how old a `valid` may be."""
    ledgers, oldest_s, unfinished, refused = one(server, _PUSHES)
    sentences = [f"From {count(ledgers, 'ledger')}, each as of its last push."]
    if oldest_s:
        sentences.append(f"The oldest is from {moment(int(oldest_s * 1_000_000))}.")
    if unfinished:
        sentences.append(f"Part-way through a push: {unfinished:,}.")
    if refused:
        sentences.append(f"Refused since then: {refused:,}; see the table `ledgers`.")
    return " ".join(sentences)


def _plain(value: object) -> object:
    if isinstance(value, Decimal):  # A sum of whole numbers arrives as one.
        is_whole = value.as_tuple().exponent == 0
        return int(value) if is_whole else float(value)
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, date):
        return value.isoformat()
    if value is None or isinstance(value, str | bytes | int | float | dict):
        return value
    return str(value)


def across_ledgers(sql: Sql, schema: str, columns: Mapping[str, Iterable[str]] = VIEWS) -> Sql:
    """`schema` has the views with their `ledger` column. The report sees ids as ID@LEDGER, and a label `ledger`."""
    views = ", ".join(_qualified(view, names, schema) for view, names in columns.items())
    return lambda statement, values: sql(f"WITH {views} SELECT * FROM ({statement}) AS report", values)


def _qualified(view: str, names: Iterable[str], schema: str) -> str:
    columns = []
    for name in names:
        if name in _LOCAL_IDS:
            columns.append(f"{name} || '@' || ledger AS {name}")
        else:
            columns.append(f'"{name}"')
    select = f"SELECT {', '.join(columns)} FROM {schema}.{view}"
    if view == "labels":
        select += " " + _LEDGER_AS_LABEL.format(schema=schema)
    return f"{view} AS NOT MATERIALIZED ({select})"
