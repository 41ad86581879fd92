"""Puts a review together from git and from every worktree's ledger."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from runcard.ledger.base.phrases import listed
from runcard.ledger.checks.trials.names import innermost_failures
from runcard.ledger.core.contract.project import read_project
from runcard.ledger.core.paths import matches
from runcard.ledger.core.rules.evidence import label
from runcard.ledger.core.rules.standing import Answer
from runcard.ledger.core.rules.state import CheckState, RunState
from runcard.ledger.core.tested import is_test_file
from runcard.ledger.runs.commit_standing import standings_of
from runcard.ledger.testsource.kinds import is_source
from runcard.ledger.workspace import git
from runcard.ledger.workspace.locate import PROJECT_FILE, Workspace, path_text
from runcard.ledger.workspace.worktrees import Member

from ..audit.model import HEADLINE_NOTES, SEVERITY, Finding
from ..cards.against import Against, against_of
from ..run_view import RunView, said_by
from .branch import BlobChange, base_of, changes_since, commits_since, files_url, name_of_head
from .makers import makers_of
from .model import ChangedSource, CheckOfHead, Compared, Review, ReviewedCommit, ReviewedSession, ReviewFinding
from .readiness import readiness_of
from .touched_tests import corrections_of, touched_tests

_MOST_ASKED = 3
_MOST_FAILING = 100
_END_OF_OUTPUT = 2000
_SETTLED_BY_A_PASS = ("stale_claim", "left_red")


def review(repository: Sequence[Member], given: str | None, *, prompts: bool = True) -> Review:
    """Of the commits that HEAD has and the base lacks. Without `prompts`, it quotes nothing that a user said."""
    workspace = repository[0].workspace
    base = base_of(workspace, given)
    head = git.head_of(workspace.root)[0] or ""
    branch = commits_since(workspace, base.commit)
    changes = changes_since(workspace, base.commit)
    standings = standings_of(repository, [each.id for each in branch])
    makers = makers_of(repository, branch)

    commits = []
    views: dict[str, RunView] = {}
    for commit in branch:
        said, _ = standings[commit.id]
        runs = makers[commit.id]
        views |= {run: RunView(member.log, run) for run, member in runs.items()}
        commits.append(
            ReviewedCommit(
                commit=commit.id,
                subject=commit.subject,
                passed=said.holds,
                reason=said.reason,
                runs=tuple(runs),
                standing=said.standing,
            )
        )

    answer, state = standings.get(head, (Answer(holds="unknown", reason=""), None))
    corrections = corrections_of(workspace, base.commit, "HEAD")
    tests, signs = touched_tests(workspace, changes, corrections, _compared(answer, state, base.commit))
    findings = [*_about_the_head(head, answer, signs), *_of_sessions(views, answer, prompts), *signs]
    gathered = Review(
        base=base.commit,
        base_name=base.name,
        head=head,
        branch=name_of_head(workspace),
        commits=tuple(commits),
        tests=tests,
        sessions=tuple(_session(view, prompts) for view in views.values()),
        findings=tuple(sorted(findings, key=lambda each: each.level == "note")),
        unchecked=(),
        sources=tuple(
            _source(each) for each in changes if is_source(each.path) and not is_test_file(each.path, corrections)
        ),
        files_url=files_url(workspace, head),
    )
    if state and answer.standing != "unknown":
        checks = [_check(entry) for entry in state.checks.values() if entry.current]
        gathered = replace(gathered, run=state.run, checks=tuple(checks), against=_valid_comparison(state))
    gathered = replace(gathered, unchecked=tuple(_unchecked(workspace, gathered, changes)))
    return concluded(gathered)


def concluded(gathered: Review) -> Review:
    readiness, why = readiness_of(gathered)
    return replace(gathered, readiness=readiness, why=why)


def _valid_comparison(state: RunState) -> Against | None:
    against = against_of(state)
    return against if against and against.standing == "valid" else None


def _source(change: BlobChange) -> ChangedSource:
    how: Literal["added", "modified", "removed"] = "modified"
    if change.before is None:
        how = "added"
    elif change.after is None:
        how = "removed"
    return ChangedSource(path=change.path, change=how)


def _check(entry: CheckState) -> CheckOfHead:
    actual = entry.outcome.event.actual if entry.outcome else None
    check = CheckOfHead(id=entry.check.id, label=label(entry), result=entry.result, summary=actual)
    execution = entry.execution
    if execution is None or entry.result != "fail":
        return check
    failing = innermost_failures(execution.tests or {}) or execution.failures or ()
    return replace(check, failing=tuple(failing[:_MOST_FAILING]), output=(execution.output or "")[-_END_OF_OUTPUT:])


def _session(view: RunView, prompts: bool) -> ReviewedSession:
    asked = []
    if prompts:
        asked = [each for each in (view.state.contract.goal, *said_by("user", view.own)) if each]
    problems = len(view.audit.problems) if view.audit else 0
    return ReviewedSession(run=view.run, format=view.format, asked=tuple(asked[:_MOST_ASKED]), problems=problems)


def _about_the_head(head: str, answer: Answer, signs: list[ReviewFinding]) -> Iterator[ReviewFinding]:
    if answer.holds == "no":
        yield ReviewFinding(
            kind="commit_failed", level="problem", message=f"The head fails: {answer.reason}", commit=head
        )
    elif answer.standing == "held" and not any(sign.level == "problem" for sign in signs):
        yield ReviewFinding(
            kind="tests_weakened", level="problem", message=f"The head is held. {answer.reason}", commit=head
        )


def _of_sessions(views: dict[str, RunView], head: Answer, prompts: bool) -> Iterator[ReviewFinding]:
    """Their problems, and the notes that head a session's row. A doubt about the tests ends once the head passes."""
    found: list[tuple[str, Finding]] = []
    for run, view in views.items():
        found += [(run, finding) for finding in (view.audit.findings if view.audit else ())]
    for run, finding in sorted(found, key=lambda pair: -SEVERITY[pair[1].kind]):
        is_settled = bool(head) and finding.kind in _SETTLED_BY_A_PASS
        if finding.level == "note" and (is_settled or finding.kind not in HEADLINE_NOTES):
            continue
        message = finding.message
        if finding.kind == "disputed" and not prompts:
            message = f"The user said that the work of turn {finding.turn} did not work."
        yield ReviewFinding(kind=finding.kind, level="note" if is_settled else finding.level, message=message, run=run)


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


