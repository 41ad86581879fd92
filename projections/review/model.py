"""What a review says. `layout.py` has how it reads."""

from typing import Literal

from msgspec import Struct

from runcard.ledger.core.rules.standing import Holds, Standing

from ..audit.model import Level
from ..cards.against import Against
from ..render.document import Document, View

Compared = Literal["clear", "held", "accepted", "not_run"]  # What `check --against` said of the head.
Readiness = Literal["ready", "needs_decision", "not_ready"]


class ReviewedCommit(Struct, frozen=True, kw_only=True):
    commit: str
    subject: str
    passed: Holds
    reason: str
    runs: tuple[str, ...]  # Those that made it.
    standing: Standing = "unknown"


class ReviewedSession(Struct, frozen=True, kw_only=True):
    run: str
    format: str
    asked: tuple[str, ...]  # Empty where prompts are left out.
    problems: int
    reported_by: str | None = None  # The author, where it is known only from their report.


class ReviewFinding(Struct, frozen=True, kw_only=True):
    kind: str  # One of the audit's, or `commit_failed`.
    level: Level
    message: str
    run: str | None = None
    commit: str | None = None
    reported_by: str | None = None


class ChangedTests(Struct, frozen=True, kw_only=True):
    added: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()  # Files.
    data: tuple[str, ...] = ()  # Every other file of the tests that changed or went: snapshots, data and helpers.
    old_tests: Compared = "not_run"

    @property
    def touch_old_tests(self) -> bool:
        return bool(self.changed or self.removed or self.setup or self.data)


class ChangedSource(Struct, frozen=True, kw_only=True):
    path: str
    change: Literal["added", "modified", "removed"]


class CheckOfHead(Struct, frozen=True, kw_only=True):
    id: str
    label: str
    result: str
    summary: str | None = None
    failing: tuple[str, ...] = ()
    output: str | None = None  # The end of it, if the check failed.


class AuthorsReport(Struct, frozen=True, kw_only=True):
    """What someone's own ledger said when they pushed. It is their word, and counts as no PASS."""

    author: str
    pushed_at: str
    head: str
    is_of_these_files: bool
    standing: Standing
    checks: tuple[CheckOfHead, ...]
    against: Against | None


class Review(View, frozen=True, kw_only=True):
    base: str
    base_name: str
    head: str
    branch: str | None
    commits: tuple[ReviewedCommit, ...]
    sessions: tuple[ReviewedSession, ...]
    findings: tuple[ReviewFinding, ...]
    tests: ChangedTests
    unchecked: tuple[str, ...]
    readiness: Readiness = "not_ready"
    why: str = ""
    checks: tuple[CheckOfHead, ...] = ()
    sources: tuple[ChangedSource, ...] = ()
    against: Against | None = None  # The comparison of the head's files with a base.
    run: str | None = None  # The one that checked the head.
    reports: tuple[AuthorsReport, ...] = ()
    files_url: str = ""  # With a path after it, the address of that file of the head.

    def _document(self) -> Document:
        from .layout import document_of_review

        return document_of_review(self)
