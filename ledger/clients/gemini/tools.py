"""What Gemini CLI's tools do, and how their results read.

A hook imports this on every tool call, so its patterns are text, and are compiled only for a result that needs them.
"""

import re
from typing import Any

from msgspec.structs import replace

from ...core.events import Edit, Effect, Lost
from ...transcripts.calls import CallResult, ToolUse, exited
from ...transcripts.edits import replaces_all
from ...transcripts.values import (
    absolute,
    by_name,
    dig,
    first_item,
    first_text,
    integer,
    mapping,
    sequence,
    text,
    texts,
)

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
    fields = mapping(arguments)
    effect = EFFECTS.get(tool, "other")
    if effect == "shell":
        if folder := first_text(fields, "dir_path", "directory"):
            cwd = absolute(folder, cwd)
        return ToolUse(tool, effect, arguments, cwd, text(fields.get("command")) or None)
    if effect in ("read", "search"):
        named = [*map(fields.get, ("file_path", "absolute_path", "dir_path", "path")), *sequence(fields.get("paths"))]
        return ToolUse(tool, effect, arguments, cwd, paths=tuple(filter(None, map(text, named))))
    path = text(fields.get("file_path"))
    if effect == "edit" and path:
        return ToolUse(tool, effect, arguments, cwd, edits=(_edit(tool, path, fields),))
    return ToolUse(tool, effect, arguments, cwd)


def _edit(tool: str, path: str, fields: dict[str, Any]) -> Edit:
    if tool == "write_file":
        return Edit(path=path, op="write", new=text(fields.get("content")))
    old = text(fields.get("old_string"))
    new = text(fields.get("new_string"))
    return Edit(path=path, op="replace", old=old, new=new, replace_all=replaces_all(fields))


def outcome_of(call: dict[str, Any], effect: Effect) -> CallResult | None:
    """None while the call waits or runs."""
    status = call.get("status")
    if status not in ("success", "error", "cancelled"):
        return None
    first_part = first_item(sequence(call.get("result")))
    response = mapping(dig(first_part, "functionResponse", "response"))
    error = text(response.get("error"))
    display = text(call.get("resultDisplay"))
    result = text(response.get("output")) or "\n".join(texts(response.get("content") or call.get("result")))
    may_be_refusal = bool(error) or effect == "shell"
    if may_be_refusal and _is_refusal(error or result):
        return CallResult("denied", error or result)
    if status == "cancelled":
        return CallResult("interrupted", error or result or None)
    has_failed = status == "error" or bool(error)
    if effect == "shell":
        outcome = _shell_outcome(result or error, display)
        if has_failed and outcome.status in ("ok", "unknown"):
            return replace(outcome, status="error", exit_code=None)
        return outcome
    if has_failed:
        return CallResult("error", error or result or display)
    return CallResult("ok", _unwrapped(result))


def _is_refusal(message: str) -> bool:
    return message.startswith(_CLIENT_VOICE) and bool(re.match(_NEVER_STARTED, message))


def _unwrapped(result: str) -> str:
    return result.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")


def _shell_outcome(result: str, display: str) -> CallResult:
    is_masked = result.startswith(_MASKED)
    is_cut = is_masked or result.startswith(_TOO_LARGE)
    result = _unwrapped(_without_size_notices(result))
    if process := _background_process(result):
        return CallResult("running", process=process)
    if result.startswith(_CUT_SHORT):
        return CallResult("interrupted", result.partition("\n")[2])
    output, fields, is_labelled = _unframed(result)
    lost: Lost = None
    if is_cut and len(display) > len(output):
        output = display  # The copy for the screen is not cut.
    elif is_cut:
        lost = "middle"
    if fields.get("Signal", "0") not in ("0", "(none)"):
        return CallResult("interrupted", output, lost=lost)
    code = integer(fields.get("Exit Code"))
    if code is not None:
        return exited(code, output, lost)
    if fields.get("Error", "(none)") != "(none)":
        # Without an exit code after it, this may be the command's own last line.
        output += f"\nError: {fields['Error']}"
    # The client leaves out an exit code of 0. A missing code means that only if none of its own fields was lost.
    is_whole = _PROCESS_GROUP in fields or (is_labelled and not is_masked and "\nExit Code: " not in output)
    if is_whole and "Exit Code" not in fields:
        return CallResult("ok", output, 0, lost)
    return CallResult("unknown", output or display or None, lost=lost)


def _without_size_notices(result: str) -> str:
    if result.startswith(_MASKED):
        result = result.removeprefix(_MASKED)
        result = result.rpartition(f"\n\n{_TOO_LARGE}")[0] or result
    if result.startswith(_TOO_LARGE):
        result = result.partition("\n")[2].lstrip("\n")
    return result


def _background_process(result: str) -> str | None:
    if not result.startswith(_CLIENT_VOICE):
        return None
    launch = re.match(_BACKGROUND, result)
    return launch[1] if launch else None


def _unframed(result: str) -> tuple[str, dict[str, str], bool]:
    """A command's output, the fields that the client wrote after it, and whether it had the client's label."""
    output = _without_old_header(result)
    is_labelled = output.startswith(_OUTPUT_LABELS)
    if is_labelled:
        output = output.partition(": ")[2]
    before, last_field, after = output.rpartition(f"\n{_PROCESS_GROUP}: ")
    if last_field and "\nExit Code: " not in after:  # A hook or the client may have added notes below it.
        output = before + last_field + after.partition("\n")[0]
    fields = {}
    for name in _TRAILER:
        rest, _, line = output.rpartition("\n")
        if line.startswith(f"{name}: "):
            fields[name] = line.partition(": ")[2].strip()
            output = rest
    if output == "(empty)":
        output = ""
    return output, fields, is_labelled


def _without_old_header(result: str) -> str:
    if not result.startswith("Command: "):
        return result
    header = re.match(_OLD_HEADER, result)
    return result[header.end() :] if header else result
