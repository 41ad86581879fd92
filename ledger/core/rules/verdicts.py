"""Giving verdicts: the one that follows from the results, and one that someone asks for."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from ...base.errors import Refused
from ...base.phrases import count, listed
from ..events import Actor, Event, Handover, RunClosed, StopCause, VerdictGiven, VerdictValue
from .evidence import check_named, failing, is_deferred, is_settled, narrowed, obstacle_to_pass, why_unsettled
from .roles import require_not_worker, require_open, require_own_run
from .state import CheckState, RunState

GIVING_UP = ("blocked", "human_decision", "insufficient_evidence")


def decide_following(
    state: RunState, actor: Actor, now_us: int, asked: Collection[str], reused: tuple[str, ...] = ()
) -> list[Event]:
    """The verdict that follows once the `asked` checks have their results, if any does."""
    if state.closed:
        return []
    if discrepancies := failing(state):
        worst = discrepancies[0].check
        if worst.preflight and state.is_task:
            return closing(state, "fail", "halted", f"The pre-flight check '{worst.id}' failed.", discrepancy=worst.id)
        return [] if _has_cases_to_come(state, asked) else _revise(state, worst.id, None, reused)
    if state.out_of_rounds:
        return [] if _has_cases_to_come(state, asked) else _revise(state, state.out_of_rounds, None, reused)
    settled = [entry for entry in state.checks.values() if is_settled(state, entry, now_us)]
    undetermined = set(asked) - {entry.check.id for entry in settled}
    if undetermined or not _any_passed(settled) or obstacle_to_pass(state, actor):
        return []
    return [_pass(state, settled, None, reused)]


def _has_cases_to_come(state: RunState, asked: Collection[str]) -> bool:
    """Judged results come one at a time, and the last round takes them all before it closes the run."""
    is_judging = any(not entry.executed for name, entry in state.checks.items() if name in asked)
    return state.out_of_rounds is not None and any(
        entry.current is None or (entry.outcome is not None and entry.outcome.round < state.rounds_used)
        for entry in state.checks.values()
        if not (entry.deferral or entry.check.preflight) and (is_judging or (entry.outcome and not entry.executed))
    )


def require_may_end(actor: Actor, value: VerdictValue, reason: str | None) -> None:
    """A worker may say that it cannot go on, and why."""
    if value not in GIVING_UP:
        require_not_worker(actor, f"give the verdict {value}, which closes the run")
    elif actor.role == "worker" and not (reason or "").strip():
        raise Refused("no self-sign-off", f"a worker that ends its attempt as {value} says why.", "Give --reason.")


def decide_verdict(
    state: RunState, actor: Actor, now_us: int, value: VerdictValue, reason: str | None, only: Collection[str] = ()
) -> list[Event]:
    require_own_run(state)
    require_open(state)
    if value == "pass":
        scope = [check_named(state, name) for name in dict.fromkeys(only)] or list(state.checks.values())
        require_evidence(state, actor, now_us, scope)
        return [_pass(state, scope, reason, ())]
    if value == "revise":
        discrepancies = failing(state)
        if not discrepancies and not reason:
            raise Refused("a revision names its discrepancy", "no check fails.", "Say what is wrong, with --reason.")
        return _revise(state, discrepancies[0].check.id if discrepancies else None, reason, ())
    if state.is_task:
        require_may_end(actor, value, reason)
    return closing(state, value, "budget" if value == "timebox" else "finished", reason)


def require_evidence(state: RunState, actor: Actor, now_us: int, scope: list[CheckState]) -> None:
    if lacking := [entry for entry in scope if not is_settled(state, entry, now_us)]:
        cause = listed(f"{entry.check.id} is {why_unsettled(entry, now_us)}" for entry in lacking)
        raise Refused("PASS needs evidence", f"{cause}.", "Get a current pass for each with `runcard check`.")
    if not _any_passed(scope):
        raise Refused("PASS needs evidence", "no check has passed.", "Run one with `runcard check -- COMMAND`.")
    if obstacle := obstacle_to_pass(state, actor):
        raise obstacle


def closing(
    state: RunState,
    value: VerdictValue,
    cause: StopCause,
    reason: str | None,
    *,
    discrepancy: str | None = None,
    handover: Handover | None = None,
) -> list[Event]:
    verdict = replace(_verdict(state, value, state.checks.values(), reason), discrepancy=discrepancy)
    return [verdict, RunClosed(verdict=value, cause=cause, reason=reason, handover=handover)]


def rounds_begun(state: RunState) -> int:
    """Counts the round that a verdict given now would belong to."""
    return state.rounds_used + (state.revision == "made")


def _revise(state: RunState, discrepancy: str | None, reason: str | None, reused: tuple[str, ...]) -> list[Event]:
    allowed = state.contract.budget.rounds
    if state.is_task and rounds_begun(state) >= allowed:
        left = f"'{discrepancy}' still does not pass" if discrepancy else reason
        why = f"After {count(allowed, 'revision round')}, which is all that the contract allows: {left}."
        return closing(state, "timebox", "budget", why.replace("..", "."), discrepancy=discrepancy)
    return [replace(_verdict(state, "revise", state.checks.values(), reason), discrepancy=discrepancy, reused=reused)]


def _pass(state: RunState, scope: list[CheckState], reason: str | None, reused: tuple[str, ...]) -> VerdictGiven:
    is_partial = len(scope) < len(state.checks) or bool(narrowed(scope))
    return replace(_verdict(state, "pass", scope, reason), partial=is_partial, reused=reused)


def _any_passed(entries: Iterable[CheckState]) -> bool:
    return any(entry.current == "pass" for entry in entries)


def _verdict(state: RunState, value: VerdictValue, scope: Iterable[CheckState], reason: str | None) -> VerdictGiven:
    evidence = {}
    for entry in scope:
        if entry.deferral and is_deferred(state, entry) and entry.current != "pass":
            evidence[entry.check.id] = entry.deferral.seq
        elif entry.outcome and not entry.stale:
            evidence[entry.check.id] = entry.outcome.seq
    return VerdictGiven(value=value, evidence=evidence, tree=state.candidate, reason=reason)
