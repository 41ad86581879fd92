"""`passed`: holds the log's answer to the files that are there now, and to the log's own hashes."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from ..base.errors import BadInput
from ..base.phrases import SHORT_ID, listed
from ..core.contract.patterns import matches, outputs_of
from ..core.contract.project import checks_lacking, read_project
from ..core.events import ArtifactChanged, Recorded
from ..core.rules.evolve import evolve
from ..core.rules.passed import Answer, Holds, answer
from ..core.rules.state import RunState
from ..store import verify
from ..store.log import Log
from ..workspace.locate import Workspace
from ..workspace.scan import Scan, look, tree_now
from .contracts import as_stored, is_from_commit
from .finding import CHECKING
from .history import history
from .journal import Journal
from .starting import last_task

_WHOLE_STRETCH = 2000  # Up to this many events after a verdict are verified in full, whichever run they belong to.


class Standing(Struct, frozen=True):
    """A run as it stands after a scan. `passed` and the cards both speak from this, so they cannot disagree."""

    state: RunState
    answer: Answer
    altered_seq: int | None = None  # An event behind the verdict that is not as it was recorded.


def passed(log: Log, workspace: Workspace, revision: str | None = None, *, rehash: bool = False) -> Answer:
    commit = None
    if revision is not None:
        from ..workspace import commits

        commit = commits.resolve(workspace, revision)
    latest = log.latest(CHECKING, workspace.id)
    if latest is None or latest.run is None:
        return Answer(holds="unknown", reason=f"No check has been run in {workspace.root}. Run `runcard check`.")
    seen = look(log, workspace, rehash=rehash)
    now = present(Journal(log, latest.run), seen)
    said = now.answer
    if said and (task := last_task(log, workspace)) and task.run != said.run and task.state().phase != "done":
        other = f"It is not about the task of run {task.run[:SHORT_ID]}, which is {_how_far(task.state())}."
        said = replace(said, reason=f"{said.reason} {other}")
    if not (said and commit):
        return said
    if paths := _uncommitted(workspace, commit, now.state, seen):
        differences = f"{revision} differs in {listed(paths)}. Commit exactly what was tested."
        return _but(said, "no", f"PASS at #{said.verdict_seq} holds here, but {differences}", paths)
    return replace(said, reason=f"{said.reason} {revision} holds exactly those files.")


def _how_far(task: RunState) -> str:
    return f"closed as {task.closed.verdict}" if task.closed else "still open"


def present(journal: Journal, seen: Scan | None) -> Standing:
    """It takes in changes that were seen but could not be appended."""
    log, state = journal.log, journal.snapshot()
    now_us = log.clock()
    if seen and seen.unrecorded:
        event = ArtifactChanged(changes=seen.changes, tree=seen.tree)
        evolve(state, Recorded(log.head() + 1, None, state.workspace, "", "", "runtime", now_us, now_us, 1, event))
    said = answer(state, now_us)
    if fault := _fault_behind(journal, state):
        reason = f"Event #{fault.seq} cannot be trusted: {fault.problem}. Run `runcard verify`."
        return Standing(state, _but(said, "no", reason), fault.seq)
    if seen and said:
        said = _held_to_the_files(journal, state, seen, replace(said, not_covered=tuple(seen.uncovered)))
    elif seen and seen.unrecorded:
        said = replace(said, reason=f"{said.reason} The change could not be recorded: {seen.unrecorded}")
    return Standing(state, said)


def _held_to_the_files(journal: Journal, state: RunState, seen: Scan, said: Answer) -> Answer:
    log, workspace, name = journal.log, journal.workspace, f"PASS at #{said.verdict_seq}"
    if workspace is None:
        return _but(said, "unknown", f"{name} is in a workspace that the log does not name. Run `runcard verify`.")
    if blind := journal.blind_spots(seen):
        reason = f"{name} may not hold: {listed(blind)} cannot be read. Make it readable, or ignore it."
        return _but(said, "unknown", reason, blind)
    if state.tree != seen.tree and tree_now(log, workspace, seen) == seen.tree:  # Unless another scan came after.
        return _but(said, "no", f"{name} was given on other files than these. Run `runcard check` again.")
    try:
        lacking = _project_checks_lacking(log, workspace, state)
    except BadInput as error:
        return _but(said, "unknown", f"{name} cannot be held to the project's checks. {error}")
    if lacking:
        is_amendable = state.is_task and not state.closed
        remedy = "Have the owner `runcard amend` the task." if is_amendable else "Run `runcard check`."
        return _but(said, "unknown", f"{name} lacks the project's {listed(lacking)}. {remedy}")
    return said


def _but(said: Answer, holds: Holds, reason: str, paths: list[str] | None = None) -> Answer:
    return replace(said, holds=holds, reason=reason, checks=(), paths=tuple(paths or ()))


def _fault_behind(journal: Journal, state: RunState) -> verify.Fault | None:
    """The first altered event among those that the run's verdict rests on."""
    log = journal.log
    if state.verdict is None:
        return None
    first = min(state.verdict.event.evidence.values(), default=state.verdict.seq)
    last = min(log.head(), first + _WHOLE_STRETCH)
    relied_on = [record.seq for record in history(log, journal.opening, critical=True) if record.critical]
    outside = [seq for seq in relied_on if not first <= seq < last]
    return verify.first_fault(log, outside) or verify.chain_fault(log, first, last)


def _project_checks_lacking(log: Log, workspace: Workspace, state: RunState) -> list[str]:
    if is_from_commit(state.contract_path):
        return []
    project = as_stored(log, read_project(workspace.project_file))
    if project.goal and state.is_task:  # It was copied into the log, and editing the file changes nothing.
        return []
    return [f"check '{check.id}'" for check in checks_lacking(project, [each.check for each in state.checks.values()])]


def _uncommitted(workspace: Workspace, commit: str, state: RunState, seen: Scan) -> list[str]:
    from ..workspace import commits

    outputs = tuple(pattern for entry in state.checks.values() for pattern in outputs_of(entry.check))
    differences = commits.differences(workspace, commit, seen.snapshot.artifacts())
    return [path for path in differences if not (matches(state.contract.ignore, path) or matches(outputs, path))]
