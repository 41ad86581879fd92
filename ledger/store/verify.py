"""Finds the first event that is not as it was recorded."""

import sqlite3
import zlib
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import closing
from itertools import accumulate

from msgspec import Struct

from ..core.events import WHOLE_LEDGER, ArtifactChanged, TextErased
from . import chain, contents, failures, raw
from .codec import unpack
from .log import END, Log
from .schema import STATEMENTS

# SQLite's own check passes over these two columns of the schema.
_STRAY_DEFINITIONS = """SELECT name FROM sqlite_master
    WHERE type NOT IN ('table', 'index', 'view', 'trigger') OR tbl_name NOT IN (SELECT name FROM sqlite_master)"""


class Verification(Struct, frozen=True, kw_only=True):
    """True only if nothing was altered."""

    ok: bool
    events: int
    first_bad_seq: int | None = None
    problem: str | None = None

    def __bool__(self) -> bool:
        return self.ok


class Fault(Struct, frozen=True, order=True):
    seq: int
    problem: str


def verify(log: Log) -> Verification:
    head = log.head()
    events = log.find(after=-END, until=head).count()
    faults = [fault for fault in (_stray(log), chain_fault(log, 1, head, text=True), _content_fault(log)) if fault]
    if first := min(faults, default=None):
        return Verification(ok=False, events=events, first_bad_seq=first.seq, problem=first.problem)
    return Verification(ok=True, events=events)


def require_sound(log: Log) -> None:
    """Checks the file's pages, indexes, schema and chain, which means reading all of it."""
    if cause := _damage(log):
        raise failures.damaged(log.database.path, cause, log.database.replica)


def _damage(log: Log) -> str | None:
    for (problem,) in log.database.rows("PRAGMA integrity_check(1)"):
        if problem != "ok":
            return " ".join(problem.removeprefix("*** in database main ***").split())
    listing = "SELECT name, sql FROM sqlite_master"
    with closing(sqlite3.connect(":memory:")) as sound:
        sound.executescript(";".join(STATEMENTS))
        stored = dict(log.database.rows(listing))
        if altered := [name for name, sql in sound.execute(listing) if stored and stored.get(name) != sql]:
            return f"the definition of {altered[0]} is missing or altered"
    if strays := log.database.rows(_STRAY_DEFINITIONS):
        return f"the definition of {strays[0][0]} is altered"
    found = verify(log)
    return None if found else f"event #{found.first_bad_seq}: {found.problem}"


def _stray(log: Log) -> Fault | None:
    if rows := log.database.rows("SELECT seq FROM events WHERE seq < 1 LIMIT 1"):
        return Fault(rows[0][0], "it stands before the start of the chain")
    # Only a careless cut leaves this behind. A careful one needs a checkpoint to be seen.
    if log.database.rows("SELECT 1 FROM texts WHERE seq > (SELECT ifnull(max(seq), 0) FROM events) LIMIT 1"):
        return Fault(log.head() + 1, "it was cut from the end of the log, though later text remains")
    return None


def chain_fault(log: Log, first: int, last: int, *, text: bool = False) -> Fault | None:
    """Checks a stretch of the chain against the hash before it."""
    previous, expected = log.hash_at(first - 1), first
    if previous is None:
        return Fault(first - 1, "it is missing")
    erased = _Erased(log) if text else None
    for row in log.stored(first, last, text=text):
        if row.seq != expected:
            break
        if not row.follows(previous):
            return Fault(expected, "it does not match its hash")
        if erased and (problem := _text_problem(erased, expected, row.text_digest, row.salt, row.packed_text)):
            return Fault(expected, problem)
        previous, expected = row.hash, expected + 1
    return Fault(expected, "it is missing") if expected <= last else None


def first_fault(log: Log, seqs: Iterable[int]) -> Fault | None:
    """Checks single events, each with the one after it, so that a recomputed hash shows too."""
    head, stretches = log.head(), list[list[int]]()
    for seq in sorted(seqs):
        if not stretches or seq > stretches[-1][1] + 1:
            stretches.append([seq, seq])
        stretches[-1][1] = min(seq + 1, head)
    return next(filter(None, (chain_fault(log, first, last) for first, last in stretches)), None)


def stored_fault(log: Log, runs: Iterable[str]) -> Fault | None:
    """Checks the text of some runs, and every stored file."""
    erased = _Erased(log)
    sql = "SELECT seq, text_digest, salt, data FROM events LEFT JOIN texts USING (seq) WHERE run = ? ORDER BY seq"
    for run in runs:
        for seq, digest, salt, packed in log.database.rows(sql, (run,)):
            if problem := _text_problem(erased, seq, digest, salt, packed):
                return Fault(seq, problem)
    return _content_fault(log)


class _Erased:
    """What the log's own erasures account for."""

    def __init__(self, log: Log) -> None:
        erasures = [r.event for r in log.of_kind("text.erased", WHOLE_LEDGER) if isinstance(r.event, TextErased)]
        self.contents = {digest for erasure in erasures for digest in erasure.contents}
        ranges = sorted(span for erasure in erasures for span in erasure.texts)
        self._firsts = [first for first, _ in ranges]
        self._furthest = list(accumulate((last for _, last in ranges), max))

    def has_text(self, seq: int) -> bool:
        at = bisect_right(self._firsts, seq)
        return at > 0 and seq <= self._furthest[at - 1]


def _text_problem(
    erased: _Erased, seq: int, digest: bytes | None, salt: bytes | None, packed: bytes | None
) -> str | None:
    if not (digest or packed):
        return None
    if salt is None or packed is None:
        return None if erased.has_text(seq) else "its text is gone, and no erasure accounts for that"
    try:
        return None if chain.text_digest(salt, unpack(packed)) == digest else "its text was altered"
    except (zlib.error, TypeError):
        return "its text is damaged"


def _content_fault(log: Log) -> Fault | None:
    checked, erased = set[str](), _Erased(log).contents
    for record in log.by_kind("artifact.changed").records():
        if not isinstance(record.event, ArtifactChanged):
            continue
        for change in record.event.changes:
            if change.kept and change.after and change.after not in checked:
                checked.add(change.after)
                name = change.after.partition(":")[2]
                _, packed = raw.content(log, _unhex(name)) or (None, None)
                if name in erased and packed is None:
                    continue
                if packed is None or contents.unpacked(packed, _unhex(change.redacted or name)) is None:
                    return Fault(record.seq, f"the stored copy of {change.path} was altered or removed")
    return None


def _unhex(text: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError:
        return b""
