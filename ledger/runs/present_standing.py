"""Where the files stand now. It gathers what `rules.standing` weighs: the files, the inputs, and every other run."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from ..base.errors import BadInput, StorageError
from ..core.contract.project import checks_lacking, read_project
from ..core.events import ArtifactChanged, Event, Recorded
from ..core.paths import matches, outputs_of, report_of
from ..core.rules.evolve import evolve
from ..core.rules.holds import Candidate, OpenHold, holds_to_ask_again, open_holds
from ..core.rules.repeats import RESULTS
from ..core.rules.standing import Answer, standing
from ..core.rules.state import RunState
from ..core.rules.surroundings import Surroundings
from ..store import verify
from ..store.log import Log
from ..store.query import Prefix
from ..workspace import git
from ..workspace.locate import Workspace
from ..workspace.scan import Scan, scan_for_reading, tree_now
from ..workspace.worktrees import members
from .contracts import as_stored, is_from_commit
from .history import relied_on
from .journal import Journal, why_unseen
from .lookup import CHECKING
from .other_runs import Repository, Sighting
from .starting import last_task

_WHOLE_STRETCH = 2000  # Up to this many events after a verdict are verified in full, whichever run they belong to.


class RunNow(Struct, frozen=True):
    """A run as it stands after a scan."""

    state: RunState
    answer: Answer
    around: Surroundings
    unrecorded: tuple[Event, ...] = ()  # Changes that were seen, and that the ledger could not take.


def passed(log: Log, workspace: Workspace, revision: str | None = None, *, rehash: bool = False) -> Answer:
    """Of the workspace's run with the latest check or verdict."""
    commit = None
    if revision is not None:
        from ..workspace import commits

        commit = commits.resolve(workspace, revision)
    latest = log.latest(CHECKING, workspace.id)
    if latest is None or latest.run is None:
        return Answer(holds="unknown", reason=f"No check has been run in {workspace.root}. Run `runcard check`.")
    seen = scan_for_reading(log, workspace, rehash=rehash)
    now = present(Journal(log, latest.run), seen)
    if not (now.answer and commit):
        return now.answer
    around = replace(now.around, commit=revision, uncommitted=_uncommitted(log, workspace, commit, now.state, seen))
    said = standing(now.state, log.clock(), around)
    return replace(said, reason=f"{said.reason} {revision} holds exactly those files.") if said else said


def present(journal: Journal, seen: Scan | None) -> RunNow:
    log = journal.log
    log.database.require_attached()
    unrecorded = _take_in_changes(journal, seen)
    state, now_us = journal.snapshot(), log.clock()
    for event in unrecorded:
        evolve(state, Recorded(log.head() + 1, None, state.workspace, "", "", "runtime", now_us, now_us, 1, event))
    fault = _fault_behind(journal, state)
    around = Surroundings(altered=(fault.seq, fault.problem) if fault else None)
    if state.standing_pass:
        around = replace(around, open_effect=_effect_unknown(journal))
    if seen:
        with repository_of(journal) as repository:
            state.holds_in_repository = holds_on(repository, state, seen)
            if state.standing_pass:
                around = _with_other_runs(_with_the_files(around, journal, state, seen), repository, journal, state)
    said = standing(state, now_us, around)
    if seen and seen.unrecorded:
        said = replace(said, reason=f"{said.reason} The change could not be recorded: {seen.unrecorded}")
    return RunNow(state, said, around, unrecorded)


@contextmanager
def repository_of(journal: Journal) -> Iterator[Repository]:
    assert journal.workspace is not None
    with members(journal.log, journal.workspace) as found:
        yield Repository(found)


def holds_on(repository: Repository, state: RunState, seen: Scan, *, to_ask_again: bool = False) -> list[OpenHold]:
    """The holds on the files of a scan, from every run and worktree."""
    git_tree = compared = None
    if verdict := state.standing_pass:
        git_tree, compared = verdict.event.git_tree, verdict.event.compared
    trees = repository.trees_like(state.candidate, git_tree)
    if not repository.has_concerns(trees):
        return []
    _, branch = git.head_of(repository.here.workspace.root)
    comparisons = repository.comparisons(trees, branch, follow_branch=True)
    acceptances = repository.acceptances(state)
    states = seen.snapshot.artifacts()
    if to_ask_again:
        return holds_to_ask_again(comparisons, acceptances, Candidate(trees, states))
    return open_holds(comparisons, acceptances, Candidate(trees, states, cleared_against=compared))


