"""Records one thread's calls, each once, though Codex can report a result in three places."""

from __future__ import annotations

from ...events import Edit
from ..conversation import Call, Conversation
from ..values import integer, mapping, text
from .patches import changes_of
from .tools import Outcome, Request

_OPEN = (None, "running", "unknown")


class Calls:
    def __init__(self, thread: Conversation) -> None:
        self.thread = thread
        self.turn: str | None = None
        self._processes: dict[str, Call] = {}

    def begin(self, call: str, request: Request) -> Call:
        return self.thread.act(
            call,
            request.tool,
            request.effect,
            request.arguments,
            turn=self.turn,
            command=request.command,
            cwd=request.cwd,
            paths=request.paths,
            edits=request.edits,
        )

    def process(self, session: object) -> Call | None:
        return self._processes.get(text(session) or str(integer(session)))

    def settle(
        self,
        call: Call,
        outcome: Outcome,
        via: str,
        *,
        edits: tuple[Edit, ...] = (),
        duration_ms: int | None = None,
        alias: str | None = None,
    ) -> None:
        """Record an outcome, unless the call's end is already known. `edits` are those that Codex says it made."""
        if call.action.effect == "poll":
            outcome = self._pass_on(call, outcome)
        if outcome.session:
            self._processes[outcome.session] = call
        # An end that came without any output leaves room for the poll that brings it.
        if call.status in _OPEN or (outcome.output and not call.shown and call.action.effect == "shell" and via):
            is_open = call.status in _OPEN
            self.thread.observe(
                call,
                outcome.status if is_open or call.status is None else call.status,
                outcome.output,
                exit_code=outcome.exit_code if is_open else call.exit_code,
                lost=outcome.lost,
                duration_ms=duration_ms,
                via=via or "returned",
                alias=alias,
            )
        if call.status == "ok":
            self.thread.change(call, changes_of(edits or call.action.edits or ()))

    def _pass_on(self, poll: Call, outcome: Outcome) -> Outcome:
        """File a poll's news under the command that it polled, and return what is left for the poll itself."""
        polled = self.process(mapping(poll.action.arguments).get("session_id"))
        is_news = outcome.exit_code is not None or outcome.status in _OPEN or outcome.output == ""
        if polled is None or polled.action.effect != "shell" or not is_news:
            return outcome._replace(session="")
        self.settle(polled, outcome, poll.id)
        return Outcome("ok")
