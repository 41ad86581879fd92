"""Holds a hooked call to the workspace's contract and to the kill switch, before it runs."""

from __future__ import annotations

import os
from hashlib import sha256
from typing import TYPE_CHECKING

from ..events import RUNTIME, ActionTaken, ContractAdopted, ObservationMade, UsageReported
from ..ids import private_workspace
from ..store.codec import Draft
from ..store.log import Log
from ..store.schema import BY_KIND, LAST_TASK
from ..workspace import git
from ..workspace.locate import Workspace
from .session import OUR_VOICE, Session

if TYPE_CHECKING:
    from ..contract.model import Contract
    from ..journal import Journal
    from ..rules.gates import Request

_CLOSED = f"SELECT seq {BY_KIND} AND kind = 'run.closed' AND workspace IN (?, ?) AND run = ?"
_JUSTIFICATIONS = ("description", "justification", "instruction")  # A retry words these afresh.
_OWNERS_COMMANDS = ("approve", "amend", "close")


def task_in_force(log: Log, workspace: Workspace, since: int) -> Journal | None:
    """The open task; or one that was stopped, or that ran out after the event `since`, until another run starts."""
    rows = log.database.rows(LAST_TASK, (workspace.id,))
    ended = log.latest(["run.closed"], workspace.id)
    if not rows and not ended:
        return None
    from ..history import current_run
    from ..journal import Journal

    task = Journal(log, rows[0][0]) if rows else None
    if task and not task.state().closed:
        return task
    if (current := current_run(log, workspace.id)) is None:
        return None
    journal = task if task and task.run == current else Journal(log, current)
    state = journal.state()
    if not (state.closed and state.halted):
        return None
    ((closed_seq,),) = log.database.rows(_CLOSED, (workspace.id, workspace.id, current))
    return journal if state.closed.verdict == "blocked" or closed_seq > since else None


def is_stopped(log: Log, workspace: Workspace, session: str) -> bool:
    return bool(log.database.rows(_CLOSED, (workspace.id, private_workspace(session), session)))


def denial(session: Session, action: ActionTaken) -> str | None:
    """Why the call may not run. A held call is denied too, since clients do not agree on how to ask a person."""
    log, workspace = session.log, session.workspace
    if is_stopped(log, workspace, session.run):
        return f"{OUR_VOICE}this session was stopped, and its calls are denied. Tell the user, and stop."
    journal = task_in_force(log, workspace, session.opened_seq) or _under_project_gates(session)
    if journal is None:
        return None
    from ..agent.calls import gate

    contract, session.gates_itself = journal.state().contract, journal.run == session.run
    if _acts_as_owner(contract, action):
        return f"{OUR_VOICE}that is the owner's decision. Ask the user to run the command themselves."
    if contract.budget.tokens is not None:
        session.import_transcript()
        charge_usage(session, journal)
    request = request_of(contract, journal.run, workspace, action, None if journal.run == session.run else session.run)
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


def request_of(contract: Contract, run: str, workspace: Workspace, action: ActionTaken, session: str | None) -> Request:
    """A gate knows any client's tools as `shell`, `edit`, `read` and `search`, and each file as `path`."""
    from ..agent.calls import fingerprint, new_call_id
    from ..agent.shell import as_shell_call
    from ..rules.gates import Request

    known = action.effect in ("shell", "edit", "read", "search")
    arguments = {name: value for name, value in action.arguments.items() if not (known and name in _JUSTIFICATIONS)}
    named = [*(action.paths or ()), *(path for edit in action.edits or () for path in (edit.path, edit.to) if path)]
    paths = [os.path.relpath(os.path.realpath(os.path.join(action.cwd or "", path)), workspace.root) for path in named]
    request = Request(
        call=new_call_id(),
        tool=action.tool,
        arguments=arguments,
        fingerprint=fingerprint(run, action.tool, arguments),
        readings=[{**arguments, "path": path} for path in dict.fromkeys(paths)],
        aliases=(action.effect,) if known else (),
        session=session,
    )
    return as_shell_call(contract, request) if action.effect == "shell" else request


def _acts_as_owner(contract: Contract, action: ActionTaken) -> bool:
    """It stops an agent that follows a hint meant for the owner. Only a key stops one that is determined."""
    if not action.command or "runcard" not in action.command or "--as" not in action.command:
        return False
    from ..shell.listing import simple_commands

    for words in (
        command.replace("--as=", "--as ").casefold().split() for command in simple_commands(action.command) or ()
    ):
        if (words[0] == "runcard" or "runcard.cli" in words[:3]) and "--as" in words[:-1]:
            name = words[words.index("--as") + 1].strip("'")
            if name == (contract.owner or "").casefold() or not set(words).isdisjoint(_OWNERS_COMMANDS):
                return True
    return False


def may_govern(project_text: bytes) -> bool:
    """A look at the bytes, which spares most hooks from parsing TOML."""
    return any(word in project_text.replace(b"\0", b"") for word in (b"gate", b"budget", b"allowed_tools"))


def _under_project_gates(session: Session) -> Journal | None:
    """The gates and budgets of a runcard.toml without a goal apply to each session by itself."""
    text = git.read(os.fsencode(session.workspace.project_file))
    if not may_govern(text):
        return None
    from ..journal import Journal

    journal, version = Journal(session.log, session.run), f"sha256:{sha256(text).hexdigest()}"
    if journal.state().contract_path != version:
        from ..contract.parse import parse_contract

        contract = parse_contract(text, session.workspace.project_file)
        journal.record([ContractAdopted(contract=None if contract.goal else contract, contract_path=version)], RUNTIME)
    return journal if journal.state().contract.governs_calls else None


def charge_usage(session: Session, journal: Journal) -> None:
    """Tells the task what this session has used since the task began. Each report replaces the last."""
    if journal.run == session.run or journal.state().closed:
        return
    turns = {}
    for record in session.log.select("run = ? AND kind = 'usage.reported'", (session.run,)):
        if isinstance(record.event, UsageReported) and (record.occurred_us or 0) >= journal.state().started_us:
            turns[record.event.subagent, record.event.turn or record.seq] = record.event
    used = [sum(getattr(turn, name) or 0 for turn in turns.values()) for name in ("input_tokens", "output_tokens")]
    if turns:
        report = UsageReported(subagent=session.run, turn=session.run, input_tokens=used[0], output_tokens=used[1])
        session.log.append([journal.draft(report, session.agent, f"usage:{session.run}:{used}")])


def report_result(session: Session, seen: ObservationMade) -> None:
    """An approved call has its result in the session. The run that held it hears of that too."""
    sql = f"SELECT run, json_extract(body, '$.call') {BY_KIND} AND kind = 'call.claimed' AND workspace = ? AND key = ?"
    for run, held in session.log.database.rows(sql, (session.workspace.id, f"claim:{session.run}:{seen.call}")):
        result = ObservationMade(call=held, status=seen.status, exit_code=seen.exit_code)
        session.log.append([Draft(result, run, None, session.agent, f"result:{held}", session.log.clock())])
