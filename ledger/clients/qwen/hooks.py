"""What Qwen Code sends to a hook."""

from msgspec.structs import replace

from ...core.events import Effect
from ...transcripts.calls import CallResult, ToolUse
from ...transcripts.values import as_text, dig, text
from ..common_hooks import EVENTS, CommonHooks, tool_and_arguments
from ..common_tools import use_of
from ..protocol import Payload
from . import tools


class QwenHooks(CommonHooks):
    events = EVENTS
    project_variable = "QWEN_PROJECT_DIR"
    runs_writers_together = False
    own_prompts = ("<task-notification>",)

    def payload(self, client: str, fields: object) -> Payload:
        sent = super().payload(client, fields)
        if sent.stage == "prompt" and not sent.prompt:  # It submits each tool result as an empty prompt.
            return replace(sent, stage="other")
        typed, call = (text(sent.fields.get(name)) for name in ("submitted_prompt", "tool_call_id"))
        return replace(sent, prompt=typed or sent.prompt, call=call or sent.call)

    def tool_use(self, payload: Payload) -> ToolUse:
        return use_of(tools.KINDS, *tool_and_arguments(payload), payload.cwd)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        if payload.event == "PostToolUseFailure":
            return tools.outcome_of(effect, text(payload.fields.get("error")), failed=True)
        said = dig(payload.fields, "tool_response", "llmContent")
        return None if said is None else tools.outcome_of(effect, as_text(said), failed=False)


HOOKS = QwenHooks()
