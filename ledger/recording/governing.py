"""Holds a hooked call to the workspace's contract and to the kill switch, before it runs."""

from __future__ import annotations

import os
from collections.abc import Iterator
from hashlib import sha256
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..base.files import read_small
from ..base.ids import private_workspace
from ..base.text import mentions
from ..clients.protocol import OUR_VOICE
from ..core.events import RUNTIME, ActionTaken, ContractAdopted, ObservationMade, UsageReported
from ..core.rules.state import Spending
from ..core.rules.usage import add_usage
from ..runs.lookup import current_run, latest_tasks
from ..store.codec import Draft
from ..store.log import Log
from ..transcripts.values import first_text, mapping
from ..workspace.locate import Workspace, counterpart
from .session import Session

if TYPE_CHECKING:
    from ..core.contract.model import Contract
    from ..core.rules.gates import Request
    from ..runs.journal import Journal

_TASKS_CONSIDERED = 8


def task_in_force(log: Log, workspace: Workspace, since: int) -> Journal | None:
    """The open task; or one that was stopped, or that ran out after the event `since`, until another run starts."""
    if log.latest(["run.closed"], workspace.id):
        from ..runs.journal import Journal

        current = Journal(log, run) if (run := current_run(log, workspace.id)) else None
        if current and (closed := current.state().closed) and current.state().halted:
            closed_seq = log.by_kind("run.closed", workspace=workspace.id, run=run).first()
            if closed.verdict == "blocked" or (closed_seq > since and not current.state().is_follow_up):
                return current
    return next((task for task in _recent_tasks(log, workspace) if not task.state().closed), None)


def _recent_tasks(log: Log, workspace: Workspace) -> Iterator[Journal]:
    """The latest first."""
    for run in latest_tasks(log, workspace.id, _TASKS_CONSIDERED):
        from ..runs.journal import Journal

        yield Journal(log, run)


def _lingering_denial(session: Session, action: ActionTaken, in_force: Journal | None) -> str | None:
    """A task's gates outlast a newer task and a close without a PASS, or the agent could lift them by either."""
    for number, task in enumerate(_recent_tasks(session.log, session.workspace)):
        state = task.state()
        is_superseded = state.phase == "done" or (state.closed and number) or (state.started and state.started.keyed)
        if is_superseded or (in_force and task.run == in_force.run):
            continue
        from ..core.rules.gates import would_decide

        request = request_of(state.contract, session.workspace, action, session.run)
        ruling = would_decide(state, request)
        twin = in_force and in_force.state().contract.gate == state.contract.gate and ruling.decision == "hold"
        if ruling.decision != "allow" and not twin:
            return (
                f"{OUR_VOICE}this call is denied: in the unfinished task of run {task.run[:8]}, {ruling.why}. "
                "Ask its owner to close it and start the next."
            )
    return None


def is_stopped(log: Log, workspace: Workspace, session: str) -> bool:
    return bool(log.by_kind("run.closed", workspace=(workspace.id, private_workspace(session)), run=session).count())


def denial(session: Session, action: ActionTaken, *, project_gates: bool = True) -> str | None:
    """Why the call may not run. A held call is denied too, since clients do not agree on how to ask a person."""
    log, workspace = session.log, session.workspace
    if is_stopped(log, workspace, session.run):
        return f"{OUR_VOICE}this session was stopped, and its calls are denied. Tell the user, and stop."
    if _is_a_persons_decision(as_gated(action)):
        return f"{OUR_VOICE}that is a checker's or the owner's decision. Ask the user to run the command themselves."
    journal = task_in_force(log, workspace, session.opened_seq)
    if journal is None and project_gates:
        journal = _under_project_gates(session)
    if lingering := _lingering_denial(session, action, journal):
        return lingering
    if journal is None:
        return None
    from ..agent.calls import fingerprint_in, gate

    contract = journal.state().contract
    session.gates_itself = journal.run == session.run
    if contract.budget.tokens is not None:
        session.import_transcript()
        charge_usage(session, journal)
    from_session = None if session.gates_itself else session.run
    request = request_of(contract, workspace, action, from_session)
    request = replace(request, fingerprint=fingerprint_in(journal, action.tool, request.arguments))
    ruling = gate(journal, request, hooked=f"{session.run}:{action.call}")
    if ruling.decision == "hold":
        return (
            f"{OUR_VOICE}this call is held for approval ({ruling.why}). Ask the user to run "
            f"`runcard approve {ruling.call} --as {contract.owner or 'NAME'}`, then make exactly the same call again."
        )
    if ruling.decision == "deny":
        closed = " Only its owner can start another. Tell the user, and stop." if journal.state().closed else ""
        return f"{OUR_VOICE}this call is denied: {ruling.why}.{closed}"
    return None


