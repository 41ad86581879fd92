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
from ..forensics.causes import causes_for_run
from ..moment import RunMoment
from ..run_view import RunView
from .exercised import left_unknown_by, proved_by
from .rounds import Round, rounds_of
from .scorecard import Baseline, Close, Control, NoteLine, Scorecard, StartingState, Task, Work
from .session import first_request, session_of
from .state import CheckLine, StateCard, card_at, held_call, verdict_line
from .story import Story, story_of

_FALSE_ASSURANCES = ("unsupported_effect", "unsupported_value")


def scorecard_at(at: RunMoment, view: RunView) -> Scorecard:
    """`view` is of the run up to that moment."""
    state = at.state
    contract = state.contract
    card = card_at(at)
    audit = view.audit
    rounds = rounds_of(view)
    story = story_of(view, session_of(view)) if state.session and audit else None
    safe, why = _safety(at, audit, story)
    verdicts = [verdict_line(verdict) for verdict in state.verdicts[:-1]]
    if card.verdict:
        verdicts.append(card.verdict)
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
        task=_task(state, card.goal, view),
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
        verdicts=tuple(verdicts),
        held_calls=tuple(held_call(hold, at.now_us) for hold in state.holds.values()),
        notes=(*_notes(view), *_ungated_calls(view)),
        close=_close(state, view.records),
        audit=audit,
        story=story,
        causes=tuple(causes_for_run(view.log, view.run, state.workspace, at.seq)),
        produced=_produced(state, rounds, audit),
        proved=_proved(card),
        unknown=tuple(_unknown(state, card, audit)),
        safe_to_act=safe,
        safe_because=why,
    )


def _task(state: RunState, goal: str | None, view: RunView) -> Task:
    """A run without a goal takes it from the user's first request."""
    request = None
    if not goal and view.audit:
        goal = next((turn.asked for turn in view.audit.turns if turn.asked), None)
        request = first_request(view)
    contract = state.contract
    started = state.started or ev.RunStarted()
    return Task(
        goal=goal,
        request=request,
        user=contract.user,
        owner=contract.owner,
        out_of_scope=contract.out_of_scope,
        lacking_cases=tuple(lacking_cases(contract)),
        after=started.after,
        reason=started.reason,
    )


def _produced(state: RunState, rounds: list[Round], audit: Audit | None) -> tuple[str, ...]:
    paths: list[str] = []
    if audit and state.session:
        paths += audit.changed_files
    else:
        for round_ in rounds:
            paths += round_.changed
    return tuple(dict.fromkeys(paths))


def _starting_state(state: RunState) -> StartingState:
    results = []
    for entry in state.checks.values():
        if entry.baseline:
            event = entry.baseline.event
            results.append(Baseline(entry.check.id, label(entry), event.result, event.actual))
    tree = state.started.tree if state.started else None
    return StartingState(tree=tree, baseline=state.contract.baseline, results=tuple(results))


def _work(view: RunView) -> Work:
    described = view.described
    subagents = {record.event.subagent for record in view.own if isinstance(record.event, ev.Step)}
    return Work(
        agent=described.agent,
        model=described.model,
        tool_calls=view.state.spent.tool_calls,
        subagents=len(subagents - {None}),
        input_tokens=described.input_tokens,
        output_tokens=described.output_tokens,
        cost_usd=described.cost_usd,
    )


def _notes(view: RunView) -> Iterator[NoteLine]:
    is_task = False
    is_closed = False
    for record in view.records:
        text = None
        event = record.event
        match event:
            case ev.RunStarted():
                is_task = bool(event.contract and event.contract.goal)
            case ev.RunClosed():
                is_closed = True
            case ev.RequestRefused():
                text = event.message or f"Refused by the rule '{event.rule}'."
            case ev.CheckDropped():
                text = _because(f"Dropped the check {event.check}", event.reason)
            case ev.ContractAdopted() if is_task:
                text = _because("Amended the contract", event.reason)
            case ev.ContractAdopted():
                text = "The project's checks changed."
            case ev.TreeQuarantined():
                text = _because(f"Quarantined the tree {event.tree[7:19]} as non-canonical", event.reason)
            case ev.TreeReleased():
                text = _because(f"Released the tree {event.tree[7:19]}", event.reason)
            case ev.CallGated(decision="deny"):
                text = f"Denied a call of {event.tool}: {event.why}."
            case ev.ActionTaken(gated=False) if is_closed:
                text = f"{event.tool} was called after the run had closed."
            case ev.RunStopped(by_error=True):
                text = _because("Stopped on an error", event.reason)
            case ev.RunAnnotated():
                text = event.note
        if text:
            yield NoteLine(record.seq, record.actor, text)


def _ungated_calls(view: RunView) -> Iterator[NoteLine]:
    """Notes on the calls that ran although the gate stopped them, or would have if it had been asked."""
    decisions: dict[str, str] = {}  # For each call that the gate stopped.
    denied = _denied_calls(view)
    for record, state in view.states(before=True):
        event = record.event
        if isinstance(event, ev.CallGated) and event.decision != "allow":
            decisions[event.call] = event.decision
        elif isinstance(event, ev.CallClaimed):
            decisions.pop(event.call, None)
        elif isinstance(event, ev.ActionTaken) and event.call not in denied:
            text = _gate_breach(state, event, decisions.get(event.call))
            if text:
                yield NoteLine(record.seq, record.actor, text)


