"""What a review says."""

from typing import Literal

from msgspec import Struct

from runcard.ledger.base.phrases import SHORT_ID, count
from runcard.ledger.core.rules.standing import Holds, Standing

from ..audit.model import Level
from ..cards.against import Against, exercised_rows
from ..render.document import Cell, Document, Section, Toned, View, abridged, labelled, one_line, quiet, some, toned

Compared = Literal["clear", "held", "accepted", "not_run"]  # What `check --against` said of the head.
_MARKS = {"passed": toned("pass"), "failed": toned("fail"), "held": toned("held")}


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


class ReviewFinding(Struct, frozen=True, kw_only=True):
    kind: str  # One of the audit's, or `commit_failed`.
    level: Level
    message: str
    run: str | None = None
    commit: str | None = None


class ChangedTests(Struct, frozen=True, kw_only=True):
    added: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()  # Files.
    old_tests: Compared = "not_run"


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
    against: Against | None = None  # The comparison of the head's files with a base.

    def _document(self) -> Document:
        title = f"Review of {self.branch or self.head[:8]}"
        if not self.commits:
            return Document(title, f"It has no commit that {self.base_name} lacks. Name another base with --base.", [])
        passed = sum(each.passed == "yes" for each in self.commits)
        head = {"passed": "passed", "failed": "failed", "held": "is held"}.get(
            self.commits[-1].standing, "has not passed"
        )
        subtitle = f"The head {head}. {passed} of {count(len(self.commits), 'commit')} since {self.base_name} passed."
        worst_first = [each for said in ("no", "unknown", "yes") for each in self.commits[::-1] if each.passed == said]
        sections = [
            abridged("Findings", map(_finding_row, self.findings), 6),
            Section("Nobody checked", [[each] for each in self.unchecked]),
            Section("Tests", _test_rows(self.tests)),
            Section("What the tests ran", exercised_rows(self.against)),
            abridged("Commits", map(_commit_row, worst_first), 8),
            abridged("Sessions", map(_session_row, sorted(self.sessions, key=lambda each: -each.problems)), 5),
        ]
        return Document(title, subtitle, [each for each in sections if each.rows])


def _finding_row(finding: ReviewFinding) -> list[Cell]:
    mark = Toned("problem", "bad") if finding.level == "problem" else quiet("note")
    return [mark, quiet((finding.commit or finding.run or "")[:SHORT_ID]), finding.message]


def _commit_row(commit: ReviewedCommit) -> list[Cell]:
    runs = quiet(" ".join(run[:SHORT_ID] for run in commit.runs))
    return [
        _MARKS.get(commit.standing, toned("unknown", "unchecked")),
        commit.commit[:8],
        (one_line(commit.subject, 72), runs),
    ]


def _session_row(session: ReviewedSession) -> list[Cell]:
    asked = Toned(one_line(" / ".join(session.asked), 90), whole=" / ".join(session.asked) or None)
    problems = Toned(count(session.problems, "problem"), "bad") if session.problems else quiet("no problem")
    return [session.run[:SHORT_ID], session.format, (problems, asked)]


def _test_rows(tests: ChangedTests) -> list[list[Cell]]:
    said = {
        "clear": "They pass on the head.",
        "held": "The head is held for what it does to them.",
        "accepted": "A person accepted what the head does to them.",
    }
    groups = (("Removed", tests.removed), ("Changed", tests.changed), ("Set-up", tests.setup), ("Added", tests.added))
    rows: list[list[Cell]] = [[f"{name} ({len(each)})", some(each)] for name, each in groups if each]
    return [*rows, *labelled("Old tests", [said.get(tests.old_tests)])] if rows else [[quiet("None was touched.")]]
