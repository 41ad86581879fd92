"""What becomes of a held call: it is approved or rejected, and an approval is claimed once."""

from ...base.errors import BadInput, Refused
from ...base.phrases import SHORT_ID
from ..events import Actor, CallApproved, CallRejected, Event
from .gates import Request, Ruling, decide_call
from .roles import require_approver, require_open
from .state import Hold, RunState


def hold_named(state: RunState, call: str) -> Hold:
    if call not in state.holds:
        raise BadInput(f"Run {state.run[:SHORT_ID]} has no held call {call}. `runcard runs --waiting` lists them.")
    return state.holds[call]


def is_queued(state: RunState, hold: Hold) -> bool:
    """From when a call is held until it is made, rejected or asked for anew."""
    is_latest = state.latest_hold(hold.event.fingerprint or hold.event.call) is hold
    return hold.status in ("waiting", "approved") and is_latest and not state.closed


def has_live_approval(state: RunState, now_us: int) -> bool:
    approved = (hold for hold in state.holds.values() if hold.status == "approved" and not hold.expired(now_us))
    return not state.copied and any(is_queued(state, hold) for hold in approved)


def decide_approval(
    state: RunState, actor: Actor, now_us: int, call: str, minutes: float | None, reason: str | None
) -> list[Event]:
    hold = _undecided(state, actor, call, "approve")
    if hold.status == "approved" and not hold.expired(now_us):
        return []
    if hold.is_erased:
        cause = f"the arguments of call {call} were erased, so nobody can see what it would do."
        raise Refused("an approval covers one call", cause, "Have the agent ask again, or reject it.")
    if hold.lapsed(now_us):
        cause = f"call {call} was held more than {state.contract.valid_for} ago, and has expired."
        raise Refused("an approval covers one call", cause, "Have the agent ask again, or reject it.")
    valid_minutes = state.contract.valid_us and state.contract.valid_us / 60_000_000
    limits = [each for each in (minutes, hold.event.expires_minutes, valid_minutes) if each is not None]
    expires_us = now_us + round(min(limits) * 60_000_000) if limits else None
    return [CallApproved(call=call, expires_us=expires_us, reason=reason)]


def decide_rejection(state: RunState, actor: Actor, call: str, reason: str | None) -> list[Event]:
    if hold_named(state, call).status == "rejected":
        return []
    _undecided(state, actor, call, "reject")
    return [CallRejected(call=call, reason=reason)]


def _undecided(state: RunState, actor: Actor, call: str, act: str) -> Hold:
    hold = hold_named(state, call)
    require_open(state)
    require_approver(state, actor, f"{act} a call")
    if hold.status == "rejected":
        cause = f"{hold.decided_by} has rejected call {call}."
        raise Refused("an approval covers one call", cause, "The agent can ask with other arguments.")
    if hold.status in ("claimed", "done"):
        raise already_claimed(hold)
    if state.latest_hold(hold.event.fingerprint or call) is not hold:
        cause = f"the approval of call {call} expired, and it was asked for again."
        raise Refused("an approval covers one call", cause, "`runcard runs --waiting` has the new call.")
    return hold


def already_claimed(hold: Hold) -> Refused:
    cause = f"call {hold.event.call} was already {'carried out' if hold.status == 'done' else 'claimed'}."
    remedy = "If its result is unknown, look in the tool's own records; it is never retried by itself."
    return Refused("an approval covers one call", cause, remedy)


def decide_claim(state: RunState, now_us: int, call: str, request: Request) -> tuple[Ruling, list[Event]]:
    """Takes the approval of one particular call, where `decide_call` would hold a repeat of it anew."""
    hold = hold_named(state, call)
    if hold.status in ("claimed", "done"):
        raise already_claimed(hold)
    if request.fingerprint != hold.event.fingerprint or (request.arguments and hold.event.arguments is None):
        cause = f"the stored arguments of call {call} were redacted or erased."
        raise Refused("an approval covers one call", cause, "Call the tool with the original arguments to claim it.")
    if hold.expired(now_us):
        why = f"its approval ended when {hold.ended_by} changed" if hold.ended_by else "its approval has expired"
        return Ruling(call, "hold", why), []
    return decide_call(state, now_us, request)
