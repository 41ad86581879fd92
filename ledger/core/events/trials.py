"""What running the checks on other files than the workspace's showed."""

from typing import ClassVar

from msgspec import Struct

from .base import Event
from .checks import Result, Tally


class ErrorSeen(Struct, frozen=True, omit_defaults=True):
    message: str
    line: int | None = None  # In the test's own file, where the runner says.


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


class TrialFinished(Event, frozen=True, kw_only=True, tag="trial.finished"):
    """It counts as no check. It is recorded so that the same trial need not be run again."""

    ERASABLE: ClassVar = ("checks",)

    identity: str  # A digest of its files, commands and inputs.
    purpose: str
    checks: tuple[TrialCheck, ...] | None = None
    unread: tuple[str, ...] = ()  # Files that were put in place, and that nothing read.
