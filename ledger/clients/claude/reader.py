"""Recognises a Claude Code transcript, and gathers the files that make up its session."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from ...base.errors import BadInput
from ...base.text import storable
from ...transcripts.files.folders import TranscriptSearch, by_head, candidates, file_inside, sessions_under, subfolders
from ...transcripts.files.source import FileFormat, SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import first_item, has_any_key, is_within, text
from ..common_reading import SessionRecord
from ..protocol import Transcripts
from .records import Record
from .session import SessionReader

NAME = "claude-code"

_MAX_LEADING_RECORDS = 2000  # Summaries and file snapshots can come before the first message in any number.
_LONGEST_FOLDER_NAME = 200  # The client cuts a longer folder name to this length, and adds a hash.
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BEFORE_A_REPLY = (
    *("user", "system", "attachment", "progress", "queue-operation", "call-started", "result"),
    *("summary", "file-history-snapshot", "last-prompt", "custom-title", "ai-title", "agent-name", "tag"),
)
_OWN_KEYS = {"summary": "leafUuid", "file-history-snapshot": "snapshot"}


def recognises(source: SourceFile) -> bool:
    return any(_is_record(record) for _, record in islice(source.records(dict), 20))


def _is_record(record: dict[str, Any]) -> bool:
    kind = text(record.get("type"))
    if kind in ("user", "assistant"):
        has_an_id = has_any_key(record, "uuid", "sessionId", "session_id")
        return has_an_id and isinstance(record.get("message"), dict)
    return bool(kind) and ("sessionId" in record or _OWN_KEYS.get(kind) in record)


@lru_cache(maxsize=2)  # Reading one file asks for it several times.
def first_message(source: SourceFile) -> dict[str, Any]:
    for _, record in islice(source.records(dict), _MAX_LEADING_RECORDS):
        if record.get("type") in ("user", "assistant"):
            return record
    return {}


def read(source: SourceFile) -> Iterator[Transcript]:
    subagent = _subagent_of(source)
    session = SessionReader(SessionRecord(NAME, source), _session_folder(source, subagent))
    if subagent:
        session.run.tie_by_meta_file(source, subagent)
    session.read(source, subagent)
    identity = _session_id(source, session)
    for path in side_files(source):
        _read_subagent(session, SourceFile(path))
    session.finish()
    cwd = _project_folder(list(session.cwds))
    model = "" if subagent else session.model
    yield session.run.transcript(
        identity, cwd, family=_family(source), version=session.version, model=model, title=session.title
    )


def _session_folder(source: SourceFile, subagent: str | None) -> Path:
    """The folder that holds the session's subagents and saved tool results."""
    if subagent:
        for folder in source.path.parents:
            if folder.name == "subagents":
                return folder.parent
    return source.path.with_name(source.stem)


def _session_id(source: SourceFile, session: SessionReader) -> str:
    """A resumed session's file starts with records of the one before, and is named for the new one."""
    if source.stem in session.ids:
        return source.stem
    return first_item(session.ids) or ""


def side_files(source: SourceFile) -> list[Path]:
    if _subagent_of(source):
        return []
    folder = source.path.with_name(source.stem)
    in_folder = [path for path in candidates(folder / "subagents") if file_inside(folder, str(path))]
    return in_folder + _subagents_beside(source)


def _subagents_beside(source: SourceFile) -> list[Path]:
    """Version 2.0 keeps subagents beside their session."""
    by_session = by_head(source.path.parent, "agent-", _parent_session)
    if not by_session:
        return []
    session = text(first_message(source).get("sessionId"))
    paths = {*by_session.get(source.stem, ()), *by_session.get(session, ())}
    return sorted(paths - {source.path})


def _parent_session(source: SourceFile) -> str | None:
    first = first_message(source)
    if first.get("isSidechain") is not True:
        return None
    return text(first.get("sessionId")) or None


def _subagent_of(source: SourceFile) -> str | None:
    first = first_message(source)
    if first.get("isSidechain") is not True:
        return None
    if agent_id := text(first.get("agentId")):
        return agent_id
    if source.stem.startswith("agent-"):
        return _named_subagent(source)
    return None


def _named_subagent(source: SourceFile) -> str:
    return str(storable(source.stem.removeprefix("agent-") or source.stem))


def _read_subagent(session: SessionReader, source: SourceFile) -> None:
    subagent = _named_subagent(source)
    try:
        if not source.stem.startswith("agent-") and not recognises(source):
            return  # A workflow's journal.
        subagent = _subagent_of(source) or subagent
        session.run.tie_by_meta_file(source, subagent)
        session.read(source, subagent)
    except BadInput as error:
        session.run.conversation(subagent).unreadable(error)


def _family(source: SourceFile) -> str | None:
    """A fork, a resumed session and a backgrounded one copy their parent's records, and those keep their ids."""
    first = first_message(source)
    uuid = text(first.get("uuid"))
    if first.get("isSidechain") or not _UUID.fullmatch(uuid):
        return None
    return uuid


def _parents(source: SourceFile) -> list[Path]:
    family = by_head(source.path.parent, "", _family).get(_family(source) or "", ())
    others = [path for path in family if path != source.path]
    if not others:
        return []
    oldest_first = sorted([source.path, *others], key=_age)
    return oldest_first[: oldest_first.index(source.path)]


def _age(path: Path) -> tuple[bool, list[str], Path]:
    """A copy may say that it is one. Failing that, the older of two is the one that diverged first."""
    source = SourceFile(path)
    first = first_message(source)
    is_copy = "forkedFrom" in first or first.get("sessionKind") == "bg"
    timestamps = [record.timestamp for _, record in source.records(Record) if text(record.timestamp)]
    return is_copy, timestamps, path


def _project_folder(cwds: list[str]) -> str:
    """The first folder, or one above it: a continued session can begin where an earlier `cd` left it."""
    if not cwds:
        return ""
    above = [cwd for cwd in cwds if is_within(cwds[0], cwd)]
    return min(filter(_is_deeper_than_a_home, above), key=len, default=cwds[0])


def _is_deeper_than_a_home(folder: str) -> bool:
    """A home folder, such as /home/dev, is too wide to be the project that a session went back to."""
    return folder.count("/") + folder.count("\\") > 2


def _find(projects: Path, search: TranscriptSearch) -> Iterator[Path]:
    # The name does not tell `shop/api` from `shop-api`, so it only narrows the search.
    names = tuple(map(_folder_name_for, search.roots))
    can_narrow = bool(names) and all(map(str.isascii, search.roots))
    sessions = list(sessions_under(projects, "", recursive=False))
    for folder in subfolders(projects):
        if not can_narrow or folder.name.lower().startswith(names):
            sessions += sessions_under(folder, "*.jsonl*", besides=("subagents", "workflows", "memory"))
    return search.among(sessions, lambda source: text(first_message(source).get("cwd")))


def _folder_name_for(project: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", project)[:_LONGEST_FOLDER_NAME].lower()


_FORMAT = FileFormat(NAME, recognises, read, side_files, before_a_reply=_BEFORE_A_REPLY)
TRANSCRIPTS = Transcripts(formats=(_FORMAT,), folder="projects", find=_find, parents=_parents)
