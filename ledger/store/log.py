"""Appending and reading events. This is the only code that writes them."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import starmap
from typing import TYPE_CHECKING, Unpack

from msgspec.structs import astuple

from ..core.events import WHOLE_LEDGER, Recorded, TextErased
from . import chain
from .codec import Draft, Sealed, seal
from .database import Database
from .query import END as END
from .query import PAGE, EventFilters, Prefix, Query, query
from .redaction import Redactor
from .schema import NOT_A_STEP

if TYPE_CHECKING:
    from .key import Key

Clock = Callable[[], int]

_BY_KIND = f"FROM events e INDEXED BY events_by_kind WHERE {NOT_A_STEP}"
_ROWS_PER_INSERT = 50  # SQLite opens every index anew for each statement.
# Python binds None and bytes by a slow path. So a value of another type stands for NULL, and blobs are bytearrays.
_INTO_EVENTS = f"INSERT OR FAIL INTO events ({chain.COLUMNS}) VALUES "
_EVENT = "(?, nullif(?, 0), nullif(?, 0), ?, ?, ?, nullif(?, ''), ?, ?, ?, nullif(?, 0), nullif(?, 0), ?)"
_INTO_TEXTS, _TEXT = "INSERT OR FAIL INTO texts VALUES ", "(?, ?, ?)"
_HEAD = f"""SELECT seq, hash, (SELECT max(seq) {_BY_KIND} AND kind = 'text.erased' AND workspace = '{WHOLE_LEDGER}')
    FROM events ORDER BY seq DESC LIMIT 1"""
_BY_KEY = "SELECT seq FROM events INDEXED BY events_by_key WHERE run IS ? AND key = ?"


def now_us() -> int:
    return time.time_ns() // 1000


class Log:
    def __init__(self, database: Database, redactor: Redactor, clock: Clock = now_us) -> None:
        self.database = database
        self.redactor = redactor
        self.clock = clock
        self.signing_key: str | None = None
        self._erasures_until = 0
        self._knows_erasures = False
        redactor.key_source = redactor.key_source or (lambda: database.key)

    @property
    def key(self) -> "Key":
        """A temporary copy of a ledger shares its redactor, and so its key."""
        return self.redactor.key

    def learn_erasures(self) -> None:
        """Another process may have erased something that this one is about to write."""
        replica = self.database.replica
        if replica and not self._knows_erasures and os.path.exists(replica.erasures_path):
            from .tombstones import shared_in

            for tombstone in shared_in(replica.erasures_path):
                self.redactor.learn_text(tombstone)
        self._knows_erasures = True
        for record in self.of_kind("text.erased", WHOLE_LEDGER, after=self._erasures_until):
            if isinstance(record.event, TextErased):
                self.redactor.learn(record.event)
            self._erasures_until = record.seq

    def ledger_id(self) -> str | None:
        rows = self.database.rows("SELECT id FROM ledger")
        return str(rows[0][0]) if rows else None

    def head(self) -> int:
        """Of a shared ledger, it is the server's."""
        self.database.catch_up()
        rows = self.database.rows("SELECT max(seq) FROM events")
        return (rows[0][0] or 0) if rows else 0

    def hash_at(self, seq: int) -> bytes | None:
        if seq == 0:
            return chain.genesis(self.ledger_id() or "")
        rows = self.database.rows("SELECT hash FROM events WHERE seq = ?", (seq,))
        return rows[0][0] if rows else None

    def append(self, drafts: Iterable[Draft]) -> list[int]:
        """All or nothing. Returns each event's seq: for a key that the run already has, the earlier event's."""
        if not self._knows_erasures:
            self.learn_erasures()
        return self.append_sealed([seal(draft, self.redactor) for draft in drafts])

    def append_sealed(self, events: Sequence[Sealed]) -> list[int]:
        if not events:
            return []
        with self.database as connection:
            self.database.require_attached()
            head = connection.execute(_HEAD).fetchone()
            seq, previous, erased = head or (0, chain.genesis(self.ledger_id() or ""), 0)
            if (erased or 0) > self._erasures_until:
                self.learn_erasures()
                events = [seal(event.draft, self.redactor) for event in events]
            return self._insert(connection, events, seq, previous)

    def _insert(self, connection: sqlite3.Connection, events: Sequence[Sealed], seq: int, previous: bytes) -> list[int]:
        recorded_us = self.clock()
        seqs: list[int] = []
        event_values: list[object] = []
        text_values: list[object] = []
        added: dict[tuple[str | None, str], int] = {}
        for event in events:
            draft, kind, critical, body, body_digest, text, salt, text_digest = astuple(event)
            _, run, workspace, actor, key, occurred_us = astuple(draft)
            if key is not None:
                stored = connection.execute(_BY_KEY, (run, key)).fetchone()
                earlier = stored[0] if stored else added.get((run, key))
                if earlier:
                    seqs.append(earlier)
                    continue
                added[run, key] = seq + 1
            seq += 1
            name, role = actor.name, actor.role
            header = (seq, run, workspace, kind, name, role, occurred_us, recorded_us, critical, key)
            previous = chain.link(previous, header, body_digest, text_digest)
            event_values += (
                seq,
                0 if run is None else run,
                0 if workspace is None else workspace,
                kind,
                name,
                role,
                "" if occurred_us is None else occurred_us,
                recorded_us,
                critical,
                body,
                0 if key is None else key,
                0 if text is None else bytearray(text_digest),
                bytearray(previous),
            )
            if text is not None:
                text_values += (seq, bytearray(salt), bytearray(text))
            seqs.append(seq)
        _insert_rows(connection, _INTO_EVENTS, _EVENT, event_values)
        _insert_rows(connection, _INTO_TEXTS, _TEXT, text_values)
        return seqs

    def stored(self, first: int, last: int, *, text: bool = False) -> Iterator[chain.Stored]:
        """A stretch of rows just as they are, ends included."""
        source = ", salt, data FROM events LEFT JOIN texts USING (seq)" if text else " FROM events"
        sql = f"SELECT {chain.COLUMNS}{source} WHERE seq BETWEEN ? AND ? ORDER BY seq LIMIT {PAGE}"
        while first <= last and (rows := self.database.rows(sql, (first, last))):
            yield from starmap(chain.Stored, rows)
            first = rows[-1][0] + 1

    def find(self, *, after: int = 0, until: int = END, **filters: Unpack[EventFilters]) -> Query:
        return query(self.database, "FROM events e WHERE", after, until, **filters)

    def by_kind(self, *kinds: str, after: int = 0, until: int = END, **filters: Unpack[EventFilters]) -> Query:
        """Like `find`, through an index that leaves out steps, so it stays fast however many there are."""
        filters["kind"] = kinds
        return query(self.database, f"{_BY_KIND} AND", after, until, **filters)

    def of_run(self, run: str, *, after: int = 0, until: int = END, text: bool = False) -> Iterator[Recorded]:
        return self.find(run=run, after=after, until=until).records(text=text)

    def of_kind(self, kind: str, workspace: str, *, after: int = 0, until: int = END) -> Iterator[Recorded]:
        return self.by_kind(kind, workspace=workspace, after=after, until=until).records()

    def latest(self, kinds: Iterable[str], workspace: str | None, *, until: int = END) -> Recorded | None:
        """The last event of any of these kinds, none of them a step, in one workspace or in all."""
        place: EventFilters = {} if workspace is None else {"workspace": workspace}
        return self.get(max((self.by_kind(kind, until=until, **place).last() or 0 for kind in kinds), default=0))

    def get(self, seq: int | None) -> Recorded | None:
        return next(self.find(after=seq - 1, until=seq).records(text=True), None) if seq else None

    def seq_of(self, run: str | None, key: str) -> int | None:
        rows = self.database.rows(_BY_KEY, (run, key))
        return rows[0][0] if rows else None

    def last_with_key(self, run: str, prefix: Prefix) -> int | None:
        source = "FROM events e INDEXED BY events_by_key WHERE key IS NOT NULL AND"
        found: int | None = query(self.database, source, 0, END, run=run, key=prefix).last()
        return found

    def keys(self, run: str) -> set[str]:
        return {key for (key,) in self.database.rows("SELECT key FROM events WHERE run = ? AND key NOT NULL", (run,))}


def _insert_rows(connection: sqlite3.Connection, into: str, row: str, values: list[object]) -> None:
    """`values` holds one row after another."""
    width, at = row.count("?"), 0
    while at < len(values):
        rows = _ROWS_PER_INSERT if len(values) - at >= _ROWS_PER_INSERT * width else 1
        connection.execute(_statement(into, row, rows), values[at : at + rows * width])
        at += rows * width


@cache
def _statement(into: str, row: str, rows: int) -> str:
    return into + ", ".join([row] * rows)
