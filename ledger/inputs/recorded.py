"""Keeps groups of inputs in the log, and tells whether they still hold."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct

from ..base import system
from ..base.errors import StorageError
from ..base.files import is_settled, mark
from ..core.events import Change, InputsRecorded
from ..store.codec import Draft
from ..store.log import Log
from ..workspace.listing import ABSENT, UNSURE, Listing
from ..workspace.locate import Workspace, path_text
from .groups import Reader
from .kinds import is_settings

_MOST_CACHED = 64


class _Unchanged(Struct):
    """While these files have these marks, a group need not be read again."""

    places: bytes  # Joined by NUL.
    marks: list[int]
    settings: tuple[str, ...] | None


class RecordedInputs:
    def __init__(self, log: Log, workspace: Workspace, listing: Listing) -> None:
        """`listing` is that of the latest scan."""
        self._log = log
        self._workspace = workspace
        self._listing = listing

    @property
    def reader(self) -> Reader:
        return Reader(self._workspace.root, self._log.key.secret)

    def record(self, groups: Iterable[InputsRecorded]) -> None:
        place = self._workspace.id
        self._log.append(Draft(group, workspace=place, key=f"inputs:{place}:{group.digest}") for group in groups)

    def get(self, digest: str) -> InputsRecorded | None:
        record = self._log.get(self._log.seq_of(None, f"inputs:{self._workspace.id}:{digest}"))
        return record.event if record and isinstance(record.event, InputsRecorded) else None

    def changes_to(self, digest: str, group: InputsRecorded | None = None) -> list[Change]:
        """`group` is for one that another worktree recorded."""
        known = self._cached(digest)
        if known and _marks_of(known.places) == known.marks:
            return self._new_settings(known.settings)
        group = group or self.get(digest)
        if group is None:
            return [Change("the record of its inputs", "input:", None)]
        places = b"\0".join(map(os.fsencode, self.reader.witnesses_of(group)))
        marks = _settled_marks_of(places)  # Before the files are read, so that a write meanwhile shows next time.
        changes = self.reader.changes_to(group)
        if not changes:
            self._cache(digest, _Unchanged(places, marks, group.settings))
        return [*changes, *self._new_settings(group.settings)]

    def _new_settings(self, then: tuple[str, ...] | None) -> list[Change]:
        if then is None:
            return []
        return [Change(path, None, "input:") for path in settings_in(self._listing) if path not in then]

    def _cached(self, digest: str) -> _Unchanged | None:
        sql = "SELECT data FROM projected_inputs WHERE name = ?"
        with suppress(StorageError, msgspec.DecodeError, TypeError):
            for (data,) in self._log.database.rows(sql, (self._workspace.id + digest,)):
                return msgspec.msgpack.decode(data, type=_Unchanged)
        return None

    def _cache(self, digest: str, known: _Unchanged) -> None:
        if not self._log.database.writable:
            return
        with suppress(StorageError), self._log.database as connection:
            connection.execute("CREATE TABLE IF NOT EXISTS projected_inputs (name TEXT UNIQUE, data)")
            row = (self._workspace.id + digest, msgspec.msgpack.encode(known))
            newest = connection.execute("INSERT OR REPLACE INTO projected_inputs VALUES (?, ?)", row).lastrowid or 0
            connection.execute("DELETE FROM projected_inputs WHERE rowid <= ?", (newest - _MOST_CACHED,))


def settings_in(listing: Listing) -> list[str]:
    return [path for path in map(path_text, listing.ignored) if is_settings(path)]


def _marks_of(places: bytes) -> list[int]:
    marks = []
    for place in places.split(b"\0"):
        try:
            marks.append(mark(system.stat(place)))
        except OSError:
            marks.append(ABSENT)
    return marks


def _settled_marks_of(places: bytes) -> list[int]:
    now_ns = time.time_ns()
    marks = []
    for place in places.split(b"\0"):
        try:
            status = system.stat(place)
        except OSError:
            marks.append(ABSENT)
        else:
            marks.append(mark(status) if is_settled(status, now_ns) else UNSURE)
    return marks
