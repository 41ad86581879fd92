"""Folds history into a run's state. It never refuses, because history has already happened."""

from collections.abc import Callable, Iterable
from typing import Any

from .. import events as ev
from ..contract.model import Contract
from ..events import Actor, Change, Recorded
from ..paths import matches, outputs_of, report_of
from . import state as model
from .holds import Acceptance, RecordedComparison
from .state import NO_CONTRACT, CheckOutcome, CheckState, Drift, Hold, Invalidation, RunState, Verdict
from .usage import add_usage


def evolve(state: RunState, record: Recorded) -> RunState:
    """Updates `state` in place, since copying it for each of a million events would be the whole cost."""
    state.seq = record.seq
    _HANDLERS[type(record.event)](state, record.event, record)
    if record.critical:
        _keep_time(state, record.recorded_us)
    return state


def fold(state: RunState, records: Iterable[Recorded]) -> RunState:
    for record in records:
        evolve(state, record)
    return state


def _keep_time(state: RunState, now_us: int) -> None:
    """Waiting for a person, to approve a call or to close a run that passed, spends no budget."""
    spent, paused = state.spent, bool(state.waiting) or (state.handed_over and state.standing_pass is not None)
    if paused and spent.paused_since_us is None:
        spent.paused_since_us = now_us
    elif not paused and spent.paused_since_us is not None:
        spent.paused_us += max(0, now_us - spent.paused_since_us)
        spent.paused_since_us = None


def _run_started(state: RunState, event: ev.RunStarted, record: Recorded) -> None:
    state.started, state.workspace, state.tree = event, record.workspace, event.tree
    state.started_us = record.recorded_us
    state.drift, state.contract_path = dict(event.protected), event.contract_path
    state.committed, state.commit_drift = event.committed, dict(event.committed)
    state.workers.update(filter(None, (event.agent, record.actor if record.role == "worker" else None)))
    _adopt(state, event.contract or NO_CONTRACT, later=False)


def _session_opened(state: RunState, event: ev.SessionOpened, record: Recorded) -> None:
    if state.session is None:
        state.session, state.started_us = event, record.recorded_us
    if not state.has_files:
        state.workspace = record.workspace


def _contract_adopted(state: RunState, event: ev.ContractAdopted, record: Recorded) -> None:
    _adopt(state, event.contract or NO_CONTRACT, later=state.is_task)
    state.contract_path = event.contract_path or state.contract_path
    if event.committed is not None:
        state.committed, state.commit_drift = event.committed, dict(event.committed)
    _invalidate(state, Invalidation(record.seq, ()))


def _adopt(state: RunState, contract: Contract, later: bool) -> None:
    earlier = state.checks
    if contract.ignore != state.contract.ignore:  # Changes that were ignored have not been tracked.
        for entry in earlier.values():
            entry.outcome = None
    state.contract, state.checks = contract, {}
    for check in contract.check:
        kept = earlier.get(check.id)
        if kept is None or kept.check != check:
            kept = CheckState(check=check, command=check.run, added_later=later)
        state.checks[check.id] = kept
    state.checks |= {name: entry for name, entry in earlier.items() if entry.ad_hoc and name not in state.checks}
    state.out_of_rounds = None
    for entry in state.checks.values():
        entry.valid_us = contract.valid_us


def _invalidate(state: RunState, cause: Invalidation) -> None:
    for verdict in reversed(state.verdicts):
        if not verdict.valid:
            break
        verdict.invalidated_by = cause


def _artifact_changed(state: RunState, event: ev.ArtifactChanged, record: Recorded) -> None:
    state.tree = event.tree or state.tree
    changes = tuple(change for change in event.changes if not _is_ignored(state, change.path))
    if state.verdicts and len(changes) < len(event.changes):
        ignored = [change for change in event.changes if _is_ignored(state, change.path)]
        _drift(state.verdicts[-1].ignored_drift, ignored)
    if not changes:
        return
    _invalidate(state, Invalidation(record.seq, changes))
    state.last_change = record.seq
    _drift(state.drift, changes)
    _drift(state.commit_drift, (change for change in changes if change.path in state.committed))
    if state.verdicts:
        _drift(state.verdicts[-1].drift, changes)
    for change in changes:
        if change.after and change.after.startswith("named:"):
            _named_artifact_changed(state, change, change.after)
    _make_results_stale(state, changes)


def _named_artifact_changed(state: RunState, change: Change, after: str) -> None:
    state.named[change.path] = after
    if change.before is None:  # To hear of a thing for the first time is no change.
        return
    for hold in state.holds.values():
        if hold.status == "approved":
            hold.ended_by = change.path


