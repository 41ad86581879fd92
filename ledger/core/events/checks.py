"""Checks and their results, frozen as they were decided."""

from typing import ClassVar, Literal

from msgspec import Struct

from ..contract.model import Check, EvidenceKind
from .base import Event

Result = Literal["pass", "fail", "unsupported", "unknown", "not_measured", "time_sensitive"]


class CheckAdded(Event, frozen=True, kw_only=True, tag="check.added"):
    """A command that was given on the spot. It is free text, so it is kept out of `check`."""

    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("command",)

    check: Check
    command: str | tuple[str, ...] | None = None


class CheckDropped(Event, frozen=True, kw_only=True, tag="check.dropped"):
    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("reason",)

    check: str
    reason: str | None = None


class CheckStarted(Event, frozen=True, kw_only=True, tag="check.started"):
    CRITICAL: ClassVar = True

    check: str
    baseline: bool = False
    confirming: bool = False  # It runs again because a later check wrote its outputs.
    commit: str | None = None  # What was checked out, whatever had been changed since.
    branch: str | None = None


class Tally(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a test runner counted."""

    runner: str
    passed: int | None = None
    failed: int | None = None
    skipped: int | None = None
    deselected: int | None = None
    flaky: int | None = None  # Those that passed only when the runner tried them again.


class CheckFinished(Event, frozen=True, kw_only=True, tag="check.finished"):
    """The result of a check that runcard executed."""

    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("actual", "failures", "output", "tests", "retried")

    check: str
    started: int  # The seq of its `check.started`.
    result: Result
    baseline: bool = False
    tree: str | None = None
    identity: str | None = None  # A digest of what it ran and required, which is the same in every run.
    exit_code: int | None = None
    duration_ms: int | None = None
    tally: Tally | None = None
    actual: str | None = None  # One line on what happened.
    failures: tuple[str, ...] | None = None
    output: str | None = None
    tests: dict[str, str] | None = None  # The result of each test that the runner named.
    test_ms: tuple[int | None, ...] = ()  # How long each of `tests` took, in the order of their names.
    retried: tuple[str, ...] | None = None  # Tests that failed, and passed when the runner tried them again.
    reused: str | None = None  # RUN@SEQ of the execution on the same bytes that stood in for this one.
    inputs: tuple[str, ...] = ()  # The digests of the `inputs.recorded` that it used, the project's own first.
    made: str | None = None  # The digest of the one that has the ignored files that it wrote.
    steering: str | None = None  # A digest of the variables that steer its runner, and of what PATH led to.
    narrowed_by: str | None = None  # A variable that left some of its tests out.
    ignored_sources: tuple[str, ...] = ()  # Source files that it read, which git ignores and nothing built.


class CheckJudged(Event, frozen=True, kw_only=True, tag="check.judged"):
    """The result of a check that someone compared with its condition."""

    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("actual", "source", "calculation", "measurement")

    check: str
    result: Result
    evidence: EvidenceKind | Literal["model"] | None = None
    accessed: str | None = None  # The day on which `source` was read.
    recheck_owner: str | None = None
    recheck_us: int | None = None
    actual: str | None = None
    source: str | None = None
    calculation: str | None = None
    measurement: str | None = None


class CheckDeferred(Event, frozen=True, kw_only=True, tag="check.deferred"):
    """The event's actor accepted that a check is settled elsewhere, in the durable artifact `to`."""

    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("to", "reason")

    check: str
    to: str | None = None
    reason: str | None = None
