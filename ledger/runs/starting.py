"""Starts a run, where the rules allow one after what has gone before in its workspace."""

from contextlib import nullcontext

from msgspec.structs import replace

from ..base.errors import BadInput
from ..base.ids import new_id, private_workspace
from ..base.phrases import SHORT_ID
from ..core.contract.model import Contract
from ..core.events import WORKER, Actor, RunAnnotated, RunStarted
from ..core.rules.evidence import protected_changes
from ..core.rules.lifecycle import decide_start, require_budget_kept
from ..core.rules.state import NO_CONTRACT, RunState
from ..store import raw
from ..store.codec import Draft
from ..store.log import Log
from ..workspace.locate import Workspace
from ..workspace.scan import Scan, open_workspace, scan, tree_now
from . import gated_tools, shared_artifacts
from .actors import actor_in
from .contracts import ContractSource, as_stored, load
from .journal import Journal
from .lookup import current_run, latest_tasks, runs_with_key
from .protection import protected_baseline, with_protection
from .redelivery import erased_runs_with_key


def start(log: Log, workspace: Workspace | None, event: RunStarted, name: str | None, strict: bool = False) -> Journal:
    """With a key that is already known, this is the earlier run, unless it is to follow that run."""
    run = new_id()
    if event.contract:
        event = replace(event, contract=as_stored(log, event.contract))
    if resumed := _resumed(log, event):
        return resumed
    decide_start(event, WORKER, None, strict=strict)  # Before a scan, so that a refusal leaves nothing behind.
    seen = scan_for(log, workspace, event.contract) if workspace else None
    earlier = Journal(log, event.after) if event.after else _earlier(log, workspace)
    governing = _state_whose_owner_decides(earlier, event)
    actor = starter(event, name, governing)
    if workspace and seen:
        event = with_protection(event, workspace, seen, by_owner=actor.role == "owner")
        if actor.role != "owner" and current_run(log, workspace.id) is None:
            event = replace(
                event, committed=protected_baseline(log, workspace, seen, event.contract, event.contract_path)
            )
    if earlier and governing and governing.contract.owner_key and actor.role == "owner":
        with earlier.refusals("start", actor):
            decide_start(event, actor, governing)
        # The new run cannot carry the earlier owner's signature, so a note on the earlier one does.
        earlier.commit("start", actor, lambda *_: [RunAnnotated(note=f"The next attempt is run {run}.")])
    recording_refusals = earlier.refusals("start", actor) if earlier else nullcontext()
    with recording_refusals, log.database:
        if event.key is not None:
            raw.index_keys(log)
        if resumed := _resumed(log, event):  # Another process came first.
            return resumed
        event = decide_start(event, actor, earlier.state() if earlier else None)
        return append_start(log, run, workspace, seen, event, actor)


def _state_whose_owner_decides(earlier: Journal | None, event: RunStarted) -> RunState | None:
    """The earlier run's, if it has an owner, and is unfinished or is the attempt that this one follows."""
    if earlier is None:
        return None
    state = earlier.state()
    if state.contract.owner and (event.after or state.phase != "done"):
        return state
    return None


def _resumed(log: Log, event: RunStarted) -> Journal | None:
    """The run that has this key. With `after`, only the open attempt that an earlier, identical request began."""
    attempts = [] if event.key is None else runs_with_key(log, event.key)
    if not attempts or attempts[-1] == event.after:
        return None
    latest = Journal(log, attempts[-1])
    if event.after and (latest.state().closed or getattr(latest.opening.event, "after", None) != event.after):
        raise BadInput(
            f"That key belongs to run {latest.run[:SHORT_ID]}, which is not an open attempt after run "
            f"{event.after[:SHORT_ID]}. Start after {latest.run[:SHORT_ID]}, or give another key."
        )
    return latest


def _earlier(log: Log, workspace: Workspace | None) -> Journal | None:
    """The run whose rules bind a new one: the last task, or else a current run whose protected files have changed."""
    task = last_task(log, workspace)
    if workspace is None or (task and task.state().phase != "done"):
        return task
    run = current_run(log, workspace.id)
    if run is None:
        return task
    current = Journal(log, run)
    if not current.state().is_task and protected_changes(current.state()):
        return current
    return task


def starter(event: RunStarted, name: str | None, earlier: RunState | None = None) -> Actor:
    """Roles come from the `earlier` run while its owner has a say, or a new contract could name another owner."""
    actor = actor_in(earlier or RunState(run="", contract=event.contract or NO_CONTRACT), name)
    if actor == WORKER and event.agent:
        return Actor(event.agent, "worker")
    return actor


def require_no_restart(log: Log, workspace: Workspace, source: ContractSource) -> None:
    if (last := last_task(log, workspace)) and not getattr(last.opening.event, "keyed", False):
        with last.refusals("start", WORKER):
            require_budget_kept(load(source, workspace)[0], last.state())


def scan_for(log: Log, workspace: Workspace, contract: Contract | None) -> Scan:
    """Takes in the folders that the contract includes."""
    if contract and contract.include:
        open_workspace(log, workspace, contract.include)
    return scan(log, workspace)


def last_task(log: Log, workspace: Workspace | None) -> Journal | None:
    if workspace is None:
        return None
    for run in latest_tasks(log, workspace.id, limit=1):
        return Journal(log, run)
    return None


def append_start(
    log: Log, run: str, workspace: Workspace | None, seen: Scan | None, event: RunStarted, actor: Actor
) -> Journal:
    with log.database:
        if workspace and seen:
            event = replace(event, tree=tree_now(log, workspace, seen))
            gated_tools.note(log.database.path, workspace, event.contract)
        place = workspace.id if workspace else private_workspace(run)
        if event.key is not None:
            event = replace(event, redelivers=erased_runs_with_key(log, event.key))
        log.append([Draft(event, run, place, actor, "started", log.clock())])
        if event.after:
            shared_artifacts.inherit(log, event.after, run)
    return Journal(log, run)
