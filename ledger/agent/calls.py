"""One call's way through the log: the gate, the action, the observation."""

from __future__ import annotations

import json
import os
from decimal import Decimal
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from ..base.errors import BadInput, CallDenied, CallHeld
from ..core.events import RUNTIME, ActionTaken, Actor, CallClaimed, CallGated, ObservationMade
from ..core.matching import Matcher
from ..core.rules.approvals import decide_claim
from ..core.rules.gates import Request, Ruling, decide_call, would_decide
from ..runs.journal import Journal
from ..store.codec import describe
from ..workspace.scan import Cause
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
        return sha256(json.dumps([run, tool, _canonical(arguments)], sort_keys=True).encode()).hexdigest()
    except RecursionError:
        raise BadInput("The arguments are nested too deeply. Pass plainer data.") from None


def _canonical(value: object) -> object:
    if isinstance(value, dict):
        return {name: _canonical(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return str(value) if isinstance(value, Decimal) else value


def request_for(journal: Journal, tool: str, arguments: Any, call: str | None = None) -> Request:
    mark = fingerprint(journal.digest_salt, tool, arguments)
    request = Request(call=call or new_call_id(), tool=tool, arguments=arguments, fingerprint=mark)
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
    journal: Journal, actor: Actor, action: ActionTaken, request: Request, *, watch: bool, claiming: str | None = None
) -> str:
    """Returns the call's id once it may run, with its action safely in the log."""
    if watch:
        journal.scan()
    request = evaluated(journal, request)
    with journal.refusals("gate", actor), journal.log.database:
        ruling = gate(journal, request, claiming=claiming, always_record=False)
        action = replace(action, call=ruling.call, gated=was_gated(journal, ruling.call))
        if ruling.decision == "allow":
            journal.record([action], actor)
        elif ruling.decision == "deny":
            journal.record([action, ObservationMade(call=ruling.call, status="denied", output=ruling.why)], actor)
    if ruling.decision != "allow":
        raise (CallHeld if ruling.decision == "hold" else CallDenied)(ruling.call, request.tool, ruling.why)
    return ruling.call


def finish(journal: Journal, actor: Actor, observation: ObservationMade, *, watch: bool) -> None:
    journal.record([observation], actor)
    if watch:
        journal.scan(Cause(run=journal.run, actor=actor, call=observation.call))
