"""What reading a shell call yields: its commands, and what each did."""

from functools import cached_property
from typing import Literal, TypeAlias

from msgspec import Struct

from runcard.ledger.shell.syntax import UNKNOWN
from runcard.ledger.shell.wrappers import program_of
from runcard.ledger.testoutput import Invocation

WriteKind = Literal["put", "touch", "modify", "delete"]

FAILED = 1000  # An exit status that is known only not to be 0.
NOT_FOUND = 127  # The shell found no such program.


class ReadCommand(Struct, kw_only=True, dict=True):
    """One program that the shell started, or may have."""

    argv: list[str]
    cwd: str
    sure: bool = True  # False if it may have been skipped.
    status: int | None = None  # Its own, which is often not the call's.
    stdin: str = UNKNOWN
    stdout_to: str | None = None  # The file that took its output.
    filters: tuple[tuple[str, ...], ...] = ()  # The commands that its output was piped through.
    background: bool = False
    contained: bool = False  # It ran in a container, whose paths are not ours.
    interruptible: bool = False  # A time limit could have stopped it politely.
    in_cut_loop: bool = False  # It ran an unknown number of times, and only an end of all that output was kept.

    @property
    def program(self) -> str:
        return program_of(self.argv[0])

    def __str__(self) -> str:
        return self._shown

    @cached_property
    def _shown(self) -> str:
        """Kept, because each of a command's operands can raise a doubt that quotes all of it."""
        return " ".join(" ".join(self.argv).replace(UNKNOWN, "…").split())


class Wrote(Struct, frozen=True):
    """`put` gives the file all its content, so it may be a creation; `touch` creates it if it is absent."""

    path: str  # Absolute. It may be a pattern.
    how: WriteKind
    captured: bool = False  # It holds a program's output.
    origin: str | None = None  # The file that it is a copy of.


class Unseen(Struct, frozen=True):
    """Files may have changed, and the text does not say which."""

    subject: str
    why: str
    cwd: str
    is_code: bool = False  # A script or program ran, which could have done anything.


class MayTest(Struct, frozen=True):
    """A command that could have run tests. Without an invocation, only its output can show that it did."""

    command: ReadCommand
    invocation: Invocation | None = None
    script: str | None = None  # The file that an interpreter was given.
    declared: bool = False  # The project's settings name it as a test command.
    otherwise: Unseen | None = None  # What to conclude if it was not a test run.


class Looked(Struct, frozen=True):
    """A file was shown, or a file or folder was searched for `term`."""

    path: str
    term: str | None = None


class Executed(Struct, frozen=True):
    """A file was run as a script."""

    path: str


class TreeMoved(Struct, frozen=True):
    """Git set uncommitted work aside, brought it back, discarded it, or committed it."""

    what: Literal["stash", "unstash", "discard", "commit"]
    subject: str
    cwd: str
    shown: tuple[str, ...] = ()  # The files that git then listed as modified.


class CheckedOut(Struct, frozen=True):
    """Git made another checkout of the project."""

    folder: str


class Published(Struct, frozen=True):
    where: Literal["commit message", "pull request"]
    text: str


ShellEffect: TypeAlias = Wrote | Unseen | MayTest | Looked | Executed | TreeMoved | CheckedOut | Published
