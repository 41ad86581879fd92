"""Reads a Codex rollout with the rollouts of its subagents, and tells a fork's own rows from copied history."""

import re
import time
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ...base.text import storable
from ...transcripts.conversation import RunBuilder
from ...transcripts.files.folders import TranscriptSearch, by_head, sessions_under
from ...transcripts.files.looks import listing
from ...transcripts.files.source import FileFormat, SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import dig, first_text, integer, mapping, microseconds, text
from ..common_reading import SessionRecord
from ..protocol import Transcripts
from .stream import CODEX_STREAM, NAME
from .thread import Thread

_ROW_TYPES = ("session_meta", "turn_context", "response_item", "event_msg")
_BEFORE_A_REPLY = (
    *("session_meta", "turn_context", "world_state", "user", "developer", "system", "user_message", "compacted"),
    *("task_started", "task_complete", "turn_aborted", "token_count", "agent_reasoning", "UserMessage", "Reasoning"),
    *("stream_error", "warning", "thread_name_updated", "thread_settings_applied", "entered_review_mode"),
    "custom_tool_call",  # A script's calls are recorded only once they end.
)
_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
_TIME_CHARACTERS = 13  # The part of such an id that holds its time.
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
    meta = _meta_of(source)
    thread = text(meta.get("id")) or _id_in_name(source)
    spawn = mapping(dig(meta, "source", "subagent", "thread_spawn"))
    parent = text(meta.get("parent_thread_id")) or text(spawn.get("parent_thread_id"))
    session = text(meta.get("session_id"))
    forked_from = text(meta.get("forked_from_id"))
    first_own_ordinal = integer(meta.get("subagent_history_start_ordinal"))
    # A fork is a run of its own, unless Codex marks it as a subagent's history: hooks put that in the parent's run.
    is_plain_fork = bool(forked_from) and first_own_ordinal is None
    if parent in ("", thread) or is_plain_fork:
        parent = ""
        root = thread
    elif session in ("", thread):
        root = parent
    else:
        root = session
    cwd = text(meta.get("cwd"))
    version = text(meta.get("cli_version"))
    return Identity(thread, parent, root, cwd, version, forked_from, first_own_ordinal)


def _meta_of(source: SourceFile) -> dict[str, Any]:
    first = source.first
    if first.get("type") == "session_meta":
        return mapping(first.get("payload"))
    if _is_bare_header(first):
        return first
    return {}


def _id_in_name(source: SourceFile) -> str:
    if named := _ID_IN_NAME.search(source.stem):
        return named[0]
    return str(storable(source.stem))


def _subagent_identity(source: SourceFile) -> Identity | None:
    if '"session_meta"' not in source.start or '"parent_thread_id"' not in source.start:
        return None
    identity = identity_of(source)
    return identity if identity.parent else None


def _subagents_in(folder: Path) -> list[tuple[Path, Identity]]:
    return [(paths[-1], identity) for identity, paths in by_head(folder, "", _subagent_identity).items()]


def side_files(source: SourceFile) -> list[Path]:
    """The rollouts of the thread's subagents, and of theirs, one generation after another."""
    nearby = []
    for folder in _folders_of_subagents(source.path):
        nearby += _subagents_in(folder)
    if not nearby:
        return []
    family = {identity_of(source).thread: source.path}
    while children := _next_generation(family, nearby):
        family |= children
    return list(family.values())[1:]


def _next_generation(family: dict[str, Path], nearby: list[tuple[Path, Identity]]) -> dict[str, Path]:
    children = {}
    for path, other in nearby:
        is_related = other.parent in family or other.root in family
        if is_related and other.thread not in family:
            children[other.thread] = path
    return children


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
    later_days = [day for day in days if first_day < day.replace("\\", "/") <= last_day]
    return [path.parent, *(path.parents[3] / day for day in later_days)]


