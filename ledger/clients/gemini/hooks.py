"""What Gemini CLI sends to a hook, and how it is told to deny a call."""

from collections.abc import Iterable, Mapping

from ...core.events import Effect
from ...transcripts.calls import CallResult, ToolUse
from ...transcripts.values import dig, text
from ..common_hooks import CommonHooks, as_output, tool_and_arguments
from ..protocol import HookReply, HookStage, Payload
from . import tools


class GeminiHooks(CommonHooks):
    events: Mapping[str, HookStage] = {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "BeforeTool": "before",
        "AfterTool": "after",
        "AfterAgent": "stop",
        "SessionEnd": "end",
    }
    project_variable = "GEMINI_PROJECT_DIR"
    runs_writers_together = True
    own_prompts = ()

    def tool_use(self, payload: Payload) -> ToolUse:
        return tools.use_of(*tool_and_arguments(payload), payload.cwd)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        response = payload.fields.get("tool_response")
        if response is None:
            return None
        if not isinstance(response, dict):
            response = {"llmContent": response}
        error = response.get("error")
        said = {"output": as_output(response.get("llmContent")), "error": dig(error, "message") or error}
        as_in_transcript = {
            "status": "error" if error else "success",
            "result": [{"functionResponse": {"response": said}}],
            "resultDisplay": response.get("returnDisplay"),
        }
        return tools.outcome_of(as_in_transcript, effect) or CallResult("unknown")

    def last_message(self, payload: Payload, earlier: Iterable[str]) -> str:
        said = text(payload.fields.get("prompt_response")).strip()
        for message in earlier:  # Gemini joins the turn's messages.
            said = said.removeprefix(message.strip()).strip() or said
        return said

    def deny(self, reason: str) -> HookReply:
        return {"decision": "deny", "reason": reason}


HOOKS = GeminiHooks()
