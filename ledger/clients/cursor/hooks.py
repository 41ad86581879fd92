"""What Cursor sends to a hook, whether that is listed in its own settings or in Claude Code's."""

from collections.abc import Mapping

from msgspec.structs import replace

from ...core.events import Effect, Status
from ...transcripts.calls import CallResult, ToolUse, exited
from ...transcripts.values import as_text, by_name, first_item, first_text, integer, mapping, sequence, text, unpacked
from ..common_hooks import CommonHooks, tool_and_arguments
from ..common_tools import ToolKind, use_of
from ..protocol import HookReply, HookStage, Payload

KINDS: dict[str, ToolKind] = by_name(
    {
        "shell": "Shell",
        "read": "Read ReadFile",
        "search": "Grep rg Glob LS SemanticSearch",
        "edit": "Write StrReplace Edit ApplyPatch EditNotebook",
        "delete": "Delete",
        "poll": "Await",
        "delegate": "Task",
    }
)
_FAILURES: dict[str, Status] = {"permission_denied": "denied", "timeout": "interrupted"}


class CursorHooks(CommonHooks):
    events: Mapping[str, HookStage] = {
        "sessionStart": "start",
        "beforeSubmitPrompt": "prompt",
        "preToolUse": "before",
        "postToolUse": "after",
        "postToolUseFailure": "after",
        "afterAgentResponse": "said",
        "stop": "stop",
        "sessionEnd": "end",
    }
    project_variable = "CURSOR_PROJECT_DIR"
    runs_writers_together = True
    own_prompts = ()

    def payload(self, client: str, fields: object) -> Payload:
        given = mapping(fields)
        first_root = text(first_item(sequence(given.get("workspace_roots"))))
        in_common_terms = {
            "session_id": first_text(given, "conversation_id", "session_id"),
            "duration_ms": given.get("duration"),
            "cwd": text(given.get("cwd")) or first_root,
        }
        sent = super().payload(client, given | in_common_terms)
        is_cut_off = sent.stage == "stop" and given.get("status") in ("aborted", "error")
        if is_cut_off:
            return replace(sent, stage="other")
        return sent

    def tool_use(self, payload: Payload) -> ToolUse:
        return use_of(KINDS, *tool_and_arguments(payload), payload.cwd)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        fields = payload.fields
        if payload.event == "postToolUseFailure":
            status = _FAILURES.get(text(fields.get("failure_type")), "error")
            if fields.get("is_interrupt"):
                status = "interrupted"
            return CallResult(status, text(fields.get("error_message")))
        given = fields.get("tool_output")
        if given is None:
            return None
        if effect != "shell":
            return CallResult("ok", as_text(given))
        result = mapping(unpacked(given))
        streams = [text(result.get(name)) for name in ("output", "stdout", "stderr")]
        output = "\n".join(filter(None, streams))
        code = integer(result.get("exitCode"))
        if code is None and not output:
            output = as_text(given)
        return exited(code, output)

    def deny(self, reason: str) -> HookReply:
        return {"permission": "deny", "agent_message": reason, "user_message": reason}

    def send_back(self, reason: str) -> HookReply:
        return {"followup_message": reason}

    def tell_agent_at_start(self, message: str) -> HookReply:
        return {"additional_context": message}

    def tell_user(self, message: str) -> HookReply:
        return {"user_message": message}


HOOKS = CursorHooks()
