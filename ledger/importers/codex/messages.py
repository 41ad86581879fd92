"""Records each message of a thread once, though Codex writes it both as a response item and as an event."""

from __future__ import annotations

import re
from collections import deque

from ..conversation import Conversation, Speaker

_NOTICES = ("<hook_prompt", "<subagent_notification", "<turn_aborted", "<user_shell_command", "<user_action")
_INJECTED = re.compile(r"\s*(?:</?[a-zA-Z_][\w -]*[ >]|# AGENTS\.md instructions)")


class Messages:
    def __init__(self, thread: Conversation) -> None:
        self._thread = thread
        self._unpaired: deque[tuple[str, Speaker, str]] = deque(maxlen=16)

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
        said = text.strip()
        if not said:
            return
        for other in reversed(self._unpaired):
            # One copy can have citations after the text.
            is_same = said == other[2] or said.startswith(other[2] + "\n") or other[2].startswith(said + "\n")
            if is_same and other[0] != channel and other[1] == speaker:
                self._unpaired.remove(other)
                return
        self._unpaired.append((channel, speaker, said))
        # A subagent's prompts come from its parent.
        self._thread.say(self._thread.place, "system" if speaker == "user" and self._thread.subagent else speaker, text)
