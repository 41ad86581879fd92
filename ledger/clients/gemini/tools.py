"""What Gemini CLI's tools do, and how their results read.

A hook imports this on every tool call, so its patterns are text, and are compiled only for a result that needs them.
"""

import re
from typing import Any

from msgspec.structs import replace

from ...core.events import Edit, Effect, Lost
from ...transcripts.calls import CallResult, ToolUse, exited
from ...transcripts.values import absolute, by_name, dig, first_text, integer, mapping, sequence, text, texts

EFFECTS: dict[str, Effect] = by_name(
    {
        "shell": "run_shell_command",
        "read": "read_file read_many_files",
        "search": "glob grep_search search_file_content list_directory",
        "edit": "write_file replace",
        "poll": "read_background_output",
        "delegate": "invoke_agent delegate_to_agent codebase_investigator generalist",
    }
)

_NEVER_STARTED = (
    r"Tool execution (?:blocked|denied|for .* (?:denied|requires))|Tool \".*\" not found|Command rejected"
    r"|Command .*(?:is not allowed|is blocked)|Command was cancelled by user before it could start"
    r"|\[Operation Cancelled\] Reason: (?:User (?:denied|did not allow)|.*previous)"
)
_CLIENT_VOICE = ("Tool ", "Command ", "[Operation ")  # How each of the client's own messages starts.
_CUT_SHORT = ("Command was cancelled", "Command was automatically cancelled")
_BACKGROUND = r"Command (?:moved to|is running in) background\W+PID: (\d+)"
_TOO_LARGE = "Output too large."
_MASKED = "<tool_output_masked>\n"  # The client later swaps an old, long result for its first and last lines.
_OUTPUT_LABELS = ("Output: ", "Stdout: ")
_OLD_HEADER = r"(?s)Command: .*?\nDirectory: [^\n]*\n(?=Output: |Stdout: )"
_PROCESS_GROUP = "Process Group PGID"
_TRAILER = (_PROCESS_GROUP, "Background PIDs", "Signal", "Exit Code", "Error")  # From the last line upward.


def use_of(tool: str, arguments: Any, cwd: str) -> ToolUse:
    fields, effect = mapping(arguments), EFFECTS.get(tool, "other")
    if effect == "shell":
        folder = first_text(fields, "dir_path", "directory")
        command = text(fields.get("command")) or None
        return ToolUse(tool, effect, arguments, absolute(folder, cwd) if folder else cwd, command)
    if effect in ("read", "search"):
        named = [*map(fields.get, ("file_path", "absolute_path", "dir_path", "path")), *sequence(fields.get("paths"))]
        return ToolUse(tool, effect, arguments, cwd, paths=tuple(filter(None, map(text, named))))
    if effect == "edit" and (path := text(fields.get("file_path"))):
        if tool == "write_file":
            edit = Edit(path=path, op="write", new=text(fields.get("content")))
        else:
            edit = Edit(path=path, op="replace", old=text(fields.get("old_string")), new=text(fields.get("new_string")))
        return ToolUse(tool, effect, arguments, cwd, edits=(edit,))
    return ToolUse(tool, effect, arguments, cwd)


def outcome_of(call: dict[str, Any], effect: Effect) -> CallResult | None:
    """None while the call waits or runs."""
    status = call.get("status")
    if status not in ("success", "error", "cancelled"):
        return None
    parts = sequence(call.get("result"))
    response = mapping(dig(parts[0], "functionResponse", "response")) if parts else {}
    error, display = text(response.get("error")), text(call.get("resultDisplay"))
    result = text(response.get("output")) or "\n".join(texts(response.get("content") or call.get("result")))
    message = error or (result if effect == "shell" else "")
    if message.startswith(_CLIENT_VOICE) and re.match(_NEVER_STARTED, message):
        return CallResult("denied", error or result)
    if status == "cancelled":
        return CallResult("interrupted", error or result or None)
    has_failed = status == "error" or bool(error)
    if effect != "shell":
        return CallResult("error", error or result or display) if has_failed else CallResult("ok", _unwrapped(result))
    outcome = _shell_outcome(result or error, display)
    if has_failed and outcome.status in ("ok", "unknown"):
        return replace(outcome, status="error", exit_code=None)
    return outcome


def _unwrapped(result: str) -> str:
    return result.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")


def _shell_outcome(result: str, display: str) -> CallResult:
    is_masked = result.startswith(_MASKED)
    if is_masked:
        result = result.removeprefix(_MASKED).rpartition(f"\n\n{_TOO_LARGE}")[0] or result.removeprefix(_MASKED)
    is_cut = is_masked or result.startswith(_TOO_LARGE)
    if result.startswith(_TOO_LARGE):
        result = result.partition("\n")[2].lstrip("\n")
    result = _unwrapped(result)
    if result.startswith(_CLIENT_VOICE) and (launch := re.match(_BACKGROUND, result)):
        return CallResult("running", process=launch[1])
    if result.startswith(_CUT_SHORT):
        return CallResult("interrupted", result.partition("\n")[2])
    output, fields, is_labelled = _unframed(result)
    lost: Lost = "middle" if is_cut else None
    if is_cut and len(display) > len(output):  # The copy for the screen is not cut.
        output, lost = display, None
    if fields.get("Signal", "0") not in ("0", "(none)"):
        return CallResult("interrupted", output, lost=lost)
    if (code := integer(fields.get("Exit Code"))) is not None:
        return exited(code, output, lost)
    if fields.get("Error", "(none)") != "(none)":
        # Without an exit code after it, this may be the command's own last line.
        output += f"\nError: {fields['Error']}"
    # A result says that its code was 0 by having none, so that needs the client's own frame, and the whole of it.
    is_whole = _PROCESS_GROUP in fields or (is_labelled and not is_masked and "\nExit Code: " not in output)
    if is_whole and "Exit Code" not in fields:
        return CallResult("ok", output, 0, lost)
    return CallResult("unknown", output or display or None, lost=lost)


def _unframed(result: str) -> tuple[str, dict[str, str], bool]:
    """A command's output, the fields that the client wrote after it, and whether it had the client's label."""
    if result.startswith("Command: ") and (header := re.match(_OLD_HEADER, result)):
        result = result[header.end() :]
    is_labelled = result.startswith(_OUTPUT_LABELS)
    output, fields = result.partition(": ")[2] if is_labelled else result, {}
    before, last_field, after = output.rpartition(f"\n{_PROCESS_GROUP}: ")
    if last_field and "\nExit Code: " not in after:  # A hook or the client may have added notes below it.
        output = before + last_field + after.partition("\n")[0]
    for name in _TRAILER:
        rest, _, line = output.rpartition("\n")
        if line.startswith(f"{name}: "):
            output, fields[name] = rest, line.partition(": ")[2].strip()
    return "" if output == "(empty)" else output, fields, is_labelled
