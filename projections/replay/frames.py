"""A run, an event at a time, with the state card after each. Nothing is executed, and no file is looked at."""

from collections.abc import Iterator

from msgspec import Struct

from runcard.ledger.agent.effects import UnfinishedCall, as_unfinished, unfinished
from runcard.ledger.core import events as ev
from runcard.ledger.core.rules.repeats import is_unfinished
from runcard.ledger.core.rules.standing import standing
from runcard.ledger.runs.journal import Journal

from ..cards.state import StateCard, card_at, spending, state_word, verdict_cell
from ..entries import summary
from ..moment import At, RunMoment, until_in
from ..render.document import Cell, time_of, toned
from ..run_view import RunView


class Frame(Struct, frozen=True, kw_only=True):
    seq: int
    step: int | None  # The tool call that it belongs to, counted as in the `steps` view.
    kind: str
    actor: str
    at: str | None
    summary: str
    card: StateCard


def frames(journal: Journal, at: At = None) -> Iterator[Frame]:
    view = RunView(journal.log, journal.run, until_in(journal, at))
    root = journal.workspace.root if journal.workspace else None
    steps: dict[str, int] = {}
    begun = {each.idempotency_key: each for each in unfinished(journal.log, journal.run, journal.opening.seq)}
    for record, state in view.states(replayed=True):
        event = record.event
        if record.seq < journal.opening.seq:  # An earlier quarantine affects the run's state, but gets no frame.
            continue
        if isinstance(event, ev.ActionTaken):
            steps.setdefault(event.call, len(steps))
            if state.started:
                begun[event.idempotency_key or event.call] = as_unfinished(record, event)
        elif isinstance(event, ev.ObservationMade):
            _drop_finished(begun, event)
        now = RunMoment(
            state=state,
            answer=standing(state, record.recorded_us),
            seq=record.seq,
            now_us=record.recorded_us,
            is_history=True,
            root=root,
            unfinished=tuple(begun.values()),
        )
        yield Frame(
            seq=record.seq,
            step=steps.get(getattr(event, "call", None) or ""),
            kind=record.kind,
            actor=record.actor,
            at=time_of(record.occurred_us),
            summary=summary(record),
            card=card_at(now),
        )


def _drop_finished(begun: dict[str | None, UnfinishedCall], result: ev.ObservationMade) -> None:
    for key, call in list(begun.items()):
        if call.call == result.call and not is_unfinished(call.idempotency_key, result.status):
            del begun[key]


def card_changes(before: StateCard | None, card: StateCard) -> Iterator[tuple[str, Cell]]:
    """The lines of a card that the one before it did not have."""
    if before is None or before.state != card.state:
        yield "state", toned(state_word(card.state, card.format is not None))
    earlier = {}
    if before:
        earlier = {line.id: (line.result, line.stale) for line in before.checks}
    for line in card.checks:
        if line.stale and earlier.get(line.id) != (line.result, line.stale):
            yield "check", (toned("stale"), line.label)
    if card.verdict and (before is None or before.verdict != card.verdict):
        yield "verdict", verdict_cell(card.verdict)
    if before and _spent(before) != _spent(card):
        yield "budget", spending(card) or ""
    is_checking = any(line.seq and line.basis is None for line in card.checks)
    is_new_action = before is None or before.next_action != card.next_action
    if card.format is None and is_new_action and not is_checking:
        yield "next", card.next_action


def _spent(card: StateCard) -> list[float | None]:
    return [card.rounds_used, *(allowance.used for allowance in card.budget if allowance.name != "minutes")]
