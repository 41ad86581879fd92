"""What Claude Code sends to a hook."""

from typing import Any

from msgspec import convert
from msgspec.structs import replace

from ...core.events import Effect
from ...transcripts.calls import CallResult, ToolUse
from ...transcripts.values import has_any_key, mapping, text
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
        sent = mapping(fields)
        if has_any_key(sent, "cursor_version", "conversation_id"):
            return "cursor"
        if "tool_result" in sent:
            return "copilot-cli"
        has_claudes_fields = has_any_key(sent, "tool_use_id", "tool_response", "transcript_path")
        if "timestamp" in sent and ("stop_reason" in sent or not has_claudes_fields):
            return "copilot-cli"
        return None

    def payload(self, client: str, fields: object) -> Payload:
        """Claude Code sends no time. VS Code's agent, which also runs these hooks, does."""
        sent = super().payload(client, fields)
        return replace(sent, is_foreign="timestamp" in sent.fields or "sessionId" in sent.fields)

    def tool_use(self, payload: Payload) -> ToolUse:
        return tools.use_of(*tool_and_arguments(payload), payload.cwd)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        response = payload.fields.get("tool_response")
        error = text(payload.fields.get("error"))
        failed = payload.event == "PostToolUseFailure"
        if payload.fields.get("is_interrupt") is True:
            return CallResult("interrupted", error)
        if effect == "shell":
            return _shell_result(payload, response, error, failed=failed)
        if failed:
            return CallResult(tools.failure_status(error), error)
        if response is None:
            return None
        return _successful_result(effect, response)


def _shell_result(payload: Payload, response: object, error: str, *, failed: bool) -> CallResult | None:
    fields = mapping(response)
    if not failed and not has_any_key(fields, *_SHELL_FIELDS):
        return None
    from .records import Details

    folder = payload.transcript.removesuffix(".jsonl")
    return tools.shell_outcome(error or text(response), convert(fields, Details), failed=failed, folder=folder)


def _successful_result(effect: Effect, response: object) -> CallResult:
    if effect == "edit":  # The response repeats the whole file, which the scan keeps.
        return CallResult("ok", "")
    fields = mapping(response)
    if effect == "search" and isinstance(fields.get("filenames"), list) and not fields.get("content"):
        return CallResult("ok", "\n".join(map(str, fields["filenames"])))
    content = _content_in(fields)
    if content is None:
        content = response
    return CallResult("running" if fields.get("isAsync") else "ok", as_output(content))


def _content_in(response: dict[str, Any]) -> object:
    if isinstance(response.get("file"), dict):
        return response["file"].get("content", "")
    return response.get("content")


HOOKS = ClaudeHooks()
