"""Allowing, holding or denying a call before it runs. Gates read arguments, never justifications."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct, field

from ..contract.model import Condition, Contract, Decision, Gate
from ..events import CallClaimed, CallGated, Event
from ..matching import Matcher
from .budgets import decide_limits
from .conditions import amount, is_met, is_numeric, values_at
from .state import RunState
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
    once: tuple[str, ...] | None = None
    across_runs: bool = False
    doubt: str | None = None  # Why it must be held, even if the gates would allow it.
    exempt: bool = False  # From the gates, though not from budgets.
    matcher: Matcher = field(default_factory=Matcher)


class Ruling(Struct, frozen=True):
    """True only if the call may run."""

    call: str
    decision: Decision
    why: str

    def __bool__(self) -> bool:
        return self.decision == "allow"


class _Match(Struct, frozen=True):
    decision: Decision
    why: str
    gate: Gate | None = None


def decide_call(state: RunState, now_us: int, request: Request) -> tuple[Ruling, list[Event]]:
    if state.copied:
        return Ruling(request.call, "deny", "the run is a copy from another ledger"), []
    earlier = state.latest_hold(request.fingerprint)
    if earlier and earlier.status == "waiting" and not (state.closed or earlier.lapsed(now_us) or earlier.is_erased):
        return Ruling(earlier.event.call, "hold", earlier.event.why), []
    approved = earlier is not None and earlier.status == "approved" and not earlier.expired(now_us)
    after = decide_limits(state, now_us, another_call=not approved)
    if state.closed:
        match = _Match("deny", f"the run was closed as {state.closed.verdict}")
    elif after:
        match = _Match("deny", "the run's budget is spent")
        after = [] if state.has_full_pass else after  # A call that never ran takes nothing from what was proved.
    elif earlier and approved:
        ruling = Ruling(earlier.event.call, "allow", f"approved by {earlier.decided_by}")
        if _strictest(state, request).decision != "deny":  # The contract may have been amended since.
            return ruling, [CallClaimed(call=earlier.event.call, session=request.session)]
        match = _strictest(state, request)
    elif earlier and earlier.status == "rejected":
        match = _Match("deny", f"{earlier.decided_by} rejected this call")
    else:
        match = _strictest(state, request)
    if request.doubt and match.decision == "allow":
        match = _Match("hold", request.doubt)
    if match.gate and match.gate.fatal:
        after = closing(state, "blocked", "halted", f"A fatal gate stopped a call of {request.tool}.")
    arguments = request.arguments
    if arguments is None and match.decision == "hold":
        arguments = {}  # None would read as erased.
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
        arguments=arguments,
        once=request.once,
        across_runs=request.across_runs,
        lapses_us=state.contract.valid_us and now_us + state.contract.valid_us if match.decision == "hold" else None,
    )
    return Ruling(request.call, match.decision, match.why), [gated, *after]


def would_decide(state: RunState, request: Request) -> Ruling:
    """What the gates alone say, with no regard to approvals or budgets."""
    match = _strictest(state, request)
    return Ruling(request.call, match.decision, match.why)


def might_stop(contract: Contract, names: Sequence[str]) -> bool:
    """Whether some call of this tool could be held or denied, whatever its arguments."""
    return not _is_listed(contract, names) or any(
        names_tool(gate.tool, names) and (gate.decision != "allow" or gate.where or gate.max_calls is not None)
        for gate in contract.gate
    )


def names_tool(pattern: str, names: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


def _is_listed(contract: Contract, names: Sequence[str]) -> bool:
    lists = (contract.allowed_tools, contract.inherited_tools)
    return all(listed is None or any(names_tool(pattern, names) for pattern in listed) for listed in lists)


def _strictest(state: RunState, request: Request) -> _Match:
    names = (request.tool, *request.aliases)
    if request.exempt:
        return _Match("allow", "no gate applies")
    if not _is_listed(state.contract, names):
        return _Match("deny", f"{request.tool} is not among the allowed tools")
    gates = [(number, gate) for number, gate in enumerate(state.contract.gate, 1) if names_tool(gate.tool, names)]
    # The task's gates and the project's each have their say, so that a task cannot lift what the project forbids.
    lists = [[each for each in gates if each[1].inherited == inherited] for inherited in (False, True)]
    answers = [answer for chosen in lists for answer in _answers(state, chosen, request)]
    return max(answers, key=_strictness)


def _strictness(match: _Match) -> tuple[int, bool, bool]:
    return _STRICTNESS[match.decision], bool(match.gate and match.gate.fatal), match.gate is not None


def _answers(state: RunState, gates: list[tuple[int, Gate]], request: Request) -> list[_Match]:
    matcher = request.matcher
    answers = [_first_match(state, gates, reading, matcher) for reading in request.readings or (request.arguments,)]
    if request.readings:  # A pattern about a pipe or a redirection matches the whole line, and none of its commands.
        stopping = [(n, gate) for n, gate in gates if _stops(gate, [request.arguments], matcher)]
        whole = [(n, gate) for n, gate in stopping if not _stops(gate, request.readings, matcher)]
        answers.append(_first_match(state, whole, request.arguments, matcher))
    return answers


def _stops(gate: Gate, readings: Sequence[object], matcher: Matcher) -> bool:
    """A pattern that cannot be run on the text counts as matching it."""

    def matches(condition: Condition, values: list[Any]) -> bool:
        answer = is_met(condition, values, matcher, allowing=False, total=0)
        return all(isinstance(value, str) for value in values) if answer is None else answer

    return gate.decision != "allow" and any(
        all(matches(condition, values_at(reading, path)) for path, condition in gate.where.items())
        for reading in readings
    )


def _first_match(state: RunState, gates: list[tuple[int, Gate]], arguments: object, matcher: Matcher) -> _Match:
    doubt = beyond = None
    for number, gate in gates:
        allowing = gate.decision == "allow"
        answers = {
            path: is_met(wanted, values_at(arguments, path), matcher, allowing=allowing, total=_sum(state, gate, path))
            for path, wanted in gate.where.items()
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
    return sum(calls for names, calls in state.allowed_calls.items() if names_tool(gate.tool, names))


def _sum(state: RunState, gate: Gate, path: str) -> float:
    totals = state.allowed_totals.items()
    return sum(total for (names, at), total in totals if at == path and names_tool(gate.tool, names))


def _amounts(contract: Contract, request: Request) -> dict[str, float]:
    return {
        path: sum(amount(value, condition) or 0 for value in values_at(request.arguments, path))
        for gate in contract.gate
        for path, condition in gate.where.items()
        if condition.max_total is not None and names_tool(gate.tool, (request.tool, *request.aliases))
    }
