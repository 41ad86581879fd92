"""What comparing a change with its base showed."""

from typing import ClassVar, Literal

from msgspec import Struct

from .base import Event


class OldTest(Struct, frozen=True):
    """A test of the base that fails on today's code."""

    check: str
    test: str | None  # None where the runner names none.
    change: str | None  # What the change did to it.


class ChangedLines(Struct, frozen=True, kw_only=True):
    """A few lines as the base has them, and as they are now. Long lines are cut around the difference."""

    path: str
    line: int  # In the base's file.
    before: tuple[str, ...]
    after: tuple[str, ...]


class HoldCause(Struct, frozen=True, kw_only=True):
    """Old tests that meet the same error on today's code, and the edits that hide it."""

    error: str
    tests: tuple[str, ...]
    lines: tuple[ChangedLines, ...] = ()


class OldTests(Struct, frozen=True, kw_only=True):
    result: Literal["pass", "fail", "unknown", "not_needed"]
    total: int | None = None  # How many were run.
    failed: tuple[OldTest, ...] = ()
    causes: tuple[HoldCause, ...] = ()
    unchecked: tuple[str, ...] = ()  # Changed or removed tests that no check was seen to run.
    removed: tuple[str, ...] = ()
    not_run: tuple[str, ...] = ()  # Files whose tests cannot be parted from their code.
    why: str | None = None


class IdleTest(Struct, frozen=True):
    """A new test that proves nothing."""

    test: str
    reason: Literal["cannot_fail", "runs_no_code", "runs_no_changed_code", "never_ran"]


class NewTests(Struct, frozen=True, kw_only=True):
    result: Literal["answered", "unknown", "not_needed"]
    added: tuple[str, ...] = ()
    pass_without_change: tuple[str, ...] = ()
    fail_without_change: tuple[str, ...] = ()  # A test in neither list did not run on the base's code.
    prove_nothing: tuple[IdleTest, ...] = ()
    why: str | None = None


class UnrunStretch(Struct, frozen=True):
    first: int
    last: int
    function: str | None


class LinesRun(Struct, frozen=True, kw_only=True):
    """The changed statements of one file, each by its first line."""

    path: str
    ran: tuple[int, ...] = ()
    never_ran: tuple[int, ...] = ()
    stretches: tuple[UnrunStretch, ...] = ()  # Those that never ran, with their neighbours.
    why: str | None = None  # Why some, or all, are in neither list.


class MutantTried(Struct, frozen=True, kw_only=True):
    path: str
    line: int
    change: str
    noticed: bool


class EarlierFailure(Struct, frozen=True, kw_only=True):
    """Whether a check that fails today failed on the base."""

    check: str
    label: str = ""
    answer: Literal["yes", "no", "unknown"]
    tests: tuple[str, ...] = ()  # Those that failed there too.
    new: tuple[str, ...] = ()
    why: str | None = None


class SourceFinding(Struct, frozen=True, kw_only=True):
    kind: Literal["tests_weakened", "code_fits_tests"]
    level: Literal["problem", "note"]
    how: str
    path: str
    test: str | None
    line: int
    message: str


class Concern(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A change to some files that needs a person, unless its `result` says that it no longer does."""

    result: Literal["held", "unknown", "clear"]
    base: str
    files: dict[str, str | None] = {}  # Each one's state after the change.
    before: dict[str, str | None] = {}  # And in the base.
    subjects: tuple[str, ...] = ()  # A digest of each test or finding, as it is after the change.
    accepted_by: str | None = None  # Who had already accepted all of them.


class BaseCompared(Event, frozen=True, kw_only=True, tag="base.compared"):
    """Its concerns bar a PASS from any files that have the same change, until a person accepts them."""

    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("name", "old_tests", "new_tests", "failed_before", "findings", "lines", "mutants")

    base: str  # A commit, or @SEQ.
    tree: str | None
    result: Literal["clear", "held", "unknown"]
    concerns: tuple[Concern, ...] | None = None  # Without them, the result is about this one tree.
    branch: str | None = None
    name: str | None = None  # As it was given.
    old_tests: OldTests | None = None
    new_tests: NewTests | None = None
    failed_before: tuple[EarlierFailure, ...] | None = None
    findings: tuple[SourceFinding, ...] | None = None
    git_tree: str | None = None  # As in a verdict, for files that are held.
    lines: tuple[LinesRun, ...] | None = None  # None if they were not asked for.
    min_lines_run: float | None = None  # The share that had to run.
    mutants: tuple[MutantTried, ...] | None = None
    mutants_not_tried: int = 0


class ChangeAccepted(Event, frozen=True, kw_only=True, tag="change.accepted"):
    """The event's actor accepted a change to the tests."""

    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("reason",)

    tree: str
    subjects: tuple[str, ...] | None = None  # Those of the concerns that were shown. Without them, all of this tree.
    reason: str | None = None
