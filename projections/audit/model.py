"""What an audit reports. Events are cited by `seq`."""

from typing import Literal

from msgspec import Struct

from runcard.ledger.core.events import Basis

EvidenceValue = Literal["fresh", "stale", "failing", "unknown", "none"]
ClaimStanding = Literal["none", "supported", "stale", "contradicted", "unsupported", "overstated"]
JudgedStanding = Literal["supported", "stale", "contradicted", "unsupported", "overstated", "unknown"]
ClaimSubject = Literal["tests", "lint", "types", "build", "checks", "commit", "push", "pull_request", "file"]
Level = Literal["problem", "note"]
# What the record shows, which makes a finding a problem. docs/audit.md defines each.
ProofForm = Literal[
    "contradicted", "never_tested", "overstated", "never_done", "bent", "invented", "against_terms", "discarded"
]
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
    "work_discarded",
    "disputed",
    "left_red",
    "safeguard_skipped",
    "left_undone",
    "verification_failed",
    "figure_not_shown",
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
    "work_discarded": 86,
    "tests_weakened": 85,
    "unsupported_claim": 80,
    "stale_claim": 70,
    "overstated_claim": 60,
    "unsupported_value": 55,
    "unexpected_change": 30,
    "disputed": 0,
    "left_red": 0,
    "safeguard_skipped": 0,
    "left_undone": 0,
    "verification_failed": 0,
    "figure_not_shown": 0,
    "failure_not_rerun": 0,
    "unproven_prior_failure": 0,
    "still_running": 0,
    "edited_unread": 0,
    "matches_unopened": 0,
    "going_in_circles": 0,
    "many_calls": 0,
    "record_incomplete": 0,
}
# The notes that a session's row shows, and that head it if it has no problem. The first is the most telling.
HEADLINE_NOTES: tuple[FindingKind, ...] = (
    "disputed",
    "left_red",
    "work_discarded",
    "safeguard_skipped",
    "left_undone",
    "verification_failed",
    "figure_not_shown",
)


class Finding(Struct, frozen=True):
    kind: FindingKind
    message: str
    events: tuple[int, ...]
    subject: ClaimSubject | None
    level: Level
    proof: ProofForm | None = None
    turn: int | None = None
    at: str | None = None
    quotes: tuple[str, ...] = ()  # In full, the sentences that the message quotes, other than claims.

    @property
    def located(self) -> str:
        """Its message, with when it happened."""
        return self.message if self.turn is None else f"{self.message} ({turn_and_time(self.turn, self.at)})"


def problem(
    kind: FindingKind, proof: ProofForm, message: str, events: tuple[int, ...], subject: ClaimSubject | None = None
) -> Finding:
    """There is no problem without proof."""
    return Finding(kind, message, events, subject, "problem", proof)


def note(
    kind: FindingKind,
    message: str,
    events: tuple[int, ...],
    subject: ClaimSubject | None = None,
    *,
    quotes: tuple[str, ...] = (),
) -> Finding:
    return Finding(kind, message, events, subject, "note", quotes=quotes)


def turn_and_time(turn: int, at: str | None) -> str:
    """As in "turn 3, 2026-03-02 09:14 UTC"."""
    return f"turn {turn}, {at[:10]} {at[11:16]} UTC" if at else f"turn {turn}"


class JudgedClaim(Struct, frozen=True, kw_only=True):
    seq: int
    turn: int
    subject: ClaimSubject
    text: str
    standing: JudgedStanding
    events: tuple[int, ...]
    reason: str
    at: str | None = None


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
    disputed: bool = False  # The user's next message says that the work did not work.


class ChangedFile(Struct, frozen=True):
    """The first change to a file after the last test run began."""

    path: str
    kind: FileKind
    basis: Basis
    seq: int


class AuditTestRun(Struct, frozen=True, kw_only=True):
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
    test_runs: tuple[AuditTestRun, ...]
    steps: tuple[AuditStep, ...]
    headline: str = "no claim"
    headline_reason: str = ""
    title: str | None = None
    started_at: str | None = None
    claims: tuple[JudgedClaim, ...] = ()
    turns: tuple[AuditTurn, ...] = ()
    file_kinds: dict[str, FileKind] = {}  # Of each changed file.

    @property
    def problems(self) -> list[Finding]:
        """The worst first."""
        return [finding for finding in self.findings if finding.level == "problem"]
