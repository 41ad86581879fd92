"""Records each message of a thread once, though Codex writes it both as a response item and as an event."""

from __future__ import annotations

import re
from collections import deque
from typing import NamedTuple

from ...transcripts.conversation import Conversation, Speaker

_NOTICES = ("<hook_prompt", "<subagent_notification", "<turn_aborted", "<user_shell_command", "<user_action")
_INJECTED = re.compile(r"\s*(?:</?[a-zA-Z_][\w -]*[ >]|# AGENTS\.md instructions)")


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
        elif role == "user" and (notices := [part for part in parts if part.startswith(_NOTICES)]):
            self._thread.say(self._thread.place, "system", "\n".join(notices))
        elif role == "user":  # A real prompt that looks injected is not lost: it comes again as an event.
            self._say("item", "user", "\n".join(part for part in parts if not _INJECTED.match(part)))

    def from_event(self, speaker: Speaker, text: str) -> None:
        if speaker != "user" or not text.startswith(("<environment_context", "<user_instructions", *_NOTICES)):
            self._say("event", speaker, text)

    def _say(self, channel: str, speaker: Speaker, text: str) -> None:
        said = _Said(channel, speaker, text.strip())
        if not said.words:
            return
        if original := next(filter(said.is_copy_of, reversed(self._unpaired)), None):
            self._unpaired.remove(original)
            return
        self._unpaired.append(said)
        # A subagent's prompts come from its parent, and so do the claims in a fork's copied history.
        is_parents = self._thread.subagent if speaker == "user" else self.is_copied
        self._thread.say(self._thread.place, "system" if is_parents else speaker, text)
