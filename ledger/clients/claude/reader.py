"""Recognises a Claude Code transcript, and gathers the files that make up its session."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from ...base.errors import BadInput
from ...base.text import storable
from ...transcripts.files.folders import TranscriptSearch, by_head, candidates, file_inside, subfolders
from ...transcripts.files.source import FileFormat, SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import is_within, text
from ..common_reading import SessionRecord
from ..protocol import Transcripts
from .records import Record
from .session import SessionReader

NAME = "claude-code"

_MAX_LEADING_RECORDS = 2000  # Summaries and file snapshots can come before the first message in any number.
_LONGEST_FOLDER_NAME = 200  # A project's longer name is cut there and given a hash.
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OWN_KEYS = {"summary": "leafUuid", "file-history-snapshot": "snapshot"}


def recognises(source: SourceFile) -> bool:
    return any(_is_record(record) for _, record in islice(source.records(dict), 20))


def _is_record(record: dict[str, Any]) -> bool:
    kind = text(record.get("type"))
    if kind in ("user", "assistant"):
        has_an_id = not record.keys().isdisjoint(("uuid", "sessionId", "session_id"))
        return has_an_id and isinstance(record.get("message"), dict)
    return bool(kind) and ("sessionId" in record or _OWN_KEYS.get(kind) in record)


@lru_cache(maxsize=2)  # Reading one file asks for it several times.
def first_message(source: SourceFile) -> dict[str, Any]:
    records = islice(source.records(dict), _MAX_LEADING_RECORDS)
    return next((record for _, record in records if record.get("type") in ("user", "assistant")), {})


def read(source: SourceFile) -> Iterator[Transcript]:
    subagent = _subagent_of(source)
    above = (folder.parent for folder in source.path.parents if subagent and folder.name == "subagents")
    session = SessionReader(SessionRecord(NAME, source), next(above, source.path.with_name(source.stem)))
    if subagent:
        session.run.tie_by_meta_file(source, subagent)
    session.read(source, subagent)
    # A resumed session's file starts with records of the one before, and is named for the new one.
    identity = source.stem if source.stem in session.ids else next(iter(session.ids), "")
    for path in side_files(source):
        _read_subagent(session, SourceFile(path))
    session.finish()
    cwd, model = _project_folder(list(session.cwds)), "" if subagent else session.model
    yield session.run.transcript(
        identity, cwd, family=_family(source), version=session.version, model=model, title=session.title
    )


def side_files(source: SourceFile) -> list[Path]:
    if _subagent_of(source):
        return []
    folder = source.path.with_name(source.stem)
    found = [path for path in candidates(folder / "subagents") if file_inside(folder, str(path))]
    # Version 2.0 keeps subagents beside their session.
    beside = by_head(source.path.parent, "agent-", _parent_session)
    session = text(first_message(source).get("sessionId")) if beside else ""
    return found + sorted({*beside.get(source.stem, ()), *beside.get(session, ())} - {source.path})


def _parent_session(source: SourceFile) -> str | None:
    first = first_message(source)
    return (text(first.get("sessionId")) or None) if first.get("isSidechain") is True else None


def _subagent_of(source: SourceFile) -> str | None:
    first = first_message(source)
    if first.get("isSidechain") is not True:
        return None
    return text(first.get("agentId")) or (_named_subagent(source) if source.stem.startswith("agent-") else None)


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
    return first["uuid"] if _UUID.fullmatch(text(first.get("uuid"))) and not first.get("isSidechain") else None


def _parents(source: SourceFile) -> list[Path]:
    family = by_head(source.path.parent, "", _family).get(_family(source) or "", ())
    others = [path for path in family if path != source.path]
    by_age = sorted([source.path, *others], key=_age) if others else [source.path]
    return by_age[: by_age.index(source.path)]


def _age(path: Path) -> tuple[bool, list[str], Path]:
    """A copy may say that it is one. Failing that, the older of two is the one that went its own way first."""
    source = SourceFile(path)
    is_copy = "forkedFrom" in (first := first_message(source)) or first.get("sessionKind") == "bg"
    return is_copy, [record.timestamp for _, record in source.records(Record) if text(record.timestamp)], path


def _project_folder(cwds: list[str]) -> str:
    """The first folder, or one above it: a continued session can begin where an earlier `cd` left it."""
    # A home folder, such as /home/dev, is too wide to be the project that a session went back to.
    above = [cwd for cwd in cwds if is_within(cwds[0], cwd) and cwd.count("/") + cwd.count("\\") > 2]
    return min(above, key=len, default=next(iter(cwds), ""))


def _find(projects: Path, search: TranscriptSearch) -> Iterator[Path]:
    # The name does not tell `shop/api` from `shop-api`, so it only narrows the search.
    names = tuple(re.sub(r"[^A-Za-z0-9]", "-", root)[:_LONGEST_FOLDER_NAME].lower() for root in search.roots)
    is_name_known = all(root.isascii() for root in search.roots)
    for folder in subfolders(projects):
        if not names or not is_name_known or folder.name.lower().startswith(names):
            sessions = (path for path in candidates(folder, recursive=False) if ".jsonl" in path.name)
            yield from search.among(sessions, lambda source: text(first_message(source).get("cwd")))


TRANSCRIPTS = Transcripts(
    formats=(FileFormat(NAME, recognises, read, side_files),), folder="projects", find=_find, parents=_parents
)
