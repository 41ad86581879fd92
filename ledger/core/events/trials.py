"""What running the checks on other files than the workspace's showed."""

from typing import ClassVar, Literal

from msgspec import Struct

from .base import Event
from .checks import Result, Tally

BisectOutcome = Literal["found", "narrowed", "flaky", "not_the_files", "never_passed", "passes", "unknown"]


class ErrorSeen(Struct, frozen=True, omit_defaults=True):
    message: str
    line: int | None = None  # In the test's own file, where the runner says.


class ReportedLines(Struct, frozen=True):
    ran: tuple[int, ...]
    never_ran: tuple[int, ...]


class TrialCheck(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One check's result in a trial."""

    check: str
    result: Result
    actual: str
    exit_code: int | None = None
    tally: Tally | None = None
    below_coverage: bool = False
    tests: dict[str, str] = {}  # `passed`, `failed` or `skipped`, by name.
    errors: dict[str, ErrorSeen] = {}  # Of the tests that failed.
    error: ErrorSeen | None = None  # The first in its output, unless it passed.
    did_not_build: bool = False
    marks: dict[str, tuple[str, ...]] = {}  # The tests that set off each probe, by the probe's number.
    covered: dict[str, ReportedLines] = {}  # By path, from its coverage report.
    copies_loaded: tuple[str, ...] = ()  # Files that were put in place, of which it imported some other copy.


class TrialFinished(Event, frozen=True, kw_only=True, tag="trial.finished"):
    """It counts as no check. It is recorded so that the same trial need not be run again."""

    ERASABLE: ClassVar = ("checks",)

    identity: str  # A digest of its files, commands and inputs.
    purpose: str
    checks: tuple[TrialCheck, ...] | None = None
    unread: tuple[str, ...] = ()  # Files that were put in place, and that nothing read.


class BisectFinished(Event, frozen=True, kw_only=True, tag="bisect.finished"):
    """Which change makes a check fail. Changes go by the seq of their `artifact.changed`."""

    ERASABLE: ClassVar = ("label", "tests", "other_tests", "why")

    outcome: BisectOutcome
    check: str = ""
    label: str | None = None
    tests: tuple[str, ...] | None = None
    other_tests: tuple[str, ...] | None = None  # They fail today too, but not because of this change.
    last_good: int | None = None
    good_commit: str | None = None  # In place of `last_good`, where the search began at a git revision.
    first_bad: int | None = None
    candidates: tuple[int, ...] = ()  # Where it is `narrowed` to several, since those between could not be tried.
    paths: tuple[str, ...] = ()  # The fewest files of the change that are enough.
    was_run_before: bool = True  # False if the change brought the tests, or stopped skipping them.
    changes: int = 0  # How many were searched.
    trials: int = 0
    repeats: int = 0  # Further trials, to rule out chance.
    why: str | None = None
