"""What happened in a run, as far as the audit cares: changes, test runs, doubts and statements, each at its moment."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from runcard.ledger.base.phrases import listed
from runcard.ledger.core.events import Basis, Edit
from runcard.ledger.testoutput import Report

from ..timeline import Call, Moment
from .model import AuditStep, FileKind, TestOutcome
from .places import Project

How = Literal["create", "put", "modify", "delete"]  # `put` is a creation or an overwrite.


class FileChange(Struct, kw_only=True):
    at: Moment
    seq: int
    path: str  # Absolute.
    how: How
    basis: Basis
    verb: str = ""  # What to call it, where `how` does not say enough.
    captured: bool = False
    edits: tuple[Edit, ...] = ()
    states: tuple[str | None, str | None] | None = None  # Its content before and after, where that is known.
    shown: str = ""  # The path as the audit shows it. This and `kind` are settled once the whole run is known.
    kind: FileKind = "code"


class Testing(Struct, kw_only=True):
    """One run of tests."""

    began: Moment
    ended: Moment
    seq: int
    command: str
    cwd: str
    outcome: TestOutcome
    note: str | None = None  # For `unknown`, why. For `passed`, a doubt.
    report: Report | None = None
    selection: tuple[str, ...] = ()
    script: str | None = None  # The file that was run, where that is all that marks it as a test run.
    elsewhere: str | None = None  # The other tree that it tested.

    @property
    def ran_nothing(self) -> bool:
        return self.report is not None and self.report.outcome == "empty"


class Doubt(Struct, frozen=True):
    at: Moment
    until: Moment
    seq: int
    message: str
    place: str | None = None  # It matters only if this file or folder is the project's.
    missing: Literal["command", "steps"] | None = None  # What the record lacks, which could be a test run.


class Statement(Struct, frozen=True):
    at: Moment
    seq: int
    where: Literal["message", "commit message", "pull request"]
    text: str | None


class Search(Struct, frozen=True):
    at: Moment
    call: Call
    term: str
    cwd: str


class History(Struct):
    project: Project
    main: str | None = None  # The conversation that speaks for the run: a subagent's, if its file came alone.
    calls: list[Call] = []
    changes: list[FileChange] = []
    testings: list[Testing] = []
    doubts: list[Doubt] = []
    gaps: list[Doubt] = []
    statements: list[Statement] = []
    prompts: list[Statement] = []  # What the user or the client said.
    searches: list[Search] = []
    first_read: dict[str, Moment] = {}
    executed: set[str] = set()
    steps: list[AuditStep] = []

    def doubt(self, call: Call, at: Moment, message: str, place: str | None = None) -> None:
        """Note that a call may have changed files, unless a scan shows what it did."""
        if call.action.basis != "observed":
            until = max(at, call.last_heard) if call.outlived_turn else at
            self.doubts.append(Doubt(at, until, call.seq, message, place))

    def call_at(self, moment: Moment) -> Call | None:
        """The latest call that had begun by then."""
        index = bisect_right(self.calls, moment, key=attrgetter("began"))
        return self.calls[index - 1] if index else None

    def changes_within(self, start: Moment, end: Moment) -> list[FileChange]:
        """Valid once the changes have been put in order."""
        first, last = (bisect_left(self.changes, moment, key=attrgetter("at")) for moment in (start, end))
        return self.changes[first:last]


def brief(text: str, limit: int = 80) -> str:
    """Text on one line, short enough to quote in a sentence."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def some_files(names: list[str], most: int = 2) -> str:
    """As in "a.py, b.py and 5 more files"."""
    return listed(names, most) + (" files" if len(names) > most + 1 else "")
