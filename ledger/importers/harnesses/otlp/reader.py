"""Makes a run of each trace that has an agent's work in it, with each message, call and token counted once."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from ....core.events import Effect, SessionDescribed
from ....transcripts.calls import CallResult
from ....transcripts.conversation import EpochTime, RecordedCall
from ....transcripts.files.source import SourceFile
from ....transcripts.transcript import Transcript
from ....transcripts.values import as_text, first_item, number, text
from ...generic.dialogue import Dialogue
from ...generic.messages import ChatMessage, ToolReply, ToolRequest
from ...generic.outcomes import outcome_of
from . import dialects
from .envelopes import Span, is_envelope, spans_in

NAME = "otlp"

_MAX_DEPTH = 200  # Parent links can form a loop.
_ELSEWHERE = "The conversation's earlier calls are in another trace."
_COSTS = ("gen_ai.usage.cost", "llm.cost.total", "operation.cost")

SpanPart = ChatMessage | ToolRequest | ToolReply
_CallTest = Callable[[str | None], bool]


class _Turn(NamedTuple):
    """One request to a model."""

    span: Span
    inputs: list[ChatMessage]
    outputs: list[ChatMessage]


def recognises(source: SourceFile) -> bool:
    return any(map(is_envelope, source.head))  # A collector's file can begin with metrics or logs.


def read(source: SourceFile) -> Iterator[Transcript]:
    by_trace: dict[str, dict[str, Span]] = {}
    for _, row in source.records(dict):
        for span in spans_in(row):
            by_trace.setdefault(dialects.run_of(span), {})[span.id] = span  # A batch that is sent again adds nothing.
    earlier_calls: set[str | None] = set()
    for name in sorted(by_trace, key=lambda name: _start_us(by_trace[name])):
        trace = Trace(by_trace[name])
        described = trace.record(lambda call: call in earlier_calls)
        earlier_calls.update(trace.call_ids - {None})
        if trace.dialogue.run.keys:
            trace.dialogue.report_damage(source)  # A damaged batch could have held a span of any trace.
            yield trace.dialogue.finish(NAME, name, source, described)


def _start_us(spans: dict[str, Span]) -> int:
    return min(span.start_us for span in spans.values())


class Trace:
    """Spans overlap, so every step is first put on an agenda with its time, and then recorded in that order."""

    def __init__(self, spans: dict[str, Span]) -> None:
        self._spans = spans
        self._ordered = sorted(spans.values(), key=lambda span: span.start_us)
        self._roles = {span.id: dialects.role_of(span) for span in self._ordered}
        self._agents = self._with_role("agent")
        self._models = self._with_role("model")
        self._tools = self._read_tools()
        self._turns = self._read_turns()
        self.call_ids = self._read_call_ids()
        self.dialogue = Dialogue()
        self._agenda: list[tuple[int, Callable[[], object]]] = []
        self._calls: dict[str, RecordedCall] = {}  # By span.

    def _with_role(self, role: dialects.SpanRole) -> list[Span]:
        return [span for span in self._ordered if self._roles[span.id] == role]

    def _read_tools(self) -> list[tuple[Span, ToolRequest]]:
        spans = self._with_role("tool")
        return [(span, dialects.request_of(span)) for span in spans if not self._repeats_its_parent(span)]

    def _read_turns(self) -> list[_Turn]:
        turns = {}
        with_messages = []
        for span in self._models:
            turn = _Turn(span, dialects.inputs_of(span), dialects.outputs_of(span))
            if turn.inputs or turn.outputs:
                turns[span.id] = turn
                with_messages.append(span)
        return [turns[span.id] for span in self._innermost(with_messages)]

    def _read_call_ids(self) -> set[str | None]:
        """The ids of the calls that were made in this trace."""
        ids = set()
        for _, request in self._tools:
            ids.add(request.id)
            if request.id:
                # Gemini CLI puts the tool's name before an id, and leaves it out when it repeats the history.
                ids.add(request.id.removeprefix(f"{request.tool}__"))
        for turn in self._turns:
            for message in turn.outputs:
                ids.update(request.id for request in message.requests)
        return ids

    def _ancestors(self, span: Span) -> Iterator[Span]:
        for _ in range(_MAX_DEPTH):
            parent = self._spans.get(span.parent)
            if parent is None or parent is span:
                return
            yield parent
            span = parent

    def _innermost(self, spans: list[Span]) -> list[Span]:
        """A framework and the client under it both report the same request, so only the inner span counts."""
        outer: set[str] = set()
        for span in spans:
            outer.update(ancestor.id for ancestor in self._ancestors(span))
        return [span for span in spans if span.id not in outer]

    def _repeats_its_parent(self, span: Span) -> bool:
        outer = first_item(ancestor for ancestor in self._ancestors(span) if self._roles[ancestor.id])
        if outer is None or self._roles[outer.id] != "tool":
            return False
        own = dialects.request_of(span)
        other = dialects.request_of(outer)
        return own.tool == other.tool and (own.id == other.id or None in (own.id, other.id))

    def record(self, is_made_elsewhere: _CallTest) -> SessionDescribed:
        """`is_made_elsewhere` tells by a call's id whether another trace made that call."""
        self._plan_turns(is_made_elsewhere)
        self._plan_tools()
        self._plan_usage()
        for moment, step in sorted(self._agenda, key=lambda item: item[0]):
            # A span's time is its position, which spans that are exported later do not change.
            self.dialogue.advance(EpochTime(moment) if moment else None, position=moment)
            step()
        self._agenda.clear()  # Its steps refer to this object, and would keep it in memory.
        return self._describe()

    def _describe(self) -> SessionDescribed:
        names = (text(dialects.first_of(span, "gen_ai.agent.name", "agent.name")) for span in self._agents)
        models = map(dialects.model_of, self._models + self._agents)
        return SessionDescribed(
            agent=first_item(filter(None, names)),
            model=first_item(filter(None, models)),
            stop_reason=self._stop_reason(),
        )

    def _stop_reason(self) -> str | None:
        if self._agents and self._agents[0].failed:
            return "error"
        if self._models:
            return dialects.stop_reason_of(self._models[-1])
        return None

    def _plan_usage(self) -> None:
        with_usage = list(filter(dialects.usage_of, self._models + self._agents))
        for span in self._innermost(with_usage):
            self._agenda.append((span.end_us, partial(self._spend, span)))

    def _spend(self, span: Span) -> None:
        self.dialogue.begin_turn(span.id)
        self.dialogue.spend(dialects.usage_of(span), number(dialects.first_of(span, *_COSTS)), dialects.model_of(span))

    def _plan_turns(self, is_made_elsewhere: _CallTest) -> None:
        for span, part, is_output in self._new_parts():
            moment = span.end_us if is_output else span.start_us
            if self._is_call_of_another_trace(part, is_made_elsewhere):
                self._agenda.append((moment, partial(self.dialogue.thread.note, "gap", _ELSEWHERE, record="earlier")))
            else:
                self._agenda.append((moment, partial(self._record_part, span, part)))

    def _is_call_of_another_trace(self, part: SpanPart, is_made_elsewhere: _CallTest) -> bool:
        if not isinstance(part, ToolRequest) or part.id in self.call_ids:
            return False
        return bool(self._tools) or is_made_elsewhere(part.id)

    def _new_parts(self) -> Iterator[tuple[Span, SpanPart, bool]]:
        """Every request repeats the history, so only its output, and input that no earlier one held, is new."""
        known: Counter[object] = Counter()
        for span, inputs, outputs in self._turns:
            counts: Counter[object] = Counter()
            for messages, is_output in ((inputs, False), (outputs, True)):
                for part in _parts(messages):
                    key = _key(part)
                    counts[key] += 1
                    if is_output or counts[key] > known[key]:
                        known[key] = max(known[key], counts[key])
                        yield span, part, is_output

    def _record_part(self, span: Span, part: SpanPart) -> None:
        dialogue = self.dialogue
        dialogue.begin_turn(span.id)
        if isinstance(part, ChatMessage):
            dialogue.say(part.speaker, part.text)
        elif self._tools:
            return  # The tool spans say which calls were really made.
        elif isinstance(part, ToolRequest):
            dialogue.call(*part)
        elif dialogue.waiting(part.id):
            dialogue.result(*part)

    def _plan_tools(self) -> None:
        asked: dict[str | None, ToolRequest] = {}
        answered: dict[str | None, ToolReply] = {}
        for turn in self._turns:
            for message in turn.inputs + turn.outputs:
                asked.update({request.id: request for request in message.requests if request.id})
                answered.update({reply.id: reply for reply in message.replies if reply.id})
        for span, request in self._tools:
            if request.arguments is None and request.id in asked:
                request = request._replace(arguments=asked[request.id].arguments)
            result = dialects.result_of(span)
            if result is None and request.id in answered:
                result = answered[request.id].content
            self._agenda.append((span.start_us, partial(self._begin, span, request)))
            self._agenda.append((span.end_us, partial(self._end, span, result)))

    def _begin(self, span: Span, request: ToolRequest) -> None:
        self._calls[span.id] = self.dialogue.call(request.id or span.id, request.tool, request.arguments)

    def _end(self, span: Span, result: object) -> None:
        call = self._calls[span.id]
        outcome = _outcome(span, call.action.effect, result)
        self.dialogue.end(call, outcome, (span.end_us - span.start_us) // 1000)


def _outcome(span: Span, effect: Effect, result: object) -> CallResult:
    if result is not None:
        return outcome_of(effect, result, span.failed or None)
    if span.error:
        return outcome_of(effect, span.error, span.failed or None)
    # Content capture was off, so only the span's status is known.
    if span.failed:
        return CallResult("error")
    return CallResult("unknown" if effect == "shell" else "ok")


def _parts(messages: list[ChatMessage]) -> Iterator[SpanPart]:
    for message in messages:
        yield from message.replies
        if message.text.strip():
            yield message
        yield from message.requests


def _key(part: SpanPart) -> object:
    if isinstance(part, ChatMessage):
        return part.speaker, part.text.strip()
    if isinstance(part, ToolRequest):
        return "call", part.id or part.tool
    return "result", part.id or as_text(part.content)
