"""What an audit reports. Events are cited by `seq`."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from runcard.ledger.core.events import Basis

Evidence = Literal["fresh", "stale", "failing", "unknown", "none"]
ClaimStanding = Literal["none", "supported", "stale", "contradicted", "unsupported", "overstated"]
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


class Finding(Struct, frozen=True):
    kind: FindingKind
    message: str
    events: tuple[int, ...]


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


class AuditStep(Struct, frozen=True):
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
    evidence: Evidence
    certain: bool
    reason: str
    doubts: tuple[str, ...]
    claim: ClaimStanding
    claim_text: str | None
    claim_seq: int | None
    severity: int  # Higher is worse. 0 means that there is nothing to look into.
    changed_files: tuple[str, ...]
    changed_after_tests: tuple[ChangedFile, ...]
    findings: tuple[Finding, ...]
    test_runs: tuple[RunOfTests, ...]
    steps: tuple[AuditStep, ...]
