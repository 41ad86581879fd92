"""One sample in one epoch. Its events add times, exit codes, and calls that its messages no longer hold."""

import shlex
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from ....base.text import MAX_DEPTH
from ....core.events import Effect
from ....transcripts.calls import CallResult
from ....transcripts.values import as_text, dig, first_text, identifier, integer, mapping, objects, text
from ...generic.dialogue import Dialogue
from ...generic.messages import ChatMessage, read_message
from ...generic.outcomes import outcome_of

_ATTACHMENT = "attachment://"
_NEVER_STARTED = ("parsing", "approval")
_STOPPED = ("timeout", "output_limit", "limit")
_TRUNCATED = "was too long to be displayed"

SampleEvent = dict[str, Any]


class ToolEvent(NamedTuple):
    fields: SampleEvent
    exit_code: int | None


def record_sample(dialogue: Dialogue, sample: dict[str, Any]) -> None:
    attachments = mapping(sample.get("attachments"))
    events = list(_flattened(sample.get("events") or dig(sample, "transcript", "events")))
    kept = [event if event.get("event") == "model" else _resolved(event, attachments) for event in events]
    given = sample.get("messages") or sample.get("input")
    rows = [{"role": "user", "content": given}] if isinstance(given, str) else given
    _Recorder(dialogue, kept).record(objects(_resolved(rows, attachments)), sample.get("started_at"))


def _resolved(value: Any, attachments: dict[str, Any], depth: int = MAX_DEPTH) -> Any:
    if not (attachments and depth):
        return value
    if isinstance(value, str):
        return attachments.get(value[len(_ATTACHMENT) :], value) if value.startswith(_ATTACHMENT) else value
    if isinstance(value, dict):
        return {key: _resolved(item, attachments, depth - 1) for key, item in value.items()}
    return [_resolved(item, attachments, depth - 1) for item in value] if isinstance(value, list) else value


class _Recorder:
    def __init__(self, dialogue: Dialogue, events: list[dict[str, Any]]) -> None:
        self.dialogue = dialogue
        self.unplaced = deque(_tool_events(events))
        self.placed: dict[str, ToolEvent] = {}
        self.replies = {
            text(dig(choice, "message", "id")): event
            for event in events
            if event.get("event") == "model"
            for choice in objects(dig(event, "output", "choices"))
        }

    def record(self, rows: list[dict[str, Any]], started_at: object) -> None:
        messages = list(map(read_message, rows))
        in_messages = {request.id for message in messages for request in message.requests}
        last_reply = max((at for at, message in enumerate(messages) if message.speaker == "agent"), default=-1)
        for index, (row, message) in enumerate(zip(rows, messages, strict=True)):
            if row.get("role") == "tool":
                self._result(identifier(row.get("tool_call_id")), row.get("content"), row.get("error"))
                continue
            if message.requests:
                self._catch_up(message.requests[0].id, in_messages)
            elif index == last_reply:
                self._catch_up(None, in_messages)
            self._message(row, message, None if index else started_at)
        self._catch_up(None, in_messages)

    def _message(self, row: dict[str, Any], message: ChatMessage, fallback_time: object) -> None:
        model_event = self.replies.get(text(row.get("id")), {}) if row.get("id") else {}
        self.dialogue.advance(model_event.get("completed") or model_event.get("timestamp") or fallback_time)
        if message.speaker == "agent":
            self.dialogue.begin_turn()
            usage = dig(model_event, "output", "usage")
            self.dialogue.spend(usage, dig(usage, "total_cost"), text(row.get("model")))
        self.dialogue.say(message.speaker, message.text)
        for request in message.requests:
            call = self.dialogue.call(*request)
            if event := next((event for event in self.unplaced if event.fields.get("id") == request.id), None):
                self.unplaced.remove(event)
                self.placed[call.id] = event

    def _catch_up(self, until: str | None, in_messages: set[str | None]) -> None:
        """Record the calls before `until` that only events hold: a subagent's, or those that compaction dropped."""
        if until is not None and all(event.fields.get("id") != until for event in self.unplaced):
            return
        while self.unplaced and (until is None or self.unplaced[0].fields.get("id") != until):
            if (given_id := identifier(self.unplaced[0].fields.get("id"))) in in_messages:
                return
            event = self.unplaced.popleft()
            self.dialogue.advance(event.fields.get("timestamp"))
            self.dialogue.begin_turn()
            call = self.dialogue.call(given_id, text(event.fields.get("function")), event.fields.get("arguments"))
            self.placed[call.id] = event
            if not event.fields.get("pending"):
                self._result(given_id, event.fields.get("result"), event.fields.get("error"))

    def _result(self, given_id: str | None, content: object, error: object) -> None:
        call = self.dialogue.waiting(given_id)
        event = self.placed.get(call.id) if call else None
        self.dialogue.advance(event.fields.get("completed") if event else None)
        if call:
            self.dialogue.end(call, _outcome(call.action.effect, content, error, event.exit_code if event else None))
        else:
            self.dialogue.result(given_id, content)


def _outcome(effect: Effect, content: object, error: object, exit_code: int | None) -> CallResult:
    output, kind = as_text(content) or text(dig(error, "message")), dig(error, "type")
    if kind in _NEVER_STARTED or kind in _STOPPED:
        return CallResult("denied" if kind in _NEVER_STARTED else "interrupted", output)
    outcome = outcome_of(effect, output, bool(error) or None, exit_code)
    return replace(outcome, lost="middle") if _TRUNCATED in output[:200] else outcome


def _flattened(events: object, depth: int = 20) -> Iterator[SampleEvent]:
    """Older logs keep a tool's own events inside it."""
    for event in objects(events) if depth else ():
        yield event
        yield from _flattened(event.get("events"), depth - 1)


def _tool_events(events: list[SampleEvent]) -> list[ToolEvent]:
    """Each call, with the exit code of the sandbox command that has its text and ran in its turn."""
    turns: list[list[SampleEvent]] = [[]]
    for event in events:
        if event.get("event") in ("model", "score") or event.get("type") in ("scorers", "scorer"):
            turns.append([])
        turns[-1].append(event)
    found = []
    for turn in turns:
        execs = (event for event in turn if (event.get("event"), event.get("action")) == ("sandbox", "exec"))
        executed = [(_script(event), integer(event.get("result"))) for event in execs]
        for event in turn:
            if event.get("event") == "tool":
                script = first_text(mapping(event.get("arguments")), "command", "cmd", "code")
                index = next((at for at, (ran, _) in enumerate(executed) if script and ran == script), None)
                found.append(ToolEvent(event, None if index is None else executed.pop(index)[1]))
    return found


def _script(event: SampleEvent) -> str:
    if piped := text(event.get("input")):
        return piped
    try:
        return "".join(shlex.split(text(event.get("cmd")))[-1:])
    except ValueError:
        return ""
