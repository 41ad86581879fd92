"""Recognises a Gemini CLI chat, as one JSON document or as JSON Lines, and gathers its subagents."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

from ...base.errors import BadInput
from ...base.text import storable
from ...transcripts.conversation import RunBuilder
from ...transcripts.files.folders import TranscriptSearch, candidates, file_inside, subfolders
from ...transcripts.files.source import FileFormat, SourceFile, read_text
from ...transcripts.transcript import Transcript
from ...transcripts.values import dig, mapping, sequence, text
from ..common_reading import SessionRecord
from ..protocol import Transcripts
from .chat import Chat

NAME = "gemini-cli"

_ABSOLUTE_PATH = re.compile(r'[" ]((?:/|[A-Za-z]:\\\\)(?:[^"\\\n]|\\\\){1,300})')
_MAX_PATHS_TRIED = 200
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def recognises(source: SourceFile) -> bool:
    if '"projectHash"' in source.start and _header(source):
        return True
    return '"gemini"' in source.start and any(row.get("type") == "gemini" and "id" in row for row in source.head)


def _header(source: SourceFile) -> dict[str, Any]:
    return source.first if source.first.keys() >= {"sessionId", "projectHash"} else {}


def project_hash(folder: str) -> str:
    """How Gemini CLI names a project."""
    return sha256(folder.encode("utf-8", "replace")).hexdigest()


def marked_project(folder: Path) -> str:
    """The project that a folder under `~/.gemini/tmp` says it belongs to."""
    with suppress(BadInput):
        if marker := file_inside(folder, ".project_root"):
            return read_text(marker, 4096).strip()
    return ""


def read(source: SourceFile) -> Iterator[Transcript]:
    run, header = SessionRecord(NAME, source), _header(source)
    own = text(header.get("sessionId")) or storable(source.stem)
    folder = source.path.parent  # A subagent's is named for its session.
    has_parent = header.get("kind") == "subagent" and (folder.parent.name == "chats" or _UUID.fullmatch(folder.name))
    chat = _read_chat(run, source, own if has_parent else None, _project_folder(source, header))
    for path in side_files(source):
        child = SourceFile(path)
        subagent = storable(child.stem)
        try:
            _read_chat(run, child, text(_header(child).get("sessionId")) or subagent, chat.cwd)
        except BadInput as error:
            run.conversation(subagent).unreadable(error)
    yield run.transcript(storable(folder.name) if has_parent else own, chat.cwd, model=chat.model, title=chat.title)


def side_files(source: SourceFile) -> list[Path]:
    session, chats = text(_header(source).get("sessionId")), source.path.parent
    if not re.fullmatch(r"[\w-]{1,100}", session):  # It comes from the file, and must not lead elsewhere.
        return []
    return [path for path in candidates(chats / session) if file_inside(chats, str(path))]


def _read_chat(run: RunBuilder, source: SourceFile, subagent: str | None, cwd: str) -> Chat:
    chat = Chat(run.conversation(subagent), source.path, cwd)
    for line, row in source.records(dict):
        chat.take(row, line)
    chat.thread.report_damage(source)
    return chat


def _project_folder(source: SourceFile, header: dict[str, Any]) -> str:
    """A chat may not name its folder, but the hash in its header confirms a guess from the paths in it."""
    if listed := next(filter(text, sequence(header.get("directories"))), None):
        return str(listed)
    chats = next((folder for folder in source.path.parents[:2] if folder.name == "chats"), None)
    if marked := chats and marked_project(chats.parent):
        return marked
    return _folder_with_hash(read_text(source.path), text(header.get("projectHash")))


def project_in_head(source: SourceFile, guesses: set[str]) -> str:
    """The chat's project, if it is one of `guesses` or the start of the file mentions it."""
    named = re.search(r'"projectHash": ?"([0-9a-f]+)"', source.start)
    wanted = named[1] if named else ""
    guessed = next((guess for guess in guesses if project_hash(guess) == wanted), "")
    return guessed or _folder_with_hash(source.start, wanted)


def _folder_with_hash(content: str, wanted: str) -> str:
    for found in islice(_ABSOLUTE_PATH.finditer(content), _MAX_PATHS_TRIED if wanted else 0):
        path = found[1].replace("\\\\", "\\")
        for end in re.finditer(r"[/\\]|$", path):
            if project_hash(path[: end.start()]) == wanted:
                return path[: end.start()]
    return ""


def _projects(registry: Path) -> dict[str, str]:
    """Each project's path, by the name of its folder under `tmp`."""
    try:
        return {text(name): path for path, name in mapping(dig(SourceFile(registry).document, "projects")).items()}
    except BadInput:
        return {}


def _find(tmp: Path, search: TranscriptSearch) -> Iterator[Path]:
    projects = _projects(tmp.with_name("projects.json"))
    hashes = {project_hash(root) for root in search.roots}
    for folder in subfolders(tmp):
        chats = (path for path in candidates(folder / "chats", recursive=False) if path.name.startswith("session-"))
        project = marked_project(folder) or projects.get(folder.name)
        if folder.name in hashes or (project and search.covers(project)):
            yield from search.among(chats)
        elif not project:
            yield from search.among(chats, lambda source: project_in_head(source, search.roots))


TRANSCRIPTS = Transcripts(
    formats=(FileFormat(NAME, recognises, read, side_files),), folder="tmp", find=_find, parents=lambda _: ()
)
