"""The payloads and replies that Claude Code introduced, and that most clients follow."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from ..base.errors import BadInput
from ..transcripts.values import first_text, integer, mapping, objects, text
from .protocol import HookReply, Hooks, HookStage, Payload

EVENTS: Mapping[str, HookStage] = {
    "SessionStart": "start", "UserPromptSubmit": "prompt", "PreToolUse": "before", "PostToolUse": "after",
    "PostToolUseFailure": "after", "Stop": "stop", "SessionEnd": "end",
}  # fmt: skip
EVENTS_WITHOUT_FAILURE = {event: stage for event, stage in EVENTS.items() if event != "PostToolUseFailure"}
_OWN_NAMESPACES = ("functions", "tools", "default_api", "multi_tool_use")  # Models put a client's own tools in these.


class CommonHooks(Hooks):
    def sender(self, fields: object) -> str | None:
        return None

    def payload(self, client: str, fields: object) -> Payload:
        given = mapping(fields)
        session = first_text(given, "session_id", "sessionId")
        event = first_text(given, "hook_event_name", "hookEventName")
        if not (session and event):
            raise BadInput("The hook's input is not JSON with a session_id and a hook_event_name.")
        source, duration = given.get("source"), integer(given.get("duration_ms"))
        return Payload(
            client=client,
            stage=self.events.get(event, "other"),
            event=event,
            session=session,
            subagent=text(given.get("agent_id")) or None,
            cwd=text(given.get("cwd")),
            transcript=text(given.get("transcript_path")),
            call=text(given.get("tool_use_id")),
            prompt=text(given.get("prompt")),
            continues="resumed" if source == "resume" else "compacted" if source == "compact" else None,
            duration_ms=None if duration is None or duration < 0 else duration,
            waits_for=tuple(
                text(task.get("command"))
                for task in objects(given.get("background_tasks"))
                if task.get("status") in ("running", "pending")
            ),
            fields=given,
        )

    def wait_for_transcript(self, payload: Payload) -> None:
        return

    def last_message(self, payload: Payload, earlier: Iterable[str]) -> str:
        return first_text(payload.fields, "text" if payload.stage == "said" else "last_assistant_message").strip()

    def deny(self, reason: str) -> HookReply:
        decided = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": decided}

    def send_back(self, reason: str) -> HookReply:
        return {"decision": "block", "reason": reason}

    def tell_agent_at_start(self, message: str) -> HookReply:
        return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": message}}

    def tell_user(self, message: str) -> HookReply:
        return {"systemMessage": message}


def tool_and_arguments(payload: Payload) -> tuple[str, dict[str, Any]]:
    given = payload.fields.get("tool_input")
    arguments = given if isinstance(given, dict) else {} if given is None else {"input": given}
    namespace, _, tool = (name := text(payload.fields.get("tool_name"))).replace(":", ".").rpartition(".")
    return (tool if namespace in _OWN_NAMESPACES else name) or "unknown", arguments


def as_output(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
