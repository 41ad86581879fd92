"""The payloads and replies that Claude Code introduced, and that most clients follow."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import msgspec

from ..base.errors import BadInput
from ..transcripts.values import first_text, integer, mapping, objects, text
from .protocol import HookReply, Hooks, HookStage, Payload

EVENTS: Mapping[str, HookStage] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before",
    "PostToolUse": "after",
    "PostToolUseFailure": "after",
    "Stop": "stop",
    "SessionEnd": "end",
}
EVENTS_WITHOUT_FAILURE = {event: stage for event, stage in EVENTS.items() if event != "PostToolUseFailure"}
_OWN_NAMESPACES = ("functions", "tools", "default_api", "multi_tool_use")  # Models put a client's own tools in these.
_CONTINUATIONS: Mapping[str, Literal["resumed", "compacted"]] = {"resume": "resumed", "compact": "compacted"}


class CommonHooks(Hooks):
    def sender(self, fields: object) -> str | None:
        return None

    def payload(self, client: str, fields: object) -> Payload:
        given = mapping(fields)
        session = first_text(given, "session_id", "sessionId")
        event = first_text(given, "hook_event_name", "hookEventName")
        if not (session and event):
            raise BadInput("The hook's input is not JSON with a session_id and a hook_event_name.")
        stage = self.events.get(event, "other")
        if stage == "before" and not text(given.get("tool_name")):
            raise BadInput("The hook's input is a call with no tool_name.")
        duration_ms = integer(given.get("duration_ms"))
        if duration_ms is not None and duration_ms < 0:
            duration_ms = None
        return Payload(
            client=client,
            stage=stage,
            event=event,
            session=session,
            subagent=text(given.get("agent_id")) or None,
            cwd=text(given.get("cwd")),
            transcript=text(given.get("transcript_path")),
            call=text(given.get("tool_use_id")),
            prompt=text(given.get("prompt")),
            continues=_CONTINUATIONS.get(text(given.get("source"))),
            duration_ms=duration_ms,
            waits_for=_unfinished_commands(given),
            fields=given,
        )

    def takes_unseen_input(self, payload: Payload) -> bool:
        return False

    def wait_for_transcript(self, payload: Payload) -> None:
        return

    def last_message(self, payload: Payload, earlier: Iterable[str]) -> str:
        key = "text" if payload.stage == "said" else "last_assistant_message"
        return text(payload.fields.get(key)).strip()

    def deny(self, reason: str) -> HookReply:
        decided = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": decided}

    def send_back(self, reason: str) -> HookReply:
        return {"decision": "block", "reason": reason}

    def tell_agent_at_start(self, message: str) -> HookReply:
        return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": message}}

    def tell_user(self, message: str) -> HookReply:
        return {"systemMessage": message}


def _unfinished_commands(fields: dict[str, Any]) -> tuple[str, ...]:
    tasks = objects(fields.get("background_tasks"))
    return tuple(text(task.get("command")) for task in tasks if task.get("status") in ("running", "pending"))


def tool_and_arguments(payload: Payload) -> tuple[str, dict[str, Any]]:
    tool = _without_own_namespace(text(payload.fields.get("tool_name"))) or "unknown"
    given = payload.fields.get("tool_input")
    if isinstance(given, dict):
        return tool, given
    if given is None:
        return tool, {}
    return tool, {"input": given}


def _without_own_namespace(name: str) -> str:
    namespace, _, tool = name.replace(":", ".").rpartition(".")
    return tool if namespace in _OWN_NAMESPACES else name


def as_output(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return msgspec.json.encode(value).decode()
