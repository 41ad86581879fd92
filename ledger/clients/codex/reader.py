"""Reads a Codex rollout with the rollouts of its subagents, and tells a fork's own rows from copied history."""

import re
import time
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ...base.text import storable
from ...transcripts.conversation import RunBuilder
from ...transcripts.files.folders import TranscriptSearch, by_head, candidates
from ...transcripts.files.looks import listing
from ...transcripts.files.source import FileFormat, SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import dig, first_text, integer, mapping, microseconds, text
from ..common_reading import SessionRecord
from ..protocol import Transcripts
from .stream import CODEX_STREAM, NAME
from .thread import Thread

_ROW_TYPES = ("session_meta", "turn_context", "response_item", "event_msg")
_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
_ID_IN_NAME = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
_DAY = re.compile(r"\d{4}/\d\d/\d\d")
_PAUSE_US = 1_000_000  # Copied rows are written microseconds apart.


class Identity(NamedTuple):
    thread: str
    parent: str  # The thread that started this one as its subagent.
    root: str
    cwd: str
    version: str
    forked_from: str
    first_own_ordinal: int | None


def recognises(source: SourceFile) -> bool:
    if '"payload"' not in source.start and '"instructions"' not in source.start:
        return False
    return _is_bare_header(source.first) or _is_row(source.first) or any(map(_is_row, source.head))


def _is_row(row: dict[str, Any]) -> bool:
    return row.get("type") in _ROW_TYPES and isinstance(row.get("payload"), dict)


def _is_bare_header(row: dict[str, Any]) -> bool:
    """The first rollouts had no envelope around their rows."""
    return {"id", "timestamp", "instructions"} <= row.keys() <= {"id", "timestamp", "instructions", "git"}


def identity_of(source: SourceFile) -> Identity:
    first = source.first
    meta = first if _is_bare_header(first) else {}
    if first.get("type") == "session_meta":
        meta = mapping(first.get("payload"))
    named = _ID_IN_NAME.search(source.stem)
    thread = text(meta.get("id")) or (named[0] if named else storable(source.stem))
    spawn = mapping(dig(meta, "source", "subagent", "thread_spawn"))
    parent = text(meta.get("parent_thread_id")) or text(spawn.get("parent_thread_id"))
    session, forked_from = text(meta.get("session_id")), text(meta.get("forked_from_id"))
    first_own_ordinal = integer(meta.get("subagent_history_start_ordinal"))
    # A fork is a run of its own, unless Codex marks it as a subagent's history: hooks put that in the parent's run.
    if parent in ("", thread) or (forked_from and first_own_ordinal is None):
        parent, root = "", thread
    else:
        root = parent if session in ("", thread) else session
    cwd, version = text(meta.get("cwd")), text(meta.get("cli_version"))
    return Identity(thread, parent, root, cwd, version, forked_from, first_own_ordinal)


def _subagent_identity(source: SourceFile) -> Identity | None:
    if '"session_meta"' not in source.start or '"parent_thread_id"' not in source.start:
        return None
    identity = identity_of(source)
    return identity if identity.parent else None


def _subagents_in(folder: Path) -> list[tuple[Path, Identity]]:
    return [(paths[-1], identity) for identity, paths in by_head(folder, "", _subagent_identity).items()]


def side_files(source: SourceFile) -> list[Path]:
    nearby = [found for folder in _folders_of_subagents(source.path) for found in _subagents_in(folder)]
    family: dict[str, Path] = {identity_of(source).thread: source.path} if nearby else {}
    while children := {
        other.thread: path
        for path, other in nearby
        if other.thread not in family and (other.parent in family or other.root in family)
    }:
        family |= children
    return list(family.values())[1:]


def _folders_of_subagents(path: Path) -> list[Path]:
    """Its own folder and, under `sessions/YYYY/MM/DD`, that of each later day on which it was still written."""
    first_day = "/".join(path.parent.parts[-3:])
    if not _DAY.fullmatch(first_day):
        return [path.parent]
    try:
        last_day = time.strftime("%Y/%m/%d", time.gmtime(path.stat().st_mtime + 2 * 86400))
        days = listing(path.parents[3], "[0-9]*/[0-9]*/[0-9]*")
    except (OSError, OverflowError, ValueError):
        return [path.parent]
    return [path.parent, *(path.parents[3] / day for day in days if first_day < day.replace("\\", "/") <= last_day)]


