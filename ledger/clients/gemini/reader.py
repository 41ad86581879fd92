"""Reads a Gemini CLI chat, as one JSON document or as JSON Lines, with its subagents."""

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
from ...transcripts.files.folders import TranscriptSearch, candidates, file_inside, sessions_under, subfolders
from ...transcripts.files.looks import listing
from ...transcripts.files.source import FileFormat, SourceFile, read_text
from ...transcripts.transcript import Transcript
from ...transcripts.values import dig, mapping, sequence, text
from ..common_reading import SessionRecord
from ..protocol import Transcripts
from .chat import Chat

NAME = "gemini-cli"

_ABSOLUTE_PATH = re.compile(r'[" ]((?:/|[A-Za-z]:\\\\)(?:[^"\\\n]|\\\\){1,300})')
_MAX_PATHS_TRIED = 200
_NOT_CHATS = ("checkpoints", "tool-outputs", "memory")
_BEFORE_A_REPLY = ("user", "info", "warning")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def recognises(source: SourceFile) -> bool:
    if '"projectHash"' in source.start and _header(source):
        return True
    return '"gemini"' in source.start and any(row.get("type") == "gemini" and "id" in row for row in source.head)


def _header(source: SourceFile) -> dict[str, Any]:
    if source.first.keys() >= {"sessionId", "projectHash"}:
        return source.first
    return {}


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
    run = SessionRecord(NAME, source)
    header = _header(source)
    session = text(header.get("sessionId")) or storable(source.stem)
    subagent = None
    if _is_subagent_of_a_session(source, header):
        subagent = session
        session = storable(source.path.parent.name)
    chat = _read_chat(run, source, subagent, _project_folder(source, header))
    for child in map(SourceFile, side_files(source)):
        name = storable(child.stem)
        with run.reading(name):
            _read_chat(run, child, text(_header(child).get("sessionId")) or name, chat.cwd)
    yield run.transcript(session, chat.cwd, model=chat.model, title=chat.title)


def _is_subagent_of_a_session(source: SourceFile, header: dict[str, Any]) -> bool:
    """A subagent's chat is kept in a folder that is named for its session."""
    folder = source.path.parent
    is_in_session_folder = folder.parent.name == "chats" or bool(_UUID.fullmatch(folder.name))
    return header.get("kind") == "subagent" and is_in_session_folder


def side_files(source: SourceFile) -> list[Path]:
    session = text(_header(source).get("sessionId"))
    chats = source.path.parent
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
    for listed in sequence(header.get("directories")):
        if text(listed):
            return text(listed)
    return _marked_project_of(source) or _folder_with_hash(read_text(source.path), text(header.get("projectHash")))


def _marked_project_of(source: SourceFile) -> str:
    for folder in source.path.parents[:2]:
        if folder.name == "chats":
            return marked_project(folder.parent)
    return ""


def project_in_head(source: SourceFile, guesses: set[str]) -> str | None:
    """The chat's project, if it is one of `guesses` or the start of the file mentions it. None if it is another."""
    named = re.search(r'"projectHash": ?"([0-9a-f]+)"', source.start)
    if named is None:
        return ""
    for guess in guesses:
        if project_hash(guess) == named[1]:
            return guess
    return _folder_with_hash(source.start, named[1]) or None


def _folder_with_hash(content: str, wanted: str) -> str:
    if not wanted:
        return ""
    for found in islice(_ABSOLUTE_PATH.finditer(content), _MAX_PATHS_TRIED):
        path = found[1].replace("\\\\", "\\")
        for end in re.finditer(r"[/\\]|$", path):
            if project_hash(path[: end.start()]) == wanted:
                return path[: end.start()]
    return ""


def _chats_in(project: Path) -> Iterator[Path]:
    chats = project / "chats"
    if not chats.is_dir():
        return sessions_under(project, "", besides=_NOT_CHATS)
    of_subagents = [folder.name for folder in subfolders(chats) if not listing(folder, "session-*")]
    return sessions_under(chats, "session-*", besides=of_subagents)


def _find(tmp: Path, search: TranscriptSearch) -> Iterator[Path]:
    projects = {}  # Each project's path, by the name of its folder under `tmp`.
    with suppress(BadInput):
        registry = SourceFile(tmp.with_name("projects.json")).document
        projects = {text(name): path for path, name in mapping(dig(registry, "projects")).items()}
    hashes = {project_hash(root) for root in search.roots}
    for folder in subfolders(tmp):
        chats = _chats_in(folder)
        project = marked_project(folder) or projects.get(folder.name)
        if folder.name in hashes or (project and search.covers(project)):
            yield from search.among(chats)
        elif not project:
            yield from search.among(chats, lambda source: project_in_head(source, search.roots))


def _elsewhere(home: Path, _: TranscriptSearch) -> list[Path]:
    return [home.parent / ".cache" / home.name]  # Where it writes from inside the sandbox of macOS.


_FORMAT = FileFormat(NAME, recognises, read, side_files, before_a_reply=_BEFORE_A_REPLY)
TRANSCRIPTS = Transcripts(formats=(_FORMAT,), folder="tmp", find=_find, parents=lambda _: (), elsewhere=_elsewhere)
