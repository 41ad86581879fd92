"""Code mode: one `exec` call holds a script, and the calls that the script makes are the actions.

Newer rollouts report each inner call as an item when it ends, under the id that hooks know it by. A call that no
item has named when its script returns is recorded from the script's text, as `SCRIPT.N`.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ...transcripts.calls import CallResult, ToolUse
from ...transcripts.conversation import EpochTime, RecordedCall
from ...transcripts.values import mapping, microseconds
from .calls import Calls
from .javascript import CodeScript, read_script
from .results import outcomes_in, status_in
from .tools import use_of

_HEADER = re.compile(r"Script (\w++)(?: with cell ID (\w++))?.*+\n(?:Wall time.*\n)?(?:Output:\n?)?")
_LAST_MS = 253_402_300_800_000  # The end of the year 9999.
_MOST_UNREPORTED = 200
_ERROR = "Script error:\n"
_NOTHING = ("{}", "undefined", "null")  # What printing the result of a patch gives.


class ExpectedCall(Struct, eq=False):
    """A call that a script's text says it will make."""

    id: str
    request: ToolUse
    call: RecordedCall | None = None  # Once it has been recorded.
    is_reported: bool = False  # An item has told how it ended.

    @property
    def is_readable(self) -> bool:
        """False for a command or an edit whose content the script's text does not show."""
        return bool(self.request.command or self.request.edits or self.request.effect not in ("shell", "edit"))

    def awaits_report_of(self, request: ToolUse) -> bool:
        if self.is_reported or self.request.effect != request.effect:
            return False
        if request.effect == "edit":
            return _edited_paths(self.request) == _edited_paths(request)
        return self.request.command == request.command


class RunningScript(Struct, eq=False):
    source: str
    steps: list[ExpectedCall]
    is_parallel: bool
    is_conditional: bool
    printed: list[str] = []
    unexpected_items: int = 0  # Items that match no call in its text.

    def steps_before(self, step: ExpectedCall) -> list[ExpectedCall]:
        return self.steps[: self.steps.index(step)]

    def running_among(self, steps: list[ExpectedCall]) -> list[ExpectedCall]:
        """Of steps that have not ended, those that must have begun."""
        return steps if self.is_parallel else steps[:1]


