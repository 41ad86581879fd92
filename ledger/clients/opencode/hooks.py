"""OpenCode's tools, and what our plugin, `plugin.js`, sends from it."""

import os
from typing import Any

from msgspec.structs import replace

from ...core.events import Effect, Lost
from ...transcripts.calls import CallResult, ToolUse, exited
from ...transcripts.values import by_name, integer, mapping, text
from ..common_hooks import EVENTS_WITHOUT_FAILURE, CommonHooks, tool_and_arguments
from ..common_tools import ToolKind, use_of
from ..protocol import OUR_VOICE, Payload
from . import CLIENT

KINDS: dict[str, ToolKind] = by_name(
    {
        "shell": "bash shell",
        "read": "read",
        "search": "glob grep list",
        "edit": "edit multiedit write patch apply_patch",
        "delegate": "task",
    }
)

_REFUSALS = (OUR_VOICE, "The user rejected permission", "The user has specified a rule")


class OpenCodeHooks(CommonHooks):
    events = EVENTS_WITHOUT_FAILURE
    project_variable = None
    runs_writers_together = True
    own_prompts = ()

    def payload(self, client: str, fields: object) -> Payload:
        sent = super().payload(client, fields)
        if sent.stage not in ("start", "stop", "end"):
            return sent
        home = CLIENT.home(os.environ)
        if home is None:
            return sent
        return replace(sent, transcript=str(home / "opencode.db" / os.path.basename(sent.session)))

    def tool_use(self, payload: Payload) -> ToolUse:
        return use_of(KINDS, *tool_and_arguments(payload), payload.cwd)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        return outcome_of(effect, mapping(payload.fields.get("tool_response")))


def outcome_of(effect: Effect, state: dict[str, Any]) -> CallResult | None:
    """None until the call has ended."""
    if state.get("status") == "error":
        return _failure(text(state.get("error")))
    if state.get("status") != "completed":
        return None
    output = text(state.get("output"))
    if effect != "shell":
        return CallResult("ok", output)
    metadata = mapping(state.get("metadata"))
    lost: Lost = None
    if metadata.get("truncated") is True:  # Older versions kept the start, and newer ones keep the end.
        lost = "start" if output.startswith("...") else "end"
    code = integer(metadata.get("exit"))
    if code is None and "exit" in metadata:
        return CallResult("interrupted", output, lost=lost)
    return exited(code, output, lost)


def _failure(error: str) -> CallResult:
    if error.removeprefix("Error: ").startswith(_REFUSALS):
        return CallResult("denied", error)
    if error == "Tool execution aborted":
        return CallResult("interrupted", error)
    return CallResult("error", error)


HOOKS = OpenCodeHooks()
