"""Records one thread's calls, each once, though Codex can report a result in three places."""

from __future__ import annotations

from msgspec.structs import replace

from ...core.events import Edit
from ...transcripts.calls import CallResult, ToolUse
from ...transcripts.changes import changes_of
from ...transcripts.conversation import Conversation, RecordedCall
from ...transcripts.values import dig, identifier

_OPEN = (None, "running", "unknown")


class Calls:
    def __init__(self, thread: Conversation) -> None:
        self.thread = thread
        self.turn: str | None = None
        self._processes: dict[str | None, RecordedCall] = {}

    def begin(self, call: str, request: ToolUse) -> RecordedCall:
        return self.thread.act(call, request, self.turn)

    def process(self, session: object) -> RecordedCall | None:
        return self._processes.get(identifier(session))

    def settle(
        self,
        call: RecordedCall,
        outcome: CallResult,
        via: str | None = None,
        *,
        edits: tuple[Edit, ...] = (),
        duration_ms: int | None = None,
        alias: str | None = None,
    ) -> None:
        """Record an outcome, unless the call's end is already known. `edits` are those that Codex says it made."""
        if call.action.effect == "poll":
            outcome = self._pass_on(call, outcome)
        if outcome.process:
            self._processes[outcome.process] = call
        if call.status in _OPEN:
            self.thread.observe(call, outcome, duration_ms=duration_ms, via=via or "returned", alias=alias)
        elif via and call.status and call.action.effect == "shell" and outcome.output and not call.shown:
            # An end that came without any output leaves room for the poll that brings it.
            late_output = replace(outcome, status=call.status, exit_code=call.exit_code)
            self.thread.observe(call, late_output, duration_ms=duration_ms, via=via, alias=alias)
        if call.status == "ok":
            self.thread.change(call, changes_of(edits or call.action.edits or (), creates=True))

    def _pass_on(self, poll: RecordedCall, outcome: CallResult) -> CallResult:
        """File a poll's news under the command that it polled, and return what is left for the poll itself."""
        polled = self.process(dig(poll.action.arguments, "session_id"))
        is_news = outcome.exit_code is not None or outcome.status in _OPEN or outcome.output == ""
        if polled is None or polled.action.effect != "shell" or not is_news:
            return replace(outcome, process=None)
        self.settle(polled, outcome, poll.id)
        return CallResult("ok")
