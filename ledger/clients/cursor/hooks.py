"""What Cursor sends to a hook, whether that is listed in its own settings or in Claude Code's."""

from collections.abc import Mapping

from msgspec.structs import replace

from ...core.events import Effect, Status
from ...transcripts.calls import CallResult, ToolUse, exited
from ...transcripts.values import as_text, first_text, integer, mapping, sequence, text, unpacked
from ..common_hooks import CommonHooks, tool_and_arguments
from ..common_tools import ToolKind, use_of
from ..protocol import HookReply, HookStage, Payload

KINDS: dict[str, ToolKind] = {
    "Shell": "shell", "Read": "read", "ReadFile": "read", "Grep": "search", "rg": "search", "Glob": "search",
    "LS": "search", "SemanticSearch": "search", "Write": "edit", "StrReplace": "edit", "Edit": "edit",
    "ApplyPatch": "edit", "EditNotebook": "edit", "Delete": "delete", "Await": "poll", "Task": "delegate",
}  # fmt: skip
_FAILURES: dict[str, Status] = {"permission_denied": "denied", "timeout": "interrupted"}


class CursorHooks(CommonHooks):
    events: Mapping[str, HookStage] = {
        "sessionStart": "start", "beforeSubmitPrompt": "prompt", "preToolUse": "before", "postToolUse": "after",
        "postToolUseFailure": "after", "afterAgentResponse": "said", "stop": "stop", "sessionEnd": "end",
    }  # fmt: skip
    project_variable = "CURSOR_PROJECT_DIR"
    runs_writers_together = True
    own_prompts = ()

    def payload(self, client: str, fields: object) -> Payload:
        given = mapping(fields)
        root = text(next(iter(sequence(given.get("workspace_roots"))), ""))
        session, cwd = first_text(given, "conversation_id", "session_id"), text(given.get("cwd")) or root
        in_common_terms = {"session_id": session, "duration_ms": given.get("duration"), "cwd": cwd}
        sent = super().payload(client, given | in_common_terms)
        is_cut_off = sent.stage == "stop" and given.get("status") in ("aborted", "error")
        return replace(sent, stage="other") if is_cut_off else sent

    def tool_use(self, payload: Payload) -> ToolUse:
        return use_of(KINDS, *tool_and_arguments(payload), payload.cwd)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        fields = payload.fields
        if payload.event == "postToolUseFailure":
            status = _FAILURES.get(text(fields.get("failure_type")), "error")
            error = text(fields.get("error_message"))
            return CallResult("interrupted" if fields.get("is_interrupt") else status, error)
        if (given := fields.get("tool_output")) is None:
            return None
        if effect != "shell":
            return CallResult("ok", as_text(given))
        result = mapping(unpacked(given))
        output = "\n".join(filter(None, (text(result.get(name)) for name in ("output", "stdout", "stderr"))))
        code = integer(result.get("exitCode"))
        return exited(code, output or as_text(given) if code is None else output)

    def deny(self, reason: str) -> HookReply:
        return {"permission": "deny", "agent_message": reason, "user_message": reason}

    def send_back(self, reason: str) -> HookReply:
        return {"followup_message": reason}

    def tell_agent_at_start(self, message: str) -> HookReply:
        return {"additional_context": message}

    def tell_user(self, message: str) -> HookReply:
        return {"user_message": message}


HOOKS = CursorHooks()
