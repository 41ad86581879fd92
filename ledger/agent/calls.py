"""One call's way through the log: the gate, the action, the observation."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import msgspec
from msgspec.structs import replace

from ..base.errors import BadInput, CallDenied, CallHeld, CallUnfinished
from ..base.phrases import SHORT_ID
from ..core.events import RUNTIME, ActionTaken, Actor, CallClaimed, CallGated, CallRejected, ObservationMade
from ..core.matching import REDACTED, Matcher
from ..core.rules.approvals import decide_claim, is_queued
from ..core.rules.gates import Request, Ruling, decide_call, would_decide
from ..core.rules.repeats import decide_repeat
from ..runs.journal import Journal
from ..runs.redelivery import has_keys_of_another_key
from ..store import raw
from ..store.codec import describe
from ..workspace.scan import Cause
from . import in_flight, leases, marks
from .effects import AlreadyMade, Guarded, attempts, earlier_call, recorded_result
from .shell import SHELL_TOOLS, as_shell_call

_WITHOUT_THE_KEY = "it may repeat a call that was recorded under another key; set RUNCARD_KEY to that one"


def new_call_id() -> str:
    return os.urandom(6).hex()


def plain(arguments: object) -> Any:
    """Arguments as gates and fingerprints see them. A Decimal stays a number."""
    try:
        return msgspec.to_builtins(arguments, builtin_types=(Decimal,), enc_hook=describe, str_keys=True)
    except (TypeError, RecursionError) as error:
        raise BadInput(f"The arguments cannot be recorded ({error}). Pass plain data.") from None


def fingerprint_in(journal: Journal, tool: str, arguments: object) -> str:
    """What an approval of this call is tied to. A call that was held under no key, or under another, keeps its own."""
    log, salt = journal.log, journal.digest_salt
    plain_one = marks.fingerprint(salt, tool, arguments)
    with log.database.mutex:
        holds = [
            hold.event for hold in journal.state().holds.values() if hold.event.tool == tool and hold.event.fingerprint
        ]
    for held in reversed(holds):
        assert held.fingerprint is not None
        if held.fingerprint.startswith(f"k{log.key.id}."):
            continue
        is_whole = held.arguments is not None and REDACTED not in str(held.arguments)
        if held.fingerprint == plain_one or (is_whole and marks.fingerprint(salt, tool, held.arguments) == plain_one):
            return held.fingerprint
    return marks.keyed(log, plain_one)


def request_for(journal: Journal, tool: str, arguments: Any) -> Request:
    mark = fingerprint_in(journal, tool, arguments)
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
    request = evaluated(journal, replace(request, once=guard.once, across_runs=guard.across_runs) if guard else request)
    with _ending_its_hold(journal, request), journal.refusals("gate", actor), journal.log.database:
        leases.require_unbroken(journal.run)
        mark = first = None
        if guard:
            mark, first, doubt = _repeat_of(journal, request, guard)
            request = replace(request, doubt=doubt)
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


def _repeat_of(journal: Journal, request: Request, guard: Guarded) -> tuple[str, str | None, str | None]:
    """The mark by which this effect is known, the key of an earlier try at it, and why it may yet be a repeat."""
    log, tool = journal.log, request.tool
    identity = guard.identity(tool, request.arguments)
    family = attempts(log, journal.run)
    runs = None if guard.across_runs else family
    if guard.once is None:
        mark = marks.keyed(log, marks.fingerprint(journal.digest_salt, tool, identity))
        earlier = earlier_call(log, marks.last_with_all_arguments(journal, tool, identity, family))
    else:
        raw.index_effects(log)
        mark = marks.mark_under_once(log, tool, identity)
        earlier = earlier_call(log, marks.last_under_once(log, tool, identity, runs))

    if earlier is None:
        is_blind = guard.once is not None and _lacks_a_key(journal, tool, runs)
        return mark, None, _WITHOUT_THE_KEY if is_blind else None
    repeat = decide_repeat(earlier, once=guard.once is not None)
    if repeat == "recorded":
        raise recorded_result(earlier)
    if repeat == "held":
        where = "" if earlier.run in family else f" in run {earlier.run[:SHORT_ID]}"
        raise CallUnfinished(earlier.action.call, tool, f"call {earlier.action.call} began{where}, and has no result")
    return mark, earlier.action.idempotency_key if repeat == "same_key" else None, None


def _lacks_a_key(journal: Journal, tool: str, runs: list[str] | None) -> bool:
    started = journal.state().started
    may_be_a_redelivery = started is not None and started.keyed and has_keys_of_another_key(journal.log)
    return may_be_a_redelivery or marks.has_marks_of_another_key(journal.log, tool, runs)


def finish(journal: Journal, actor: Actor, observation: ObservationMade, *, watch: bool) -> None:
    try:
        journal.record([observation], actor)
    finally:
        in_flight.end(journal.log, observation.call)
    if watch:
        journal.scan(Cause(run=journal.run, actor=actor, call=observation.call))
