"""Reads a Qwen Code chat with its subagents. Its records look like Claude Code's, around Gemini's parts."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...base.errors import BadInput
from ...base.text import storable
from ...transcripts.calls import CallResult, exited
from ...transcripts.conversation import Conversation, token_counts
from ...transcripts.files.folders import TranscriptSearch, candidates, file_inside, sessions_under, subfolders
from ...transcripts.files.source import FileFormat, SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import as_text, dig, mapping, objects, text, texts
from ..common_reading import SessionRecord, speaker_of
from ..common_settings import setting
from ..common_tools import use_of
from ..protocol import Transcripts
from .hooks import KINDS, outcome_of

NAME = "qwen-code"

_ENDED_TASK = re.compile(r"<task-id>([\w-]+)</task-id>(?:(?!<task-id>).)*?<exit-code>(\d{1,10})</exit-code>", re.S)


def _first_message(source: SourceFile) -> dict[str, Any]:
    if '"sessionId"' not in source.start or '"parts"' not in source.start:
        return {}
    for row in source.head:
        if "sessionId" in row and isinstance(dig(row, "message", "parts"), list):
            return row
    return {}


def recognises(source: SourceFile) -> bool:
    return bool(_first_message(source))


def _chats_folder(source: SourceFile) -> Path:
    folder = source.path.parent
    return folder.parent if folder.name == "archive" else folder


def side_files(source: SourceFile) -> list[Path]:
    session = text(_first_message(source).get("sessionId"))
    project = _chats_folder(source).parent
    if not re.fullmatch(r"[\w-]{1,100}", session):  # It comes from the file, and must not lead elsewhere.
        return []
    return [path for path in candidates(project / "subagents" / session) if file_inside(project, str(path))]


def read(source: SourceFile) -> Iterator[Transcript]:
    record = SessionRecord(NAME, source)
    first = _first_message(source)
    model = _read_file(record, source)
    for child in map(SourceFile, side_files(source)):
        subagent = storable(child.stem.removeprefix("agent-"))
        thread = record.conversation(subagent)
        with record.reading(subagent):
            _read_file(record, child)
            thread.report_damage(child)
        record.tie_by_meta_file(child, subagent)
    record.conversation().report_damage(source)
    session = text(first.get("sessionId"))
    family = _forked_from(source) or session or None
    version = text(first.get("version"))
    yield record.transcript(session, text(first.get("cwd")), family=family, version=version, model=model)


def _forked_from(source: SourceFile) -> str:
    return text(dig(_first_message(source), "forkedFrom", "sessionId"))


def _parents(source: SourceFile) -> list[Path]:
    chats = _chats_folder(source)
    line = [source.path]
    while parent := _forked_from(SourceFile(line[0])):
        path = file_inside(chats, f"{parent}.jsonl") or file_inside(chats, "archive", f"{parent}.jsonl")
        if path is None or path in line:
            break
        line.insert(0, path)
    return line[:-1]


def _read_file(record: SessionRecord, source: SourceFile) -> str:
    """Returns the latest model."""
    model = ""
    for line, row in source.records(dict):
        thread = record.conversation(text(row.get("agentId")) or None)
        thread.position = line
        thread.timestamp = row.get("timestamp")
        key = text(row.get("uuid")) or thread.place
        model = text(row.get("model")) or model
        if row.get("type") == "assistant":
            _reply(thread, key, row, model)
        elif row.get("type") == "user":
            _prompt(record, thread, key, row)
        elif row.get("subtype") == "chat_compression":
            thread.note("compacted", record=key)
        for answer in _parts_of_kind(row, "functionResponse"):
            _end_call(record, thread, answer, mapping(row.get("toolCallResult")))
    return model


def _parts(row: dict[str, Any]) -> list[dict[str, Any]]:
    return objects(dig(row, "message", "parts"))


def _parts_of_kind(row: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    return objects([part.get(kind) for part in _parts(row)])


def _reply(thread: Conversation, key: str, row: dict[str, Any], model: str) -> None:
    thread.say(key, "agent", "\n".join(texts(_parts(row))), key)
    for index, call in enumerate(_parts_of_kind(row, "functionCall")):
        use = use_of(KINDS, text(call.get("name")), call.get("args"), text(row.get("cwd")))
        thread.act(text(call.get("id")) or f"{key}:{index}", use, key)
    usage = mapping(row.get("usageMetadata"))
    thread.use(key, model, token_counts(usage, "promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount"))


def _prompt(record: SessionRecord, thread: Conversation, key: str, row: dict[str, Any]) -> None:
    said = "\n".join(texts(_parts(row)))
    is_typed = row.get("subtype") in (None, "mid_turn_user_message") and not said.startswith("<task-notif")
    thread.say(key, speaker_of(said, is_typed=is_typed), said)
    if not is_typed:
        for task, code in _ENDED_TASK.findall(said):
            record.follow(thread, task, exited(int(code)), key)


def _end_call(record: SessionRecord, thread: Conversation, answer: dict[str, Any], details: dict[str, Any]) -> None:
    call = thread.calls.get(text(answer.get("id")))
    if call is None:
        return
    error = as_text(dig(answer, "response", "error"))
    output = as_text(dig(answer, "response", "output"))
    if details.get("errorType") == "execution_denied" or details.get("executionStatus") == "not_started":
        result = CallResult("denied", error)
    elif details.get("status") == "cancelled":
        result = CallResult("interrupted", error or output)
    else:
        result = outcome_of(call.action.effect, error or output, failed=bool(error))
    record.end(thread, call, result, creates=output.startswith("Successfully created"))


def _find(projects: Path, search: TranscriptSearch) -> Iterator[Path]:
    for folder in subfolders(projects):
        beside_chats = sessions_under(folder, "", besides=("chats", "subagents", "memory", "workflows"))
        chats = [path for path in sessions_under(folder / "chats", "*.jsonl*") if ".ledger." not in path.name]
        yield from search.among([*chats, *beside_chats], lambda source: text(source.first.get("cwd")))


def _elsewhere(home: Path, search: TranscriptSearch) -> Iterator[Path]:
    """A variable or a setting can move its sessions. A relative path starts at the project."""
    for root in sorted(search.roots) or ["."]:
        named = [search.environ.get("QWEN_RUNTIME_DIR", "")]
        for file in (Path(root, ".qwen/settings.json"), home / "settings.json"):
            with suppress(BadInput, OSError, ValueError):  # The client cannot use such settings either.
                named.append(text(setting([file], "advanced", "runtimeOutputDir")))
        for folder in filter(None, named):
            yield Path(root, os.path.expanduser(folder))


_FORMAT = FileFormat(NAME, recognises, read, side_files, before_a_reply=("user", "system"))
TRANSCRIPTS = Transcripts(formats=(_FORMAT,), folder="projects", find=_find, parents=_parents, elsewhere=_elsewhere)
