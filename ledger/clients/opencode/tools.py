"""What OpenCode's tools do, and how their results read."""

from typing import Any

from ...core.events import Effect, Lost
from ...transcripts.calls import CallResult, exited
from ...transcripts.values import integer, mapping, text
from ..common_tools import ToolKind
from ..protocol import OUR_VOICE

KINDS: dict[str, ToolKind] = {
    "bash": "shell", "shell": "shell", "read": "read", "glob": "search", "grep": "search", "list": "search",
    "edit": "edit", "multiedit": "edit", "write": "edit", "patch": "edit", "apply_patch": "edit", "task": "delegate",
}  # fmt: skip

_REFUSALS = (OUR_VOICE, "The user rejected permission", "The user has specified a rule")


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
