"""One run as every projection reads it. Each part is worked out when it is first asked for, and only once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from typing import TYPE_CHECKING

from msgspec.structs import replace

from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Recorded
from runcard.ledger.core.rules.evolve import evolve, fold
from runcard.ledger.core.rules.standing import Answer, standing
from runcard.ledger.core.rules.state import RunState
from runcard.ledger.runs.history import opening_of, records_of
from runcard.ledger.store.contents import text_reader
from runcard.ledger.store.log import END, Log

from .render.document import one_line
from .timeline import POSITIONED, Call, calls, timeline

if TYPE_CHECKING:
    from .audit import Audit

_ABOUT_THE_WHOLE_RUN = (ev.SessionOpened, ev.SessionDescribed)
_NOT_WORK = (
    ev.AuditConfigured,
    ev.RequestRefused,
    ev.RunAnnotated,
    ev.RunClosed,
    ev.SessionDescribed,
    ev.TreeQuarantined,
    ev.TreeReleased,
)


class RunView:
    """A run as of the event `until`.

    Changes in its workspace are read until one invalidates its last verdict. With `every_change`, all are read.
    """

    def __init__(self, log: Log, run: str, until: int = END, *, every_change: bool = False) -> None:
        self.log = log
        self.run = run
        self.until = until
        self._every_change = every_change

    @cached_property
    def records(self) -> list[Recorded]:
        """Its own events and those of its workspace that bear on it, with their text, in the order of recording."""
        return records_of(self.log, self.run, self.until, to_invalidation=not self._every_change)

    @cached_property
    def own(self) -> list[Recorded]:
        return [record for record in self.records if record.run == self.run]

    @cached_property
    def timeline(self) -> list[Recorded]:
        """Its own events, in the order in which they happened."""
        return timeline(self.own)

    @cached_property
    def replay_order(self) -> list[Recorded]:
        """All of `records` in the order in which they happened, after what a session says of itself as a whole."""
        if not any(isinstance(record.event, ev.SessionOpened) for record in self.records):
            return self.records
        return sorted(timeline(self.records), key=lambda record: not isinstance(record.event, _ABOUT_THE_WHOLE_RUN))

    @cached_property
    def calls(self) -> list[Call]:
        return calls(self.timeline)

    @cached_property
    def state(self) -> RunState:
        return fold(RunState(run=self.run), self.records)

    def states(self, *, replayed: bool = False, before: bool = False) -> Iterator[tuple[Recorded, RunState]]:
        """Each record with the state after it, or `before` it. It is one state, changed in place."""
        state = RunState(run=self.run)
        records = self.replay_order if replayed else self.records
        for record in records:
            if before:
                yield record, state
            evolve(state, record)
            if not before:
                yield record, state
        if not replayed:
            self.state = state

    @cached_property
    def answer(self) -> Answer:
        """What its own events say, as of the last of them."""
        return standing(self.state, self.records[-1].recorded_us)

    @cached_property
    def audit(self) -> Audit | None:
        """None for a run that has neither steps nor messages."""
        from .audit import audit_run

        if not any(isinstance(record.event, ev.Step) for record in self.own):
            return None
        return audit_run(self.records, None, text_reader(self.log))

    @property
    def format(self) -> str:
        if self.state.session:
            return self.state.session.format
        return "runcard"

    @cached_property
    def stated(self) -> ev.SessionDescribed:
        """All that the source said about the run, later statements over earlier ones."""
        said = (record.event for record in self.own if isinstance(record.event, ev.SessionDescribed))
        return reduce(ev.SessionDescribed.overridden_by, said, ev.SessionDescribed())

    @cached_property
    def described(self) -> ev.SessionDescribed:
        """Who did the run, for what, and at what cost."""
        return replace(completed(self.stated, self.state), labels=self._labels())

    def _labels(self) -> dict[str, str]:
        labels: dict[str, str] = {}
        for record in self.own:
            event = record.event
            if isinstance(event, ev.RunStarted | ev.SessionDescribed):
                labels |= event.labels
            elif isinstance(event, ev.RunAnnotated):
                for key, value in event.labels.items():
                    if value == "":  # An annotation removes a label by giving it no value.
                        labels.pop(key, None)
                    else:
                        labels[key] = value
        return labels

    @property
    def first_prompt(self) -> str | None:
        for prompt in said_by("user", self.own):
            if prompt:
                return one_line(prompt, 300)
        return None

    @property
    def last_work(self) -> int:
        """The seq at which its work ended. Notes, grades and a close can come long after."""
        for record in reversed(self.own):
            if not isinstance(record.event, _NOT_WORK):
                return record.seq
        return self.own[0].seq

    def without_text(self) -> RunView:
        """The run as it would read if all its text were erased."""
        erased = RunView(self.log, self.run, self.until)
        erased.records = [_without_text(record) for record in self.records]
        return erased


def _without_text(record: Recorded) -> Recorded:
    blanks = dict.fromkeys(record.event.ERASABLE)
    return replace(record, event=replace(record.event, **blanks))


def view_at(log: Log, run: str, until: int = END, *, with_result: bool = False) -> RunView:
    """A run as it was when an event happened, with every change in its workspace until then.

    A session's steps are not recorded in the order in which they happened: a subagent's come after all of the main
    conversation. `with_result` adds what came back from the event, if it is a call.
    """
    view = RunView(log, run, until, every_change=True)
    if until >= END or not _is_session(log, run):
        return view
    ordered = timeline(records_of(log, run))
    place = next((index for index, record in enumerate(ordered) if record.seq == until), None)
    if place is not None and isinstance(ordered[place].event, POSITIONED):
        view.records = _happened_by(ordered, place, with_result)
    return view


def _is_session(log: Log, run: str) -> bool:
    opening = opening_of(log, run)
    return opening is not None and isinstance(opening.event, ev.SessionOpened)


def _happened_by(ordered: list[Recorded], place: int, with_result: bool) -> list[Recorded]:
    """The records up to a place in the timeline, in the order of recording."""
    chosen = ordered[place]
    call = None
    if with_result and isinstance(chosen.event, ev.ActionTaken):
        call = chosen.event.call
    kept = []
    for index, record in enumerate(ordered):
        if isinstance(record.event, POSITIONED):
            is_result = call is not None and getattr(record.event, "call", None) == call
            had_happened = index <= place or is_result
        else:
            had_happened = record.seq <= chosen.seq
        if had_happened:
            kept.append(record)
    return sorted(kept, key=lambda record: record.seq)


def said_by(speaker: str, records: Iterable[Recorded]) -> Iterator[str | None]:
    """Messages outside subagents. One that was erased is None."""
    for record in records:
        event = record.event
        if isinstance(event, ev.MessageSent) and event.speaker == speaker and not event.subagent:
            yield event.text


def completed(described: ev.SessionDescribed, state: RunState) -> ev.SessionDescribed:
    """What the source left unsaid is taken from the run's own events."""
    started = state.started or ev.RunStarted()
    spent = state.spent
    models = [described.model, started.model, *(turn.model for turn in spent.last_turns.values())]
    if described.input_tokens is None:
        described = replace(described, input_tokens=spent.total("input_tokens"))
    if described.output_tokens is None:
        described = replace(described, output_tokens=spent.total("output_tokens"))
    if described.cost_usd is None:
        described = replace(described, cost_usd=spent.cost_usd)
    if state.closed:
        described = replace(described, stop_reason=state.closed.cause)
    elif state.crashed_at:
        described = replace(described, stop_reason="error")
    return replace(
        described,
        agent=described.agent or started.agent,
        model=next(filter(None, models), None),
        task=described.task or started.task,
        title=started.title or described.title,
        labels=started.labels | described.labels,
    )
