"""Where a commit's files stand: `passed --for`, the push guard and `review`.

It is the standing that they had when they last passed, in whichever worktree, with all that any run has found since.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..core.events import BaseCompared, VerdictGiven
from ..core.rules.evolve import fold
from ..core.rules.holds import Candidate, OpenHold, concerns_of, open_holds
from ..core.rules.standing import Answer, standing
from ..core.rules.state import RunState, copied
from ..core.rules.surroundings import Surroundings
from ..store import verify
from ..store.log import Log
from ..workspace import commits
from ..workspace.locate import Workspace
from ..workspace.worktrees import Member, members
from .git_names import names_of_commits
from .history import folded, history, opening_of
from .other_runs import Repository, Sighting, Trees
from .present_standing import fault_after, passed

_NO_PASS = "no full PASS was given on exactly these files. Check them out alone, and run `runcard check`."


def passed_for(log: Log, workspace: Workspace, revision: str) -> Answer:
    commit = commits.resolve(workspace, revision)
    with members(log, workspace) as found:
        said = answers_for(found, [commit], in_full=True)[commit]
    if said.run is None and (now := passed(log, workspace, revision)):
        return now  # Its files have no name in git, or it was given before verdicts carried one.
    return replace(said, reason=f"{revision}: {said.reason}")


def answers_for(found: Sequence[Member], asked: list[str], *, in_full: bool = False) -> dict[str, Answer]:
    """For each commit. With `in_full`, the events after a PASS are verified too, and not only those it rests on."""
    return {commit: answer for commit, (answer, _) in standings_of(found, asked, in_full=in_full).items()}


def standings_of(
    found: Sequence[Member], asked: list[str], *, in_full: bool = False
) -> dict[str, tuple[Answer, RunState | None]]:
    """With the state of the run that the answer is from."""
    repository = Repository(found)
    names = names_of_commits(repository.here.workspace, asked)
    last_words = _last_words(repository, {name for name in names.values() if name})
    states = {(state.run, seq): state for seq, state in _states_at(list(last_words.values()))}
    answers: dict[str, tuple[Answer, RunState | None]] = {}
    for commit, name in names.items():
        said = last_words.get(name)
        answers[commit] = Answer(holds="unknown", reason=_NO_PASS), None
        if said:
            state = states[said.record.run or "", said.record.seq]
            answers[commit] = _answer(repository, commit, said, state, in_full), state
    return answers


def _last_words(repository: Repository, names: set[str]) -> dict[str | None, Sighting]:
    """For each name, the last full PASS on those files. Failing that, the last verdict or hold."""
    plain: dict[str | None, str] = {name: name for name in names}
    if any(member.log.head() for member in repository.members):
        plain |= {repository.here.log.key.in_place_of(name): name for name in names}
    others: dict[str | None, Sighting] = {}
    passes: dict[str | None, Sighting] = {}
    for each in repository.find("verdict.given", "base.compared", git_tree=set(plain)):
        event = each.record.event
        if isinstance(event, VerdictGiven) and event.value == "pass":
            if not event.partial:
                passes[plain[event.git_tree]] = each
        elif isinstance(event, BaseCompared) or (isinstance(event, VerdictGiven) and event.value in ("revise", "fail")):
            others[plain[event.git_tree]] = each
    return others | passes


def _states_at(sightings: list[Sighting]) -> Iterator[tuple[int, RunState]]:
    """Each one's run, as it was just then. A run is folded once, however many of its moments are wanted."""
    by_run: dict[str, list[Sighting]] = {}
    for each in sightings:
        by_run.setdefault(each.record.run or "", []).append(each)
    for run, moments in by_run.items():
        log, seqs = moments[0].member.log, sorted(each.record.seq for each in moments)
        opening = opening_of(log, run)
        assert opening is not None
        state, _ = folded(log, opening, seqs[0])
        for previous, seq in zip([seqs[0], *seqs], seqs, strict=False):
            fold(state, history(log, opening, after=previous, until=seq))
            yield seq, copied(replace(state, verdicts=state.verdicts[-1:]))


def _answer(repository: Repository, commit: str, said: Sighting, state: RunState, in_full: bool) -> Answer:
    event = said.record.event
    assert isinstance(event, VerdictGiven | BaseCompared)
    trees = repository.trees_like(event.tree, event.git_tree)
    state.holds_in_repository = _holds_on(repository, commit, state, trees)
    around = Surroundings(commit=commit[:8])
    if isinstance(event, VerdictGiven) and event.value == "pass":
        altered = _altered_event(said, event, in_full)
        around = replace(around, altered=altered, objections=repository.objections(state, said, trees))
    answer = standing(state, said.record.recorded_us, around)
    if answer.standing == "stale":  # That is the verdict of the run's earlier files.
        return Answer(holds="unknown", reason=_NO_PASS)
    if answer and said.member is not repository.here:
        return replace(answer, reason=f"in run {state.run[:8]}, {answer.reason}")
    return answer


def _holds_on(repository: Repository, commit: str, state: RunState, trees: Trees) -> list[OpenHold]:
    if not repository.has_concerns(trees):
        return []
    comparisons = repository.comparisons(trees, None, follow_branch=False)
    paths: set[str] = set()
    for comparison in comparisons:
        for concern in concerns_of(comparison.event):
            paths.update(concern.files)
    states = commits.states_at(repository.here.log, repository.here.workspace, commit, sorted(paths))
    compared = state.standing_pass.event.compared if state.standing_pass else None
    return open_holds(comparisons, repository.acceptances(state), Candidate(trees, states, compared))


def _altered_event(said: Sighting, verdict: VerdictGiven, in_full: bool) -> tuple[int, str] | None:
    log = said.member.log
    fault = verify.first_fault(log, sorted({*verdict.evidence.values(), said.record.seq}))
    if fault is None and in_full:
        fault = fault_after(log, said.record.seq)
    if fault is None:
        return None
    return fault.seq, fault.problem
