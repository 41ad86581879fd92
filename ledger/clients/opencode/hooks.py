"""OpenCode's tools, and what our plugin, `plugin.js`, sends from it."""

import os
from typing import Any

from msgspec.structs import replace

from ...core.events import Effect, Lost
from ...transcripts.calls import CallResult, ToolUse, exited
from ...transcripts.values import by_name, dig, first_text, has_any_key, integer, mapping, text, texts
from ..common_hooks import EVENTS_WITHOUT_FAILURE, CommonHooks, tool_and_arguments
from ..common_tools import ToolKind, use_of
from ..protocol import OUR_VOICE, Payload
from . import CLIENT
from .database import database_of

KINDS: dict[str, ToolKind] = by_name(
    {
        "shell": "bash shell",
        "read": "read",
        "search": "glob grep list",
        "edit": "edit multiedit write patch apply_patch",
        "delegate": "task subagent",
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
        home = CLIENT.home(os.environ)
        if home is None:
            return sent
        session = os.path.basename(sent.session)
        return replace(sent, transcript=str(database_of(session, home, os.environ) / session))

    def tool_use(self, payload: Payload) -> ToolUse:
        return use_of(KINDS, *tool_and_arguments(payload), payload.cwd)

    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        return outcome_of(effect, mapping(payload.fields.get("tool_response")))


def outcome_of(effect: Effect, state: dict[str, Any]) -> CallResult | None:
    """None until the call has ended. Version 1 gives `output`, and version 2 `content`."""
    if state.get("status") == "error":
        return _failure(state.get("error"))
    if state.get("status") != "completed":
        return None
    metadata = mapping(state.get("metadata"))
    blocks = texts(state.get("output") or state.get("content"))
    if effect == "shell":
        blocks = blocks[:1]  # The rest is OpenCode's own comment.
    output = "\n".join(blocks)
    if metadata.get("status") == "running":
        return CallResult("running", process=first_text(metadata, "shellID", "sessionID"))
    if effect != "shell":
        return CallResult("ok", output)
    # Early releases kept the start of a long output. Later ones mark the cut, or give a status, and keep the end.
    return command_outcome(output, metadata, keeps_end=output.startswith("...") or "status" in metadata)


def command_outcome(output: str, metadata: dict[str, Any], *, keeps_end: bool) -> CallResult:
    lost: Lost = None
    if metadata.get("truncated") is True:
        lost = "start" if keeps_end else "end"
    code = integer(metadata.get("exit"))
    if code is None and has_any_key(metadata, "exit", "timeout", "signal"):
        return CallResult("interrupted", output, lost=lost)
    return exited(code, output, lost)


def _failure(error: object) -> CallResult:
    """Version 1 gives text, and version 2 an object with a type."""
    message = text(error) or text(dig(error, "message"))
    kind = dig(error, "type")
    if kind == "permission.rejected" or message.removeprefix("Error: ").startswith(_REFUSALS):
        return CallResult("denied", message)
    if kind in ("aborted", "tool.interrupted") or message == "Tool execution aborted":
        return CallResult("interrupted", message)
    return CallResult("error", message)


HOOKS = OpenCodeHooks()
