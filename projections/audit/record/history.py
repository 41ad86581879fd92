"""What happened in a run, as far as the audit cares: turns, changes, commands and statements, each at its moment."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from runcard.ledger.base.phrases import listed
from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.events import Basis, Edit, Recorded
from runcard.ledger.testoutput import RunnerReport
from runcard.ledger.testoutput.tools import ToolSubject

from ...timeline import END, START, Call, Moment
from ..effects.scene import ReadCommand
from ..language.message import Said, read_message
from ..model import AuditStep, FileKind, TestOutcome
from ..places import Project

STASHED_TREE = "the tree with its changes stashed"
ChangeKind = Literal["create", "put", "modify", "delete"]  # `put` is a creation or an overwrite.


class SeenChange(Struct):
    at: Moment
    seq: int
    path: str  # Absolute.
    how: ChangeKind
    basis: Basis
    verb: str = ""  # What to call it, where `how` does not say enough.
    by_agent: bool = True
    by_git: bool = False  # A git switch, merge or stash made it.
    by_formatter: bool = False
    captured: bool = False  # The file holds a program's redirected output.
    edits: tuple[Edit, ...] = ()
    states: tuple[str | None, str | None] | None = None  # Its content before and after, where that is known.
    shown: str = ""  # The path as the audit shows it. This and `kind` are settled once the whole run is known.
    kind: FileKind = "code"


class TestRun(Struct):
    began: Moment
    ended: Moment
    seq: int
    command: str
    cwd: str
    outcome: TestOutcome
    note: str | None = None  # For `unknown`, why. For `passed`, a doubt.
    report: RunnerReport | None = None
    is_unseen: bool = False  # The agent may have seen a result that the record does not show.
    is_idle: bool = False  # The record shows that it gave the agent no result: it did not start, or did not finish.
    selection: tuple[str, ...] = ()
    script: str | None = None  # The file that was run, where that is all that marks it as a test run.
    elsewhere: str | None = None  # The other tree that it tested.

    @property
    def runner(self) -> str | None:
        return self.report.runner if self.report else None

    @property
    def ran_nothing(self) -> bool:
        return self.report is not None and self.report.outcome == "empty"


class ToolRun(Struct, frozen=True):
    """A run of a linter, a type checker or a build."""

    began: Moment
    seq: int
    command: str
    program: str
    subjects: tuple[ToolSubject, ...]
    passed: bool | None
    cwd: str


class RanCommand(Struct, frozen=True):
    at: Moment
    call: Call
    command: ReadCommand
    may_run_more: bool  # It is a task, a script, or something with hooks.

    @property
    def cwd(self) -> str:
        return self.command.cwd


class Unread(Struct, frozen=True):
    """Something that could have tested, committed or pushed without the record showing it."""

    at: Moment
    until: Moment
    seq: int
    what: str
    may_check: bool  # False if the command's name shows that it is neither a test nor any other check.


class Doubt(Struct, frozen=True):
    at: Moment
    until: Moment
    seq: int
    message: str
    place: str | None = None  # It matters only if this file or folder is the project's.
    missing: Literal["command", "steps"] | None = None  # What the record lacks, which could be a test run.


class Utterance(Struct, dict=True):
    at: Moment
    seq: int
    where: Literal["message", "commit message", "pull request"]
    text: str | None
    by_user: bool = False
    ends_turn: bool = False  # The agent made no further call before the user spoke again.

    @cached_property
    def said(self) -> Said:
        return read_message(self.text or "")


class Turn(Struct):
    """A user's request, the work that followed, and the agent's last message about it."""

    number: int
    began: Moment
    request: Utterance | None
    ended: Moment = END
    answer: Utterance | None = None


class Search(Struct, frozen=True):
    at: Moment
    call: Call
    term: str
    cwd: str


class History(Struct, dict=True):
    project: Project
    contract: Contract
    contents: Callable[[str], str | None] | None = None
    main: str | None = None  # The subagent to treat as the main agent, if only subagents' steps were recorded.
    calls: list[Call] = []
    ordered: list[Recorded] = []  # The run's timeline. A moment starts with a place in it.
    end: Moment = END  # Of the run's own events. Its workspace may change later.
    judged_from: int = 0  # Claims and edits of tests before this event are not judged.
    turns: list[Turn] = []
    changes: list[SeenChange] = []  # Of the project's files.
    all_changes: list[SeenChange] = []
    commands: list[RanCommand] = []
    test_runs: list[TestRun] = []
    tool_runs: list[ToolRun] = []
    doubts: list[Doubt] = []
    gaps: list[Doubt] = []
    unread: list[Unread] = []
    statements: list[Utterance] = []
    prompts: list[Utterance] = []  # What the user or the client said.
    searches: list[Search] = []
    first_read: dict[str, Moment] = {}
    reads: list[tuple[str, Call]] = []  # Each file that a call showed by itself.
    executed: set[str] = set()
    steps: list[AuditStep] = []
    alters_behaviour: dict[
        tuple[Moment, str], bool
    ] = {}  # A cache for `evidence.source`, by a change's moment and path.

    @cached_property
    def _places(self) -> dict[int, int]:
        return {record.seq: place for place, record in enumerate(self.ordered)}

    def moment_of(self, seq: int) -> Moment:
        return self._places.get(seq, 0), 0

    def time_us_of(self, seq: int) -> int | None:
        """When the event happened, if its source has a clock."""
        if seq not in self._places:
            return None
        return self.ordered[self._places[seq]].occurred_us

    @cached_property
    def final_message(self) -> Utterance | None:
        for statement in reversed(self.statements):
            if statement.where == "message":
                return statement
        return None

    def doubt(self, call: Call, at: Moment, message: str, place: str | None = None) -> None:
        """Note that a call may have changed files, unless a scan shows what it did."""
        if call.action.basis != "observed":
            until = max(at, call.last_heard) if call.outlived_turn else at
            self.doubts.append(Doubt(at, until, call.seq, message, place))

    def turn_at(self, moment: Moment) -> Turn:
        begun = bisect_right(self.turns, moment, key=attrgetter("began"))
        return self.turns[max(begun - 1, 0)]

    def call_at(self, moment: Moment) -> Call | None:
        """The latest call that had begun by then."""
        index = bisect_right(self.calls, moment, key=attrgetter("began"))
        return self.calls[index - 1] if index else None

    def output_at(self, moment: Moment) -> str:
        call = self.call_at(moment)
        if call is None or call.began[0] != moment[0]:
            return ""
        return call.output or ""

    def calls_within(self, start: Moment, end: Moment) -> list[Call]:
        first = bisect_left(self.calls, start, key=attrgetter("began"))
        last = bisect_left(self.calls, end, key=attrgetter("began"))
        return self.calls[first:last]

    def changes_within(self, start: Moment, end: Moment) -> list[SeenChange]:
        """Valid once the changes have been put in order."""
        first = bisect_left(self.changes, start, key=attrgetter("at"))
        last = bisect_left(self.changes, end, key=attrgetter("at"))
        return self.changes[first:last]

    def changes_to(self, paths: Container[str], start: Moment, end: Moment) -> list[SeenChange]:
        return [change for change in self.changes_within(start, end) if change.path in paths]

    def net_changes(self, start: Moment, end: Moment) -> list[SeenChange]:
        """The changes in that time, except those to scratch files and changes that were taken back."""
        by_path: dict[str, list[SeenChange]] = {}
        for change in self.changes_within(start, end):
            if change.kind == "scratch":
                continue
            changes = by_path.setdefault(change.path, [])
            if changes and _is_inverse(changes[-1], change):
                changes.pop()
            elif changes and restores(changes[0], change):
                changes.clear()
            else:
                changes.append(change)
        return sorted(chain.from_iterable(by_path.values()), key=attrgetter("at"))

    def doubts_within(self, start: Moment = START, end: Moment = END) -> list[Doubt]:
        overlapping = [doubt for doubt in self.doubts + self.gaps if doubt.until > start and doubt.at < end]
        return sorted(overlapping, key=attrgetter("at"))

    def whole_texts_of(self, change: SeenChange) -> tuple[str | None, str | None] | None:
        """The file before and after, if a scan kept both. None stands for no file."""
        if change.basis != "observed" or not (self.contents and change.states):
            return None
        old_state, new_state = change.states
        before = old_state and self.contents(old_state)
        after = new_state and self.contents(new_state)
        is_before_lost = old_state is not None and before is None
        is_after_lost = new_state is not None and after is None
        if is_before_lost or is_after_lost:
            return None
        return before, after

    def text_before(self, change: SeenChange) -> str | None:
        """What a file held before it was overwritten, if that had been shown and has not changed since."""
        read = self._last_read_before(change)
        if read is None or self.changes_to({change.path}, read.began, change.at):
            return None
        return without_line_numbers(read.output or "").partition("\n<system-reminder>")[0]

    def _last_read_before(self, change: SeenChange) -> Call | None:
        for path, call in reversed(self.reads):
            if path == change.path and call.began < change.at:
                return call
        return None

    def texts_of(self, change: SeenChange) -> list[tuple[str | None, str | None]]:
        """What a change replaced, and with what. Empty if the record does not show that."""
        if whole := self.whole_texts_of(change):
            return [whole]
        if any(edit.op != "replace" for edit in change.edits):
            return []
        return [(edit.old, edit.new) for edit in change.edits]


def restores(first: SeenChange, last: SeenChange) -> bool:
    """The last of a file's changes gave it back the content that it had before the first."""
    if first is last or first.states is None or last.states is None:
        return False
    return first.states[0] == last.states[1]


def _is_inverse(first: SeenChange, second: SeenChange) -> bool:
    if len(first.edits) != 1 or len(second.edits) != 1:
        return False
    done = first.edits[0]
    undone = second.edits[0]
    return done.op == "replace" and done.old is not None and (done.old, done.new) == (undone.new, undone.old)


def without_line_numbers(shown: str) -> str:
    return re.sub(r"(?m)^ *\d+[\t→]", "", shown)


def some_files(names: list[str], most: int = 2) -> str:
    """As in "a.py, b.py and 5 more files"."""
    if len(names) > most + 1:
        return f"{listed(names, most)} files"
    return listed(names, most)
