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
    events = []
    for event in _flattened(sample.get("events") or dig(sample, "transcript", "events")):
        if event.get("event") != "model":  # A model event repeats the history, and none of that text is read.
            event = _with_attachments(event, attachments)
        events.append(event)
    rows = sample.get("messages") or sample.get("input")
    if isinstance(rows, str):
        rows = [{"role": "user", "content": rows}]
    _Recorder(dialogue, events).record(objects(_with_attachments(rows, attachments)), sample.get("started_at"))


def _with_attachments(value: Any, attachments: dict[str, Any], depth: int = MAX_DEPTH) -> Any:
    """The value with each `attachment://` reference replaced by its content."""
    if not attachments or not depth:
        return value
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    if isinstance(value, dict):
        return {key: _with_attachments(item, attachments, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_attachments(item, attachments, depth - 1) for item in value]
    return value


class _Recorder:
    def __init__(self, dialogue: Dialogue, events: list[SampleEvent]) -> None:
        self.dialogue = dialogue
        self.unrecorded = deque(_tool_events(events))
        self.events_by_call: dict[str, ToolEvent] = {}
        self.model_events = _model_events_by_message(events)

    def record(self, rows: list[dict[str, Any]], started_at: object) -> None:
        messages = list(map(read_message, rows))
        in_messages: set[str | None] = set()
        last_reply = None
        for index, message in enumerate(messages):
            in_messages.update(request.id for request in message.requests)
            if message.speaker == "agent":
                last_reply = index
        for index, (row, message) in enumerate(zip(rows, messages, strict=True)):
            if row.get("role") == "tool":
                self._result(identifier(row.get("tool_call_id")), row.get("content"), row.get("error"))
                continue
            if message.requests:
                self._catch_up(message.requests[0].id, in_messages)
            elif index == last_reply:
                self._catch_up(None, in_messages)
            self._message(row, message, fallback_time=started_at if index == 0 else None)
        self._catch_up(None, in_messages)

    def _message(self, row: dict[str, Any], message: ChatMessage, fallback_time: object) -> None:
        model_event = {}
        if row.get("id"):
            model_event = self.model_events.get(text(row["id"]), {})
        self.dialogue.advance(model_event.get("completed") or model_event.get("timestamp") or fallback_time)
        if message.speaker == "agent":
            self.dialogue.begin_turn()
            usage = dig(model_event, "output", "usage")
            self.dialogue.spend(usage, dig(usage, "total_cost"), text(row.get("model")))
        self.dialogue.say(message.speaker, message.text)
        for request in message.requests:
            call = self.dialogue.call(*request)
            if event := self._unrecorded_event(request.id):
                self.unrecorded.remove(event)
                self.events_by_call[call.id] = event

    def _unrecorded_event(self, given_id: str | None) -> ToolEvent | None:
        for event in self.unrecorded:
            if event.fields.get("id") == given_id:
                return event
        return None

    def _catch_up(self, until: str | None, in_messages: set[str | None]) -> None:
        """Record the calls before `until` that only events hold: a subagent's, or those that compaction dropped."""
        if until is not None and not self._unrecorded_event(until):
            return
        while self.unrecorded:
            next_id = self.unrecorded[0].fields.get("id")
            if until is not None and next_id == until:
                return
            if identifier(next_id) in in_messages:
                return
            self._call_from_event(self.unrecorded.popleft())

    def _call_from_event(self, event: ToolEvent) -> None:
        fields = event.fields
        given_id = identifier(fields.get("id"))
        self.dialogue.advance(fields.get("timestamp"))
        self.dialogue.begin_turn()
        call = self.dialogue.call(given_id, text(fields.get("function")), fields.get("arguments"))
        self.events_by_call[call.id] = event
        if not fields.get("pending"):
            self._result(given_id, fields.get("result"), fields.get("error"))

    def _result(self, given_id: str | None, content: object, error: object) -> None:
        call = self.dialogue.waiting(given_id)
        if call is None:
            self.dialogue.advance()
            self.dialogue.result(given_id, content)
            return
        event = self.events_by_call.get(call.id, ToolEvent({}, None))
        self.dialogue.advance(event.fields.get("completed"))
        self.dialogue.end(call, _outcome(call.action.effect, content, error, event.exit_code))


def _outcome(effect: Effect, content: object, error: object, exit_code: int | None) -> CallResult:
    output = as_text(content) or text(dig(error, "message"))
    kind = dig(error, "type")
    if kind in _NEVER_STARTED:
        return CallResult("denied", output)
    if kind in _STOPPED:
        return CallResult("interrupted", output)
    outcome = outcome_of(effect, output, bool(error) or None, exit_code)
    if _TRUNCATED in output[:200]:
        return replace(outcome, lost="middle")
    return outcome


def _flattened(events: object, depth: int = 20) -> Iterator[SampleEvent]:
    """Older logs keep a tool's own events inside it."""
    if not depth:
        return
    for event in objects(events):
        yield event
        yield from _flattened(event.get("events"), depth - 1)


def _model_events_by_message(events: list[SampleEvent]) -> dict[str, SampleEvent]:
    by_message = {}
    for event in events:
        if event.get("event") == "model":
            for choice in objects(dig(event, "output", "choices")):
                by_message[text(dig(choice, "message", "id"))] = event
    return by_message


def _tool_events(events: list[SampleEvent]) -> Iterator[ToolEvent]:
    """Each call, with the exit code of the sandbox command that has its text and ran in its turn."""
    for turn in _turns(events):
        exit_codes = _exit_codes_by_script(turn)
        for event in turn:
            if event.get("event") != "tool":
                continue
            script = first_text(mapping(event.get("arguments")), "command", "cmd", "code")
            if script and exit_codes.get(script):
                yield ToolEvent(event, exit_codes[script].pop(0))
            else:
                yield ToolEvent(event, None)


def _turns(events: list[SampleEvent]) -> list[list[SampleEvent]]:
    turns: list[list[SampleEvent]] = [[]]
    for event in events:
        if event.get("event") in ("model", "score") or event.get("type") in ("scorers", "scorer"):
            turns.append([])
        turns[-1].append(event)
    return turns


def _exit_codes_by_script(turn: list[SampleEvent]) -> dict[str, list[int | None]]:
    exit_codes: dict[str, list[int | None]] = {}
    for event in turn:
        if event.get("event") == "sandbox" and event.get("action") == "exec":
            exit_codes.setdefault(_script(event), []).append(integer(event.get("result")))
    return exit_codes


def _script(event: SampleEvent) -> str:
    """What a sandbox command was given to run: its standard input, or else its last word."""
    if piped := text(event.get("input")):
        return piped
    try:
        words = shlex.split(text(event.get("cmd")))
    except ValueError:
        return ""
    return words[-1] if words else ""
