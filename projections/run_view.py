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
    ev.AuditConfigured, ev.RequestRefused, ev.RunAnnotated, ev.RunClosed, ev.SessionDescribed,
    ev.TreeQuarantined, ev.TreeReleased,
)  # fmt: skip


class RunView:
    """A run as of the event `until`. Its workspace's later changes are read only until its last verdict is invalidated,
    or with `every_change`, to the end."""

    def __init__(self, log: Log, run: str, until: int = END, *, every_change: bool = False) -> None:
        self.log, self.run, self.until, self._every_change = log, run, until, every_change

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
        for record in self.replay_order if replayed else self.records:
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

        has_steps = any(isinstance(record.event, ev.Step) for record in self.own)
        return audit_run(self.records, None, text_reader(self.log)) if has_steps else None

    @property
    def format(self) -> str:
        return self.state.session.format if self.state.session else "runcard"

    @cached_property
    def stated(self) -> ev.SessionDescribed:
        """All that the source said about the run, later statements over earlier ones."""
        said = (record.event for record in self.own if isinstance(record.event, ev.SessionDescribed))
        return reduce(ev.SessionDescribed.overridden_by, said, ev.SessionDescribed())

    @cached_property
    def described(self) -> ev.SessionDescribed:
        """Who did the run, for what, and at what cost."""
        labels: dict[str, str] = {}
        for event in (record.event for record in self.own):
            if isinstance(event, ev.RunStarted | ev.SessionDescribed):
                labels |= event.labels
            elif isinstance(event, ev.RunAnnotated):
                labels = {key: value for key, value in (labels | event.labels).items() if event.labels.get(key) != ""}
        return replace(completed(self.stated, self.state), labels=labels)

    @property
    def first_prompt(self) -> str | None:
        prompt = next(filter(None, said_by("user", self.own)), None)
        return prompt and one_line(prompt, 300)

    @property
    def last_work(self) -> int:
        """The seq at which its work ended. Notes, grades and a close can come long after."""
        work = (record.seq for record in reversed(self.own) if not isinstance(record.event, _NOT_WORK))
        return next(work, self.own[0].seq)

    def without_text(self) -> RunView:
        """The run as it would read if all its text were erased."""
        erased = RunView(self.log, self.run, self.until)
        erased.records = [replace(r, event=replace(r.event, **dict.fromkeys(r.event.ERASABLE))) for r in self.records]
        return erased


def view_at(log: Log, run: str, until: int = END, *, with_result: bool = False) -> RunView:
    """A run as it was when an event happened, with every change in its workspace until then.

    A session's steps are not recorded in the order in which they happened: a subagent's come after all of the main
    conversation. `with_result` adds what came back from the event, if it is a call.
    """
    view = RunView(log, run, until, every_change=True)
    if until >= END or (opening := opening_of(log, run)) is None or not isinstance(opening.event, ev.SessionOpened):
        return view
    ordered = timeline(records_of(log, run))
    place = next((index for index, record in enumerate(ordered) if record.seq == until), None)
    if place is None or not isinstance(chosen := ordered[place].event, POSITIONED):
        return view
    call = chosen.call if with_result and isinstance(chosen, ev.ActionTaken) else None

    def had_happened(index: int, record: Recorded) -> bool:
        if not isinstance(record.event, POSITIONED):
            return record.seq <= until
        return index <= place or (call is not None and getattr(record.event, "call", None) == call)

    kept = (record for index, record in enumerate(ordered) if had_happened(index, record))
    view.records = sorted(kept, key=lambda record: record.seq)
    return view


def said_by(speaker: str, records: Iterable[Recorded]) -> Iterator[str | None]:
    """Messages outside subagents. One that was erased is None."""
    events = (record.event for record in records)
    return (e.text for e in events if isinstance(e, ev.MessageSent) and e.speaker == speaker and not e.subagent)


def completed(described: ev.SessionDescribed, state: RunState) -> ev.SessionDescribed:
    """What the source left unsaid is taken from the run's own events."""
    started, spent = state.started or ev.RunStarted(), state.spent
    models = (started.model, *(turn.model for turn in spent.last_turns.values()))
    return replace(
        described,
        agent=described.agent or started.agent,
        model=described.model or next(filter(None, models), None),
        task=described.task or started.task,
        title=started.title or described.title,
        labels=started.labels | described.labels,
        input_tokens=spent.input_tokens if described.input_tokens is None else described.input_tokens,
        output_tokens=spent.output_tokens if described.output_tokens is None else described.output_tokens,
        cost_usd=spent.cost_usd if described.cost_usd is None else described.cost_usd,
        stop_reason=state.closed.cause if state.closed else described.stop_reason,
    )