def _make_results_stale(state: RunState, changes: tuple[Change, ...]) -> None:
    produced: tuple[str, ...] = ()  # What the running checks may write.
    harmless: tuple[str, ...] = ()  # The part of that which cannot be another check's input.
    for entry in state.checks.values():
        if entry.unfinished:
            produced += outputs_of(entry.check)
            # A confirming run is the last word, or two checks that each write a timestamp would never both be current.
            harmless += outputs_of(entry.check) if entry.confirming else report_of(entry.check)
    if state.revision == "asked" and not all(matches(produced, change.path) for change in changes):
        state.revision = "made"
    inputs = [change for change in changes if not matches(harmless, change.path)]
    for entry in state.checks.values():
        if entry.outcome and entry.check.covers:
            _drift(entry.outcome.drift, [change for change in changes if _covered(entry.check.covers, change)])
        elif entry.outcome:
            _drift(entry.outcome.drift, inputs)


def _inputs_changed(state: RunState, event: ev.InputsChanged, record: Recorded) -> None:
    drift = {f"input:{change.path}": change.before for change in event.changes}
    is_affected = False
    for entry in state.checks.values():
        used = (*entry.execution.inputs, entry.execution.made) if entry.execution else ()
        if entry.outcome and not set(used).isdisjoint(event.groups):
            entry.outcome.drift |= drift
            is_affected = True
    if is_affected:
        _invalidate(state, Invalidation(record.seq, event.changes))
        for verdict in state.verdicts[-1:]:
            verdict.drift |= drift


def _is_ignored(state: RunState, path: str) -> bool:
    """Anyone can edit the project's file, so a pattern added since the commit or the start hides nothing protected."""
    started = state.started
    if started is None or not matches(state.contract.ignore, path):
        return False
    if started.committed_ignore is not None and matches(started.protect, path):
        return matches(started.committed_ignore, path)
    first = state.contract if state.is_task else started.contract or NO_CONTRACT
    return matches(first.ignore, path) or not matches((*state.contract.protect, *started.protect), path)


def _covered(covers: tuple[str, ...], change: Change) -> bool:
    """An ignore rule can hide any file, so every check covers those."""
    is_rule = change.path.endswith(".gitignore") or (change.after or change.before or "").startswith("rules:")
    return is_rule or matches(covers, change.path)


def _drift(drift: Drift, changes: Iterable[Change]) -> None:
    """Notes each path's first state, and forgets the path once it is back in that state."""
    for change in changes:
        first = drift.setdefault(change.path, change.before)
        if change.after == first and change.after != ev.UNSEEN:
            del drift[change.path]


def _tree_quarantined(state: RunState, event: ev.TreeQuarantined, record: Recorded) -> None:
    state.quarantined.setdefault(event.tree, record.run or "")


def _tree_released(state: RunState, event: ev.TreeReleased, record: Recorded) -> None:
    if state.quarantined.get(event.tree) == record.run:  # Only that run's owner can release it.
        del state.quarantined[event.tree]


def _check_added(state: RunState, event: ev.CheckAdded, record: Recorded) -> None:
    entry = CheckState(check=event.check, command=event.command, ad_hoc=True, added_later=state.is_task)
    state.checks[event.check.id], entry.valid_us = entry, state.contract.valid_us


def _check_dropped(state: RunState, event: ev.CheckDropped, record: Recorded) -> None:
    state.checks.pop(event.check, None)
    state.out_of_rounds = None if state.out_of_rounds == event.check else state.out_of_rounds


def _checking(state: RunState) -> None:
    state.activity = "running"
    if state.revision == "made":
        state.revision = "none"
        if state.is_task:
            state.rounds_used += 1


def _check_started(state: RunState, event: ev.CheckStarted, record: Recorded) -> None:
    if not event.baseline and (entry := state.checks.get(event.check)):
        _checking(state)
        entry.unfinished, entry.confirming = record.seq, event.confirming


def _check_ended(state: RunState, event: ev.CheckFinished | ev.CheckJudged, record: Recorded) -> None:
    if (entry := state.checks.get(event.check)) is None:
        return
    outcome = CheckOutcome(record.seq, event, Actor(record.actor, record.role), at_us=record.recorded_us)
    if isinstance(event, ev.CheckJudged):
        _checking(state)
    elif event.baseline:
        entry.baseline = outcome
        return
    elif entry.unfinished and entry.unfinished <= event.started:
        entry.unfinished = None
    latest = entry.outcome.event if entry.outcome else None
    if isinstance(event, ev.CheckFinished) and event.result == "fail":
        entry.failures.setdefault(event.tree, []).append(record.seq)
    if isinstance(event, ev.CheckFinished) and isinstance(latest, ev.CheckFinished):
        if latest.started > event.started and event.result != "fail":
            return  # It began before the execution that has already ended. Only a failure would be news.
        if latest.tree != event.tree and latest.tally:
            entry.earlier = latest
    entry.outcome, outcome.round = outcome, state.rounds_used
    is_last_round = state.is_task and not state.closed and state.rounds_used >= state.contract.budget.rounds
    if is_last_round and event.result in ("fail", "unsupported") and not entry.deferral:
        state.out_of_rounds = state.out_of_rounds or event.check
    entry.unknown_since_us = (entry.unknown_since_us or record.recorded_us) if event.result == "unknown" else None