def _take_in_changes(journal: Journal, seen: Scan | None) -> tuple[Event, ...]:
    """Records a change to the inputs. Returns whatever was seen and could not be recorded."""
    if seen and seen.unrecorded:
        return (ArtifactChanged(changes=seen.changes, tree=seen.tree),)
    changed = journal.changed_inputs(seen)
    if changed is None:
        return ()
    try:
        if journal.log.database.writable:
            journal.record_for_the_workspace(changed)
            return ()
    except StorageError:
        pass
    return (changed,)


def _with_the_files(around: Surroundings, journal: Journal, state: RunState, seen: Scan) -> Surroundings:
    log, workspace = journal.log, journal.workspace
    assert workspace is not None
    around = replace(around, not_covered=tuple(seen.uncovered))
    if blind := journal.blind_spots(seen):
        return replace(around, unseen=" ".join(why_unseen(blind)), unreadable=tuple(blind))
    has_been_scanned_since = tree_now(log, workspace, seen) != seen.tree
    around = replace(around, are_other_files=state.tree != seen.tree and not has_been_scanned_since)
    try:
        return replace(around, lacking_checks=project_checks_lacking(log, workspace, state))
    except BadInput as error:
        return replace(around, unseen=f"it cannot be compared with the project's checks. {error}")


def _with_other_runs(around: Surroundings, repository: Repository, journal: Journal, state: RunState) -> Surroundings:
    verdict = state.standing_pass
    assert verdict is not None
    record = journal.log.get(verdict.seq)
    if record is None:
        return around
    given = Sighting(repository.here, record)
    trees = repository.trees_like(state.candidate, verdict.event.git_tree)
    objections = (*repository.objections(state, given, trees), *repository.later_failures_under_covers(state, given))
    around = replace(around, objections=objections)
    if state.is_task:
        return around
    return _with_the_unfinished_task(around, journal)


def _with_the_unfinished_task(around: Surroundings, journal: Journal) -> Surroundings:
    other = last_task(journal.log, journal.workspace)
    if other is None or other.state().phase == "done":
        return around
    task = other.snapshot()
    ended = task.verdict.seq if task.verdict else 0
    later_starts = journal.log.of_kind("run.started", task.workspace or "", after=ended)
    return replace(around, task=task, is_task_superseded=any(start.role == "owner" for start in later_starts))


def _effect_unknown(journal: Journal) -> str | None:
    """A call with an effect that began after the first of the checks' results, and is not known to have ended."""
    log, run, verdict = journal.log, journal.run, journal.state().verdict
    since = min(verdict.event.evidence.values(), default=verdict.seq) if verdict else 0
    if (log.last_with_key(run, Prefix("effect:")) or 0) < since:
        return None
    ended = dict(log.find(run=run, kind="observation.made", after=since).rows("$.call", "$.status"))
    begun = log.find(run=run, key=Prefix("effect:"), after=since).distinct("$.call")
    return next((call for call in begun if ended.get(call) not in RESULTS), None)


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


def project_checks_lacking(log: Log, workspace: Workspace, state: RunState) -> tuple[str, ...]:
    if is_from_commit(state.contract_path):
        return ()
    project = as_stored(log, read_project(workspace.project_file))
    if project.goal and state.is_task:  # It was copied into the log, and editing the file changes nothing.
        return ()
    own = [entry.check for entry in state.checks.values()]
    if not set(state.contract.ignore) <= set(project.ignore):
        own = []  # Its checks would not notice some changes that the project's do.
    return tuple(check.id for check in checks_lacking(project, own))


def _uncommitted(log: Log, workspace: Workspace, commit: str, state: RunState, seen: Scan) -> tuple[str, ...]:
    from ..workspace import commits

    def is_excused(path: str, committed: str | None) -> bool:
        """A check's output need not be committed. One that is can be another check's input, unless it is a report."""
        patterns = report_of if committed else outputs_of
        is_output = any(matches(patterns(entry.check), path) for entry in state.checks.values())
        return is_output or matches(state.contract.ignore, path)

    differences = commits.differences(log, workspace, commit, seen.snapshot.artifacts())
    return tuple(path for path, there in differences.items() if not is_excused(path, there))
