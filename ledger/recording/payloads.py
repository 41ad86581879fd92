"""What the three clients send to a hook, in common terms."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

from ..base.errors import BadInput

Moment = Literal["start", "prompt", "before", "after", "stop", "end", "other"]

# The events that `hooks install` asks each client for.
EVENTS: dict[str, dict[str, Moment]] = {
    "claude-code": {
        "SessionStart": "start", "UserPromptSubmit": "prompt", "PreToolUse": "before", "PostToolUse": "after",
        "PostToolUseFailure": "after", "Stop": "stop", "SessionEnd": "end",
    },
    "codex": {
        "SessionStart": "start", "UserPromptSubmit": "prompt", "PreToolUse": "before", "PostToolUse": "after",
        "Stop": "stop", "SessionEnd": "end",
    },
    "gemini-cli": {
        "SessionStart": "start", "BeforeAgent": "prompt", "BeforeTool": "before", "AfterTool": "after",
        "AfterAgent": "stop", "SessionEnd": "end",
    },
}  # fmt: skip


class Payload(Struct, kw_only=True):
    client: str
    moment: Moment
    session: str
    fields: dict[str, Any]

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        return value if isinstance(value, str) else ""

    @property
    def tool(self) -> str:
        return self.text("tool_name") or "unknown"

    @property
    def arguments(self) -> dict[str, Any]:
        value = self.fields.get("tool_input")
        return value if isinstance(value, dict) else {} if value is None else {"input": value}

    @property
    def subagent(self) -> str | None:
        return self.text("agent_id") or None


def payload_of(client: str, fields: Any) -> Payload:
    if not isinstance(fields, dict) or not isinstance(session := fields.get("session_id"), str) or not session:
        raise BadInput("The hook's input is not JSON with a session_id.")
    moment = EVENTS[client].get(str(fields.get("hook_event_name")), "other")
    return Payload(client=client, moment=moment, session=session, fields=fields)