def _check_deferred(state: RunState, event: ev.CheckDeferred, record: Recorded) -> None:
    if entry := state.checks.get(event.check):
        entry.deferral = model.Deferral(record.seq, event, record.actor)
        state.out_of_rounds = None if state.out_of_rounds == event.check else state.out_of_rounds


def _base_compared(state: RunState, event: ev.BaseCompared, record: Recorded) -> None:
    def is_kept(earlier: ev.BaseCompared) -> bool:
        if earlier.concerns is None:
            is_answered = (earlier.tree, earlier.base) == (event.tree, event.base) and event.result != "unknown"
            return earlier.result == "held" and not is_answered
        return bool(earlier.concerns)

    state.comparisons = [each for each in state.comparisons if is_kept(each.event)]
    state.comparisons.append(RecordedComparison(record.seq, event, record.run))
    if event.lines is not None and not _says_less(event, state.last_measured):
        state.last_measured = event


def _says_less(event: ev.BaseCompared, earlier: ev.BaseCompared | None) -> bool:
    """It measured the same change again, and this time tried no mutants."""
    if earlier is None or (earlier.tree, earlier.base, earlier.lines) != (event.tree, event.base, event.lines):
        return False
    return earlier.mutants is not None and event.mutants is None


def _change_accepted(state: RunState, event: ev.ChangeAccepted, record: Recorded) -> None:
    state.acceptances.append(Acceptance(record.actor, event, record.seq))


def _verdict_given(state: RunState, event: ev.VerdictGiven, record: Recorded) -> None:
    if event.value in ("pass", "revise") or event.discrepancy:
        _checking(state)  # A verdict on reused results, or a reviewer's own, is a round too.
    state.verdicts.append(Verdict(record.seq, event, Actor(record.actor, record.role)))
    state.planned = None
    if event.value == "pass":  # So no concern about other files applied to these.
        kept = (each for each in state.comparisons if each.event.concerns is None or each.event.tree == event.tree)
        state.comparisons = list(kept)
    state.handed_over = all(name in event.evidence for name, entry in state.checks.items() if entry.executed)
    if event.value == "revise":
        state.revision = "asked"
    elif event.value == "pass" and not event.partial:
        state.revision = "none"
        if record.role == "owner":
            state.drift, state.committed, state.commit_drift = {}, {}, {}


def _run_copied(state: RunState, event: ev.RunCopied, record: Recorded) -> None:
    state.copied = event


def _run_stopped(state: RunState, event: ev.RunStopped, record: Recorded) -> None:
    state.activity, state.stopped_cleanly = "stopped", not event.by_error
    state.last_crash = record.seq if event.by_error else None


def _run_annotated(state: RunState, event: ev.RunAnnotated, record: Recorded) -> None:
    if event.working:
        state.notes.append(event.working)
        state.planned = event.working.next_action or state.planned


def _run_closed(state: RunState, event: ev.RunClosed, record: Recorded) -> None:
    if state.closed is None:
        state.closed, state.closed_us = event, record.recorded_us


def _call_gated(state: RunState, event: ev.CallGated, record: Recorded) -> None:
    state.spent.tool_calls += 1
    state.activity, state.handed_over = "running", False
    if event.decision == "allow":
        _count_allowed(state, event)
    elif event.decision == "hold" and event.call not in state.holds:  # An approval's arguments cannot be swapped.
        if lapsed := state.latest_holds.get(event.fingerprint or event.call):
            state.waiting.discard(lapsed)
        state.holds[event.call] = Hold(record.seq, event, at_us=record.recorded_us)
        state.latest_holds[event.fingerprint or event.call] = event.call
        state.waiting.add(event.call)


def _count_allowed(state: RunState, event: ev.CallGated) -> None:
    names = (event.tool, *event.aliases)
    state.allowed_calls[names] = state.allowed_calls.get(names, 0) + 1
    for path, amount in event.amounts.items():
        state.allowed_totals[names, path] = state.allowed_totals.get((names, path), 0) + amount


