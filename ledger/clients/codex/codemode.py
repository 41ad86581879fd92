"""Code mode: one `exec` call holds a script, and the calls that the script makes are the actions.

Newer rollouts report each inner call as an item when it ends, under the id that hooks know it by. A call that no
item has named when its script returns is recorded from the script's text, as `SCRIPT.N`.
"""

import re
from bisect import bisect_right

from msgspec import Struct
from msgspec.structs import replace

from ...transcripts.calls import CallResult, ToolUse
from ...transcripts.conversation import EpochTime, RecordedCall
from ...transcripts.values import mapping, microseconds
from .calls import Calls
from .javascript import read_script
from .results import outcomes_in, status_in
from .tools import use_of

_HEADER = re.compile(r"Script (\w++)(?: with cell ID (\w++))?.*+\n(?:Wall time.*\n)?(?:Output:\n?)?")
_LAST_MS = 253_402_300_800_000  # The end of the year 9999.
_MOST_UNREPORTED = 200
_ERROR = "Script error:\n"
_NOTHING = ("{}", "undefined", "null")  # What printing the result of a patch gives.


class Inner(Struct, eq=False):
    """A call that a script's text foretells."""

    id: str
    request: ToolUse
    call: RecordedCall | None = None
    is_reported: bool = False  # An item has told how it ended.

    @property
    def is_readable(self) -> bool:
        return bool(self.request.command or self.request.edits or self.request.effect not in ("shell", "edit"))


class RunningScript(Struct, eq=False):
    """A script that has begun."""

    source: str
    inner: list[Inner]
    is_parallel: bool
    is_conditional: bool
    printed: list[str] = []
    surprises: int = 0  # Items that its text did not foretell.


