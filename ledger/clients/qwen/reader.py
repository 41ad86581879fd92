"""Reads a Qwen Code chat with its subagents. Its records look like Claude Code's, around Gemini's parts."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...base.text import storable
from ...transcripts.calls import CallResult, exited
from ...transcripts.conversation import Conversation, token_counts
from ...transcripts.files.folders import TranscriptSearch, candidates, file_inside, subfolders
from ...transcripts.files.source import FileFormat, SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import as_text, dig, mapping, objects, text, texts
from ..common_reading import SessionRecord, speaker_of
from ..common_tools import use_of
from ..protocol import Transcripts
from .hooks import KINDS, outcome_of

NAME = "qwen-code"

_ENDED_TASK = re.compile(r"<task-id>([\w-]+)</task-id>(?:(?!<task-id>).)*?<exit-code>(\d{1,10})</exit-code>", re.S)


def _first_message(source: SourceFile) -> dict[str, Any]:
    rows = source.head if '"sessionId"' in source.start and '"parts"' in source.start else ()
    return next((row for row in rows if "sessionId" in row and isinstance(dig(row, "message", "parts"), list)), {})


def recognises(source: SourceFile) -> bool:
    return bool(_first_message(source))


def side_files(source: SourceFile) -> list[Path]:
    session, project = text(_first_message(source).get("sessionId")), source.path.parent.parent
    if not re.fullmatch(r"[\w-]{1,100}", session):  # It comes from the file, and must not lead elsewhere.
        return []
    return [path for path in candidates(project / "subagents" / session) if file_inside(project, str(path))]


def read(source: SourceFile) -> Iterator[Transcript]:
    record, first = SessionRecord(NAME, source), _first_message(source)
    model = _read_file(record, source)
    for child in map(SourceFile, side_files(source)):
        thread = record.conversation(subagent := storable(child.stem.removeprefix("agent-")))
        with record.reading(subagent):
            _read_file(record, child)
            thread.report_damage(child)
        record.tie_by_meta_file(child, subagent)
    record.conversation().report_damage(source)
    session, cwd, version = (text(first.get(name)) for name in ("sessionId", "cwd", "version"))
    yield record.transcript(session, cwd, version=version, model=model)


def _read_file(record: SessionRecord, source: SourceFile) -> str:
    """Returns the latest model."""
    model = ""
    for line, row in source.records(dict):
        thread = record.conversation(text(row.get("agentId")) or None)
        thread.position, thread.timestamp = line, row.get("timestamp")
        key, parts = text(row.get("uuid")) or thread.place, objects(dig(row, "message", "parts"))
        said, model = "\n".join(texts(parts)), text(row.get("model")) or model
        if row.get("type") == "assistant":
            thread.say(key, "agent", said, key)
            for index, call in enumerate(objects([part.get("functionCall") for part in parts])):
                use = use_of(KINDS, text(call.get("name")), call.get("args"), text(row.get("cwd")))
                thread.act(text(call.get("id")) or f"{key}:{index}", use, key)
            usage = mapping(row.get("usageMetadata"))
            used = token_counts(usage, "promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount")
            thread.use(key, model, used)
        elif row.get("type") == "user":
            is_typed = row.get("subtype") in (None, "mid_turn_user_message") and not said.startswith("<task-notif")
            thread.say(key, speaker_of(said, is_typed=is_typed), said)
            for task, code in () if is_typed else _ENDED_TASK.findall(said):
                record.follow(thread, task, exited(int(code)), key)
        elif row.get("subtype") == "chat_compression":
            thread.note("compacted", record=key)
        for answer in objects([part.get("functionResponse") for part in parts]):
            _end_call(record, thread, answer, mapping(row.get("toolCallResult")))
    return model


def _end_call(record: SessionRecord, thread: Conversation, answer: dict[str, Any], about: dict[str, Any]) -> None:
    if call := thread.calls.get(text(answer.get("id"))):
        error, output = (as_text(dig(answer, "response", name)) for name in ("error", "output"))
        if about.get("errorType") == "execution_denied" or about.get("executionStatus") == "not_started":
            result = CallResult("denied", error)
        elif about.get("status") == "cancelled":
            result = CallResult("interrupted", error or output)
        else:
            result = outcome_of(call.action.effect, error or output, failed=bool(error))
        record.end(thread, call, result, creates=output.startswith("Successfully created"))


def _find(projects: Path, search: TranscriptSearch) -> Iterator[Path]:
    chats = (path for folder in subfolders(projects) for path in candidates(folder / "chats", recursive=False))
    return search.among((path for path in chats if ".jsonl" in path.name), lambda source: text(source.first.get("cwd")))


TRANSCRIPTS = Transcripts(
    formats=(FileFormat(NAME, recognises, read, side_files),), folder="projects", find=_find, parents=lambda _: ()
)