def read(source: SourceFile) -> Iterator[Transcript]:
    run, identity = SessionRecord(NAME, source), identity_of(source)
    thread = _read_thread(run, source, identity)
    for child in map(SourceFile, side_files(source)):
        with run.reading(storable(child.stem)):
            _read_thread(run, child, identity_of(child))
    session, cwd = _root_of(source, identity), identity.cwd or thread.cwd
    family = None if identity.parent else _family(source)
    yield run.transcript(session, cwd, family=family, version=identity.version, model=thread.model, title=thread.title)


def _family(source: SourceFile) -> str | None:
    """Its oldest known ancestor. A fork starts with its own header, then a copy of each ancestor's."""
    headers = list(takewhile(lambda row: row.get("type") == "session_meta", source.head))
    oldest = first_text(mapping(headers[-1].get("payload")), "forked_from_id", "id") if headers else ""
    return oldest or None


def _thread_of(source: SourceFile) -> str | None:
    return identity_of(source).thread if recognises(source) else None


def _parents(source: SourceFile) -> list[Path]:
    parent, folder = identity_of(source).forked_from, source.path.parent
    if not re.fullmatch(r"[\w-]+", parent):
        return []
    beside = by_head(folder, "", _thread_of).get(parent, [])
    if beside or not _DAY.fullmatch("/".join(folder.parts[-3:])):
        return beside
    return sorted(folder.parents[2].glob(f"*/*/*/rollout-*{parent}.jsonl*"))


def _root_of(source: SourceFile, identity: Identity) -> str:
    """Older subagents name only their parent, which may be a subagent itself."""
    nearby = _subagents_in(source.path.parent) if identity.parent else []
    roots = {other.thread: other.root for _, other in nearby}
    root = identity.root
    while root in roots:
        root = roots.pop(root)
    return root


def _read_thread(run: RunBuilder, source: SourceFile, identity: Identity) -> Thread:
    own = Thread(run.conversation(identity.thread if identity.parent else None), source.path)
    fork = _Fork(identity)
    for line, row in source.records(dict):
        kind, payload = (row.get("type"), mapping(row["payload"])) if "payload" in row else ("response_item", row)
        if "payload" in row and kind in _ROW_TYPES and not _is_row(row):
            own.conversation.position = line
            own.conversation.damaged(source.path, "holds a row whose payload cannot be read")
        was_copying = fork.is_copying
        own.is_inherited = is_copied = fork.is_copied(row, payload)
        own.conversation.position, own.conversation.timestamp = line, row.get("timestamp")
        if was_copying and not is_copied:
            own.conversation.note("forked")
        # A fork keeps its copy until `ingest` finds the original. A subagent needs only its token totals.
        if not (is_copied and identity.parent) or payload.get("type") == "token_count":
            own.take(kind, payload)
    own.conversation.report_damage(source)
    return own


class _Fork:
    """Copied history has new timestamps and, before 0.147, no mark where it ends."""

    def __init__(self, identity: Identity) -> None:
        self.is_copying = False
        self._identity = identity
        self._rows = 0
        self._last_us: int | None = None

    def is_copied(self, row: dict[str, Any], payload: dict[str, Any]) -> bool:
        identity = self._identity
        self._rows += 1
        if self._rows == 1:
            self.is_copying = bool(identity.forked_from) or identity.first_own_ordinal is not None
            self._last_us = microseconds(row.get("timestamp"))
            return False
        if self._rows == 2 and row.get("type") == "session_meta" and payload.get("id") != identity.thread:
            self.is_copying = True
        elif self.is_copying:
            self.is_copying = not self._is_own(row, payload)
        return self.is_copying

    def _is_own(self, row: dict[str, Any], payload: dict[str, Any]) -> bool:
        identity, ordinal = self._identity, integer(row.get("ordinal"))
        if identity.first_own_ordinal is not None and ordinal is not None:
            return ordinal >= identity.first_own_ordinal
        turn = text(payload.get("turn_id"))
        if _TIME_ORDERED_ID.match(turn) and _TIME_ORDERED_ID.match(identity.thread) and turn >= identity.thread[:13]:
            return True
        last_us, self._last_us = self._last_us, microseconds(row.get("timestamp"))
        return last_us is None or self._last_us is None or self._last_us - last_us > _PAUSE_US


def _find(sessions: Path, search: TranscriptSearch) -> Iterator[Path]:
    for folder in (sessions, sessions.with_name("archived_sessions")):
        rollouts = (path for path in candidates(folder) if path.name.startswith("rollout-"))
        yield from search.among(rollouts, lambda source: identity_of(source).cwd)


_FORMATS = (FileFormat(NAME, recognises, read, side_files), CODEX_STREAM)
TRANSCRIPTS = Transcripts(formats=_FORMATS, folder="sessions", find=_find, parents=_parents)
