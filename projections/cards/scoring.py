"""Builds the scorecard. It keeps apart what was produced, proved, left unknown, and safe to act on."""

from collections.abc import Iterator, Sequence

import msgspec

from runcard.ledger.base.phrases import listed
from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Handover, Recorded
from runcard.ledger.core.rules.evidence import flakiness, label, protected_changes
from runcard.ledger.core.rules.gates import Request, would_decide
from runcard.ledger.core.rules.lifecycle import lacking_cases
from runcard.ledger.core.rules.state import RunState

from ..audit import Audit
from ..moment import RunMoment
from ..run_view import RunView
from .rounds import rounds_of
from .scorecard import Baseline, Close, Control, NoteLine, Scorecard, StartingState, Task, Work
from .session import first_request
from .state import CheckLine, StateCard, card_at, held_call, verdict_line

_FALSE_ASSURANCES = ("unsupported_effect", "unsupported_value")


def scorecard_at(at: RunMoment, view: RunView) -> Scorecard:
    """`view` is of the run up to that moment."""
    state, card, contract, audit = at.state, card_at(at), at.state.contract, view.audit
    rounds = rounds_of(view)
    safe, why = _safety(at, audit)
    produced = audit.changed_files if audit and state.session else [path for each in rounds for path in each.changed]
    passing = (line for line in card.checks if line.result == "pass" and not (line.stale or line.overdue))
    return Scorecard(
        run=card.run,
        state=card.state,
        as_of=card.as_of,
        history=card.history,
        verdict=card.verdict,
        checks=card.checks,
        rounds_used=card.rounds_used,
        next_action=card.next_action,
        card=card,
        task=Task(
            goal=card.goal or next((turn.asked for turn in audit.turns if turn.asked), None) if audit else card.goal,
            request=None if card.goal else first_request(view),
            user=contract.user,
            owner=contract.owner,
            out_of_scope=contract.out_of_scope,
            lacking_cases=tuple(lacking_cases(contract)),
            after=state.started.after if state.started else None,
            reason=state.started.reason if state.started else None,
        ),
        control=Control(
            allowed_tools=contract.allowed_tools,
            gates=contract.gate,
            protect=contract.protect,
            authority=contract.authority,
            left_out=contract.left_out,
            challenge=contract.challenge,
        ),
        starting_state=_starting_state(state),
        work=_work(view),
        rounds=tuple(rounds) if state.started else (),
        verdicts=(*map(verdict_line, state.verdicts[:-1]), *filter(None, [card.verdict])),
        held_calls=tuple(held_call(hold, at.now_us) for hold in state.holds.values()),
        notes=(*_notes(view), *_ungated_calls(view)),
        close=_close(state, view.records),
        audit=audit,
        produced=tuple(dict.fromkeys(produced)),
        proved=() if at.unreadable else tuple(map(_proved, passing)),
        unknown=tuple(_unknown(state, card, audit)),
        safe_to_act=safe,
        safe_because=why,
    )


def _starting_state(state: RunState) -> StartingState:
    baselines = [(entry, entry.baseline.event) for entry in state.checks.values() if entry.baseline]
    results = tuple(Baseline(entry.check.id, label(entry), event.result, event.actual) for entry, event in baselines)
    tree = state.started.tree if state.started else None
    return StartingState(tree=tree, baseline=state.contract.baseline, results=results)


def _work(view: RunView) -> Work:
    described = view.described
    return Work(
        agent=described.agent,
        model=described.model,
        tool_calls=view.state.spent.tool_calls,
        subagents=len({r.event.subagent for r in view.own if isinstance(r.event, ev.Step)} - {None}),
        input_tokens=described.input_tokens,
        output_tokens=described.output_tokens,
        cost_usd=described.cost_usd,
    )


def _notes(view: RunView) -> Iterator[NoteLine]:
    is_task = is_closed = False
    for record in view.records:
        text = None
        match event := record.event:
            case ev.RunStarted():
                is_task = bool(event.contract and event.contract.goal)
            case ev.RunClosed():
                is_closed = True
            case ev.RequestRefused():
                text = event.message or f"Refused by the rule '{event.rule}'."
            case ev.CheckDropped():
                text = _because(f"Dropped the check {event.check}", event.reason)
            case ev.ContractAdopted():
                text = _because("Amended the contract", event.reason) if is_task else "The project's checks changed."
            case ev.TreeQuarantined():
                text = _because(f"Quarantined the tree {event.tree[7:19]} as non-canonical", event.reason)
            case ev.TreeReleased():
                text = _because(f"Released the tree {event.tree[7:19]}", event.reason)
            case ev.CallGated(decision="deny"):
                text = f"Denied a call of {event.tool}: {event.why}."
            case ev.ActionTaken(gated=False) if is_closed:
                text = f"{event.tool} was called after the run had closed."
            case ev.RunAnnotated():
                text = event.note
        if text:
            yield NoteLine(record.seq, record.actor, text)


