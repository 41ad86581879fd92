"""The run that a command goes to when none is named: the workspace's open one, or a new one."""

import os

from msgspec.structs import replace

from ..base.ids import new_id
from ..core.contract.model import Contract
from ..core.contract.project import with_project
from ..core.events import WORKER, ContractAdopted, RunStarted
from ..core.rules.lifecycle import decide_start
from ..core.rules.roles import require_open
from ..core.rules.state import NO_CONTRACT, Drift, RunState
from ..store.log import Log
from ..workspace.locate import Workspace
from .actors import actor_in
from .contracts import as_stored, is_from_commit, load, load_from_commit
from .journal import Journal
from .lookup import current_run
from .protection import protected_baseline, with_protection
from .starting import append_start, last_task, scan_for, starter


def run_for_facts(log: Log, workspace: Workspace, *, even_if_done: bool = False) -> Journal:
    """A fact about a task that has closed still belongs to it."""
    run = current_run(log, workspace.id, or_without_files=True)
    if run:
        journal = Journal(log, run)
        state = journal.state()
        keeps_its_facts = state.is_task or state.halted or not state.has_files
        if keeps_its_facts and (even_if_done or state.phase != "done"):
            return journal
    return run_for_checks(log, workspace, None)


def run_for_checks(log: Log, workspace: Workspace, name: str | None, revision: str | None = None) -> Journal:
    """It follows the project's checks: those in its folder, or those of a git `revision`."""
    project, path = _project_contract(log, workspace, revision)
    seen = scan_for(log, workspace, project)
    current = _current(log, workspace)
    if current and not revision:
        if task := _displaced_task(current, workspace):
            return task
        current.enforce_limits()
        if _is_after_a_task(current.state()):
            project, path = _task_as_it_is_now(workspace, current.state(), project, path)
        _require_task_open(current, project, name)
    elif current:
        current.enforce_limits()
    committed: Drift = {}
    if current is None or (revision is not None and path != current.state().contract_path):
        committed = protected_baseline(log, workspace, seen, project, path)
    with log.database:  # So that processes that arrive together share one run.
        current = _current(log, workspace, current)
        if current and _try_to_go_on(current, project, path, committed):
            return current
        event = RunStarted(contract=project, contract_path=path, committed=committed)
        event, earlier = _linked(log, workspace, event, current)
        actor = starter(event, name)
        event = with_protection(decide_start(event, actor, earlier), workspace, seen, by_owner=False)
        return append_start(log, new_id(), workspace, seen, event, actor)


def _project_contract(log: Log, workspace: Workspace, revision: str | None) -> tuple[Contract | None, str | None]:
    """As the log would store it, with where it came from."""
    project: Contract | None
    path: str | None
    if revision:
        project, path = load_from_commit(workspace, revision)
    else:
        project, path = load(None, workspace)
    if project is None:
        return None, path
    return as_stored(log, project), path


def _require_task_open(journal: Journal, project: Contract | None, name: str | None) -> None:
    """A task that closed without a PASS refuses further checks. A new run must not be a way round that."""
    state = journal.state()
    if state.is_task and state.phase != "done" and not _has_moved_on(state, project):
        with journal.refusals("check", actor_in(state, name)):
            require_open(state)


def _current(log: Log, workspace: Workspace, known: Journal | None = None) -> Journal | None:
    run = current_run(log, workspace.id)
    if run is None:
        return None
    if known and known.run == run:
        return known
    return Journal(log, run)


def _displaced_task(current: Journal, workspace: Workspace) -> Journal | None:
    """After a run on a commit's contract, as `--contract-from` makes, an unfinished task is current again."""
    if not is_from_commit(current.state().contract_path):
        return None
    task = last_task(current.log, workspace)
    if task is None or task.run == current.run or task.state().phase == "done":
        return None
    return task


def _is_after_a_task(state: RunState) -> bool:
    return state.is_task and (state.phase == "done" or state.is_follow_up)


def _has_moved_on(state: RunState, wanted: Contract | None) -> bool:
    """From a task that is done, to another goal or to none."""
    return _is_after_a_task(state) and (wanted is None or wanted.goal != state.contract.goal)


def _task_as_it_is_now(
    workspace: Workspace, task: RunState, project: Contract | None, project_path: str | None
) -> tuple[Contract | None, str | None]:
    """A finished task's file is read again. If it has been taken away, the project's checks are what is left."""
    path = task.contract_path
    if path is None or is_from_commit(path):
        return with_project(task.contract, project), path
    if os.path.exists(path):
        return load(path, workspace)
    if project:
        return project, project_path
    return task.contract, path


def _linked(
    log: Log, workspace: Workspace, event: RunStarted, journal: Journal | None
) -> tuple[RunStarted, RunState | None]:
    """The new run's first event, and the earlier run whose rules decide whether it may start."""
    current = journal.state() if journal else None
    if current and current.closed and (current.phase == "done" or not current.is_task):
        follow_up = current.is_task and not _has_moved_on(current, event.contract)
        return replace(event, after=current.run, follow_up=follow_up), current
    if is_from_commit(event.contract_path) or (current and _is_after_a_task(current)):  # It displaces no task.
        return event, None
    has_goal = event.contract is not None and bool(event.contract.goal)
    if has_goal and (task := last_task(log, workspace)):
        return event, task.state()
    return event, current


def _try_to_go_on(journal: Journal, project: Contract | None, path: str | None, committed: Drift) -> bool:
    """A run without a task takes on the project's checks as they are now, unless it was given its own."""
    state = journal.state()
    if state.closed:
        return False
    is_same = as_stored(journal.log, project) == state.contract
    if state.is_task and is_from_commit(path):
        return is_same
    if state.is_task:
        return not _has_moved_on(state, project)
    if project and project.goal:
        return False
    if is_from_commit(path):
        must_adopt = not is_same or path != state.contract_path
    else:
        must_adopt = not is_same and not _was_given(journal)
    if must_adopt:
        adopted = ContractAdopted(contract=project, contract_path=path)
        if is_from_commit(path) or is_from_commit(state.contract_path):
            adopted = replace(adopted, committed=committed)
        journal.record([adopted], WORKER)
    return True


def _was_given(journal: Journal) -> bool:
    """Its contract is a mapping, or a file other than the project's."""
    state, workspace = journal.state(), journal.workspace
    if state.contract_path is None:
        return state.contract != NO_CONTRACT
    is_projects = workspace is None or state.contract_path == workspace.project_file
    return not (is_projects or is_from_commit(state.contract_path))