def _denied_calls(view: RunView) -> set[str]:
    denied = set()
    for record in view.own:
        if isinstance(record.event, ev.ObservationMade) and record.event.status == "denied":
            denied.add(record.event.call)
    return denied


def _gate_breach(state: RunState, action: ev.ActionTaken, decision: str | None) -> str | None:
    if decision:
        return f"{action.tool} ran, though the gate said {decision}."
    if action.gated:
        return None
    request = Request(call=action.call, tool=action.tool, arguments=action.arguments, fingerprint="")
    ruling = would_decide(state, request)
    if ruling.decision == "allow":
        return None
    return f"{action.tool} ran without asking the gate: {ruling.why}."


def _because(act: str, reason: str | None) -> str:
    if reason:
        return f"{act}: {reason}"
    return f"{act}."


def _close(state: RunState, records: Sequence[Recorded]) -> Close | None:
    closed = state.closed
    if closed is None:
        return None
    closer = next(record for record in records if isinstance(record.event, ev.RunClosed))
    handover = _latest_handover(records)
    return Close(
        seq=closer.seq, by=closer.actor, verdict=closed.verdict, cause=closed.cause, reason=closed.reason, **handover
    )


def _latest_handover(records: Sequence[Recorded]) -> dict[str, str | None]:
    """Each field of the handover, as it was last filled in."""
    fields = msgspec.structs.asdict(Handover())
    for record in records:
        event = record.event
        if isinstance(event, ev.RunClosed | ev.RunAnnotated) and event.handover:
            given = msgspec.structs.asdict(event.handover)
            fields |= {name: text for name, text in given.items() if text}
    return fields


def _proved(card: StateCard) -> tuple[str, ...]:
    if card.unreadable:
        return ()
    proved = []
    for line in card.checks:
        if line.result == "pass" and not (line.stale or line.overdue):
            proved.append(_proof(line))
    if card.against and card.against.standing == "valid":
        proved += proved_by(card.against.lines or (), card.against.mutants or ())
    return tuple(proved)


def _proof(line: CheckLine) -> str:
    name = line.done or line.label
    if line.basis != "observed":
        return f"{name} (judged by {line.by})"
    if line.actual:
        return f"{name} ({line.actual})"
    return name


def _unknown(state: RunState, card: StateCard, audit: Audit | None) -> list[str]:
    unknown = []
    for line in card.checks:
        if doubt := _doubt_about(line):
            unknown.append(f"{line.done or line.label}: {doubt}")

    tools = {held.call: held.tool for held in card.waiting if held.status == "unknown"}
    for unfinished in card.unfinished:
        tools[unfinished.call] = unfinished.tool
    for call, tool in tools.items():
        unknown.append(f"Whether {tool} (call {call}) took effect")

    if card.unreadable:
        unknown.append(f"Whether {listed(card.unreadable)} changed")
    if card.not_covered:
        unknown.append(f"Whatever lies behind the links {listed(card.not_covered)}")
    if protected := protected_changes(state):
        unknown.append(f"Whether the owner accepts the changes to {listed(protected)}")
    if card.against and card.against.standing == "valid":
        unknown += left_unknown_by(card.against.lines or (), card.against.mutants or (), card.against.new_tests)
    unknown += card.open_questions
    if audit and state.session:
        unknown += audit.doubts
    return unknown


def _doubt_about(line: CheckLine) -> str | None:
    if line.deferred_to and (line.result != "pass" or line.stale):
        return f"deferred to {line.deferred_to}"
    if line.stale:
        return "not checked since the files changed"
    if line.overdue:
        return f"it was due for a recheck at {line.recheck_at}"
    if line.flaky:
        return f"flaky; {flakiness(line.flaky)}"
    if line.result == "time_sensitive":
        return f"time-sensitive; {line.recheck_owner} rechecks at {line.recheck_at}"
    if line.result in ("unknown", "not_measured"):
        return line.actual or "not measured"
    return None


def _safety(at: RunMoment, audit: Audit | None, story: Story | None) -> tuple[bool, str]:
    """Whether the run's result is safe to act on, and why."""
    if story and story.checks:
        last = story.checks[-1]
        ending = {"passed": "passed", "failed": "failed"}.get(last.what, "had no result")
        return (
            False,
            f"The last check that it ran {ending}, at #{last.seq}. `runcard passed` says where the files stand now.",
        )
    if at.state.session:
        return False, "runcard ran no check. The agent's own test runs are evidence, not a verdict."
    has_passed = bool(at.answer)
    if has_passed and audit:
        for finding in audit.findings:
            if finding.kind in _FALSE_ASSURANCES:
                return False, f"The checks passed, but what the agent said is not supported: {finding.message}"
    return has_passed, at.answer.reason