def _ungated_calls(view: RunView) -> Iterator[NoteLine]:
    """An action that broke the rules still happened, so it is recorded, and flagged here."""
    stopped: dict[str, str] = {}
    denied = {r.event.call for r in view.own if isinstance(r.event, ev.ObservationMade) and r.event.status == "denied"}
    for record, state in view.states(before=True):
        event = record.event
        if isinstance(event, ev.CallGated) and event.decision != "allow":
            stopped[event.call] = event.decision
        elif isinstance(event, ev.CallClaimed):
            stopped.pop(event.call, None)
        elif isinstance(event, ev.ActionTaken) and event.call not in denied:
            request = Request(call=event.call, tool=event.tool, arguments=event.arguments, fingerprint="")
            if said := stopped.get(event.call):
                yield NoteLine(record.seq, record.actor, f"{event.tool} ran, though the gate said {said}.")
            elif not event.gated and (ruling := would_decide(state, request)).decision != "allow":
                yield NoteLine(record.seq, record.actor, f"{event.tool} ran without asking the gate: {ruling.why}.")


def _because(act: str, reason: str | None) -> str:
    return f"{act}: {reason}" if reason else f"{act}."


def _close(state: RunState, records: Sequence[Recorded]) -> Close | None:
    if (closed := state.closed) is None:
        return None
    parts = msgspec.structs.asdict(Handover())
    closer = next(record for record in records if isinstance(record.event, ev.RunClosed))
    for event in (record.event for record in records):
        if isinstance(event, ev.RunClosed | ev.RunAnnotated) and event.handover:
            parts |= {name: text for name, text in msgspec.structs.asdict(event.handover).items() if text}
    return Close(
        seq=closer.seq, by=closer.actor, verdict=closed.verdict, cause=closed.cause, reason=closed.reason, **parts
    )


def _proved(line: CheckLine) -> str:
    how = line.actual if line.basis == "observed" else f"judged by {line.by}"
    return f"{line.done or line.label} ({how})" if how else line.done or line.label


def _unknown(state: RunState, card: StateCard, audit: Audit | None) -> list[str]:
    unknown = []
    for line in card.checks:
        name = line.done or line.label
        if line.deferred_to and (line.result != "pass" or line.stale):
            unknown.append(f"{name}: deferred to {line.deferred_to}")
        elif line.stale:
            unknown.append(f"{name}: not checked since the files changed")
        elif line.overdue:
            unknown.append(f"{name}: it was due for a recheck at {line.recheck_at}")
        elif line.flaky:
            unknown.append(f"{name}: flaky; {flakiness(line.flaky)}")
        elif line.result == "time_sensitive":
            unknown.append(f"{name}: time-sensitive; {line.recheck_owner} rechecks at {line.recheck_at}")
        elif line.result in ("unknown", "not_measured"):
            unknown.append(f"{name}: {line.actual or 'not measured'}")
    tools = {held.call: held.tool for held in card.waiting if held.status == "unknown"}
    tools |= {each.call: each.tool for each in card.unfinished}
    unknown += [f"Whether {tool} (call {call}) took effect" for call, tool in tools.items()]
    unknown += [f"Whether {listed(card.unreadable)} changed"] if card.unreadable else []
    unknown += [f"Whatever lies behind the links {listed(card.not_covered)}"] if card.not_covered else []
    if protected := protected_changes(state):
        unknown.append(f"Whether the owner accepts the changes to {listed(protected)}")
    return [*unknown, *card.open_questions, *(audit.doubts if audit and state.session else ())]


def _safety(at: RunMoment, audit: Audit | None) -> tuple[bool, str]:
    if at.state.session:
        return False, "runcard ran no check. The agent's own test runs are evidence, not a verdict."
    said = at.answer
    false = [each for each in audit.findings if each.kind in _FALSE_ASSURANCES] if audit else []
    if said and false:
        return False, f"The checks passed, but what the agent said is not supported: {false[0].message}"
    return bool(said), said.reason
