"""What a trial is asked to do, and what its worker answers."""

from msgspec import Struct

from ...base.process import Command
from ...core.contract.model import Check
from ...core.events import TrialCheck
from ...testsource.kinds import is_source, kind_of
from ...workspace.listing import Listing
from .files import Files

# A probe appends a line to this file: its number, and then the test that is running, if it can tell.
# The worker puts the real path in place of this word.
MARKS_FILE = "RUNCARD_MARKS_FILE"


class Step(Struct, frozen=True):
    """One check, as a trial runs it."""

    label: str
    check: Check
    command: Command
    runs_tests: bool  # False for a build, and for any command that is not known to run tests.
    limit_s: float  # For a check with no time limit of its own, since an old test may hang on new code.


class Selection(Struct, frozen=True):
    """The tests that bear on a question. By default, all of them."""

    left_out: tuple[str, ...] = ()  # Test files that the trial does without.
    only: tuple[str, ...] = ()  # Names of test functions. A runner that cannot select by name runs the others too.
    until_a_failure: bool = False  # The runner may stop at the first test that fails.
    reported: tuple[str, ...] = ()  # The files whose lines are wanted from a check's coverage report.

    @property
    def is_narrowed(self) -> bool:
        return bool(self.left_out or self.only)


class Request(Struct, frozen=True, kw_only=True):
    root: str
    listing: Listing
    scratch: str  # An empty folder, which is removed afterwards.
    isolation: str  # `overlay` or `copy`.
    files: Files
    selection: Selection
    steps: tuple[Step, ...]


class Trial(Struct, frozen=True, kw_only=True):
    """What running some steps on some files showed."""

    checks: tuple[TrialCheck, ...] = ()  # Those that ran. None runs after a build that failed.
    unread: tuple[str, ...] = ()  # Files that were put in place, and that nothing read.
    doubt: str | None = None  # Why it shows nothing at all.


class CannotIsolate(Exception):
    """This system does not allow that way of keeping a trial from the project."""


def ran_other_code(trial: Trial, files: Files) -> str | None:
    """Says why, if a trial with other code read none of it. It may have run an installed or built copy."""
    sources = [path for path, old in files.items() if old and old.data and is_source(path) and kind_of(path) == "code"]
    if sources and set(sources) <= set(trial.unread):
        return (
            f"the checks never read that version of {sources[0]}; if they use a built or installed copy, add its build"
        )
    return None
