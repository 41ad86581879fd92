"""Reads a Copilot CLI session, `events.jsonl`, which holds its subagents too."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...transcripts.calls import CallResult, exited
from ...transcripts.conversation import Conversation, token_counts
from ...transcripts.files.folders import TranscriptSearch, sessions_under, subfolders
from ...transcripts.files.source import FileFormat, SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import dig, first_text, integer, mapping, text, unpacked
from ..common_reading import SessionRecord, speaker_of
from ..common_tools import use_of
from ..protocol import Transcripts
from .hooks import KINDS, outcome_of

NAME = "copilot-cli"

_BEFORE_A_REPLY = (
    *("session.start", "session.resume", "session.info", "session.warning", "session.error", "session.shutdown"),
    *("user.message", "system.message", "system.notification", "assistant.reasoning", "abort"),
    *("hook.start", "hook.end", "skill.invoked", "session.context_changed"),
)


def _header(source: SourceFile) -> dict[str, Any]:
    if "session.start" not in source.start:
        return {}
    for row in source.head:
        if row.get("type") == "session.start":
            return mapping(row.get("data"))
    return {}


def recognises(source: SourceFile) -> bool:
    """VS Code's agent writes the same events, but without the tools' results."""
    header = _header(source)
    return "sessionId" in header and "vscodeVersion" not in header


def read(source: SourceFile) -> Iterator[Transcript]:
    record = SessionRecord(NAME, source)
    header = _header(source)
    project = text(dig(header, "context", "cwd"))
    cwd = project
    model = text(header.get("selectedModel"))
    for line, row in source.records(dict):
        kind = text(row.get("type"))
        data = mapping(row.get("data"))
        thread = record.conversation(text(row.get("agentId")) or text(data.get("parentToolCallId")) or None)
        thread.position = line
        thread.timestamp = row.get("timestamp")
        if kind in ("session.context_changed", "session.resume"):
            cwd = text(mapping(data.get("context") or data).get("cwd")) or cwd
        elif kind == "assistant.message" and not thread.subagent:
            model = text(data.get("model")) or model
        _take(record, thread, kind, text(row.get("id")) or thread.place, data, cwd)
    record.conversation().report_damage(source)
    session = text(header.get("sessionId"))
    yield record.transcript(session, project, version=text(header.get("copilotVersion")), model=model)


def _take(record: SessionRecord, thread: Conversation, kind: str, key: str, data: dict[str, Any], cwd: str) -> None:
    said = text(data.get("content"))
    call_id = text(data.get("toolCallId"))
    if kind == "user.message":
        is_typed = bool(thread.subagent) or data.get("source") in (None, "user")
        thread.say(key, speaker_of(said, is_typed=is_typed), said)
    elif kind == "assistant.message":
        thread.say(key, "agent", said, text(data.get("apiCallId")) or None)
    elif kind == "session.task_complete":
        thread.say(key, "agent", text(data.get("summary")))
    elif kind == "tool.execution_start":
        thread.act(call_id or key, use_of(KINDS, text(data.get("toolName")), unpacked(data.get("arguments")), cwd))
    elif kind == "tool.execution_complete":
        _end_call(record, thread, call_id, data)
    elif kind == "system.notification":
        code = integer(dig(data, "kind", "exitCode"))
        if code is not None:
            record.follow(thread, text(dig(data, "kind", "shellId")), exited(code), key)
    elif kind == "session.usage_record":
        usage = mapping(data.get("usage"))
        used = token_counts(usage, "inputTokens", "outputTokens", "cacheReadTokens")
        thread.use(text(usage.get("apiCallId")) or key, text(usage.get("model")), used)
    elif kind == "subagent.started":
        record.tie(thread.subagent or call_id, call_id, text(data.get("agentName")))
    elif kind == "session.resume":
        thread.note("resumed", record=key)
    elif kind == "session.compaction_complete":
        thread.note("compacted", record=key)


def _end_call(record: SessionRecord, thread: Conversation, call_id: str, data: dict[str, Any]) -> None:
    call = thread.calls.get(call_id)
    if call is None:
        return
    succeeded = data.get("success") is True
    said = text(dig(data, "error", "message")) or text(dig(data, "result", "content"))
    result = outcome_of(call.action.effect, said, failed=not succeeded)
    if call.action.effect == "poll" and succeeded:
        shell = first_text(mapping(call.action.arguments), "shellId", "sessionId")
        is_passed_on = record.follow(thread, shell, result, call_id)
        if is_passed_on:
            result = CallResult("ok")
    record.end(thread, call, result, creates=call.action.tool == "create")


def _find(folder: Path, search: TranscriptSearch) -> Iterator[Path]:
    sessions = list(sessions_under(folder, "*.jsonl*", recursive=False))
    for subfolder in subfolders(folder):  # Newer versions give each session a folder.
        path = subfolder / "events.jsonl"
        if path.is_file():
            sessions.append(path)
        else:
            sessions += sessions_under(subfolder, "events.jsonl*", besides=("files", "checkpoints", "research"))
    return search.among(sessions, lambda source: text(dig(_header(source), "context", "cwd")))


_FORMAT = FileFormat(NAME, recognises, read, before_a_reply=_BEFORE_A_REPLY)
TRANSCRIPTS = Transcripts(formats=(_FORMAT,), folder="session-state", find=_find, parents=lambda _: ())
