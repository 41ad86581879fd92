"""Runs a policy against what a recorded run observed, so that an incident becomes a regression test."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.agent.arguments import Signature
from runcard.ledger.agent.calls import plain
from runcard.ledger.base.errors import BadInput, InvalidArguments
from runcard.ledger.base.phrases import SHORT_ID, count
from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Recorded
from runcard.ledger.core.matching import REDACTED
from runcard.ledger.core.rules.evolve import evolve
from runcard.ledger.core.rules.guidance import next_action
from runcard.ledger.core.rules.state import RunState
from runcard.ledger.loop.driver import Tools, observed_in
from runcard.ledger.loop.stages import Act, Finish, Observed, Perception
from runcard.ledger.run import Run, journal_of
from runcard.ledger.store.codec import encode
from runcard.ledger.store.log import Log

from ..diff.fields import Field, contrast, differences
from ..render.document import Cell, Document, Section, View, labelled, one_line, toned
from ..run_view import RunView
from ..timeline import calls


class PolicyReplay(View, frozen=True, kw_only=True):
    """True only if the policy is known to have made every recorded decision."""

    run: str
    outcome: Literal["same", "different", "unknown"]
    matched: int  # Decisions that were the same, before the one that was not.
    seq: int | None = None  # Of that one.
    recorded: Act | Finish | None = None
    chosen: Act | Finish | None = None
    fields: tuple[Field, ...] = ()
    why: str | None = None  # For `unknown`.

    def __bool__(self) -> bool:
        return self.outcome == "same"

    def _document(self) -> Document:
        rows: list[list[Cell]] = [
            ["Outcome", toned(self.outcome, f"{self.outcome}, after {count(self.matched, 'equal decision')}")],
            *labelled("Why", [self.why]),
            *labelled(f"At #{self.seq}", [_described(self.recorded)]),
            *labelled("The policy", [_described(self.chosen)]),
            *labelled("Arguments", map(contrast, self.fields)),
        ]
        return Document(f"A policy against run {self.run[:SHORT_ID]}", None, [Section(None, rows)])


def _described(decision: Act | Finish | None) -> str | None:
    if isinstance(decision, Act):
        return one_line(f"{decision.tool} {encode(decision.arguments).decode()}")
    if isinstance(decision, Finish):
        return one_line(f"finish: {decision.message}")
    return None


class _Turn(Struct, frozen=True):
    """A moment at which the agent decided."""

    seq: int
    perception: Perception
    decision: Act | Finish
    doubt: str | None  # What the record has lost, up to and including this decision.


def replay_policy(run: Run, policy: Callable[[Perception], Act | Finish], tools: Tools | None = None) -> PolicyReplay:
    """Asks `policy` at each point where the run's agent decided, and stops at the first different action.

    No tool is called, and nothing is recorded. The words of a final message are not compared. Give the `tools` of
    `run_loop` if the policy reads their names, or leaves out arguments that have defaults.
    """
    log = journal_of(run).log
    signatures = {} if tools is None else _signatures(tools)
    made: dict[int, Act | Finish] = {}
    doubt = None
    for turn in _turns(log, run.id, made):
        perception = turn.perception
        if signatures:
            perception = replace(perception, tools=tuple(signatures))
        chosen = _require_decision(policy(perception))
        doubt = turn.doubt
        fields: tuple[Field, ...] = ()
        is_same = type(chosen) is type(turn.decision)
        if isinstance(chosen, Act) and isinstance(turn.decision, Act):
            if chosen.tool == turn.decision.tool:
                fields = tuple(differences(turn.decision.arguments, _as_stored(log, chosen, signatures)))
            is_same = chosen.tool == turn.decision.tool and not fields
        if not is_same:
            return PolicyReplay(
                run=run.id,
                outcome="unknown" if doubt else "different",
                matched=len(made),
                seq=turn.seq,
                recorded=turn.decision,
                chosen=chosen,
                fields=fields,
                why=doubt,
            )
        made[turn.seq] = chosen
    if not made:
        doubt = "the run has no decision to compare"
    return PolicyReplay(run=run.id, outcome="unknown" if doubt else "same", matched=len(made), why=doubt)


def _require_decision(returned: object) -> Act | Finish:
    if isinstance(returned, Act | Finish):
        return returned
    if inspect.iscoroutine(returned):
        returned.close()
        raise BadInput("The policy is async. Pass `lambda seen: asyncio.run(policy(seen))`.")
    raise BadInput(f"The policy returned {type(returned).__name__}. Have it return an Act or a Finish.")


def _signatures(tools: Tools) -> dict[str, Signature]:
    if not isinstance(tools, Mapping):
        tools = {_name_of(tool): tool for tool in tools}
    return {name: Signature(function, name) for name, function in tools.items()}


def _name_of(tool: object) -> str:
    function = getattr(tool, "func", tool)  # A `functools.partial` has no name of its own.
    return getattr(function, "__name__", type(tool).__name__)


def _as_stored(log: Log, act: Act, signatures: Mapping[str, Signature]) -> Any:
    arguments = act.arguments
    signature = signatures.get(act.tool)
    if signature and isinstance(arguments, Mapping):
        with suppress(InvalidArguments):  # The loop records such a call as it was given.
            arguments = signature.named(signature.bind((), arguments))
    return log.redactor.value(msgspec.json.decode(encode(plain(arguments))))


def _turns(log: Log, run: str, chosen: Mapping[int, Act | Finish]) -> Iterator[_Turn]:
    """Rebuilds each perception as the loop builds it.

    The caller adds the policy's decision to `chosen` after each turn, so that later perceptions show its own wording.
    """
    records = [record for record in RunView(log, run).replay_order if getattr(record.event, "subagent", None) is None]
    made = {call.action.call: call for call in calls(records)}
    erased = set(log.find(run=run, erased=True).seqs())
    names = _tool_names(records)
    finals = _final_messages(records)
    state = RunState(run=run)
    history: list[Observed] = []
    prompt = None
    doubt = None
    advice = None  # The next action, as the agent saw it when it decided.
    finish = None  # The last decision, if that was to finish.
    for record in records:
        event = record.event
        decision = _decision_in(record, finals, state)
        doubt = doubt or _loss_in(record, erased)
        if decision or isinstance(event, ev.CallGated | ev.CallClaimed):  # The policy was asked before the gate.
            advice = advice or next_action(state, record.recorded_us)
        if decision:
            goal = state.contract.goal
            seen = Perception(goal=goal, prompt=prompt, tools=names, history=tuple(history), next_action=advice)
            yield _Turn(record.seq, seen, decision, doubt)
            decision = chosen[record.seq]
            advice = None
            finish = decision if isinstance(decision, Finish) else None
        evolve(state, record)
        if isinstance(event, ev.ActionTaken) and decision:
            call = made[event.call]
            result = None
            if call.status:
                result = ev.ObservationMade(call=event.call, status=call.status, output=call.output)
            history.append(replace(observed_in(event, result), decision=decision))
        elif isinstance(event, ev.VerdictGiven) and event.value == "revise" and finish:
            history.append(Observed(finish, "revise", next_action(state, record.recorded_us)))
        elif isinstance(event, ev.MessageSent) and event.speaker == "user":
            prompt = event.text
        if isinstance(event, ev.RunStopped):  # A loop that resumes reads only the calls back from the log.
            history = [observed for observed in history if isinstance(observed.decision, Act)]
            finish = None


def _tool_names(records: list[Recorded]) -> tuple[str, ...]:
    names = [record.event.tool for record in records if isinstance(record.event, ev.ActionTaken | ev.CallGated)]
    return tuple(dict.fromkeys(names))


def _loss_in(record: Recorded, erased: set[int]) -> str | None:
    event = record.event
    if not isinstance(event, ev.Step):
        return None
    if record.seq in erased:
        return f"the text of #{record.seq} was erased"
    if REDACTED.encode() in encode(event):
        return f"the text of #{record.seq} was redacted"
    if isinstance(event, ev.ActionTaken) and not isinstance(event.arguments, Mapping):
        return f"#{record.seq} has no named arguments"
    return None


def _decision_in(record: Recorded, finals: set[int], state: RunState) -> Act | Finish | None:
    event = record.event
    # A held call has no action. In a session, the client records one all the same.
    is_held = isinstance(event, ev.CallGated) and event.decision == "hold" and not (event.session or state.session)
    if isinstance(event, ev.ActionTaken) or (isinstance(event, ev.CallGated) and is_held):
        arguments = event.arguments if isinstance(event.arguments, Mapping) else {}
        return Act(event.tool, arguments)
    if isinstance(event, ev.MessageSent) and record.seq in finals:
        return Finish(event.text or "")
    return None


def _final_messages(records: list[Recorded]) -> set[int]:
    """The seqs of the messages that ended the agent's turn, unlike its remarks on the way to a call."""
    finals = set()
    is_over = True  # Going backwards: the agent does nothing more in this turn.
    for record in reversed(records):
        event = record.event
        speaker = event.speaker if isinstance(event, ev.MessageSent) else None
        if speaker == "agent" and is_over:
            finals.add(record.seq)
        if speaker == "agent" or isinstance(event, ev.ActionTaken | ev.CallGated):
            is_over = False
        elif speaker == "user" or isinstance(event, ev.VerdictGiven | ev.RunStopped):
            is_over = True
    return finals
