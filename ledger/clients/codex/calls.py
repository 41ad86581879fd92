"""Records one thread's calls and messages, each once, though Codex writes them in two or three places."""

from __future__ import annotations

import re
from collections import deque
from typing import NamedTuple

from msgspec.structs import replace

from ...core.events import Edit
from ...transcripts.calls import CallResult, ToolUse
from ...transcripts.conversation import Conversation, RecordedCall, Speaker
from ...transcripts.values import dig, identifier

_OPEN = (None, "running", "unknown")

_NOTICES = ("<hook_prompt", "<subagent_notification", "<turn_aborted", "<user_shell_command", "<user_action")
_INJECTED = re.compile(r"\s*(?:</?[a-zA-Z_][\w -]*[ >]|# AGENTS\.md instructions)")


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
        is_late_output = call.action.effect == "shell" and outcome.output and not call.shown
        if call.status in _OPEN:
            self.thread.observe(call, outcome, duration_ms=duration_ms, via=via or "returned", alias=alias)
        elif via and call.status and is_late_output:
            # The command's end was reported without its output, which a poll has now brought.
            late_output = replace(outcome, status=call.status, exit_code=call.exit_code)
            self.thread.observe(call, late_output, duration_ms=duration_ms, via=via, alias=alias)
        if call.status == "ok":
            self.thread.change(call, edits or call.action.edits, creates=True)

    def _pass_on(self, poll: RecordedCall, outcome: CallResult) -> CallResult:
        """Record a poll's news under the command that it polled, and return what is left for the poll itself."""
        polled = self.process(dig(poll.action.arguments, "session_id"))
        is_news = outcome.exit_code is not None or outcome.status in _OPEN or outcome.output == ""
        if polled is None or polled.action.effect != "shell" or not is_news:
            return replace(outcome, process=None)
        self.settle(polled, outcome, poll.id)
        return CallResult("ok")


class _Said(NamedTuple):
    channel: str
    speaker: Speaker
    words: str

    def is_copy_of(self, other: _Said) -> bool:
        if self.channel == other.channel or self.speaker != other.speaker:
            return False
        shorter, longer = sorted((self.words, other.words), key=len)
        return longer == shorter or longer.startswith(shorter + "\n")  # One copy can have citations after the text.


class Messages:
    def __init__(self, thread: Conversation) -> None:
        self.is_copied = False
        self._thread = thread
        self._unpaired: deque[_Said] = deque(maxlen=16)

    def from_response_item(self, role: object, parts: list[str]) -> None:
        if role == "assistant":
            self._say("item", "agent", "\n".join(parts))
        elif role == "user":
            self._from_user_item(parts)

    def _from_user_item(self, parts: list[str]) -> None:
        notices = [part for part in parts if part.startswith(_NOTICES)]
        if notices:
            self._thread.say(self._thread.place, "system", "\n".join(notices))
            return
        # A real prompt that looks injected is not lost: it comes again as an event.
        typed = [part for part in parts if not _INJECTED.match(part)]
        self._say("item", "user", "\n".join(typed))

    def from_event(self, speaker: Speaker, text: str) -> None:
        is_injected = speaker == "user" and text.startswith(("<environment_context", "<user_instructions", *_NOTICES))
        if not is_injected:
            self._say("event", speaker, text)

    def _say(self, channel: str, speaker: Speaker, text: str) -> None:
        said = _Said(channel, speaker, text.strip())
        if not said.words:
            return
        for earlier in reversed(self._unpaired):
            if said.is_copy_of(earlier):
                self._unpaired.remove(earlier)
                return
        self._unpaired.append(said)
        if self._is_from_parent(speaker):
            speaker = "system"
        self._thread.say(self._thread.place, speaker, text)

    def _is_from_parent(self, speaker: Speaker) -> bool:
        """A subagent's prompts come from its parent, and so do the replies in a fork's copied history."""
        if speaker == "user":
            return bool(self._thread.subagent)
        return self.is_copied
