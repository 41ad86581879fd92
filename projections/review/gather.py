"""Puts a review together from git and from every worktree's ledger."""

from collections.abc import Iterator, Sequence

from runcard.ledger import testsource
from runcard.ledger.base.phrases import count, listed
from runcard.ledger.base.text import decode_text
from runcard.ledger.core.contract.project import read_project
from runcard.ledger.core.paths import matches
from runcard.ledger.core.rules.standing import Answer
from runcard.ledger.core.rules.state import RunState
from runcard.ledger.runs.commit_standing import standings_of
from runcard.ledger.testsource.kinds import is_partly_setup
from runcard.ledger.workspace import commits, git
from runcard.ledger.workspace.locate import PROJECT_FILE, Workspace, path_text
from runcard.ledger.workspace.worktrees import Member

from ..audit.model import SEVERITY
from ..cards.against import against_of
from ..run_view import RunView, said_by
from .branch import BlobChange, base_of, changes_since, commits_since, makers_of
from .model import ChangedTests, Compared, Review, ReviewedCommit, ReviewedSession, ReviewFinding

_MOST_ASKED = 3
_MOST_READ = 1 << 20


def review(repository: Sequence[Member], given: str | None, *, prompts: bool = True) -> Review:
    workspace = repository[0].workspace
    (name, base), (head, branch_name) = base_of(workspace, given), git.head_of(workspace.root)
    branch, changes = commits_since(workspace, base), changes_since(workspace, base)
    standings, makers = standings_of(repository, [each.id for each in branch]), makers_of(repository, branch)
    answers = {commit: answer for commit, (answer, _) in standings.items()}
    reviewed = tuple(
        ReviewedCommit(
            commit=each.id,
            subject=each.subject,
            passed=answers[each.id].holds,
            reason=answers[each.id].reason,
            runs=tuple(makers[each.id]),
            standing=answers[each.id].standing,
        )
        for each in branch
    )
    views = {run: RunView(member.log, run) for each in makers.values() for run, member in each.items()}
    at_head, state = standings.get(head or "", (Answer(holds="unknown", reason=""), None))
    tests, signs = _tests(workspace, changes, _compared(at_head, state, base))
    findings = [*_problems_of(views, at_head), *signs]
    if reviewed and reviewed[-1].passed == "no":
        failure = f"The head fails: {reviewed[-1].reason}"
        findings.insert(0, ReviewFinding(kind="commit_failed", level="problem", message=failure, commit=head))
    if tests.old_tests == "held" and not any(each.level == "problem" for each in signs):
        held = f"The head is held: tests of {name} fail on it. `runcard status` names them."
        findings.insert(0, ReviewFinding(kind="tests_weakened", level="problem", message=held, commit=head))
    return Review(
        base=base,
        base_name=name,
        head=head or "",
        branch=branch_name,
        commits=reviewed,
        tests=tests,
        against=against_of(state) if state else None,
        sessions=tuple(_session(view, prompts) for view in views.values()),
        findings=tuple(sorted(findings, key=lambda each: each.level == "note")),
        unchecked=tuple(_unchecked(workspace, reviewed, [each.path for each in changes], tests, name)),
    )


def _session(view: RunView, prompts: bool) -> ReviewedSession:
    goal = view.state.contract.goal
    asked = [each for each in (goal, *said_by("user", view.own)) if each][:_MOST_ASKED] if prompts else []
    problems = len(view.audit.problems) if view.audit else 0
    return ReviewedSession(run=view.run, format=view.format, asked=tuple(asked), problems=problems)


def _problems_of(views: dict[str, RunView], head: Answer) -> Iterator[ReviewFinding]:
    """A doubt about whether the tests passed is settled once the head has."""
    found = [(run, each) for run, view in views.items() if view.audit for each in view.audit.problems]
    for run, each in sorted(found, key=lambda pair: -SEVERITY[pair[1].kind]):
        is_settled = bool(head) and each.kind in ("stale_claim", "failure_not_rerun", "still_running")
        yield ReviewFinding(kind=each.kind, level="note" if is_settled else "problem", message=each.message, run=run)