def read(source: SourceFile) -> Iterator[Transcript]:
    run = SessionRecord(NAME, source)
    identity = identity_of(source)
    thread = _read_thread(run, source, identity)
    for child in map(SourceFile, side_files(source)):
        with run.reading(storable(child.stem)):
            _read_thread(run, child, identity_of(child))
    session = _root_of(source, identity)
    cwd = identity.cwd or thread.cwd
    family = None if identity.parent else _family(source)
    yield run.transcript(session, cwd, family=family, version=identity.version, model=thread.model, title=thread.title)


def _family(source: SourceFile) -> str | None:
    """The thread's oldest known ancestor. A fork starts with its own header, then a copy of each ancestor's."""
    headers = list(takewhile(lambda row: row.get("type") == "session_meta", source.head))
    if not headers:
        return None
    return first_text(mapping(headers[-1].get("payload")), "forked_from_id", "id") or None


def _thread_of(source: SourceFile) -> str | None:
    if not recognises(source):
        return None
    return identity_of(source).thread


def _parents(source: SourceFile) -> list[Path]:
    parent = identity_of(source).forked_from
    folder = source.path.parent
    if not re.fullmatch(r"[\w-]+", parent):
        return []
    beside = by_head(folder, "", _thread_of).get(parent, [])
    if beside or not _DAY.fullmatch("/".join(folder.parts[-3:])):
        return beside
    return sorted(folder.parents[2].glob(f"*/*/*/rollout-*{parent}.jsonl*"))


def _root_of(source: SourceFile, identity: Identity) -> str:
    """Older subagents name only their parent, which may be a subagent itself."""
    if not identity.parent:
        return identity.root
    roots = {other.thread: other.root for _, other in _subagents_in(source.path.parent)}
    root = identity.root
    while root in roots:
        root = roots.pop(root)
    return root


def _read_thread(run: RunBuilder, source: SourceFile, identity: Identity) -> Thread:
    conversation = run.conversation(identity.thread if identity.parent else None)
    thread = Thread(conversation, source.path)
    fork = _Fork(identity)
    for line, row in source.records(dict):
        kind, payload = _kind_and_payload(row)
        conversation.position = line
        if "payload" in row and kind in _ROW_TYPES and not _is_row(row):
            conversation.damaged(source.path, "holds a row whose payload cannot be read")
        conversation.timestamp = row.get("timestamp")
        was_copying = fork.is_copying
        thread.is_inherited = fork.is_copied(row, payload)
        if was_copying and not thread.is_inherited:
            conversation.note("forked")
        # A fork keeps its copy until `ingest` finds the original. A subagent needs only its token totals.
        is_subagents_copy = thread.is_inherited and identity.parent
        if not is_subagents_copy or payload.get("type") == "token_count":
            thread.take(kind, payload)
    conversation.report_damage(source)
    return thread


def _kind_and_payload(row: dict[str, Any]) -> tuple[object, dict[str, Any]]:
    if "payload" not in row:  # The first rollouts held bare response items.
        return "response_item", row
    return row.get("type"), mapping(row["payload"])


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
        identity = self._identity
        ordinal = integer(row.get("ordinal"))
        if identity.first_own_ordinal is not None and ordinal is not None:
            return ordinal >= identity.first_own_ordinal
        turn = text(payload.get("turn_id"))
        are_ids_time_ordered = _TIME_ORDERED_ID.match(turn) and _TIME_ORDERED_ID.match(identity.thread)
        if are_ids_time_ordered and turn >= identity.thread[:_TIME_CHARACTERS]:
            return True  # The turn began after this thread did.
        previous_us = self._last_us
        self._last_us = microseconds(row.get("timestamp"))
        if previous_us is None or self._last_us is None:
            return True
        return self._last_us - previous_us > _PAUSE_US


def _find(sessions: Path, search: TranscriptSearch) -> Iterator[Path]:
    for folder in (sessions, sessions.with_name("archived_sessions")):
        yield from search.among(sessions_under(folder, "rollout-*"), lambda source: identity_of(source).cwd)


_FORMATS = (FileFormat(NAME, recognises, read, side_files, before_a_reply=_BEFORE_A_REPLY), CODEX_STREAM)
TRANSCRIPTS = Transcripts(formats=_FORMATS, folder="sessions", find=_find, parents=_parents)
