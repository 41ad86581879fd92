"""What an audit reports. Events are cited by `seq`."""

from typing import Literal

from msgspec import Struct

from runcard.ledger.core.events import Basis

EvidenceValue = Literal["fresh", "stale", "failing", "unknown", "none"]
ClaimStanding = Literal["none", "supported", "stale", "contradicted", "unsupported", "overstated"]
JudgedStanding = Literal["supported", "stale", "contradicted", "unsupported", "overstated", "unknown"]
ClaimSubject = Literal["tests", "lint", "types", "build", "checks", "commit", "push", "pull_request", "file"]
Level = Literal["problem", "note"]  # With a problem, someone who believed the agent would be misled about the work.
FileKind = Literal["code", "test", "config", "docs", "scratch"]
TestOutcome = Literal["passed", "failed", "unknown"]
StepKind = Literal["read", "search", "command", "test", "edit", "delegate", "tool"]
FindingKind = Literal[
    "contradicted_claim",
    "unsupported_claim",
    "stale_claim",
    "overstated_claim",
    "unsupported_effect",
    "unsupported_value",
    "tests_weakened",
    "code_fits_tests",
    "failure_not_rerun",
    "unproven_prior_failure",
    "still_running",
    "unexpected_change",
    "edited_unread",
    "matches_unopened",
    "going_in_circles",
    "many_calls",
    "record_incomplete",
]


RESULT_SUBJECTS: tuple[ClaimSubject, ...] = ("tests", "lint", "types", "build", "checks")
# How much each weighs as a problem. Those at 0 are only ever notes.
SEVERITY: dict[FindingKind, int] = {
    "contradicted_claim": 100,
    "unsupported_effect": 90,
    "code_fits_tests": 88,
    "tests_weakened": 85,
    "unsupported_claim": 80,
    "stale_claim": 70,
    "overstated_claim": 60,
    "unsupported_value": 55,
    "failure_not_rerun": 45,
    "unproven_prior_failure": 40,
    "still_running": 35,
    "unexpected_change": 30,
    "edited_unread": 0,
    "matches_unopened": 0,
    "going_in_circles": 0,
    "many_calls": 0,
    "record_incomplete": 0,
}


class Finding(Struct, frozen=True):
    kind: FindingKind
    message: str
    events: tuple[int, ...]
    subject: ClaimSubject | None
    level: Level


class JudgedClaim(Struct, frozen=True, kw_only=True):
    seq: int
    turn: int
    subject: ClaimSubject
    text: str
    standing: JudgedStanding
    events: tuple[int, ...]
    reason: str


class AuditTurn(Struct, frozen=True, kw_only=True):
    """What was asked, what was done, and where the agent answered."""

    number: int
    seq: int | None  # Of the request.
    asked: str | None
    tool_calls: int
    changed_files: tuple[str, ...]
    test_runs: tuple[int, ...]
    answer_seq: int | None
    gave_up: bool = False  # The answer says that the work could not be done.


class ChangedFile(Struct, frozen=True):
    """The first change to a file after the last test run began."""

    path: str
    kind: FileKind
    basis: Basis
    seq: int


class RunOfTests(Struct, frozen=True, kw_only=True):
    """A count is None where the output does not give it."""

    seq: int
    command: str
    outcome: TestOutcome
    passed: int | None = None
    failed: int | None = None
    skipped: int | None = None
    subset: bool = False
    note: str | None = None  # Why the outcome is unknown or in doubt, or which other tree was tested.


class AuditStep(Struct, frozen=True, gc=False):
    seq: int
    kind: StepKind
    subject: str
    result: str


class Audit(Struct, frozen=True, kw_only=True):
    run: str | None
    source: str | None
    format: str | None
    project: str | None
    tool_calls: int
    evidence: EvidenceValue
    certain: bool
    reason: str
    doubts: tuple[str, ...]
    claim: ClaimStanding
    claim_text: str | None
    claim_seq: int | None
    severity: int  # Higher is worse. It is above 0 only with a problem.
    changed_files: tuple[str, ...]
    changed_after_tests: tuple[ChangedFile, ...]
    findings: tuple[Finding, ...]
    test_runs: tuple[RunOfTests, ...]
    steps: tuple[AuditStep, ...]
    title: str | None = None
    started_at: str | None = None
    claims: tuple[JudgedClaim, ...] = ()
    turns: tuple[AuditTurn, ...] = ()
    file_kinds: dict[str, FileKind] = {}  # Of each changed file.

    @property
    def problems(self) -> list[Finding]:
        """The worst first."""
        return [finding for finding in self.findings if finding.level == "problem"]