def as_gated(action: ActionTaken) -> ActionTaken:
    """Gates also see a shell or an editor that an MCP server offers, and what is typed into a running shell."""
    if action.effect == "poll":
        typed = first_text(mapping(action.arguments), "input", "chars")
        return replace(action, effect="shell", command=typed) if any(map(str.isalpha, typed)) else action
    if action.effect != "other":
        return action
    from ..importers.generic.tools import use_by_last_words

    use = use_by_last_words(action.tool, action.arguments)
    return replace(action, effect=use.effect, command=use.command, edits=use.edits) if use else action


def request_of(contract: Contract, workspace: Workspace, action: ActionTaken, session: str | None) -> Request:
    from ..agent.calls import new_call_id
    from ..agent.shell import as_client_call
    from ..core.rules.gates import Request

    def relative(path: str) -> str:
        whole = os.path.join(action.cwd or "", path)
        return counterpart(workspace, whole).gated_path(whole)

    given = Request(call=new_call_id(), tool=action.tool, arguments=action.arguments, fingerprint="", session=session)
    return as_client_call(contract, given, as_gated(action), relative)


def _is_a_persons_decision(action: ActionTaken) -> bool:
    """It stops an agent that follows a hint meant for a person. Only a key stops one that is determined."""
    text = action.command or ""
    if "runcard" not in text or not ("--as" in text or "--accept" in text):
        return False
    from ..shell.listing import simple_commands

    for command in simple_commands(text) or ():
        words = command.partition(" -- ")[0].replace("=", " ").split()
        is_ours = words[0] == "runcard" or "runcard.cli" in words[:3]
        if is_ours and not {"--as", "--accept"}.isdisjoint(words):
            return True
    return False


def may_govern(project_text: bytes) -> bool:
    """A search for words, which spares most hooks from parsing TOML."""
    return mentions(project_text, b"gate", b"budget", b"allowed_tools")


def _under_project_gates(session: Session) -> Journal | None:
    """The gates and budgets of a runcard.toml without a goal apply to each session by itself."""
    text = read_small(session.workspace.project_file)
    if not may_govern(text):
        return None
    from ..runs.journal import Journal

    journal, version = Journal(session.log, session.run), f"sha256:{sha256(text).hexdigest()}"
    if journal.state().contract_path != version:
        from ..core.contract.parse import parse_contract

        contract = parse_contract(text, session.workspace.project_file)
        journal.record([ContractAdopted(contract=None if contract.goal else contract, contract_path=version)], RUNTIME)
    return journal if journal.state().contract.governs_calls else None


def charge_usage(session: Session, journal: Journal) -> None:
    """Tells the task what this session has used since the task began. Each report replaces the last."""
    if journal.run == session.run or journal.state().closed:
        return
    turns = {}
    for record in session.log.find(run=session.run, kind="usage.reported").records():
        if isinstance(record.event, UsageReported) and (record.occurred_us or 0) >= journal.state().started_us:
            turns[record.event.subagent, record.event.turn or record.seq] = record.event
    if not turns:
        return
    spent = Spending()
    for turn in turns.values():
        add_usage(spent, turn)
    used = [spent.input_tokens or 0, spent.output_tokens or 0]
    key = f"usage:{session.run}:{used}"
    report = UsageReported(
        subagent=session.run,
        turn=session.run,
        input_tokens=used[0],
        output_tokens=used[1],
        cached_tokens=spent.total("cached_tokens"),
    )
    if spent.total("output_tokens") is None:
        report = replace(report, output_tokens=None, output_tokens_at_least=used[1])
        key += ":at least"
    session.log.append([journal.draft(report, session.agent, key)])


def report_result(session: Session, seen: ObservationMade) -> None:
    """An approved call has its result in the session. The run that held it hears of that too."""
    claims = session.log.by_kind("call.claimed", workspace=session.workspace.id, key=f"claim:{session.run}:{seen.call}")
    for run, held in claims.rows("run", "$.call"):
        result = ObservationMade(call=held, status=seen.status, exit_code=seen.exit_code)
        session.log.append([Draft(result, run, None, session.agent, f"result:{held}", session.log.clock())])
