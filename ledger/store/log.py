"""Appending and reading events. This is the only code that writes them."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec

from ..events import WHOLE_LEDGER, Recorded, TextErased
from . import chain
from .codec import DECODERS, Draft, Sealed, decode, seal
from .database import Database
from .redaction import Redactor
from .schema import BY_KIND, NOT_A_STEP

Clock = Callable[[], int]
END = 2**63 - 1

_PAGE = 2000
_HEADER = "e.seq, run, workspace, kind, actor, role, occurred_us, recorded_us, critical, body"
_INSERT = f"INSERT OR FAIL INTO events ({chain.COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_HEAD = f"""SELECT seq, hash, (SELECT max(seq) {BY_KIND} AND kind = 'text.erased' AND workspace = '{WHOLE_LEDGER}')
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

    def learn_erasures(self) -> None:
        """Another process may have erased something that this one is about to write."""
        for record in self.of_kind("text.erased", WHOLE_LEDGER, after=self._erasures_until):
            if isinstance(record.event, TextErased):
                self.redactor.learn(record.event)
            self._erasures_until = record.seq

    def ledger_id(self) -> str | None:
        rows = self.database.rows("SELECT id FROM ledger")
        return str(rows[0][0]) if rows else None

    def head(self) -> int:
        rows = self.database.rows("SELECT max(seq) FROM events")
        return (rows[0][0] or 0) if rows else 0

    def hash_at(self, seq: int) -> bytes | None:
        if seq == 0:
            return chain.genesis(self.ledger_id() or "")
        rows = self.database.rows("SELECT hash FROM events WHERE seq = ?", (seq,))
        return rows[0][0] if rows else None

    def append(self, drafts: Iterable[Draft]) -> list[int]:
        """All or nothing. Returns each event's seq: for a key that the run already has, the earlier event's."""
        return self.append_sealed([seal(draft, self.redactor) for draft in drafts])

    def append_sealed(self, events: Sequence[Sealed]) -> list[int]:
        if not events:
            return []
        with self.database as connection:
            seq, previous, erased = connection.execute(_HEAD).fetchone() or (
                0,
                chain.genesis(self.ledger_id() or ""),
                0,
            )
            if (erased or 0) > self._erasures_until:
                self.learn_erasures()
                events = [seal(event.draft, self.redactor) for event in events]
            recorded_us = self.clock()
            seqs, rows, texts = [], [], []
            added: dict[tuple[str | None, str], int] = {}
            for event in events:
                if event.key is not None:
                    identity = (event.run, event.key)
                    stored = connection.execute(_BY_KEY, identity).fetchone()
                    if earlier := stored[0] if stored else added.get(identity):
                        seqs.append(earlier)
                        continue
                    added[identity] = seq + 1
                seq += 1
                header = (
                    seq, event.run, event.workspace, event.kind, event.actor.name, event.actor.role,
                    event.occurred_us, recorded_us, event.critical,
                )  # fmt: skip
                previous = chain.link(previous, (*header, event.key), event.body_digest, event.text_digest)
                rows.append((*header, event.body, event.key, event.text_digest, previous))
                if event.text is not None:
                    texts.append((seq, event.salt, event.text))
                seqs.append(seq)
            connection.executemany(_INSERT, rows)
            if texts:
                connection.executemany("INSERT OR FAIL INTO texts VALUES (?, ?, ?)", texts)
        return seqs

    def select(
        self, where: str, parameters: Sequence[object] = (), *, after: int = 0, until: int = END, text: bool = False
    ) -> Iterator[Recorded]:
        """The events that match an SQL condition, in order. Pages are read whole, so no cursor stays open.

        Without `text`, steps come without theirs. That is all that the rules need, and is several times as fast.
        """
        lookup = "(SELECT data FROM texts t WHERE t.seq = e.seq)"
        wanted = lookup if text else f"CASE WHEN workspace IS NOT NULL THEN {lookup} END"
        sql = f"SELECT {_HEADER}, {wanted} FROM events e WHERE ({where}) AND seq > ? AND seq <= ? ORDER BY seq LIMIT ?"
        while True:
            rows = self.database.rows(sql, (*parameters, after, until, _PAGE))
            yield from _decoded(rows)
            if len(rows) < _PAGE:
                return
            after = rows[-1][0]

    def of_run(self, run: str, *, after: int = 0, until: int = END, text: bool = False) -> Iterator[Recorded]:
        return self.select("run = ?", (run,), after=after, until=until, text=text)

    def of_kind(self, kind: str, workspace: str, *, after: int = 0, until: int = END) -> Iterator[Recorded]:
        where = f"kind = ? AND workspace = ? AND {NOT_A_STEP}"
        return self.select(where, (kind, workspace), after=after, until=until)

    def latest(self, kinds: Iterable[str], workspace: str | None, *, until: int = END) -> Recorded | None:
        """The last event of any of these kinds, none of them a step, in one workspace or in all."""
        place, values = ("", ()) if workspace is None else ("AND workspace = ?", (workspace,))
        sql = f"SELECT max(seq) {BY_KIND} AND kind = ? {place} AND seq <= ?"
        found = [row[0] for kind in kinds for row in self.database.rows(sql, (kind, *values, until)) if row[0]]
        return self.get(max(found)) if found else None

    def get(self, seq: int) -> Recorded | None:
        return next(self.select("1", after=seq - 1, until=seq, text=True), None)

    def seq_of(self, run: str | None, key: str) -> int | None:
        rows = self.database.rows(_BY_KEY, (run, key))
        return rows[0][0] if rows else None

    def keys(self, run: str) -> set[str]:
        return {key for (key,) in self.database.rows("SELECT key FROM events WHERE run = ? AND key NOT NULL", (run,))}


def _decoded(rows: list[tuple]) -> list[Recorded]:  # type: ignore[type-arg]
    try:
        return [
            Recorded(seq, run, place, kind, actor, role, occurred, recorded, critical,
                     DECODERS[kind](body) if text is None else decode(kind, body, text))
            for seq, run, place, kind, actor, role, occurred, recorded, critical, body, text in rows
        ]  # fmt: skip
    except (msgspec.DecodeError, TypeError, RecursionError):
        return [Recorded(*row[:9], decode(row[3], row[9], row[10])) for row in rows]  # type: ignore[call-arg]
