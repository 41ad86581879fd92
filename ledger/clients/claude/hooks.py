"""What Claude Code sends to a hook."""

from msgspec import convert
from msgspec.structs import replace

from ...core.events import Effect
from ...transcripts.calls import CallResult, ToolUse
from ...transcripts.values import mapping, text
from ..common_hooks import EVENTS, CommonHooks, as_output, tool_and_arguments
from ..protocol import Payload
from . import tools

_SHELL_FIELDS = ("stdout", "backgroundTaskId", "taskId")


class ClaudeHooks(CommonHooks):
    events = EVENTS
    project_variable = "CLAUDE_PROJECT_DIR"
    runs_writers_together = False
    own_prompts = ("<task-notification>", "Stop hook feedback")

    def sender(self, fields: object) -> str | None:
        sent = mapping(fields).keys()
        if "cursor_version" in sent or "conversation_id" in sent:
            return "cursor"
        has_ours = "tool_use_id" in sent or "tool_response" in sent or "transcript_path" in sent
        is_copilot = "tool_result" in sent or ("timestamp" in sent and ("stop_reason" in sent or not has_ours))
        return "copilot-cli" if is_copilot else None

    def payload(self, client: str, fields: object) -> Payload:
        """Claude Code sends no time. VS Code's agent, which also runs these hooks, does."""
        sent = super().payload(client, fields)
        return replace(sent, is_foreign="timestamp" in sent.fields or "sessionId" in sent.fields)

    def tool_use(self, payload: Payload) -> ToolUse:
        return tools.use_of(*tool_and_arguments(payload), payload.cwd)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        response, error = payload.fields.get("tool_response"), text(payload.fields.get("error"))
        fields, failed = mapping(response), payload.event == "PostToolUseFailure"
        if payload.fields.get("is_interrupt") is True:
            return CallResult("interrupted", error)
        if not failed and (response is None or (effect == "shell" and fields.keys().isdisjoint(_SHELL_FIELDS))):
            return None
        if effect == "shell":
            from .records import Details

            folder = payload.transcript.removesuffix(".jsonl")
            return tools.shell_outcome(error or text(response), convert(fields, Details), failed=failed, folder=folder)
        if failed:
            return CallResult(tools.failure_status(error), error)
        if effect == "edit":  # The response repeats the whole file, which the scan keeps.
            return CallResult("ok", "")
        if effect == "search" and isinstance(fields.get("filenames"), list) and not fields.get("content"):
            return CallResult("ok", "\n".join(map(str, fields["filenames"])))
        content = fields["file"].get("content", "") if isinstance(fields.get("file"), dict) else fields.get("content")
        output = as_output(response if content is None else content)
        return CallResult("running" if fields.get("isAsync") else "ok", output)


HOOKS = ClaudeHooks()
