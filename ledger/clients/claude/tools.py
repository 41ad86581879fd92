"""What Claude Code's tools do, and how their results read.

A hook imports this on every tool call, so its patterns are text, and are compiled only for a result that needs them.
"""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any

from ...base.text import decode_text
from ...core.events import Edit, Effect, Lost, Status
from ...transcripts.calls import CallResult, ToolUse
from ...transcripts.edits import replaces_all
from ...transcripts.values import by_name, first_text, mapping, sequence, text

if TYPE_CHECKING:
    from .records import Details

EFFECTS: dict[str, Effect] = by_name(
    {
        "shell": "Bash PowerShell Monitor",
        "read": "Read NotebookRead",
        "search": "Grep Glob LS",
        "edit": "Edit MultiEdit Write NotebookEdit",
        "poll": "TaskOutput BashOutput AgentOutputTool",
        "delegate": "Task Agent Workflow",
    }
)

MAX_SAVED_OUTPUT_BYTES = 4 << 20  # Longer output keeps only its start and its end.
_CAPTURED_CHARACTERS = 30_000  # The client drops what a command prints after this many.

_NEVER_STARTED = (
    r"(?:<tool_use_error>|Error: )?(?:"
    r"The user doesn't want to|User rejected|Tool use (?:was )?rejected|Permission (?:to use|for this)"
    r"|Claude requested permissions|This (?:Bash )?command (?:requires approval|contains multiple operations)"
    r"|PreToolUse:|Hook PreToolUse|\w+ operation blocked by hook|Blocked by hook|Tool permission request failed"
    r"|Sibling tool call errored|Cancelled: parallel tool call|\[Tool call (?:skipped|not run))"
)
_INTERRUPTED = (
    "[Request interrupted by user",
    "Command timed out after",
    "Interrupted by user",
    "<error>Command was aborted",
)
_EXIT_CODE = r"(?:Error: )?Exit code (-?\d{1,10})(?:\n|$)"
_BACKGROUND = r"(?:Command [^\n]{0,120}?background[^\n]{0,30}?ID: |Monitor started \(task )([\w-]+)"
_TRUNCATED = r"\.\.\. \[(\d{1,12}) (characters|lines) truncated\] \.\.\."
# The start and the end of each line that the client may add after a command's output.
_CLIENT_LINES = (("Shell cwd was reset to ", ""), ("(", " completed with no output)"), ("[This command modified ", "]"))


def use_of(tool: str, arguments: Any, cwd: str) -> ToolUse:
    fields = mapping(arguments)
    effect = EFFECTS.get(tool, "other")
    if effect == "shell":
        command = text(fields.get("command")) or None
        if tool == "Monitor" and not command:  # It listens to a socket instead.
            return ToolUse(tool, "other", arguments, cwd)
        return ToolUse(tool, effect, arguments, cwd, command)
    path = first_text(fields, "file_path", "notebook_path", "path")
    if path and effect in ("read", "search"):
        return ToolUse(tool, effect, arguments, cwd, paths=(path,))
    if path and effect == "edit":
        return ToolUse(tool, effect, arguments, cwd, edits=_edits(tool, path, fields))
    return ToolUse(tool, effect, arguments, cwd)


def _edits(tool: str, path: str, arguments: dict[str, Any]) -> tuple[Edit, ...]:
    if tool == "Write":
        return (Edit(path=path, op="write", new=text(arguments.get("content"))),)
    if tool == "NotebookEdit":
        return (Edit(path=path, op="replace", new=text(arguments.get("new_source"))),)
    parts = sequence(arguments.get("edits")) or [arguments]
    return tuple(_replacement(path, mapping(part)) for part in parts)


def _replacement(path: str, fields: dict[str, Any]) -> Edit:
    old = text(fields.get("old_string"))
    new = text(fields.get("new_string"))
    return Edit(path=path, op="replace", old=old, new=new, replace_all=replaces_all(fields))


