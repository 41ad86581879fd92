"""Opens runs: on request, and when `check` or `exec` finds none that it can use."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from ..contract.model import Contract
from ..contract.project import read_project, with_project
from ..errors import BadInput
from ..events import WORKER, Actor, ArtifactChanged, ContractAdopted, RunAnnotated, RunStarted
from ..ids import derived_id, new_id, private_workspace
from ..rules.lifecycle import decide_start, require_budget_kept
from ..rules.roles import actor_in, require_open
from ..rules.state import NO_CONTRACT, RunState
from ..store.codec import Draft
from ..store.log import Log
from ..store.schema import LATEST_TASKS
from ..workspace.locate import Workspace
from ..workspace.scan import Scan, open_workspace, scan
from .history import current_run, opening_of
from .journal import Journal

ContractSource = str | os.PathLike[str] | Mapping[str, Any] | None
FROM_COMMIT = "git:"


def load(source: ContractSource, workspace: Workspace | None) -> tuple[Contract | None, str | None]:
    """A contract with the project's checks added, and where it came from. By default it is the project's own."""
    project = read_project(workspace.project_file) if workspace else None
    if source is None:
        return project, workspace.project_file if workspace and project else None
    from ..contract.parse import build_contract, read_contract

    if isinstance(source, Mapping):
        return with_project(build_contract(source), project), None
    path = os.path.realpath(source)
    if workspace and path == os.path.realpath(workspace.project_file) and project:
        return project, workspace.project_file
    if (contract := read_contract(source)) == NO_CONTRACT:
        raise BadInput(
            f"{os.fspath(source)} is empty, so it would require nothing. Draft one with `runcard init --task`."
        )
    return with_project(contract, project), path


def load_from_commit(workspace: Workspace, revision: str) -> tuple[Contract, str]:
    from ..contract.parse import parse_contract
    from ..workspace import commits
    from ..workspace.locate import PROJECT_FILE

    commit = commits.resolve(workspace, revision)
    if (data := commits.file_at(workspace, commit, PROJECT_FILE)) is None:
        raise BadInput(f"{revision} has no {PROJECT_FILE}. Commit one there, or leave out --contract-from.")
    return parse_contract(data, f"{revision}:{PROJECT_FILE}"), FROM_COMMIT + commit


def as_stored(log: Log, contract: Contract | None) -> Contract:
    """The contract as the log would give it back, which is without its secrets."""
    plain = msgspec.json.decode(msgspec.json.encode(contract or NO_CONTRACT))
    return msgspec.convert(log.redactor.for_permanent_text().value(plain), Contract)


def start(log: Log, workspace: Workspace | None, event: RunStarted, name: str | None, strict: bool = False) -> Journal:
    """With a key that is already known, this is the earlier run."""
    run = derived_id("key", event.key) if event.key is not None else new_id()
    if opening_of(log, run):
        return Journal(log, run)
    decide_start(event, WORKER, None, strict=strict)  # Before a scan, so that a refusal leaves nothing behind.
    seen = _scanned(log, workspace, event.contract)
    earlier = Journal(log, event.after) if event.after else _last_task(log, workspace)
    is_bound = (
        earlier is not None and (event.after or earlier.state().phase != "done") and earlier.state().contract.owner
    )
    actor = actor_in(
        earlier.state() if earlier and is_bound else RunState(run=run, contract=event.contract or NO_CONTRACT), name
    )
    if actor == WORKER and event.agent:
        actor = Actor(event.agent, "worker")
    if earlier is None:
        _append(log, run, workspace, seen, event, actor)
    else:
        if is_bound and actor.role == "owner" and earlier.state().contract.owner_key:
            with earlier.refusals("start", actor):
                decide_start(event, actor, earlier.state())
            earlier.commit("start", actor, lambda *_: [RunAnnotated(note=f"The next attempt is run {run}.")])
        with earlier.refusals("start", actor), log.database:
            _append(log, run, workspace, seen, decide_start(event, actor, earlier.state()), actor)
    return Journal(log, run)


def require_no_restart(log: Log, workspace: Workspace, source: ContractSource) -> None:
    if (last := _last_task(log, workspace)) and not getattr(last.opening.event, "keyed", False):
        with last.refusals("start", WORKER):
            require_budget_kept(load(source, workspace)[0], last.state())


def _scanned(log: Log, workspace: Workspace | None, contract: Contract | None) -> Scan | None:
    if workspace is None:
        return None
    if contract and contract.include:
        open_workspace(log, workspace, contract.include)
    return scan(log, workspace)


def _last_task(log: Log, workspace: Workspace | None) -> Journal | None:
    rows = log.database.rows(LATEST_TASKS, (workspace.id, 1)) if workspace else []
    return Journal(log, rows[0][0]) if rows else None


def _append(
    log: Log, run: str, workspace: Workspace | None, seen: Scan | None, event: RunStarted, actor: Actor
) -> None:
    with log.database:
        if workspace and seen:
            later = (record.event for record in log.of_kind("artifact.changed", workspace.id, after=seen.seq))
            trees = [seen.tree, *(scanned.tree for scanned in later if isinstance(scanned, ArtifactChanged))]
            event = replace(event, tree=[*filter(None, trees)][-1])
            note_gated_tools(log, workspace, event.contract)
        place = workspace.id if workspace else private_workspace(run)
        log.append([Draft(event, run, place, actor, "started", log.clock())])


def gated_tools_file(ledger_path: str, workspace: Workspace) -> str:
    return os.path.join(f"{ledger_path}.spool", f"{workspace.id}.gated")


def note_gated_tools(log: Log, workspace: Workspace, contract: Contract | None) -> None:
    """Keeps outside the ledger which tools a task gates, so that a hook knows even when the ledger is unreadable."""
    if contract is None or contract.goal is None:
        return
    patterns = ["*"] if contract.allowed_tools is not None else [gate.tool for gate in contract.gate]
    path = gated_tools_file(log.database.path, workspace)
    if patterns or os.path.exists(path):
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            with open(path, "w", encoding="utf-8") as file:
                file.write("\n".join(patterns))


def usable_run(log: Log, workspace: Workspace, name: str | None, revision: str | None = None) -> Journal:
    """The workspace's open run, following the project's checks; or a new one, linked to a run that has closed."""
    project, path = load_from_commit(workspace, revision) if revision else load(None, workspace)
    seen = _scanned(log, workspace, project)
    if run := current_run(log, workspace.id):
        journal = Journal(log, run)
        if not revision and (journal.state().contract_path or "").startswith(FROM_COMMIT):
            task = _last_task(log, workspace)
            if task and task.run != run and task.state().phase != "done":
                return task
        journal.enforce_limits()
        state = journal.state()
        if state.is_task and state.phase != "done" and not revision:
            with journal.refusals("check", actor_in(state, name)):
                require_open(state)
    with log.database:  # So that processes that arrive together share one run.
        current = Journal(log, run) if (run := current_run(log, workspace.id)) else None
        if current and _follows_project(current, project, path, bool(revision)):
            return current
        event = RunStarted(contract=project, contract_path=path)
        earlier = current.state() if current else None
        if earlier and earlier.closed and (earlier.phase == "done" or not earlier.is_task):
            event = replace(event, after=earlier.run)
            if earlier.is_task and not revision:
                event = replace(
                    event, contract=with_project(earlier.contract, project), contract_path=earlier.contract_path
                )
        elif revision:  # It judges by another contract, and displaces no task.
            earlier = None
        elif event.contract and event.contract.goal and (last := _last_task(log, workspace)):
            earlier = last.state()
        run = new_id()
        actor = actor_in(RunState(run=run, contract=event.contract or NO_CONTRACT), name)
        _append(log, run, workspace, seen, decide_start(event, actor, earlier), actor)
    return Journal(log, run)


def _follows_project(journal: Journal, project: Contract | None, path: str | None, insists: bool) -> bool:
    """Whether this run can go on. One without a task takes on the project's checks as they are now."""
    state = journal.state()
    if state.closed:
        return False
    same = as_stored(journal.log, project) == state.contract
    if state.is_task:
        return same or not insists
    if project and project.goal:
        return False
    its_own = state.contract_path is not None and not state.contract_path.startswith(FROM_COMMIT)
    was_given = (its_own and journal.workspace and state.contract_path != journal.workspace.project_file) or (
        state.contract_path is None and state.contract != NO_CONTRACT
    )
    if was_given and not insists:
        return True
    if not same or (insists and path != state.contract_path):
        journal.record([ContractAdopted(contract=project, contract_path=path)], WORKER)
    return True