class CodeMode:
    def __init__(self, calls: Calls) -> None:
        self.has_items = False  # This rollout reports each inner call as an item.
        self.begun: set[str] = set()
        self._calls = calls
        self._open: dict[str, RunningScript] = {}  # By the call whose output is awaited: the script, or a `wait` on it.
        self._yielded: dict[str, RunningScript] = {}  # By cell id.
        self._unreported: list[ExpectedCall] = []  # Calls that outlived their script, which an item may yet end.
        self._moments_us: list[int] = []  # When each script began and each item ended.
        self._positions: list[int] = []  # The line of the file for each of those moments.

    def begin(self, call: str, source: str, cwd: str) -> None:
        parsed = read_script(source)
        self.begun.add(call)
        steps = _expected_calls(call, parsed, source, cwd)
        script = RunningScript(source, steps, parsed.is_parallel, parsed.is_conditional)
        self._open[call] = script
        self.mark(microseconds(self._calls.thread.timestamp))
        if not self.has_items:
            self._start_readable(script, script.running_among(steps))

    def wait(self, call: str, cell_id: str) -> None:
        if script := self._yielded.get(cell_id):
            self._open[call] = script

    @property
    def is_busy(self) -> bool:
        return bool(self._open or self._yielded)

    def is_awaited(self, call: str) -> bool:
        return call in self._open

    def returned(self, call: str, blocks: list[str]) -> None:
        script = self._open.pop(call)
        state, cell_id, printed = _split_off_header(blocks)
        script.printed += printed
        if cell_id:
            self._yielded[cell_id] = script
            self._record_as_running(script, call)
            return
        self._yielded = {name: other for name, other in self._yielded.items() if other is not script}
        self._finish(script, call, completed=state == "completed")

    def _record_as_running(self, script: RunningScript, via: str) -> None:
        unreported = [step for step in script.steps if not step.is_reported]
        readable = [step for step in unreported if step.is_readable]
        for step in script.running_among(readable):
            call = self._started(script, step)
            if call.status is None and step.request.effect == "shell":
                self._calls.settle(call, CallResult("running"), via)

    def claim(self, item: str, request: ToolUse, session: object, started_ms: int | None) -> RecordedCall:
        """The call that an item reports on: one from a script's text, or else a new one."""
        running = self._calls.process(session)
        if running and running.status == "running" and running.action.command in (request.command, None):
            return running
        script, step = self._expecting(request)
        if step is None:
            for other in self._scripts():
                other.unexpected_items += 1
            return self._begin_at(started_ms, item, request)
        if script and not self.has_items:
            self._start_readable(script, script.steps_before(step))
        step.is_reported = True
        if step.call is None:
            step.call = self._begin_at(started_ms, item, replace(step.request, cwd=request.cwd))
        return step.call

    def _scripts(self) -> list[RunningScript]:
        return [*self._open.values(), *self._yielded.values()]

    def _expecting(self, request: ToolUse) -> tuple[RunningScript | None, ExpectedCall | None]:
        """The step that matches a reported call, after its script if that has not ended."""
        for script in self._scripts():
            matching = [step for step in script.steps if step.awaits_report_of(request)]
            in_same_folder = [step for step in matching if step.request.cwd == request.cwd]
            if matching:
                return script, (in_same_folder or matching)[0]
        for step in self._unreported:
            is_open = step.call and step.call.status in ("running", "unknown")
            if is_open and step.awaits_report_of(request):
                return None, step
        return None, None

    def mark(self, moment_us: int | None) -> None:
        """Note that the file had reached its current line at this time."""
        if not moment_us:
            return
        if self._moments_us:
            moment_us = max(moment_us, self._moments_us[-1])  # The list must stay sorted.
        self._moments_us.append(moment_us)
        self._positions.append(self._calls.thread.position)

    def _position_at(self, moment_us: int) -> int:
        index = bisect_right(self._moments_us, moment_us)
        if index:
            return self._positions[index - 1]
        return min([self._calls.thread.position, *self._positions[:1]])

    def _begin_at(self, started_ms: int | None, call: str, request: ToolUse) -> RecordedCall:
        """An item is written when its call ends. The action belongs where it began, before any edit made since."""
        thread = self._calls.thread
        position = thread.position
        timestamp = thread.timestamp
        if started_ms and 0 < started_ms < _LAST_MS:
            thread.position = self._position_at(started_ms * 1000)
            thread.timestamp = EpochTime(started_ms * 1000)
        begun = self._calls.begin(call, request)
        thread.position = position
        thread.timestamp = timestamp
        return begun

    def _start_readable(self, script: RunningScript, steps: list[ExpectedCall]) -> None:
        for step in steps:
            if step.is_readable:
                self._started(script, step)

    def _started(self, script: RunningScript, step: ExpectedCall) -> RecordedCall:
        """The step's call, which is recorded now if it has not been."""
        if step.call is None:
            request = step.request
            if not step.is_readable:
                request = ToolUse("exec", "shell", script.source, step.request.cwd)
            step.call = self._calls.begin(step.id, request)
        return step.call

    def _finish(self, script: RunningScript, via: str, *, completed: bool) -> None:
        for step, outcome in self._unreported_outcomes(script, completed=completed):
            if step.call is None and self._is_accounted_for(script, step, outcome):
                continue
            self._calls.settle(self._started(script, step), outcome, via)
            if outcome.status in ("running", "unknown"):
                self._unreported = [*self._unreported[-_MOST_UNREPORTED:], step]

    def _unreported_outcomes(
        self, script: RunningScript, *, completed: bool
    ) -> Iterator[tuple[ExpectedCall, CallResult]]:
        """How each step that no item has reported ended, as far as the script's output shows."""
        printed = script.printed
        error = ""
        if not completed:
            printed, error = _split_off_error(printed)
        printed = [block for block in printed if block not in _NOTHING]
        failure = status_in(error)
        culprit = self._culprit(script, error) if failure else None
        reached = script.steps
        if culprit and not script.is_parallel:
            reached = script.steps_before(culprit)
        outcomes = _printed_outcomes([step for step in reached if step is not culprit], printed)
        for step in script.steps:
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
            yield step, outcome

    def _culprit(self, script: RunningScript, error: str) -> ExpectedCall | None:
        """The call that a script's error is about, if only one fits."""
        is_about_a_patch = "patch" in error.partition(":")[0]
        effects = ("edit",) if is_about_a_patch else ("shell", "edit", "poll")
        suspects = []
        named = []
        for step in script.steps:
            if step.is_reported or step.request.effect not in effects:
                continue
            suspects.append(step)
            if step.request.command and step.request.command in error:
                named.append(step)
        if len(named) == 1:
            return named[0]
        must_be_the_first = not script.is_parallel and (self.has_items or is_about_a_patch)
        if len(suspects) == 1 or (suspects and must_be_the_first):
            return suspects[0]
        return None

    def _patch_outcome(self, printed: list[str], *, is_sure: bool) -> CallResult:
        for block in printed:
            if "apply_patch verification failed" in block:
                return CallResult("error", block)
        # A patch that fails throws. Where items are written, one that applied would have had an item.
        if is_sure and not self.has_items:
            return CallResult("ok")
        return CallResult("unknown")

    def _is_accounted_for(self, script: RunningScript, step: ExpectedCall, outcome: CallResult) -> bool:
        """Whether a step can be left out, since items have reported it in another form or it was never made."""
        if outcome.status == "running":
            return False
        if not step.is_readable:
            return script.unexpected_items > 0 and (self.has_items or step.request.effect == "edit")
        is_reportable = self.has_items and step.request.effect in ("shell", "edit")
        return is_reportable and script.is_conditional and outcome.status == "unknown" and outcome.output is None


