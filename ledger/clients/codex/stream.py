"""Reads what `codex exec --json` prints."""

import shlex
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from ...base.text import storable
from ...transcripts.calls import CallResult, ToolUse, shell_text
from ...transcripts.conversation import Conversation, token_counts
from ...transcripts.files.source import FileFormat, SourceFile
from ...transcripts.patches import edits_in_report
from ...transcripts.transcript import Transcript
from ...transcripts.values import dig, integer, mapping, objects, text, texts
from ..common_reading import SessionRecord
from .calls import Calls
from .results import ended
from .thread import TOKEN_KEYS

NAME = "codex"


def recognises(source: SourceFile) -> bool:
    return '"thread.started"' in source.start and any(row.get("type") == "thread.started" for row in source.head)


def read(source: SourceFile) -> Iterator[Transcript]:
    runs: dict[str, SessionRecord] = {}
    stream: _Stream | None = None
    for line, row in source.records(dict):
        if row.get("type") == "thread.started":
            session = text(row.get("thread_id")) or storable(source.stem)
            run = runs.setdefault(session, SessionRecord(NAME, source))
            stream = _Stream(run.conversation(), line)
        elif stream:
            stream.take(line, row)
    for session, run in runs.items():
        run.conversation().report_damage(source)
        transcript = run.transcript(session, "")
        # A resumed thread prints a new stream whose lines count from 1 again, so line numbers cannot order a run.
        entries = [replace(entry, event=replace(entry.event, position=None)) for entry in transcript.entries]
        yield replace(transcript, entries=entries)


class _Stream:
    def __init__(self, thread: Conversation, line: int) -> None:
        self._thread = thread
        self._calls = Calls(thread)
        self._checksum = line
        self._names: dict[str, str] = {}

    def take(self, line: int, row: dict[str, Any]) -> None:
        thread = self._thread
        kind = row.get("type")
        thread.position = line
        # Item ids also start again in each stream. A checksum of the rows so far tells them apart.
        self._checksum = zlib.crc32(msgspec.json.encode(storable(row)), self._checksum)
        fresh_name = f"{line}-{self._checksum:08x}"
        if kind in ("item.started", "item.completed"):
            item = mapping(row.get("item"))
            name = self._names.setdefault(text(item.get("id")) or fresh_name, f"item_{fresh_name}")
            self._item(name, item, is_complete=kind == "item.completed")
        elif kind == "turn.completed":
            thread.use(fresh_name, None, token_counts(mapping(row.get("usage")), *TOKEN_KEYS))
        elif kind in ("error", "turn.failed"):
            thread.say(fresh_name, "system", text(row.get("message")) or text(dig(row, "error", "message")))

    def _item(self, name: str, item: dict[str, Any], *, is_complete: bool) -> None:
        kind = item.get("type", item.get("item_type"))
        if kind in ("agent_message", "assistant_message") and is_complete:
            self._thread.say(name, "agent", text(item.get("text")))
        elif request := _request(text(kind), item):
            call = self._thread.calls.get(name) or self._calls.begin(name, request)
            if is_complete:
                self._calls.settle(call, _outcome(request, item), edits=request.edits or ())


def _request(kind: str, item: dict[str, Any]) -> ToolUse | None:
    if kind == "command_execution":
        given = text(item.get("command"))
        return ToolUse("exec_command", "shell", {"command": given}, "", _unwrapped(given))
    if kind == "file_change":
        changes = {}
        for change in objects(item.get("changes")):
            if path := text(change.get("path")):
                changes[path] = {"type": change.get("kind")}
        return ToolUse("apply_patch", "edit", item.get("changes"), "", edits=edits_in_report(changes, ""))
    if kind in ("mcp_tool_call", "collab_tool_call", "web_search"):
        tool = text(item.get("tool")) or kind
        arguments = item.get("arguments", item.get("query"))
        return ToolUse(tool, "delegate" if tool == "spawn_agent" else "other", arguments, "")
    return None


def _unwrapped(command: str) -> str | None:
    """The text in `bash -lc TEXT` and the like, or else the command itself."""
    try:
        words = shlex.split(command)
    except ValueError:
        return command
    if words and shell_text(words) == words[-1]:
        return words[-1]
    return command or None


def _outcome(request: ToolUse, item: dict[str, Any]) -> CallResult:
    status = item.get("status")
    if status == "declined":
        return CallResult("denied")
    if request.effect == "shell":
        outcome = ended(text(item.get("aggregated_output")), integer(item.get("exit_code")))
        if outcome.status == "unknown" and status == "failed":
            return replace(outcome, status="error")
        return outcome
    output = "\n".join(texts(dig(item, "result", "content")))
    return CallResult("error" if status == "failed" else "ok", output or None)


CODEX_STREAM = FileFormat("codex exec --json", recognises, read)
