"""OpenCode's tools, and what our plugin, `plugin.js`, sends from it."""

import os
from typing import Any

from msgspec.structs import replace

from ...core.events import Effect, Lost
from ...transcripts.calls import CallResult, ToolUse, exited
from ...transcripts.values import integer, mapping, text
from ..common_hooks import EVENTS_WITHOUT_FAILURE, CommonHooks, tool_and_arguments
from ..common_tools import ToolKind, use_of
from ..protocol import OUR_VOICE, Payload
from . import CLIENT

KINDS: dict[str, ToolKind] = {
    "bash": "shell", "shell": "shell", "read": "read", "glob": "search", "grep": "search", "list": "search",
    "edit": "edit", "multiedit": "edit", "write": "edit", "patch": "edit", "apply_patch": "edit", "task": "delegate",
}  # fmt: skip

_REFUSALS = (OUR_VOICE, "The user rejected permission", "The user has specified a rule")


class OpenCodeHooks(CommonHooks):
    events = EVENTS_WITHOUT_FAILURE
    project_variable = None
    runs_writers_together = True
    own_prompts = ()

    def payload(self, client: str, fields: object) -> Payload:
        sent = super().payload(client, fields)
        home = CLIENT.home(os.environ) if sent.stage in ("start", "stop", "end") else None
        return replace(sent, transcript=str(home / "opencode.db" / os.path.basename(sent.session))) if home else sent

    def tool_use(self, payload: Payload) -> ToolUse:
        return use_of(KINDS, *tool_and_arguments(payload), payload.cwd)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        return outcome_of(effect, mapping(payload.fields.get("tool_response")))


def outcome_of(effect: Effect, state: dict[str, Any]) -> CallResult | None:
    """None until the call has ended."""
    output, about = text(state.get("output")), mapping(state.get("metadata"))
    if state.get("status") == "error":
        error = text(state.get("error"))
        if error.removeprefix("Error: ").startswith(_REFUSALS):
            return CallResult("denied", error)
        return CallResult("interrupted" if error == "Tool execution aborted" else "error", error)
    if state.get("status") != "completed":
        return None
    if effect != "shell":
        return CallResult("ok", output)
    lost: Lost = None
    if about.get("truncated") is True:  # Older versions kept the start, and newer ones keep the end.
        lost = "start" if output.startswith("...") else "end"
    if (code := integer(about.get("exit"))) is not None:
        return exited(code, output, lost)
    return CallResult("interrupted" if "exit" in about else "unknown", output, lost=lost)


HOOKS = OpenCodeHooks()
