"""What Copilot CLI's tools do, and how their results read."""

import re

from ...core.events import Effect, Lost
from ...transcripts.calls import CallResult, exited
from ..common_tools import ToolKind

# Hooks are given Claude Code's names, which have a capital, and sessions hold Copilot's own.
KINDS: dict[str, ToolKind] = {
    "Bash": "shell", "bash": "shell", "powershell": "shell", "Read": "read", "view": "read",
    "Grep": "search", "grep": "search", "rg": "search", "Glob": "search", "glob": "search",
    "Edit": "edit", "edit": "edit", "Write": "edit", "create": "edit", "apply_patch": "edit", "str_replace": "edit",
    "read_bash": "poll", "write_bash": "poll", "read_powershell": "poll", "write_powershell": "poll",
    "Agent": "delegate", "Task": "delegate", "task": "delegate",
}  # fmt: skip

_ENDED = r"<(?:shellId: \S+ completed|exited|command with id: \S+ exited) with exit code (-?\d{1,10})>"
_RUNNING = r"<command (?:started in .*?background with|with) (?:shellId|sessionId|id): ([\w.-]+)(?:>| is still running)"
_TOO_LARGE = "Output too large to read at once"


def outcome_of(effect: Effect, said: str, *, failed: bool) -> CallResult:
    """A command that fails is still a success to Copilot. Only its last line tells."""
    if failed:
        is_refused = said.startswith(("Denied by ", "Permission denied and", "The user rejected"))
        return CallResult("denied" if is_refused else "error", said)
    if effect not in ("shell", "poll"):
        return CallResult("ok", said)
    output, _, last = said.rstrip().rpartition("\n")
    lost: Lost = "end" if said.startswith(_TOO_LARGE) else None
    output = output.partition(" chars):\n")[2] if lost else output
    if ended := re.fullmatch(_ENDED, last):
        return exited(int(ended[1]), output, lost)
    if running := re.match(_RUNNING, last):
        return CallResult("running", output + "\n" if output else None, lost=lost, process=running[1])
    return CallResult("unknown", said, lost=lost)
