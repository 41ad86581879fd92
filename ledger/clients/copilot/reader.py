"""Reads a Copilot CLI session, `events.jsonl`, which holds its subagents too."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...transcripts.calls import CallResult, exited
from ...transcripts.conversation import Conversation, token_counts
from ...transcripts.files.folders import TranscriptSearch, candidates, subfolders
from ...transcripts.files.source import FileFormat, SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import dig, first_text, integer, mapping, text, unpacked
from ..common_reading import SessionRecord, speaker_of
from ..common_tools import use_of
from ..protocol import Transcripts
from .hooks import KINDS, outcome_of

NAME = "copilot-cli"


def _header(source: SourceFile) -> dict[str, Any]:
    rows = source.head if "session.start" in source.start else ()
    return next((mapping(row.get("data")) for row in rows if row.get("type") == "session.start"), {})


def recognises(source: SourceFile) -> bool:
    """VS Code's agent writes the same events, but without the tools' results."""
    return "sessionId" in (header := _header(source)) and "vscodeVersion" not in header


def read(source: SourceFile) -> Iterator[Transcript]:
    record, header = SessionRecord(NAME, source), _header(source)
    cwd, model = text(dig(header, "context", "cwd")), text(header.get("selectedModel"))
    for line, row in source.records(dict):
        kind, data = row.get("type"), mapping(row.get("data"))
        thread = record.conversation(text(row.get("agentId")) or text(data.get("parentToolCallId")) or None)
        thread.position, thread.timestamp = line, row.get("timestamp")
        if kind in ("session.context_changed", "session.resume"):
            cwd = text(mapping(data.get("context") or data).get("cwd")) or cwd
        elif kind == "assistant.message" and not thread.subagent:
            model = text(data.get("model")) or model
        _take(record, thread, text(kind), text(row.get("id")) or thread.place, data, cwd)
    record.conversation().report_damage(source)
    session, version = text(header.get("sessionId")), text(header.get("copilotVersion"))
    yield record.transcript(session, text(dig(header, "context", "cwd")), version=version, model=model)


def _take(record: SessionRecord, thread: Conversation, kind: str, key: str, data: dict[str, Any], cwd: str) -> None:
    said, call = text(data.get("content")), text(data.get("toolCallId"))
    if kind == "user.message":
        thread.say(key, speaker_of(said, is_typed=bool(thread.subagent) or data.get("source") in (None, "user")), said)
    elif kind == "assistant.message":
        thread.say(key, "agent", said, text(data.get("apiCallId")) or None)
    elif kind == "session.task_complete":
        thread.say(key, "agent", text(data.get("summary")))
    elif kind == "tool.execution_start":
        thread.act(call or key, use_of(KINDS, text(data.get("toolName")), unpacked(data.get("arguments")), cwd))
    elif kind == "tool.execution_complete" and (made := thread.calls.get(call)):
        said = text(dig(data, "error", "message")) or text(dig(data, "result", "content"))
        result = outcome_of(made.action.effect, said, failed=data.get("success") is not True)
        shell = first_text(mapping(made.action.arguments), "shellId", "sessionId")
        if made.action.effect == "poll" and data.get("success") is True and record.follow(thread, shell, result, call):
            result = CallResult("ok")
        record.end(thread, made, result, creates=made.action.tool == "create")
    elif kind == "system.notification" and (code := integer(dig(data, "kind", "exitCode"))) is not None:
        record.follow(thread, text(data["kind"].get("shellId")), exited(code), key)
    elif kind == "session.usage_record":
        usage = mapping(data.get("usage"))
        used = token_counts(usage, "inputTokens", "outputTokens", "cacheReadTokens")
        thread.use(text(usage.get("apiCallId")) or key, text(usage.get("model")), used)
    elif kind == "subagent.started":
        record.tie(thread.subagent or call, call, text(data.get("agentName")))
    elif kind in ("session.resume", "session.compaction_complete"):
        thread.note("resumed" if kind == "session.resume" else "compacted", record=key)


def _find(folder: Path, search: TranscriptSearch) -> Iterator[Path]:
    newer = (path for each in subfolders(folder) if (path := each / "events.jsonl").is_file())
    sessions = [*candidates(folder, recursive=False), *newer]
    return search.among(sessions, lambda source: text(dig(_header(source), "context", "cwd")))


TRANSCRIPTS = Transcripts(
    formats=(FileFormat(NAME, recognises, read),), folder="session-state", find=_find, parents=lambda _: ()
)
