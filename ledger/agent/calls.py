"""One call's way through the log: the gate, the action, the observation."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from ..base.errors import BadInput, CallDenied, CallHeld, CallUnfinished
from ..core.events import RUNTIME, ActionTaken, Actor, CallClaimed, CallGated, CallRejected, ObservationMade
from ..core.matching import Matcher
from ..core.rules.approvals import decide_claim, is_queued
from ..core.rules.gates import Request, Ruling, decide_call, would_decide
from ..core.rules.repeats import decide_repeat
from ..runs.journal import Journal
from ..store.codec import describe
from ..workspace.scan import Cause
from . import in_flight
from .effects import AlreadyMade, Guarded, attempts, earlier_call, recorded_result
from .shell import SHELL_TOOLS, as_shell_call


def new_call_id() -> str:
    return os.urandom(6).hex()


def plain(arguments: object) -> Any:
    """Arguments as gates and fingerprints see them. A Decimal stays a number."""
    try:
        return msgspec.to_builtins(arguments, builtin_types=(Decimal,), enc_hook=describe, str_keys=True)
    except (TypeError, RecursionError) as error:
        raise BadInput(f"The arguments cannot be recorded ({error}). Pass plain data.") from None


def fingerprint(run: str, tool: str, arguments: object) -> str:
    """Of the real arguments, before redaction. Key order does not matter, and 900 is 900.0."""
    try:
        return sha256(json.dumps([run, tool, canonical(arguments)], sort_keys=True).encode()).hexdigest()
    except RecursionError:
        raise BadInput("The arguments are nested too deeply. Pass plainer data.") from None


def canonical(value: object) -> object:
    if isinstance(value, dict):
        return {name: canonical(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [canonical(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return str(value) if isinstance(value, Decimal) else value


def request_for(journal: Journal, tool: str, arguments: Any) -> Request:
    mark = fingerprint(journal.digest_salt, tool, arguments)
    request = Request(call=new_call_id(), tool=tool, arguments=arguments, fingerprint=mark)
    return as_shell_call(journal.state().contract, request) if tool in SHELL_TOOLS else request


def evaluated(journal: Journal, request: Request) -> Request:
    """The request, with the gates' patterns already run on it. A slow one must not run under the write lock."""
    if not (state := journal.state()).contract.gate or request.matcher.original:
        return request
    request = replace(request, matcher=Matcher(journal.real_text))
    with journal.log.database.mutex:
        state = replace(state, allowed_calls=dict(state.allowed_calls), allowed_totals=dict(state.allowed_totals))
    would_decide(state, request)
    return request


def gate(
    journal: Journal, request: Request, *, claiming: str | None = None, always_record: bool = True, hooked: str = ""
) -> Ruling:
    """Deciding and recording share a transaction, so an approval is claimed once, whoever races for it.

    `hooked` is the id that a client gave the call.
    """
    request = evaluated(journal, request)
    with journal.log.database:
        state, now_us = journal.state(), journal.log.clock()
        if claiming:
            ruling, events = decide_claim(state, now_us, claiming, request)
        else:
            ruling, events = decide_call(state, now_us, request)
        if always_record or state.contract.gate or ruling.decision != "allow" or ruling.call != request.call:
            keys = {CallGated: f"gate:{ruling.call}", CallClaimed: f"claim:{hooked or ruling.call}"}
            journal.log.append(journal.draft(event, RUNTIME, keys.get(type(event))) for event in events)
    return ruling


def was_gated(journal: Journal, call: str) -> bool:
    return journal.log.seq_of(journal.run, f"gate:{call}") is not None


def begin(
    journal: Journal,
    actor: Actor,
    action: ActionTaken,
    request: Request,
    *,
    watch: bool,
    claiming: str | None = None,
    guard: Guarded | None = None,
) -> ActionTaken:
    """Returns the action once it may run, and is safely in the log. A repeat under `once` raises AlreadyMade."""
    if watch:
        journal.scan()
    request = evaluated(journal, replace(request, once=guard.once) if guard else request)
    with _ending_its_hold(journal, request), journal.refusals("gate", actor), journal.log.database:
        mark, first = _repeat_of(journal, request, guard) if guard else (None, None)
        ruling = gate(journal, request, claiming=claiming, always_record=False)
        action = replace(action, call=ruling.call, gated=was_gated(journal, ruling.call))
        if ruling.decision == "allow":
            action = replace(action, idempotency_key=mark and (first or ruling.call))
            journal.log.append([journal.draft(action, actor, mark and f"effect:{mark}:{ruling.call}")])
            if mark:
                in_flight.begin(journal.log, ruling.call)
        elif ruling.decision == "deny":
            journal.record([action, ObservationMade(call=ruling.call, status="denied", output=ruling.why)], actor)
    if ruling.decision != "allow":
        raise (CallHeld if ruling.decision == "hold" else CallDenied)(ruling.call, request.tool, ruling.why)
    return action


@contextmanager
def _ending_its_hold(journal: Journal, request: Request) -> Iterator[None]:
    """A held call whose effect another call has had will never be made, so it leaves the queue."""
    try:
        yield
    except AlreadyMade:
        if (hold := journal.state().latest_hold(request.fingerprint)) and is_queued(journal.state(), hold):
            journal.record([CallRejected(call=hold.event.call, reason="Another call has had its effect.")], RUNTIME)
        raise


def _repeat_of(journal: Journal, request: Request, guard: Guarded) -> tuple[str, str | None]:
    """The mark by which this effect is known in the run, and the key of an earlier try at it."""
    identity, log = guard.identity(request.tool, request.arguments), journal.log

    def mark(run: str) -> str:
        """Under `once` it must outlast an erasure, which takes the salt."""
        salt = run if guard.once is not None else (journal if run == journal.run else Journal(log, run)).digest_salt
        return fingerprint(salt, request.tool, identity)

    earlier = earlier_call(log, {run: mark(run) for run in attempts(log, journal.run)})
    repeat = decide_repeat(earlier, once=guard.once is not None)
    if earlier and repeat == "recorded":
        raise recorded_result(earlier)
    if earlier and repeat == "held":
        raise CallUnfinished(earlier.action.call, request.tool, f"call {earlier.action.call} began, and has no result")
    first = earlier.action.idempotency_key if earlier and repeat == "same_key" else None
    return mark(journal.run), first


def finish(journal: Journal, actor: Actor, observation: ObservationMade, *, watch: bool) -> None:
    try:
        journal.record([observation], actor)
    finally:
        in_flight.end(journal.log, observation.call)
    if watch:
        journal.scan(Cause(run=journal.run, actor=actor, call=observation.call))
