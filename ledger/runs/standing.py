"""`passed`: holds the log's answer to the files that are there now, and to the log's own hashes."""

from __future__ import annotations

from msgspec.structs import replace

from ..contract.patterns import matches
from ..contract.project import does_the_work_of, read_project
from ..events import ArtifactChanged, Recorded
from ..phrases import listed
from ..rules.evolve import evolve, outputs_of
from ..rules.passed import Answer, Holds, answer
from ..rules.state import RunState
from ..store import verify
from ..store.log import Log
from ..workspace.locate import Workspace
from ..workspace.scan import Scan, look
from .history import CHECKING, history, state_of
from .journal import Journal
from .starting import FROM_COMMIT, as_stored

_WHOLE_STRETCH = 2000  # Up to this many events after a verdict are verified in full, whichever run they belong to.


def passed(log: Log, workspace: Workspace, revision: str | None = None, *, rehash: bool = False) -> Answer:
    commit = None
    if revision is not None:
        from ..workspace import commits

        commit = commits.resolve(workspace, revision)
    latest = log.latest(CHECKING, workspace.id)
    if latest is None or latest.run is None:
        return Answer(holds="unknown", reason=f"No check has been run in {workspace.root}. Run `runcard check`.")
    journal = Journal(log, latest.run)
    seen = look(log, workspace, rehash=rehash)
    state = present_state(journal, seen)
    said = answer(state, log.clock())
    if fault := fault_behind(journal, state):
        reason = f"Event #{fault.seq} cannot be trusted: {fault.problem}. Run `runcard verify`."
        return replace(said, holds="no", reason=reason, checks=())
    if seen.unrecorded and said.holds != "yes":
        return replace(said, reason=f"{said.reason} The change could not be recorded: {seen.unrecorded}")
    if said.holds != "yes":
        return said
    said = replace(said, not_covered=tuple(seen.uncovered))
    name = f"PASS at #{said.verdict_seq}"
    if blind := journal.blind_spots(seen):
        reason = f"{name} may not hold: {listed(blind)} cannot be read. Make it readable, or ignore it."
        return _but(said, "unknown", reason, blind)
    if state.tree != seen.tree and not _moved_on(log, workspace, seen):
        return _but(said, "no", f"{name} was given on other files than these. Run `runcard check` again.")
    if lacking := _project_checks_lacking(log, workspace, state):
        remedy = (
            "Have the owner `runcard amend` the task." if state.is_task and not state.closed else "Run `runcard check`."
        )
        return _but(said, "unknown", f"{name} lacks the project's {listed(lacking)}. {remedy}")
    if commit and (paths := _uncommitted(workspace, commit, state, seen)):
        reason = f"{name} holds here, but {revision} differs in {listed(paths)}. Commit exactly what was tested."
        return _but(said, "no", reason, paths)
    return replace(said, reason=f"{said.reason} {revision} holds exactly those files.") if commit else said


def present_state(journal: Journal, seen: Scan | None) -> RunState:
    """A fold of its own, which takes in changes that were seen but could not be appended."""
    log = journal.log
    state = state_of(log, journal.run)
    if seen and seen.unrecorded:
        event = ArtifactChanged(changes=seen.changes, tree=seen.tree)
        now_us = log.clock()
        evolve(state, Recorded(log.head() + 1, None, state.workspace, "", "", "runtime", now_us, now_us, 1, event))
    return state


def _but(said: Answer, holds: Holds, reason: str, paths: list[str] | None = None) -> Answer:
    return replace(said, holds=holds, reason=reason, checks=(), paths=tuple(paths or ()))


def _moved_on(log: Log, workspace: Workspace, seen: Scan) -> bool:
    """Another process scanned after this one did, and the fold has taken that in."""
    later = (record.event for record in log.of_kind("artifact.changed", workspace.id, after=seen.seq))
    return any(isinstance(event, ArtifactChanged) and event.tree for event in later)


def fault_behind(journal: Journal, state: RunState) -> verify.Fault | None:
    """The first altered event among those that the run's verdict rests on."""
    log = journal.log
    if state.verdict is None:
        return None
    first = min(state.verdict.event.evidence.values(), default=state.verdict.seq)
    last = min(log.head(), first + _WHOLE_STRETCH)
    relied_on = [record.seq for record in history(log, journal.opening) if record.critical]
    outside = [seq for seq in relied_on if not first <= seq < last]
    return verify.first_fault(log, outside) or verify.chain_fault(log, first, last)


def _project_checks_lacking(log: Log, workspace: Workspace, state: RunState) -> list[str]:
    if (state.contract_path or "").startswith(FROM_COMMIT):
        return []
    project = as_stored(log, read_project(workspace.project_file))
    if project.goal and state.is_task:  # It was copied into the log, and editing the file changes nothing.
        return []
    held = [entry.check for entry in state.checks.values()]
    return [
        f"check '{required.id}'"
        for required in project.check
        if not any(does_the_work_of(check, required) for check in held)
    ]


def _uncommitted(workspace: Workspace, commit: str, state: RunState, seen: Scan) -> list[str]:
    from ..workspace import commits

    tested = seen.snapshot.artifacts()
    outputs = tuple(pattern for entry in state.checks.values() for pattern in outputs_of(entry.check))
    return [
        path
        for path in commits.differences(workspace, commit, tested)
        if not (matches(state.contract.ignore, path) or matches(outputs, path))
    ]