def _unchecked(workspace: Workspace, gathered: Review, changes: Sequence[BlobChange]) -> Iterator[str]:
    if not gathered.commits:
        return
    head = gathered.commits[-1]
    if head.standing == "unknown":
        yield f"The head's files have no PASS: {head.reason}"
        inner = (git.ask(workspace.root, "ls-files", "-z", f"*/{PROJECT_FILE}") or b"").split(b"\0")[:-1]
        if folders := [path_text(path).removesuffix(PROJECT_FILE) for path in inner]:
            yield f"Projects of their own are reviewed from their folders: {listed(folders)}."

    remedy = f"Run `runcard check --against {gathered.base_name}`."
    is_measured = gathered.against is not None and gathered.against.lines is not None
    if gathered.tests.touch_old_tests and gathered.tests.old_tests == "not_run":
        yield f"Whether the old tests pass on this code. {remedy}"
    elif gathered.sources and not is_measured and head.standing in ("passed", "held"):
        yield f"Which changed lines the tests run. {remedy}"

    project = read_project(workspace.project_file)
    if project and project.check:
        covered = [check.covers or ("**",) for check in project.check]
        apart = []
        for change in changes:
            if matches(project.ignore, change.path) or not any(matches(patterns, change.path) for patterns in covered):
                apart.append(change.path)
        if apart:
            yield f"No check covers {listed(apart)}."
