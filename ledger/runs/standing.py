"""`passed`: checks the log's answer against the files that are there now, other runs, and the log's own hashes."""

from msgspec import Struct
from msgspec.structs import replace

from ..base.errors import BadInput
from ..base.phrases import SHORT_ID, listed
from ..core.contract.project import checks_lacking, read_project
from ..core.events import ArtifactChanged, CheckFinished, Recorded
from ..core.paths import matches, outputs_of, report_of
from ..core.rules.evidence import failing
from ..core.rules.evolve import evolve
from ..core.rules.passed import Answer, Holds, answer, label
from ..core.rules.repeats import RESULTS
from ..core.rules.state import CheckState, RunState
from ..store import verify
from ..store.log import Log
from ..store.query import Prefix
from ..workspace.locate import Workspace
from ..workspace.scan import Scan, look, tree_now
from .contracts import as_stored, is_from_commit
from .finding import CHECKING
from .history import relied_on
from .journal import Journal, why_unseen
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
        said = _beside_task(said, task)
    if not (said and commit):
        return said
    if paths := _uncommitted(workspace, commit, now.state, seen):
        differences = f"{revision} differs in {listed(paths)}. Commit exactly what was tested."
        return _but(said, "no", f"PASS at #{said.verdict_seq} holds here, but {differences}", paths)
    return replace(said, reason=f"{said.reason} {revision} holds exactly those files.")


def _beside_task(said: Answer, journal: Journal) -> Answer:
    """Another run's PASS does not outweigh a task that fails on these files, or that was stopped."""
    task, name = journal.state(), f"the task of run {journal.run[:SHORT_ID]}"
    other = f"PASS at #{said.verdict_seq} is another run's"
    if task.verdict and task.closed and not (task.started and task.started.keyed):
        later = journal.log.of_kind("run.started", task.workspace or "", after=task.verdict.seq)
        if (task.halted or task.verdict.actor.role == "worker") and not any(record.role == "owner" for record in later):
            return _but(said, "no", f"{other}, and {name} was stopped. Its owner can start another run.")
    if not task.closed and (failed := failing(task)):
        return _but(said, "no", f"{other}, and {label(failed[0])} fails on these files in {name}. Fix that.")
    how_far = f"closed as {task.closed.verdict}" if task.closed else "still open"
    return replace(said, reason=f"{said.reason} It is not about {name}, which is {how_far}.")


def failure_elsewhere(journal: Journal, entry: CheckState) -> Recorded | None:
    """A later execution of the same check on these files, in another run, if the latest of them failed.

    For a check with `covers`, other files may differ and the covered ones still be the same, so any failure counts.
    """
    own, state = entry.outcome, journal.state()
    if own is None or not isinstance(own.event, CheckFinished) or own.event.identity is None:
        return None
    trees, failure = (own.event.tree, state.candidate), None
    for record in journal.log.of_kind("check.finished", state.workspace or "", after=own.seq):
        if isinstance(event := record.event, CheckFinished) and event.identity == own.event.identity:
            if event.result == "fail" and (event.tree in trees or entry.check.covers):
                failure = record
            elif event.result == "pass" and event.tree in trees:
                failure = None
    return failure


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
    if said and (call := _effect_unknown(journal)):
        doubt = f"call {call} has no result, and may have changed what was checked. Let it end, or `run.resolve` it."
        said = _but(said, "unknown", f"PASS at #{said.verdict_seq} may not hold: {doubt}")
    if seen and said:
        said = _against_the_files(journal, state, seen, replace(said, not_covered=tuple(seen.uncovered)))
    elif seen and seen.unrecorded:
        said = replace(said, reason=f"{said.reason} The change could not be recorded: {seen.unrecorded}")
    return Standing(state, said)


def _effect_unknown(journal: Journal) -> str | None:
    """A call with an effect that began after the first of the checks' results, and is not known to have ended."""
    log, run, verdict = journal.log, journal.run, journal.state().verdict
    since = min(verdict.event.evidence.values(), default=verdict.seq) if verdict else 0
    if (log.last_with_key(run, Prefix("effect:")) or 0) < since:
        return None
    ended = dict(log.find(run=run, kind="observation.made", after=since).rows("$.call", "$.status"))
    begun = log.find(run=run, key=Prefix("effect:"), after=since).distinct("$.call")
    return next((call for call in begun if ended.get(call) not in RESULTS), None)


def _against_the_files(journal: Journal, state: RunState, seen: Scan, said: Answer) -> Answer:
    log, workspace, name = journal.log, journal.workspace, f"PASS at #{said.verdict_seq}"
    if workspace is None:
        return _but(said, "unknown", f"{name} is in a workspace that the log does not name. Run `runcard verify`.")
    if blind := journal.blind_spots(seen):
        return _but(said, "unknown", f"{name} may not hold: {' '.join(why_unseen(blind))}", blind)
    for entry in state.checks.values():
        if entry.current == "pass" and (failure := failure_elsewhere(journal, entry)):
            failed = f"{label(entry)} failed at #{failure.seq}, in run {(failure.run or '')[:SHORT_ID]}"
            return _but(said, "no", f"After the pass that {name} rests on, {failed}. Run `runcard check`.")
    if state.tree != seen.tree and tree_now(log, workspace, seen) == seen.tree:  # Unless another scan came after.
        return _but(said, "no", f"{name} was given on other files than these. Run `runcard check` again.")
    try:
        lacking = project_checks_lacking(log, workspace, state)
    except BadInput as error:
        return _but(said, "unknown", f"{name} cannot be compared with the project's checks. {error}")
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
    outside = [seq for seq in relied_on(log, journal.opening, journal.saved_at) if not first <= seq < last]
    return verify.first_fault(log, outside) or fault_after(log, first)


def fault_after(log: Log, seq: int) -> verify.Fault | None:
    return verify.chain_fault(log, seq, min(log.head(), seq + _WHOLE_STRETCH))


def project_checks_lacking(log: Log, workspace: Workspace, state: RunState) -> list[str]:
    if is_from_commit(state.contract_path):
        return []
    project = as_stored(log, read_project(workspace.project_file))
    if project.goal and state.is_task:  # It was copied into the log, and editing the file changes nothing.
        return []
    hides_changes = not set(state.contract.ignore) <= set(project.ignore)
    present = [] if hides_changes else [entry.check for entry in state.checks.values()]
    return [f"check '{check.id}'" for check in checks_lacking(project, present)]


def _uncommitted(workspace: Workspace, commit: str, state: RunState, seen: Scan) -> list[str]:
    from ..workspace import commits

    def is_excused(path: str, committed: str | None) -> bool:
        """A check's output need not be committed. One that is can be another check's input, unless it is a report."""
        patterns = report_of if committed else outputs_of
        return any(matches(patterns(entry.check), path) for entry in state.checks.values())

    differences = commits.differences(workspace, commit, seen.snapshot.artifacts())
    return [p for p, there in differences.items() if not (matches(state.contract.ignore, p) or is_excused(p, there))]