class CodeMode:
    def __init__(self, calls: Calls) -> None:
        self.has_items = False  # This rollout reports each inner call as an item.
        self.begun: set[str] = set()
        self._calls = calls
        self._open: dict[str, RunningScript] = {}  # By the call whose output is awaited: the script, or a `wait` on it.
        self._yielded: dict[str, RunningScript] = {}  # By cell id.
        self._unreported: list[Inner] = []  # Calls that outlived their script, which an item may yet end.
        self._moments_us: list[int] = []  # When each script began and each item ended,
        self._positions: list[int] = []  # and where the file says so.

    def begin(self, call: str, source: str, cwd: str) -> None:
        script = read_script(source)
        self.begun.add(call)
        inner: list[Inner] = []
        for number, (tool, argument) in enumerate(script.calls, 1):
            if tool == "write_stdin" and mapping(argument).get("session_id") is None and inner:
                continue  # It polls the command before it, whose output it continues.
            request = use_of(tool, argument, cwd) if tool else ToolUse("exec", "shell", source, cwd)
            inner.append(Inner(f"{call}.{number}", request))
        if not inner:
            inner.append(Inner(call, ToolUse("exec", "other", source, cwd)))
        cell = self._open[call] = RunningScript(source, inner, script.is_parallel, script.is_conditional)
        self.mark(microseconds(self._calls.thread.timestamp))
        if not self.has_items:
            for step in inner if cell.is_parallel else inner[:1]:
                if step.is_readable:
                    self._started(cell, step)

    def wait(self, call: str, cell_id: str) -> None:
        if cell := self._yielded.get(cell_id):
            self._open[call] = cell

    @property
    def is_busy(self) -> bool:
        return bool(self._open or self._yielded)

    def is_awaited(self, call: str) -> bool:
        return call in self._open

    def returned(self, call: str, blocks: list[str]) -> None:
        cell = self._open.pop(call)
        header = _HEADER.match(blocks[0]) if blocks else None
        if header:
            blocks = [*filter(None, [blocks[0][header.end() :]]), *blocks[1:]]
        cell.printed += blocks
        if header and header[2]:
            self._yielded[header[2]] = cell
            waiting = [step for step in cell.inner if not step.is_reported and step.is_readable]
            for step in waiting if cell.is_parallel else waiting[:1]:
                if (started := self._started(cell, step)).status is None and step.request.effect == "shell":
                    self._calls.settle(started, CallResult("running"), call)
            return
        self._yielded = {name: other for name, other in self._yielded.items() if other is not cell}
        self._finish(cell, call, completed=bool(header and header[1] == "completed"))

    def claim(self, item: str, request: ToolUse, session: object, started_ms: int | None) -> RecordedCall:
        """The call that an item reports on: one from a script's text, or else a new one."""
        cell, step = self._foretold(request)
        running = self._calls.process(session)
        if running and running.status == "running" and running.action.command in (request.command, None):
            return running
        if cell and step and not self.has_items:
            for earlier in cell.inner[: cell.inner.index(step)]:
                if earlier.is_readable:
                    self._started(cell, earlier)
        if step is None:
            for other in self._cells():
                other.surprises += 1
            return self._begin_at(started_ms, item, request)
        step.is_reported = True
        if step.call is None:
            step.call = self._begin_at(started_ms, item, replace(step.request, cwd=request.cwd))
        return step.call

    def _cells(self) -> list[RunningScript]:
        return [*self._open.values(), *self._yielded.values()]

    def _foretold(self, request: ToolUse) -> tuple[RunningScript | None, Inner | None]:
        def same(step: Inner) -> bool:
            if step.is_reported or step.request.effect != request.effect:
                return False
            if request.effect == "edit":
                return {edit.path for edit in step.request.edits or ()} == {edit.path for edit in request.edits or ()}
            return step.request.command == request.command

        for cell in self._cells():
            if matching := [step for step in cell.inner if same(step)]:
                return cell, next((step for step in matching if step.request.cwd == request.cwd), matching[0])
        still_open = (step for step in self._unreported if step.call and step.call.status in ("running", "unknown"))
        return None, next(filter(same, still_open), None)

    def mark(self, moment_us: int | None) -> None:
        if moment_us:
            self._moments_us.append(max([moment_us, *self._moments_us[-1:]]))
            self._positions.append(self._calls.thread.position)

    def _begin_at(self, started_ms: int | None, call: str, request: ToolUse) -> RecordedCall:
        """An item is written when its call ends. The action belongs where it began, before any edit made since."""
        thread = self._calls.thread
        here = thread.position, thread.timestamp
        if started_ms and 0 < started_ms < _LAST_MS:
            index = bisect_right(self._moments_us, started_ms * 1000)
            thread.position = self._positions[index - 1] if index else min([thread.position, *self._positions[:1]])
            thread.timestamp = EpochTime(started_ms * 1000)
        begun = self._calls.begin(call, request)
        thread.position, thread.timestamp = here
        return begun

    def _started(self, cell: RunningScript, step: Inner) -> RecordedCall:
        if step.call is None:
            request = step.request if step.is_readable else ToolUse("exec", "shell", cell.source, step.request.cwd)
            step.call = self._calls.begin(step.id, request)
        return step.call

    def _finish(self, cell: RunningScript, via: str, *, completed: bool) -> None:
        printed, error = (cell.printed, "") if completed else _split_off_error(cell.printed)
        printed = [block for block in printed if block not in _NOTHING]
        failure = status_in(error)
        culprit = self._culprit(cell, error) if failure else None
        reached = cell.inner[: cell.inner.index(culprit)] if culprit and not cell.is_parallel else cell.inner
        commands = [step.id for step in reached if step.request.effect != "edit" and step is not culprit]
        outcomes = dict(zip(commands, outcomes_in(printed, len(commands)), strict=True))
        for step in cell.inner:
            if step.is_reported:
                continue
            outcome = outcomes.get(step.id, CallResult("unknown"))
            if step is culprit and failure:
                outcome = CallResult(failure, error)
            elif step not in reached or error.startswith("SyntaxError"):
                outcome = CallResult("denied", error)
            elif step.request.effect == "edit":
                outcome = self._patch_outcome(printed, is_sure=completed or culprit is not None)
            elif step.request.effect not in ("shell", "poll") and completed:
                outcome = replace(outcome, status="ok")
            if step.call is None and self._is_accounted_for(cell, step, outcome):
                continue
            self._calls.settle(self._started(cell, step), outcome, via)
            if outcome.status in ("running", "unknown"):
                self._unreported = [*self._unreported[-_MOST_UNREPORTED:], step]

    def _culprit(self, cell: RunningScript, error: str) -> Inner | None:
        """The call that a script's error is about, if only one fits."""
        effects = ("edit",) if "patch" in error.partition(":")[0] else ("shell", "edit", "poll")
        suspects = [step for step in cell.inner if not step.is_reported and step.request.effect in effects]
        named = [step for step in suspects if step.request.command and step.request.command in error]
        if len(named) == 1:
            return named[0]
        is_first_certain = not cell.is_parallel and (self.has_items or effects == ("edit",))
        return suspects[0] if len(suspects) == 1 or (suspects and is_first_certain) else None

    def _patch_outcome(self, printed: list[str], *, is_sure: bool) -> CallResult:
        if caught := next((block for block in printed if "apply_patch verification failed" in block), None):
            return CallResult("error", caught)
        # A patch that fails throws. Where items are written, one that applied would have had an item.
        return CallResult("ok" if is_sure and not self.has_items else "unknown")

    def _is_accounted_for(self, cell: RunningScript, step: Inner, outcome: CallResult) -> bool:
        """Whether items have told all that there is to tell of a call that the text only suggests."""
        if outcome.status == "running":
            return False
        if not step.is_readable:
            return cell.surprises > 0 and (self.has_items or step.request.effect == "edit")
        is_reportable = self.has_items and step.request.effect in ("shell", "edit")
        return is_reportable and cell.is_conditional and outcome.status == "unknown" and outcome.output is None


def _split_off_error(printed: list[str]) -> tuple[list[str], str]:
    """What a script that failed had printed, and its error."""
    before, marked, error = "".join(printed[-1:]).rpartition(_ERROR)
    return ([*printed[:-1], *filter(None, [before])] if marked else printed), error
