"""Makes a run of each trace that has an agent's work in it, with each message, call and token counted once."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from ....core.events import SessionDescribed
from ....transcripts.calls import CallResult
from ....transcripts.conversation import EpochTime, RecordedCall
from ....transcripts.files.source import SourceFile
from ....transcripts.transcript import Transcript
from ....transcripts.values import as_text, number, text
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


def recognises(source: SourceFile) -> bool:
    return any(map(is_envelope, source.head))  # A collector's file can begin with metrics or logs.


def read(source: SourceFile) -> Iterator[Transcript]:
    by_trace: dict[str, dict[str, Span]] = {}
    for _, row in source.records(dict):
        for span in spans_in(row):
            by_trace.setdefault(dialects.run_of(span), {})[span.id] = span  # A batch that is sent again adds nothing.
    starts = {name: min(span.start_us for span in spans.values()) for name, spans in by_trace.items()}
    earlier_calls: set[str | None] = set()
    for name in sorted(by_trace, key=starts.__getitem__):
        trace = Trace(by_trace[name])
        described = trace.record(earlier_calls.__contains__)
        earlier_calls |= trace.made - {None}
        if trace.dialogue.run.keys:
            trace.dialogue.report_damage(source)  # A damaged batch could have held a span of any trace.
            yield trace.dialogue.finish(NAME, name, source, described)


class Trace:
    def __init__(self, spans: dict[str, Span]) -> None:
        self._spans = spans
        ordered = sorted(spans.values(), key=lambda span: span.start_us)
        self._roles = {span.id: dialects.role_of(span) for span in ordered}
        self._agents, self._models, tools = (
            [span for span in ordered if self._roles[span.id] == role] for role in ("agent", "model", "tool")
        )
        self._tools = [(span, dialects.request_of(span)) for span in tools if not self._repeats_its_parent(span)]
        said = {span.id: (dialects.inputs_of(span), dialects.outputs_of(span)) for span in self._models}
        with_messages = [span for span in self._models if any(said[span.id])]
        self._turns = [(span, *said[span.id]) for span in self._innermost(with_messages)]
        self.made = {request.id for _, request in self._tools} | {
            request.id for _, _, outputs in self._turns for message in outputs for request in message.requests
        }
        # Gemini CLI puts the tool's name before an id, and leaves it out when it repeats the history.
        self.made |= {request.id.removeprefix(f"{request.tool}__") for _, request in self._tools if request.id}
        self.dialogue = Dialogue()
        self._agenda: list[tuple[int, Callable[[], object]]] = []
        self._calls: dict[str, RecordedCall] = {}  # By span.

    def _ancestors(self, span: Span) -> Iterator[Span]:
        for _ in range(_MAX_DEPTH):
            if (parent := self._spans.get(span.parent)) is None or parent is span:
                return
            yield (span := parent)

    def _innermost(self, spans: list[Span]) -> list[Span]:
        """A framework and the client under it both report the one request."""
        outer = {ancestor.id for span in spans for ancestor in self._ancestors(span)}
        return [span for span in spans if span.id not in outer]

    def _repeats_its_parent(self, span: Span) -> bool:
        outer = next((ancestor for ancestor in self._ancestors(span) if self._roles[ancestor.id]), None)
        if outer is None or self._roles[outer.id] != "tool":
            return False
        own, other = dialects.request_of(span), dialects.request_of(outer)
        return own.tool == other.tool and (own.id == other.id or None in (own.id, other.id))

    def record(self, made_elsewhere: Callable[[str | None], bool]) -> SessionDescribed:
        self._plan_turns(made_elsewhere)
        self._plan_tools()
        metered = self._innermost([span for span in self._models + self._agents if dialects.usage_of(span)])
        self._agenda += [(span.end_us, partial(self._spend, span)) for span in metered]
        # A span's time is its position, which spans that are exported later do not change.
        agenda, self._agenda = self._agenda, []  # Its steps refer to this object, and would keep it in memory.
        for moment, step in sorted(agenda, key=lambda item: item[0]):
            self.dialogue.advance(EpochTime(moment) if moment else None, position=moment)
            step()
        names = (text(dialects.first_of(span, "gen_ai.agent.name", "agent.name")) for span in self._agents)
        last_reason = dialects.stop_reason_of(self._models[-1]) if self._models else None
        return SessionDescribed(
            agent=next(filter(None, names), None),
            model=next(filter(None, map(dialects.model_of, self._models + self._agents)), None),
            stop_reason="error" if self._agents and self._agents[0].failed else last_reason,
        )

    def _spend(self, span: Span) -> None:
        self.dialogue.begin_turn(span.id)
        self.dialogue.spend(dialects.usage_of(span), number(dialects.first_of(span, *_COSTS)), dialects.model_of(span))

    def _plan_turns(self, made_elsewhere: Callable[[str | None], bool]) -> None:
        for span, part, is_output in self._new_parts():
            moment = span.end_us if is_output else span.start_us
            if isinstance(part, ToolRequest) and part.id not in self.made and (self._tools or made_elsewhere(part.id)):
                self._agenda.append((moment, partial(self.dialogue.thread.note, "gap", _ELSEWHERE, record="earlier")))
            else:
                self._agenda.append((moment, partial(self._record_part, span, part)))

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
        messages = [message for _, inputs, outputs in self._turns for message in inputs + outputs]
        asked = {request.id: request for message in messages for request in message.requests if request.id}
        answered = {reply.id: reply for message in messages for reply in message.replies if reply.id}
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
        if result is not None or span.error:
            outcome = outcome_of(call.action.effect, span.error if result is None else result, span.failed or None)
        else:  # Content capture was off.
            outcome = CallResult("error" if span.failed else "unknown" if call.action.effect == "shell" else "ok")
        self.dialogue.end(call, outcome, (span.end_us - span.start_us) // 1000)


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
