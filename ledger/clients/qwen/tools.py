"""What Qwen Code's tools do, and how their results read."""

import re

from ...core.events import Effect, Lost
from ...transcripts.calls import CallResult, exited
from ..common_tools import ToolKind

KINDS: dict[str, ToolKind] = {
    "run_shell_command": "shell", "monitor": "shell", "read_file": "read", "read_many_files": "read",
    "glob": "search", "grep_search": "search", "list_directory": "search",
    "write_file": "edit", "edit": "edit", "replace": "edit", "notebook_edit": "edit",
    "agent": "delegate", "task": "delegate",
}  # fmt: skip

_HEADER = r"(?s)Command: .*?\nDirectory: [^\n]*\nOutput: "
_TRAILER = r"\nExit Code: (\S+)\nSignal: (\S+)\n"
_BACKGROUND = r"(?:Background shell|Monitor) started\.\n(?:id|task_id): (\S+)"
_TOO_LARGE = "Tool output was too large"


def outcome_of(effect: Effect, said: str, *, failed: bool) -> CallResult:
    if effect != "shell":
        return CallResult("error" if failed else "ok", said)
    if launch := re.match(_BACKGROUND, said):
        return CallResult("running", process=launch[1])
    if said.startswith(("Command timed out", "Command was cancelled")):
        return CallResult("interrupted", said.partition("\n")[2])
    lost: Lost = "middle" if said.startswith(_TOO_LARGE) else None
    framed = said.partition("Truncated part of the output:\n")[2] if lost else said
    header, trailers = re.match(_HEADER, framed), list(re.finditer(_TRAILER, framed))
    if not header or not trailers:
        return CallResult("error" if failed else "unknown", said, lost=lost)
    output = framed[header.end() : trailers[-1].start()].removesuffix("\nError: (none)").removeprefix("(empty)")
    code, signal = trailers[-1].groups()
    if signal not in ("0", "(none)") or not re.fullmatch(r"[0-9]{1,10}", code):
        return CallResult("interrupted", output, lost=lost)
    return exited(int(code), output, lost)