def creates(edit: Edit, result: str, details: Details) -> bool:
    if edit.op != "write":
        return edit.old == ""  # Edit creates a file when its old text is empty.
    if details.type:
        return bool(details.type == "create")
    return result.startswith("File created")


def failure_status(result: str) -> Status:
    if re.match(_NEVER_STARTED, result):
        return "denied"
    if result.startswith(_INTERRUPTED):
        return "interrupted"
    return "error"


def shell_outcome(result: str, details: Details, *, failed: bool, folder: str | os.PathLike[str]) -> CallResult:
    if failed:
        return _shell_failure(result, folder)
    if task := _background_task(result, details):
        return CallResult("running", text(details.stdout) or None, process=task)
    streams = "\n".join(filter(None, (text(details.stdout), text(details.stderr))))
    if details.persisted_output_path or result.startswith("<persisted-output>"):
        output, lost = _saved_output(text(details.persisted_output_path), result, folder) or (streams, "end")
    else:
        output = _without_client_lines(streams or result)
        lost = lost_part(output)
    if details.interrupted is True:
        return CallResult("interrupted", output, lost=lost)
    # The client calls some failures a success, such as a grep without matches, and then hides the code.
    if details.return_code_interpretation or details.exit_meaning:
        return CallResult("ok", output, lost=lost)
    return CallResult("ok", output, 0, lost)


def _background_task(result: str, details: Details) -> str:
    """The id of the task that the command goes on running as, if it does."""
    if task := text(details.background_task_id or details.task_id):
        return task
    if details.stdout or not result.startswith(("Command ", "Monitor ")):
        return ""
    launch = re.match(_BACKGROUND, result)
    return launch[1] if launch else ""


def _shell_failure(result: str, folder: str | os.PathLike[str]) -> CallResult:
    exit_code = None
    if header := re.match(_EXIT_CODE, result):
        exit_code = int(header[1])
        result = result[header.end() :]
    elif re.match(_NEVER_STARTED, result) or result.startswith("<tool_use_error>"):
        return CallResult("denied", result)
    output = _without_client_lines(result)
    lost = lost_part(output)
    if output.startswith("<persisted-output>"):
        output, lost = _saved_output("", output, folder) or ("", "end")
    if output.startswith(_INTERRUPTED):
        return CallResult("interrupted", output, exit_code, lost)
    return CallResult("error", output, exit_code, lost)


def lost_part(output: str) -> Lost:
    if " truncated] ..." not in output:
        return None
    cut = re.search(_TRUNCATED, output)
    if cut is None:
        return None
    # A long failure is cut twice: first its end goes without a mark, then the middle of what is left.
    was_capped = cut[2] == "characters" and abs(len(output) + int(cut[1]) - _CAPTURED_CHARACTERS) < 200
    is_cut_at_the_end = not output[cut.end() :].strip()
    if was_capped or is_cut_at_the_end:
        return "end"
    return "middle"


def _without_client_lines(output: str) -> str:
    before, _, last = output.rstrip().rpartition("\n")
    for start, end in _CLIENT_LINES:
        if last.startswith(start) and last.endswith(end):
            return before.rstrip("\n")
    return output


def _saved_output(path: str, stub: str, folder: str | os.PathLike[str]) -> tuple[str, Lost] | None:
    """The output that a stub stands for. Its preview is never used: it can show another command's text."""
    from pathlib import Path

    from ...transcripts.files.folders import file_inside

    path = path or stub.partition("saved to: ")[2].partition("\n")[0].strip()
    name = re.split(r"[/\\]", path)[-1]
    saved = file_inside(Path(folder), "tool-results", name)
    if saved is None:
        return None
    try:
        with saved.open("rb") as file:
            if saved.stat().st_size <= MAX_SAVED_OUTPUT_BYTES:
                return decode_text(file.read(), newline=""), None
            half = MAX_SAVED_OUTPUT_BYTES // 2
            start = file.read(half)
            file.seek(-half, os.SEEK_END)
            return decode_text(start + b"\n...\n" + file.read(), newline=""), "middle"
    except OSError:
        return None
