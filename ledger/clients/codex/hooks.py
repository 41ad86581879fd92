"""What Codex sends to a hook."""

from msgspec.structs import replace

from ...core.events import Effect
from ...transcripts.calls import CallResult, ToolUse, exited
from ...transcripts.values import integer, text
from ..common_hooks import EVENTS_WITHOUT_FAILURE, CommonHooks, as_output, tool_and_arguments
from ..protocol import Payload
from . import rollout_tail, tools


class CodexHooks(CommonHooks):
    events = EVENTS_WITHOUT_FAILURE
    project_variable = None
    runs_writers_together = True
    own_prompts = ("<hook_prompt",)

    def tool_use(self, payload: Payload) -> ToolUse:
        tool, arguments = tool_and_arguments(payload)
        name_in_transcript = tool.removeprefix("collaboration")
        given = arguments
        if tool == "Bash":
            name_in_transcript = "shell"
        elif tool == "apply_patch":
            given = {"patch": arguments.get("command")}
        return replace(tools.use_of(name_in_transcript, given, payload.cwd), tool=tool, arguments=arguments)

    def takes_unseen_input(self, payload: Payload) -> bool:
        """Codex runs no hook for `write_stdin`, which can type only into a command that was given a terminal."""
        return rollout_tail.asks_for_a_terminal(payload.transcript, payload.call)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        if "tool_response" not in payload.fields:
            return None
        output = as_output(payload.fields.get("tool_response"))
        if effect != "shell":
            return CallResult("ok", output)
        item = rollout_tail.completed_item(payload.transcript, payload.call)
        code = integer(item.get("exit_code"))
        if code is None or code < 0:
            return CallResult("unknown", output)
        in_transcript = text(item.get("aggregated_output"))
        if len(in_transcript) > len(output or ""):
            output = in_transcript
        return exited(code, output)


HOOKS = CodexHooks()
