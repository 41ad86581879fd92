"""Limits that belong to the runtime. They stop a run whatever the model says."""

from msgspec import Struct

from ..events import Event
from .evidence import is_deferred
from .state import RunState
from .verdicts import closing

_US_PER_MINUTE = 60_000_000


class Allowance(Struct, frozen=True):
    name: str
    limit: float
    used: float | None


def minutes_spent(state: RunState, now_us: int) -> float:
    spent = state.spent
    until_us = min(moment for moment in (now_us, state.closed_us, spent.paused_since_us) if moment is not None)
    return max(0, until_us - state.started_us - spent.paused_us) / _US_PER_MINUTE


def allowances(state: RunState, now_us: int) -> list[Allowance]:
    budget, spent = state.contract.budget, state.spent
    measured = (
        ("tool_calls", budget.tool_calls, spent.tool_calls),
        ("minutes", budget.minutes, minutes_spent(state, now_us)),
        ("tokens", budget.tokens, spent.tokens),
        ("cost_usd", budget.cost_usd, spent.cost_usd and round(spent.cost_usd, 9)),
    )
    return [Allowance(name, limit, used) for name, limit, used in measured if limit is not None]


def decide_limits(state: RunState, now_us: int, *, another_call: bool = False) -> list[Event]:
    """Closes a run that is past a budget or a deadline, or that has nothing left for `another_call`."""
    if state.closed or state.copied or (state.has_full_pass and not another_call):
        return []
    for allowance in allowances(state, now_us):
        used = allowance.used or 0
        if used > allowance.limit or (another_call and used == allowance.limit):
            reason = f"The {allowance.name} budget of {allowance.limit:g} is spent."
            return closing(state, "timebox", "budget", reason)
    if (failed := state.checks.get(state.out_of_rounds or "")) and failed.stale:
        reason = f"'{failed.check.id}' failed in the last round that the contract allows, and the work changed again."
        return closing(state, "timebox", "budget", reason, discrepancy=failed.check.id)
    hours = state.contract.budget.unknown_hours
    for entry in state.checks.values() if state.is_task and hours is not None else ():
        since_us = entry.unknown_since_us
        is_late = since_us is not None and now_us - since_us > (hours or 0) * 60 * _US_PER_MINUTE
        if is_late and not is_deferred(state, entry):
            reason = f"'{entry.check.id}' has been unknown for longer than {hours:g} hours."
            return closing(state, "insufficient_evidence", "budget", reason)
    return []
