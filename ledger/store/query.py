"""Questions to the log, so that no code outside `store/` needs to know its tables.

    log.find(run=run, kind=("action.taken", "message.sent"), body={"position": None}).records(text=True)
    log.by_kind("call.gated", key=key).first("run")

A filter is a value, None, a collection of values, or a Prefix, Glob, Between or Not. A column is one of an event's
header, one of `_COMPUTED`, or a path into its body, such as `$.contract.goal`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, TypedDict, Unpack

import msgspec
from msgspec import Struct

from ..core.events import KINDS, Recorded
from .codec import DECODERS, decode
from .database import Database

END = 2**63 - 1
PAGE = 2000

_HEADER = "seq, run, workspace, kind, actor, role, occurred_us, recorded_us, critical, body"
_TEXT = "(SELECT data FROM texts t WHERE t.seq = e.seq)"
_HAS_TEXT = "EXISTS (SELECT 1 FROM texts t WHERE t.seq = e.seq)"
_COMPUTED = {
    "time_us": "ifnull(occurred_us, recorded_us)",
    "has_text": _HAS_TEXT,
    "erased": f"(text_digest NOT NULL AND NOT {_HAS_TEXT})",
    "unreadable": f"(critical AND kind NOT IN {tuple(KINDS)})",
    "packed_text": _TEXT,
    "salt": "(SELECT salt FROM texts t WHERE t.seq = e.seq)",
}


class Prefix(Struct, frozen=True):
    text: str


class Glob(Struct, frozen=True):
    pattern: str


class Between(Struct, frozen=True):
    """Ends included."""

    low: int = -END
    high: int = END


class Not(Struct, frozen=True):
    filter: object


class EventFilters(TypedDict, total=False):
    """An event must pass all that are given."""

    seq: object
    run: object
    workspace: object
    kind: object
    key: object
    critical: object
    time_us: Between  # When it occurred, or failing that, when it was recorded.
    has_text: bool
    erased: bool
    unreadable: bool  # It is critical, and of a kind that this version does not know.
    body: Mapping[str, object]  # By path, such as `contract.goal`.
    containing: str  # In its body, actor or key, which cannot be erased.
    any_of: list[EventFilters]


class Query(Struct, frozen=True):
    """The events that pass some filters. Nothing is read until one of its methods is called."""

    database: Database
    sql: str
    parameters: list[object]
    after: int
    until: int

    def records(self, *, text: bool = False) -> Iterator[Recorded]:
        """In order. Pages are read whole, so no cursor stays open.

        Without `text`, steps come without theirs. That is all that the rules need, and is several times as fast.
        """
        wanted = _TEXT if text else f"CASE WHEN workspace IS NOT NULL THEN {_TEXT} END"
        sql, after = f"SELECT {_HEADER}, {wanted} {self.sql} ORDER BY seq LIMIT {PAGE}", self.after
        while True:
            rows = self.database.rows(sql, (*self.parameters, after, self.until))
            yield from _decoded(rows)
            if len(rows) < PAGE:
                return
            after = rows[-1][0]

    def rows(self, *columns: str, latest_first: bool = False, limit: int = -1) -> list[Any]:
        order = f"ORDER BY seq {'DESC' if latest_first else 'ASC'} LIMIT {limit:d}"
        return self._select(", ".join(map(_column, columns)), order)

    def first(self, column: str = "seq") -> Any:
        """Like `last`, `min` and `max`, it gives None if there is no such event."""
        return self.min() if column == "seq" else _only(self.rows(column, limit=1))

    def last(self, column: str = "seq") -> Any:
        return self.max() if column == "seq" else _only(self.rows(column, latest_first=True, limit=1))

    def min(self, column: str = "seq") -> Any:
        return _only(self._select(f"min({_column(column)})"))

    def max(self, column: str = "seq") -> Any:
        return _only(self._select(f"max({_column(column)})"))

    def count(self) -> int:
        return _only(self._select("count(*)")) or 0

    def seqs(self) -> list[int]:
        """Read as one string, since a tuple for each of thousands of rows would be most of the cost."""
        joined = _only(self._select("group_concat(seq)"))
        return sorted(map(int, joined.split(","))) if joined else []

    def distinct(self, column: str) -> list[Any]:
        """Without None, in the order in which they first appear."""
        # The + keeps SQLite from walking that column's whole index to save a sort.
        rows = self._select(f"+{_column(column)}", "GROUP BY 1 ORDER BY min(seq)")
        return [value for (value,) in rows if value is not None]

    def last_by(self, column: str) -> dict[Any, int]:
        """For each value of a column, the seq of the last event that has it."""
        return dict(self._select(f"{_column(column)}, max(seq)", "GROUP BY 1"))

    def _select(self, columns: str, rest: str = "") -> list[Any]:
        return self.database.rows(f"SELECT {columns} {self.sql} {rest}", (*self.parameters, self.after, self.until))


def query(database: Database, source: str, after: int, until: int, **filters: Unpack[EventFilters]) -> Query:
    parameters: list[object] = []
    return Query(database, f"{source} {_all(filters, parameters)} AND seq > ? AND seq <= ?", parameters, after, until)


def _all(filters: Mapping[str, Any], parameters: list[object]) -> str:
    terms = []
    for name, wanted in filters.items():
        if name == "any_of":
            terms.append("(" + (" OR ".join([f"({_all(each, parameters)})" for each in wanted]) or "NULL") + ")")
        elif name == "body":
            terms += [_condition(_column(f"$.{path}"), each, parameters) for path, each in wanted.items()]
        elif name == "containing":
            terms.append("instr(body || ' ' || actor || ' ' || ifnull(key, ''), ?)")
            parameters.append(wanted)
        else:
            terms.append(_condition(_column(name), wanted, parameters))
    return " AND ".join(terms) or "1"


def _condition(column: str, wanted: object, parameters: list[object]) -> str:
    match wanted:
        case str() | int():
            parameters.append(wanted)
            return f"{column} = ?"
        case None:
            return f"{column} IS NULL"
        case tuple() | list() | set() | frozenset():
            parameters += wanted
            # SQLite would fold `IN ()` to false with the rest of the condition, and then refuse a partial index.
            return f"{column} IN ({','.join('?' * len(wanted)) or 'NULL'})"
        case Not(None):
            return f"{column} IS NOT NULL"
        case Not(other):
            return f"({_condition(column, other, parameters)}) IS NOT 1"
        case Prefix(text):
            parameters += (text, text + "\U0010ffff")
            return f"{column} >= ? AND {column} < ?"
        case Glob(pattern):
            parameters.append(pattern)
            return f"{column} GLOB ?"
        case Between(low, high):
            parameters += (low, high)
            return f"{column} BETWEEN ? AND ?"
    raise TypeError(f"{wanted!r} is not a filter.")


def _column(name: str) -> str:
    return f"json_extract(body, '{name}')" if name.startswith("$") else _COMPUTED.get(name, name)


def _only(rows: list[Any]) -> Any:
    return rows[0][0] if rows else None


def _decoded(rows: list[tuple[Any, ...]]) -> list[Recorded]:
    try:
        return [
            Recorded(
                seq,
                run,
                place,
                kind,
                actor,
                role,
                occurred,
                recorded,
                critical,
                DECODERS[kind](body) if text is None else decode(kind, body, text),
            )
            for seq, run, place, kind, actor, role, occurred, recorded, critical, body, text in rows
        ]
    except (msgspec.DecodeError, TypeError, RecursionError):
        return [Recorded(*row[:9], decode(row[3], row[9], row[10])) for row in rows]  # type: ignore[call-arg]
