"""Allowing, holding or denying a call before it runs. Gates read arguments, never justifications."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct

from ..contract.model import Contract, Decision, Gate
from ..errors import BadInput, Refused
from ..events import Actor, CallApproved, CallClaimed, CallGated, CallRejected, Event
from ..phrases import SHORT_ID
from .budgets import decide_limits
from .conditions import amount, holds, is_numeric, values_at
from .roles import require_open, require_owner
from .state import Hold, RunState
from .verdicts import closing

_STRICTNESS = {"allow": 0, "hold": 1, "deny": 2}


class Request(Struct, frozen=True, kw_only=True):
    call: str
    tool: str
    arguments: Any
    fingerprint: str
    # Other ways to read the same call, such as each command of a shell line. The strictest answer stands.
    readings: Sequence[Mapping[str, Any]] = ()
    aliases: tuple[str, ...] = ()  # Other names by which a gate may know the tool.
    session: str | None = None
    exempt: bool = False  # From the gates, though not from budgets.


class Ruling(Struct, frozen=True):
    call: str
    decision: Decision
    why: str


class _Match(Struct, frozen=True):
    decision: Decision
    why: str
    gate: Gate | None = None


def decide_call(state: RunState, now_us: int, request: Request) -> tuple[Ruling, list[Event]]:
    if state.copied:
        return Ruling(request.call, "deny", "the run is a copy from another ledger"), []
    earlier = state.latest_holds.get(request.fingerprint)
    if earlier and earlier.status == "waiting" and not state.closed:
        return Ruling(earlier.event.call, "hold", earlier.event.why), []
    approved = earlier is not None and earlier.status == "approved" and not earlier.expired(now_us)
    after = decide_limits(state, now_us, another_call=not approved)
    if state.closed:
        match = _Match("deny", f"the run was closed as {state.closed.verdict}")
    elif after:
        match = _Match("deny", "the run's budget is spent")
    elif earlier and approved:
        ruling = Ruling(earlier.event.call, "allow", f"approved by {earlier.decided_by}")
        if _strictest(state, request).decision != "deny":  # The contract may have been amended since.
            return ruling, [CallClaimed(call=earlier.event.call, session=request.session)]
        match = _strictest(state, request)
    elif earlier and earlier.status == "rejected":
        match = _Match("deny", f"{earlier.decided_by} rejected this call")
    else:
        match = _strictest(state, request)
    if match.gate and match.gate.fatal:
        after = closing(state, "blocked", "halted", f"A fatal gate stopped a call of {request.tool}.")
    gated = CallGated(
        call=request.call,
        tool=request.tool,
        decision=match.decision,
        why=match.why,
        aliases=request.aliases,
        fingerprint=request.fingerprint if match.decision == "hold" else None,
        amounts=_amounts(state.contract, request),
        expires_minutes=match.gate.expires_minutes if match.gate else None,
        session=request.session,
        arguments=request.arguments,
    )
    return Ruling(request.call, match.decision, match.why), [gated, *after]


def would_decide(state: RunState, request: Request) -> Ruling:
    """What the gates alone say, with no regard to approvals or budgets."""
    match = _strictest(state, request)
    return Ruling(request.call, match.decision, match.why)


def might_stop(contract: Contract, names: Sequence[str]) -> bool:
    """Whether some call of this tool could be held or denied, whatever its arguments."""
    return not _is_listed(contract, names) or any(
        _names_tool(gate.tool, names) and (gate.decision != "allow" or gate.where or gate.max_calls is not None)
        for gate in contract.gate
    )


def _names_tool(pattern: str, names: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


def _is_listed(contract: Contract, names: Sequence[str]) -> bool:
    return contract.allowed_tools is None or any(_names_tool(pattern, names) for pattern in contract.allowed_tools)


def _strictest(state: RunState, request: Request) -> _Match:
    names = (request.tool, *request.aliases)
    if request.exempt:
        return _Match("allow", "no gate applies")
    if not _is_listed(state.contract, names):
        return _Match("deny", f"{request.tool} is not among the allowed tools")
    gates = [(number, gate) for number, gate in enumerate(state.contract.gate, 1) if _names_tool(gate.tool, names)]
    answers = [_first_match(state, gates, reading) for reading in request.readings or (request.arguments,)]
    if request.readings:  # A pattern about a pipe or a redirection matches the whole line, and none of its commands.
        whole = [
            (n, gate) for n, gate in gates if _stops(gate, [request.arguments]) and not _stops(gate, request.readings)
        ]
        answers.append(_first_match(state, whole, request.arguments))
    return max(answers, key=lambda match: (_STRICTNESS[match.decision], bool(match.gate and match.gate.fatal)))


def _stops(gate: Gate, readings: Sequence[object]) -> bool:
    return gate.decision != "allow" and any(
        all(
            holds(condition, values_at(reading, path), allowing=False, total=0)
            for path, condition in gate.where.items()
        )
        for reading in readings
    )


def _first_match(state: RunState, gates: list[tuple[int, Gate]], arguments: object) -> _Match:
    doubt = beyond = None
    for number, gate in gates:
        allowing = gate.decision == "allow"
        answers = {
            path: holds(condition, values_at(arguments, path), allowing=allowing, total=_total(state, gate, path))
            for path, condition in gate.where.items()
        }
        unread = [path for path, answer in answers.items() if answer is None]
        unmet = [path for path, answer in answers.items() if answer is False]
        if allowing and all(is_numeric(gate.where[path]) for path in unmet):  # The call is of this gate's kind.
            if unread:
                doubt = doubt or f"gate {number} cannot evaluate {unread[0]}"
            elif unmet:
                beyond = beyond or f"{unmet[0]} is beyond the limits of gate {number}"
            elif gate.max_calls is not None and _calls(state, gate) >= gate.max_calls:
                beyond = beyond or f"the {gate.max_calls} calls of gate {number} are used"
            elif doubt is None:
                return _Match("allow", gate.reason or f"gate {number} allows it", gate)
        elif not allowing and not unmet:
            why = doubt or beyond or f"gate {number} {'holds' if gate.decision == 'hold' else 'denies'} it"
            if unread:  # It applies, to be safe; but a guess does not end a run.
                return _Match(gate.decision, f"gate {number} cannot evaluate {unread[0]}", None if gate.fatal else gate)
            return _Match(gate.decision, gate.reason or why, gate)
    # A limit that let everything beyond it through would be no limit.
    return _Match("hold", reason) if (reason := doubt or beyond) else _Match("allow", "no gate applies")


def _calls(state: RunState, gate: Gate) -> int:
    return sum(calls for names, calls in state.allowed_calls.items() if _names_tool(gate.tool, names))


def _total(state: RunState, gate: Gate, path: str) -> float:
    totals = state.allowed_totals.items()
    return sum(total for (names, at), total in totals if at == path and _names_tool(gate.tool, names))


def _amounts(contract: Contract, request: Request) -> dict[str, float]:
    return {
        path: sum(amount(value, condition) or 0 for value in values_at(request.arguments, path))
        for gate in contract.gate
        for path, condition in gate.where.items()
        if condition.max_total is not None and _names_tool(gate.tool, (request.tool, *request.aliases))
    }


def hold_named(state: RunState, call: str) -> Hold:
    if call not in state.holds:
        raise BadInput(f"Run {state.run[:SHORT_ID]} has no held call {call}. `runcard runs --waiting` lists them.")
    return state.holds[call]


def decide_approval(
    state: RunState, actor: Actor, now_us: int, call: str, minutes: float | None, reason: str | None
) -> list[Event]:
    hold = _undecided(state, actor, call, "approve")
    if hold.status == "approved" and not hold.expired(now_us):
        return []
    lifetime = min((limit for limit in (minutes, hold.event.expires_minutes) if limit is not None), default=None)
    expires_us = None if lifetime is None else now_us + round(lifetime * 60_000_000)
    return [CallApproved(call=call, expires_us=expires_us, reason=reason)]


def decide_rejection(state: RunState, actor: Actor, call: str, reason: str | None) -> list[Event]:
    if hold_named(state, call).status == "rejected":
        return []
    _undecided(state, actor, call, "reject")
    return [CallRejected(call=call, reason=reason)]


def _undecided(state: RunState, actor: Actor, call: str, act: str) -> Hold:
    hold = hold_named(state, call)
    require_open(state)
    require_owner(state, actor, f"{act} a call")
    if hold.status == "rejected":
        cause = f"{hold.decided_by} has rejected call {call}."
        raise Refused("an approval covers one call", cause, "The agent can ask with other arguments.")
    if hold.status in ("claimed", "done"):
        raise already_claimed(hold)
    if state.latest_holds.get(hold.event.fingerprint or call) is not hold:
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
    if request.fingerprint != hold.event.fingerprint:
        cause = f"the stored arguments of call {call} were redacted or erased."
        raise Refused("an approval covers one call", cause, "Call the tool with the original arguments to claim it.")
    if hold.expired(now_us):
        return Ruling(call, "hold", "its approval has expired"), []
    return decide_call(state, now_us, request)
