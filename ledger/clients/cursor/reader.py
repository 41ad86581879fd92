"""Reads a Cursor transcript. It has messages and calls, but no results, ids, times or folder."""

import os
import re
from collections.abc import Iterator
from hashlib import md5
from pathlib import Path

from ...base.text import storable
from ...transcripts.calls import CallResult
from ...transcripts.conversation import Conversation
from ...transcripts.files.folders import TranscriptSearch, candidates, sessions_under, subfolders
from ...transcripts.files.source import FileFormat, SourceFile
from ...transcripts.transcript import NO_RESULTS, Transcript
from ...transcripts.values import dig, if_given, mapping, objects, text, texts
from ..common_reading import SessionRecord, speaker_of
from ..common_tools import ToolKind, use_of
from ..protocol import Transcripts
from .hooks import KINDS as HOOK_KINDS

NAME = "cursor"
KINDS: dict[str, ToolKind] = HOOK_KINDS | {"Subagent": "delegate"}


def recognises(source: SourceFile) -> bool:
    if '"role"' not in source.start[:200]:
        return False
    first = source.first
    return first.keys() == {"role", "message"} and mapping(first["message"]).keys() == {"content"}


def side_files(source: SourceFile) -> list[Path]:
    is_in_own_folder = source.path.parent.name == source.stem
    if not is_in_own_folder:
        return []
    return list(candidates(source.path.with_name("subagents"), recursive=False))


def read(source: SourceFile) -> Iterator[Transcript]:
    record = SessionRecord(NAME, source)
    cwd = _project_folder(source)
    record.conversation().note("gap", "Cursor's transcript holds no tool results.", record=NO_RESULTS)
    _read_file(record.conversation(), source, cwd)
    for child in map(SourceFile, side_files(source)):
        subagent = storable(child.stem)
        with record.reading(subagent):
            _read_file(record.conversation(subagent), child, cwd)
    yield record.transcript("", cwd)


def _read_file(thread: Conversation, source: SourceFile, cwd: str) -> None:
    for line, row in source.records(dict):
        thread.position = line
        content = dig(row, "message", "content")
        said = "\n".join(texts(content))
        if row.get("role") == "user":
            asked = said.rpartition("<user_query>")[2].partition("</user_query>")[0].strip()
            thread.say(thread.place, speaker_of(asked), asked)
        else:
            thread.say(thread.place, "agent", said.removesuffix("[REDACTED]").strip())
        for index, block in enumerate(objects(content)):
            if block.get("type") == "tool_use":
                use = use_of(KINDS, text(block.get("name")), block.get("input"), cwd)
                call = thread.act(f"{thread.place}.{index}", use)
                thread.observe(call, CallResult("unknown"))
    thread.report_damage(source)


def _slug(folder: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", folder).strip("-").lower()


def _project_folder(source: SourceFile) -> str:
    """The name of its folder under `projects` spells the path with dashes, which confirms a guess from its paths."""
    wanted = _project_slug(source.path)
    if not wanted:
        return ""
    for path in re.findall(r'"(/[^"\\]{1,300})', source.start):
        for end in re.finditer("/|$", path):
            folder: str = path[: end.start()]
            if _slug(folder) == wanted:
                return folder
    return ""


def _project_slug(transcript: Path) -> str:
    for folder in transcript.parents:
        if folder.name == "agent-transcripts":
            return _slug(folder.parent.name)
    return ""


def _place(source: SourceFile) -> str | None:
    if not recognises(source):
        return ""
    return _project_folder(source) or None


def _find(projects: Path, search: TranscriptSearch) -> Iterator[Path]:
    wanted = tuple(map(_slug, search.roots))
    saved = set()
    for folder in subfolders(projects):
        slug = _slug(folder.name)
        if wanted and not slug.startswith(wanted):
            continue
        transcripts = list(sessions_under(folder / "agent-transcripts", "*"))
        saved |= {path.name.partition(".")[0] for path in transcripts}
        if slug in wanted:
            yield from search.among(transcripts)
        else:  # A subfolder, or a neighbour with a longer name.
            yield from search.among(transcripts, _place)
    yield from search.among(_stores_without_transcript(projects.with_name("chats"), search, saved))


def _stores_without_transcript(chats: Path, search: TranscriptSearch, saved: set[str]) -> Iterator[Path]:
    """The command line also keeps each session in a database, which runcard cannot read. Importing it says so."""
    folders = [chats / md5(os.fsencode(root), usedforsecurity=False).hexdigest() for root in sorted(search.roots)]
    for folder in folders or [chats]:
        yield from sessions_under(folder, "", besides=saved)


def _elsewhere(_: Path, search: TranscriptSearch) -> list[Path]:
    return [Path(folder) for folder in if_given(search.environ.get("CURSOR_DATA_DIR", ""))]


_FORMAT = FileFormat(NAME, recognises, read, side_files, before_a_reply=("user", "turn_ended"))
TRANSCRIPTS = Transcripts(formats=(_FORMAT,), folder="projects", find=_find, parents=lambda _: (), elsewhere=_elsewhere)
