"""A branch's evidence as it travels: what an author sends, and what a reviewer makes of it. All of this is pure."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.core.events import NewTests, OldTests
from runcard.ledger.core.rules.standing import Standing

from ..cards.against import Against
from .branch import Commit
from .model import AuthorsReport, CheckOfHead, Review, ReviewedSession, ReviewFinding

_LEFT_OUT = "the author's report leaves out why"


class SentCommit(Struct, frozen=True, kw_only=True):
    commit: str
    marks: tuple[str, ...]  # A later version of it shares at least one.
    runs: tuple[str, ...]


class Evidence(Struct, frozen=True, kw_only=True):
    version: Literal[1]
    author: str
    pushed_at: str
    head: str
    tree: str
    standing: Standing
    checks: tuple[CheckOfHead, ...]
    against: Against | None
    commits: tuple[SentCommit, ...]
    sessions: tuple[ReviewedSession, ...]
    findings: tuple[ReviewFinding, ...]


def mark_of(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:16]


def marks_of(commit: Commit) -> set[str]:
    """An amend or a rebase keeps when and by whom it was written. A rewording or a squash keeps what it wrote."""
    written = {mark_of(change.path, change.after) for change in commit.changes if change.after}
    return {mark_of(commit.written_s, commit.author, commit.subject), *written}


def evidence_of(review: Review, branch: Sequence[Commit], *, author: str, pushed_at: str, tree: str) -> Evidence:
    runs = {each.commit: each.runs for each in review.commits}
    return Evidence(
        version=1,
        author=author,
        pushed_at=pushed_at,
        head=review.head,
        tree=tree,
        standing=review.commits[-1].standing,
        checks=review.checks,
        against=review.against,
        commits=tuple(
            SentCommit(commit=each.id, marks=tuple(sorted(marks_of(each))), runs=runs[each.id]) for each in branch
        ),
        sessions=review.sessions,
        findings=tuple(finding for finding in review.findings if finding.run),
    )


def without_text(evidence: Evidence) -> Evidence:
    """Nothing that was said, typed or printed is left, but for the names of tests and the reason for an acceptance."""
    checks = []
    for check in evidence.checks:
        checks.append(CheckOfHead(id=check.id, label=check.id, result=check.result, failing=check.failing))
    return replace(
        without_prompts(evidence),
        checks=tuple(checks),
        against=_comparison_without_text(evidence.against) if evidence.against else None,
        findings=tuple(map(_only_named, evidence.findings)),
    )


def without_prompts(evidence: Evidence) -> Evidence:
    sessions = [replace(session, asked=()) for session in evidence.sessions]
    findings = [_only_named(each) if each.kind == "disputed" else each for each in evidence.findings]
    return replace(evidence, sessions=tuple(sessions), findings=tuple(findings))


def _only_named(finding: ReviewFinding) -> ReviewFinding:
    return replace(finding, message=finding.kind.replace("_", " ").capitalize() + ".")


def _comparison_without_text(against: Against) -> Against:
    lines = against.lines and tuple(replace(each, why=each.why and _LEFT_OUT) for each in against.lines)
    old: OldTests | None = against.old_tests
    if old:
        old = replace(old, why=old.why and _LEFT_OUT, causes=tuple(replace(cause, error="") for cause in old.causes))
    new: NewTests | None = against.new_tests
    if new:
        new = replace(new, why=new.why and _LEFT_OUT)
    return replace(against, old_tests=old, new_tests=new, lines=lines, failed_before=())


def with_evidence(review: Review, branch: Sequence[Commit], trees: Sequence[str], evidence: Evidence) -> Review:
    """Adds what it says of these commits, as the author's word. `trees` are those that count as the head's files.

    No standing changes, and a session that this clone has recorded is shown as recorded here.
    """
    runs_by_commit = {commit.id: _runs_that_made(commit, branch, evidence) for commit in branch}
    is_of_these_files = evidence.tree in trees
    if not is_of_these_files and all(runs is None for runs in runs_by_commit.values()):
        return review

    commits = []
    for commit in review.commits:
        runs = (*commit.runs, *(runs_by_commit.get(commit.commit) or ()))
        commits.append(replace(commit, runs=tuple(dict.fromkeys(runs))))
    unknown_here = {run for commit in commits for run in commit.runs} - {session.run for session in review.sessions}
    author = evidence.author or "the author"
    sessions = [replace(each, reported_by=author) for each in evidence.sessions if each.run in unknown_here]
    findings = [
        replace(each, reported_by=author, commit=None) for each in evidence.findings if each.run in unknown_here
    ]
    report = AuthorsReport(
        author=author,
        pushed_at=evidence.pushed_at,
        head=evidence.head,
        is_of_these_files=is_of_these_files,
        standing=evidence.standing,
        checks=evidence.checks,
        against=evidence.against,
    )
    return replace(
        review,
        commits=tuple(commits),
        sessions=(*review.sessions, *sessions),
        findings=tuple(sorted([*review.findings, *findings], key=lambda each: each.level == "note")),
        reports=(*review.reports, report),
    )


def _runs_that_made(commit: Commit, branch: Sequence[Commit], evidence: Evidence) -> list[str] | None:
    """None if the evidence has no version of that commit."""
    versions = [sent for sent in evidence.commits if sent.commit == commit.id]
    if not versions:
        marks = marks_of(commit)
        unchanged = {each.id for each in branch}
        versions = [
            sent for sent in evidence.commits if sent.commit not in unchanged and marks.intersection(sent.marks)
        ]
    if not versions:
        return None
    return [run for sent in versions for run in sent.runs]
