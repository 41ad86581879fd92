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
    """It runs from a change to the last verdict on that change."""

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
    revised: list[str] = []  # What, and why, as someone noted it.


def rounds_of(view: RunView) -> list[Round]:
    rounds, seen = [Round(number=1, revision=0)], set[str]()
    for record, state in view.states():
        event, current = record.event, rounds[-1]
        changed = []
        if isinstance(event, ev.ArtifactChanged) and not state.closed:
            changed = [change.path for change in event.changes if not matches(state.contract.ignore, change.path)]
        acts = isinstance(event, ev.ActionTaken) or (isinstance(event, ev.CallGated) and event.session is not None)
        revises = isinstance(event, ev.RunAnnotated) and event.working and event.working.revised
        if (changed or acts or (revises and state.revision != "none")) and current.verdicts and not state.closed:
            rounds.append(current := Round(number=len(rounds) + 1, revision=state.rounds_used))
        current.changed += changed
        match event:
            case ev.ActionTaken() | ev.CallGated() if acts:
                current.actions[event.tool] = current.actions.get(event.tool, 0) + 1
            case ev.ObservationMade() if event.status != "running":
                current.observations[event.status] = current.observations.get(event.status, 0) + 1
            case ev.CheckFinished(baseline=False) | ev.CheckJudged() if event.check in state.checks:
                current.checks.append(_attempt(state, record, event, rerun=event.check in seen))
                current.revision = state.rounds_used
                seen.add(event.check)
            case ev.RunAnnotated(working=ev.WorkingNote() as note):
                current.found += [note.evidence] if note.evidence else []
                current.revised += [note.revised + (f" (why: {note.why})" if note.why else "")] if note.revised else []
            case ev.VerdictGiven():
                current.verdicts.append(record.seq)
                current.reused += event.reused
                current.revision, current.discrepancy = state.rounds_used, event.discrepancy
    for each in rounds:
        each.changed = list(dict.fromkeys(each.changed))
    return [each for each in rounds if each.actions or each.changed or each.checks or each.verdicts or each.revised]


def _attempt(state: RunState, record: Recorded, event: ev.CheckFinished | ev.CheckJudged, rerun: bool) -> Attempt:
    entry = state.checks[event.check]
    if isinstance(event, ev.CheckJudged):
        method, failures = "; ".join(filter(None, (f"judged by {record.actor}", evidence_of(event)))), None
    else:
        method, failures = f"ran {shell_text(entry.command or 'an erased command')}", event.failures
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