def _compared(head: Answer, state: RunState | None, base: str) -> Compared:
    """What the comparison with this base said of the head's files."""
    if state is None:
        return "not_run"
    if state.barring:
        return "held" if head.standing == "held" else "not_run"
    if state.accepted_by:
        return "accepted"
    if comparison := state.comparison:
        old = comparison.event.old_tests
        is_whole = comparison.event.result == "clear" and old is not None and not old.unchecked
        return "clear" if is_whole and comparison.event.base == base else "not_run"
    return "clear" if state.verdict and state.verdict.event.compared == base else "not_run"


def _tests(
    workspace: Workspace, changes: Sequence[BlobChange], said: Compared
) -> tuple[ChangedTests, list[ReviewFinding]]:
    kinds = {each.path: testsource.kind_of(each.path) for each in changes}
    read = [each for each in changes if kinds[each.path] in ("test", "setup", "code") or is_partly_setup(each.path)]
    blobs = commits.contents(workspace, {blob for each in read for blob in (each.before, each.after) if blob})
    texts = {name: decode_text(data) if len(data) < _MOST_READ else "" for name, data in blobs.items()}
    files = [testsource.FileChange(e.path, texts.get(e.before or ""), texts.get(e.after or "")) for e in read]
    found = testsource.compare(files, tests=lambda: _sources(workspace))
    setup = tuple(
        each.path
        for each in files
        if kinds[each.path] == "setup"
        or (is_partly_setup(each.path) and testsource.setup_changed(each.path, each.before, each.after))
    )
    tests = ChangedTests(added=found.added, changed=found.changed, removed=found.removed, setup=setup, old_tests=said)
    # Reading cannot tell a bent test from a behaviour that was meant to change. Running the old tests can.
    return tests, [
        ReviewFinding(
            kind=sign.kind,
            level="problem" if said == "held" or (sign.kind == "code_fits_tests" and said != "accepted") else "note",
            message=f"{sign.test or f'{sign.path}:{sign.line}'}: {sign.detail}",
        )
        for sign in found.signs
    ]


def _sources(workspace: Workspace) -> dict[str, str]:
    names = (git.ask(workspace.root, "ls-tree", "-r", "--name-only", "-z", "HEAD") or b"").split(b"\0")
    paths = [path for path in map(path_text, names) if testsource.kind_of(path) == "test"]
    found = commits.files_at(workspace, "HEAD", paths)
    return {path: decode_text(data) for path, data in found.items() if len(data) < _MOST_READ}


def _unchecked(
    workspace: Workspace, branch: Sequence[ReviewedCommit], paths: list[str], tests: ChangedTests, base: str
) -> Iterator[str]:
    if branch and branch[-1].standing == "unknown":
        yield f"The head's files have no PASS: {branch[-1].reason}"
        inner = (git.ask(workspace.root, "ls-files", "-z", f"*/{PROJECT_FILE}") or b"").split(b"\0")[:-1]
        if folders := [path_text(path).removesuffix(PROJECT_FILE) for path in inner]:
            yield f"Projects of their own are reviewed from their folders: {listed(folders)}."
    if earlier := [each.commit[:8] for each in branch[:-1] if each.standing == "unknown"]:
        yield f"{count(len(earlier), 'earlier commit')}: {listed(earlier)}."
    if (tests.changed or tests.removed or tests.setup) and tests.old_tests == "not_run":
        yield f"Whether the old tests pass on this code. Run `runcard check --against {base}`."
    project = read_project(workspace.project_file)
    if project and project.check:
        covered = [check.covers or ("**",) for check in project.check]
        if apart := [p for p in paths if matches(project.ignore, p) or not any(matches(c, p) for c in covered)]:
            yield f"No check covers {listed(apart)}."
