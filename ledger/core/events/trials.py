"""What running the checks on other files than the workspace's showed."""

from typing import ClassVar

from msgspec import Struct

from .base import Event
from .checks import Result, Tally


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
