"""What Codex sends to a hook."""

import os
from typing import Any

from msgspec.structs import replace

from ...base.system import NO_WAIT
from ...base.text import decode_text, parse_json
from ...core.events import Effect
from ...transcripts.calls import CallResult, ToolUse, exited
from ...transcripts.values import dig, integer, mapping, text
from ..common_hooks import EVENTS_WITHOUT_FAILURE, CommonHooks, as_output, tool_and_arguments
from ..protocol import Payload
from . import tools

_TRANSCRIPT_TAIL_BYTES = 4 << 20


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

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        if "tool_response" not in payload.fields:
            return None
        output = as_output(payload.fields.get("tool_response"))
        if effect != "shell":
            return CallResult("ok", output)
        item = _item_in_transcript(payload)
        code = integer(item.get("exit_code"))
        if code is None or code < 0:
            return CallResult("unknown", output)
        in_transcript = text(item.get("aggregated_output"))
        if len(in_transcript) > len(output or ""):
            output = in_transcript
        return exited(code, output)


def _item_in_transcript(payload: Payload) -> dict[str, Any]:
    """Codex tells a hook no exit code, but has usually written it to the transcript by then."""
    try:
        with open(os.open(payload.transcript, os.O_RDONLY | NO_WAIT), "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TRANSCRIPT_TAIL_BYTES))
            lines = (file.read(_TRANSCRIPT_TAIL_BYTES) or b"").split(b"\n")
    except (OSError, ValueError):
        return {}
    for line in reversed(lines):
        if b"item_completed" in line[:300] and payload.call.encode() in line:  # Saves parsing the other lines.
            item = mapping(dig(parse_json(decode_text(line)), "payload", "item"))
            if item.get("id") == payload.call:
                return item
    return {}


HOOKS = CodexHooks()