def _expected_calls(call: str, parsed: CodeScript, source: str, cwd: str) -> list[ExpectedCall]:
    steps: list[ExpectedCall] = []
    for number, (tool, argument) in enumerate(parsed.calls, 1):
        if tool == "write_stdin" and mapping(argument).get("session_id") is None and steps:
            continue  # It polls the command before it, whose output it continues.
        request = ToolUse("exec", "shell", source, cwd)  # For a call whose tool is not known.
        if tool:
            request = use_of(tool, argument, cwd)
        steps.append(ExpectedCall(f"{call}.{number}", request))
    return steps or [ExpectedCall(call, ToolUse("exec", "other", source, cwd))]


def _edited_paths(request: ToolUse) -> set[str]:
    return {edit.path for edit in request.edits or ()}


def _printed_outcomes(steps: list[ExpectedCall], printed: list[str]) -> dict[str, CallResult]:
    """By step id. A patch prints nothing, so the output is divided among the other steps."""
    ids = [step.id for step in steps if step.request.effect != "edit"]
    return dict(zip(ids, outcomes_in(printed, len(ids)), strict=True))


def _split_off_header(blocks: list[str]) -> tuple[str | None, str | None, list[str]]:
    """The script's state, its cell id if it is still running, and what it printed."""
    header = _HEADER.match(blocks[0]) if blocks else None
    if header is None:
        return None, None, blocks
    printed = blocks[1:]
    if after_header := blocks[0][header.end() :]:
        printed.insert(0, after_header)
    return header[1], header[2], printed


def _split_off_error(blocks: list[str]) -> tuple[list[str], str]:
    """What a script that failed had printed, and its error."""
    if not blocks:
        return [], ""
    before, marker, error = blocks[-1].rpartition(_ERROR)
    if not marker:
        return blocks, error
    printed = blocks[:-1]
    if before:
        printed.append(before)
    return printed, error
