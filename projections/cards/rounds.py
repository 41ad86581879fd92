"""A run's log of rounds: what was done, what was checked, and what followed."""

from msgspec import Struct

from runcard.ledger.checks.adhoc import shell_text
from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Recorded, Result
from runcard.ledger.core.paths import matches
from runcard.ledger.core.rules.evidence import label
from runcard.ledger.core.rules.state import RunState

from ..run_view import RunView
from .state import evidence_of


class Attempt(Struct, frozen=True, kw_only=True):
    """One result of one check."""

    id: str
    label: str
    seq: int
    method: str
    expected: str | None
    actual: str | None
    result: Result
    failures: tuple[str, ...]
    rerun: bool


class Round(Struct, kw_only=True):
    """The events from a change to the last verdict on that change."""

    number: int
    revision: int  # The revision round of a task that it belongs to; 0 before the first.
    actions: dict[str, int] = {}
    observations: dict[str, int] = {}
    changed: list[str] = []
    checks: list[Attempt] = []
    verdicts: list[int] = []
    reused: list[str] = []
    discrepancy: str | None = None
    found: list[str] = []
    revised: list[str] = []  # From working notes: what was revised, and why.


def rounds_of(view: RunView) -> list[Round]:
    rounds = [Round(number=1, revision=0)]
    checked: set[str] = set()
    for record, state in view.states():
        if rounds[-1].verdicts and _is_new_work(record.event, state):
            rounds.append(Round(number=len(rounds) + 1, revision=state.rounds_used))
        _add_to_round(rounds[-1], record, state, checked)
    for round_ in rounds:
        round_.changed = list(dict.fromkeys(round_.changed))
    return [round_ for round_ in rounds if _has_content(round_)]


def _is_new_work(event: ev.Event, state: RunState) -> bool:
    if state.closed:
        return False
    if isinstance(event, ev.ArtifactChanged):
        return bool(_changed_paths(event, state))
    if isinstance(event, ev.RunAnnotated):
        return bool(event.working and event.working.revised) and state.revision != "none"
    return _is_action(event)


def _is_action(event: ev.Event) -> bool:
    """A session's calls are recorded in the session's own run, so here its gated calls stand in for them."""
    if isinstance(event, ev.CallGated):
        return event.session is not None
    return isinstance(event, ev.ActionTaken)


def _changed_paths(event: ev.ArtifactChanged, state: RunState) -> list[str]:
    return [change.path for change in event.changes if not matches(state.contract.ignore, change.path)]


def _add_to_round(current: Round, record: Recorded, state: RunState, checked: set[str]) -> None:
    """`checked` collects the ids of the checks that have had a result, in any round."""
    event = record.event
    match event:
        case ev.ArtifactChanged() if not state.closed:
            current.changed += _changed_paths(event, state)
        case ev.ActionTaken() | ev.CallGated() if _is_action(event):
            current.actions[event.tool] = current.actions.get(event.tool, 0) + 1
        case ev.ObservationMade() if event.status != "running":
            current.observations[event.status] = current.observations.get(event.status, 0) + 1
        case ev.CheckFinished(baseline=False) | ev.CheckJudged() if event.check in state.checks:
            current.checks.append(_attempt(state, record, event, rerun=event.check in checked))
            current.revision = state.rounds_used
            checked.add(event.check)
        case ev.RunAnnotated(working=ev.WorkingNote() as note):
            _add_note(current, note)
        case ev.VerdictGiven():
            current.verdicts.append(record.seq)
            current.reused += event.reused
            current.revision = state.rounds_used
            current.discrepancy = event.discrepancy


def _add_note(current: Round, note: ev.WorkingNote) -> None:
    if note.evidence:
        current.found.append(note.evidence)
    if note.revised and note.why:
        current.revised.append(f"{note.revised} (why: {note.why})")
    elif note.revised:
        current.revised.append(note.revised)


def _has_content(round_: Round) -> bool:
    return bool(round_.actions or round_.changed or round_.checks or round_.verdicts or round_.revised)


def _attempt(state: RunState, record: Recorded, event: ev.CheckFinished | ev.CheckJudged, rerun: bool) -> Attempt:
    entry = state.checks[event.check]
    if isinstance(event, ev.CheckJudged):
        method = f"judged by {record.actor}"
        if evidence := evidence_of(event):
            method += f"; {evidence}"
        failures = None
    else:
        method = f"ran {shell_text(entry.command or 'an erased command')}"
        failures = event.failures
    return Attempt(
        id=event.check,
        label=label(entry),
        seq=record.seq,
        method=method,
        expected=entry.check.expect or entry.check.done,
        actual=event.actual,
        result=event.result,
        failures=failures or (),
        rerun=rerun,
    )