def _call_approved(state: RunState, event: ev.CallApproved, record: Recorded) -> None:
    if (hold := state.holds.get(event.call)) and hold.status in ("waiting", "approved"):
        hold.status, hold.decided_by, hold.expires_us = "approved", record.actor, event.expires_us
        hold.ended_by = None
        state.waiting.discard(event.call)


def _call_rejected(state: RunState, event: ev.CallRejected, record: Recorded) -> None:
    if (hold := state.holds.get(event.call)) and hold.status in ("waiting", "approved"):
        hold.status, hold.decided_by = "rejected", record.actor
        state.waiting.discard(event.call)


def _call_claimed(state: RunState, event: ev.CallClaimed, record: Recorded) -> None:
    if hold := state.holds.get(event.call):
        hold.status, state.activity = "claimed", "running"
        _count_allowed(state, hold.event)


def _action_taken(state: RunState, event: ev.ActionTaken, record: Recorded) -> None:
    if event.position is None:  # One that is imported late says nothing about what the agent is doing now.
        state.activity = "running"
    if state.handed_over:
        state.handed_over = False
        _keep_time(state, record.recorded_us)
    if not event.gated:
        state.spent.tool_calls += 1
    if record.role == "worker":
        state.workers.add(record.actor)
    if state.revision == "asked" and not state.has_files:  # With no files to watch, acting is revising.
        state.revision = "made"


def _observation_made(state: RunState, event: ev.ObservationMade, record: Recorded) -> None:
    """A first fold passes over those that come before any claim: see `history.folded`."""
    if (hold := state.holds.get(event.call)) and hold.status == "claimed" and event.status in ("ok", "error"):
        hold.status = "done"


def _message_sent(state: RunState, event: ev.MessageSent, record: Recorded) -> None:
    if state.activity == "idle":
        state.activity = "running"
    if state.session and event.subagent is None and event.position is None:
        state.activity = "stopped" if event.speaker == "agent" else "running"  # A hook hears only a turn's last word.


def _session_noted(state: RunState, event: ev.SessionNoted, record: Recorded) -> None:
    if event.what == "ended":
        state.activity = "stopped"


def _usage_reported(state: RunState, event: ev.UsageReported, record: Recorded) -> None:
    add_usage(state.spent, event)


def _unknown(state: RunState, event: ev.UnknownEvent, record: Recorded) -> None:
    if record.critical:
        state.unread_critical = record.seq


def _no_effect(state: RunState, event: ev.Event, record: Recorded) -> None:
    """No rule reads it."""


_HANDLERS: dict[type[ev.Event], Callable[[RunState, Any, Recorded], None]] = {
    ev.RunStarted: _run_started,
    ev.SessionOpened: _session_opened,
    ev.ContractAdopted: _contract_adopted,
    ev.ArtifactChanged: _artifact_changed,
    ev.InputsChanged: _inputs_changed,
    ev.TreeQuarantined: _tree_quarantined,
    ev.TreeReleased: _tree_released,
    ev.CheckAdded: _check_added,
    ev.CheckDropped: _check_dropped,
    ev.CheckStarted: _check_started,
    ev.CheckFinished: _check_ended,
    ev.CheckJudged: _check_ended,
    ev.CheckDeferred: _check_deferred,
    ev.BaseCompared: _base_compared,
    ev.ChangeAccepted: _change_accepted,
    ev.VerdictGiven: _verdict_given,
    ev.RunCopied: _run_copied,
    ev.RunStopped: _run_stopped,
    ev.RunAnnotated: _run_annotated,
    ev.RunClosed: _run_closed,
    ev.CallGated: _call_gated,
    ev.CallApproved: _call_approved,
    ev.CallRejected: _call_rejected,
    ev.CallClaimed: _call_claimed,
    ev.ActionTaken: _action_taken,
    ev.ObservationMade: _observation_made,
    ev.MessageSent: _message_sent,
    ev.SessionNoted: _session_noted,
    ev.UsageReported: _usage_reported,
    ev.UnknownEvent: _unknown,
    **dict.fromkeys((ev.WorkspaceOpened, ev.RequestRefused, ev.ArtifactShared, ev.SessionDescribed), _no_effect),
    **dict.fromkeys((ev.SubagentStarted, ev.AuditConfigured, ev.OwnerSigned, ev.TextErased), _no_effect),
    ev.TrialFinished: _no_effect,
    **dict.fromkeys((ev.BisectFinished, ev.EvidencePushed, ev.EvidenceWithdrawn, ev.KeyRetired), _no_effect),
    ev.InputsRecorded: _no_effect,
}
