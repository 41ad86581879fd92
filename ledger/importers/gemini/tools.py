"""What Gemini CLI's tools do, and how their results read."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from ...events import Edit, Effect, Lost, Status
from ..values import mapping, sequence, text, texts

EFFECTS: dict[str, Effect] = {
    "run_shell_command": "shell",
    "read_file": "read",
    "read_many_files": "read",
    "glob": "search",
    "grep_search": "search",
    "search_file_content": "search",
    "list_directory": "search",
    "write_file": "edit",
    "replace": "edit",
    "read_background_output": "poll",
    "invoke_agent": "delegate",
    "delegate_to_agent": "delegate",
    "codebase_investigator": "delegate",
    "generalist": "delegate",
}

_NEVER_STARTED = re.compile(
    r"Tool execution (?:blocked|denied|for .* (?:denied|requires))|Tool \".*\" not found|Command rejected"
    r"|Command .*(?:is not allowed|is blocked)|Command was cancelled by user before it could start"
    r"|\[Operation Cancelled\] Reason: (?:User (?:denied|did not allow)|.*previous)"
)
_CUT_SHORT = re.compile(r"Command was (?:automatically )?cancelled[^\n]*\n?")
_BACKGROUND = re.compile(r"Command (?:moved to|is running in) background\W+PID: (\d+)")
_TOO_LARGE = re.compile(r"(?:<tool_output_masked>\n)?Output too large\.[^\n]*\n")
_OUTPUT_LABEL = re.compile(r"(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): ", re.S)
_TRAILER = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code", "Error")  # From the last line upward.


class Outcome(NamedTuple):
    status: Status
    output: str | None
    exit_code: int | None = None
    lost: Lost = None
    pid: str = ""  # Of a command that goes on in the background.


def paths_of(arguments: dict[str, Any]) -> tuple[str, ...]:
    named = [arguments.get(key) for key in ("file_path", "absolute_path", "dir_path", "path")]
    return tuple(text(path) for path in [*named, *sequence(arguments.get("paths"))] if text(path))


def edits_of(tool: str, arguments: dict[str, Any]) -> tuple[Edit, ...]:
    path = text(arguments.get("file_path"))
    if not path:
        return ()
    if tool == "write_file":
        return (Edit(path=path, op="write", new=text(arguments.get("content"))),)
    return (
        Edit(path=path, op="replace", old=text(arguments.get("old_string")), new=text(arguments.get("new_string"))),
    )


def outcome_of(call: dict[str, Any], effect: Effect) -> Outcome | None:
    """None while the call waits or runs."""
    status = call.get("status")
    if status not in ("success", "error", "cancelled"):
        return None
    parts = sequence(call.get("result"))
    response = mapping(mapping(mapping(parts[0] if parts else None).get("functionResponse")).get("response"))
    error, display = text(response.get("error")), text(call.get("resultDisplay"))
    result = text(response.get("output")) or "\n".join(texts(response.get("content") or call.get("result")))
    if _NEVER_STARTED.match(error or (result if effect == "shell" else "")):
        return Outcome("denied", error or result)
    if status == "cancelled":
        return Outcome("interrupted", error or result or None)
    if (status == "error" or error) and effect == "shell":
        outcome = _shell_outcome(result or error, display)
        return outcome._replace(status="error", exit_code=None) if outcome.status in ("ok", "unknown") else outcome
    if status == "error" or error:
        return Outcome("error", error or result or display)
    return _shell_outcome(result, display) if effect == "shell" else Outcome("ok", unwrapped(result))


def unwrapped(result: str) -> str:
    return result.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")


def _shell_outcome(result: str, display: str) -> Outcome:
    notice = _TOO_LARGE.match(result)
    result = unwrapped(result[notice.end() :].lstrip("\n") if notice else result)
    if launch := _BACKGROUND.match(result):
        return Outcome("running", None, pid=launch[1])
    if cancelled := _CUT_SHORT.match(result):
        return Outcome("interrupted", result[cancelled.end() :])
    label = _OUTPUT_LABEL.match(result)
    output, fields = result[label.end() :] if label else result, {}
    for name in _TRAILER:
        rest, _, line = output.rpartition("\n")
        if line.startswith(name + ": "):
            output, fields[name] = rest, line[len(name) + 2 :].strip()
    output = "" if output == "(empty)" else output
    lost: Lost = "middle" if notice else None
    if notice and len(display) > len(output):  # The copy for the screen is not cut.
        output, lost = display, None
    if fields.get("Signal", "0") not in ("0", "(none)"):
        return Outcome("interrupted", output, lost=lost)
    if re.fullmatch(r"-?\d{1,10}", code := fields.get("Exit Code", "")):
        return Outcome("error" if int(code) else "ok", output, int(code), lost)
    if fields.get("Error", "(none)") != "(none)":
        # Without an exit code after it, this may be the command's own last line.
        output += f"\nError: {fields['Error']}"
    # Only a result in the client's own frame says, by having no code, that the code was 0.
    is_framed = (label or "Process Group PGID" in fields) and not code
    return Outcome("ok", output, 0, lost) if is_framed else Outcome("unknown", output or display or None, lost=lost)
