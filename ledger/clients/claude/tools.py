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

MAX_SAVED_OUTPUT_BYTES = 4 << 20  # Of a longer one, the start and the end are kept.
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
# How each line starts and ends that the client adds after a command's output.
_CLIENT_LINES = (("Shell cwd was reset to ", ""), ("(", " completed with no output)"), ("[This command modified ", "]"))


def use_of(tool: str, arguments: Any, cwd: str) -> ToolUse:
    fields, effect = mapping(arguments), EFFECTS.get(tool, "other")
    path = first_text(fields, "file_path", "notebook_path", "path")
    command = (text(fields.get("command")) or None) if effect == "shell" else None
    if tool == "Monitor" and not command:  # It listens to a socket instead.
        effect = "other"
    paths = (path,) if path and effect in ("read", "search") else None
    edits = _edits(tool, path, fields) if path and effect == "edit" else None
    return ToolUse(tool, effect, arguments, cwd, command, paths, edits)


def _edits(tool: str, path: str, arguments: dict[str, Any]) -> tuple[Edit, ...]:
    if tool == "Write":
        return (Edit(path=path, op="write", new=text(arguments.get("content"))),)
    if tool == "NotebookEdit":
        return (Edit(path=path, op="replace", new=text(arguments.get("new_source"))),)
    parts = [mapping(part) for part in sequence(arguments.get("edits"))] or [arguments]
    pairs = ((text(part.get("old_string")), text(part.get("new_string"))) for part in parts)
    return tuple(Edit(path=path, op="replace", old=old, new=new) for old, new in pairs)


def creates(edit: Edit, result: str, details: Details) -> bool:
    if edit.op == "write":
        return details.type == "create" if details.type else result.startswith("File created")
    return edit.old == ""  # Replacing nothing is how Edit makes a file.


def failure_status(result: str) -> Status:
    if re.match(_NEVER_STARTED, result):
        return "denied"
    return "interrupted" if result.startswith(_INTERRUPTED) else "error"


def shell_outcome(result: str, details: Details, *, failed: bool, folder: str | os.PathLike[str]) -> CallResult:
    if failed:
        return _shell_failure(result, folder)
    launch = not details.stdout and result.startswith(("Command ", "Monitor ")) and re.match(_BACKGROUND, result)
    if task := text(details.background_task_id or details.task_id) or (launch[1] if launch else ""):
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
    is_reinterpreted = details.return_code_interpretation or details.exit_meaning
    return CallResult("ok", output, None if is_reinterpreted else 0, lost)


def _shell_failure(result: str, folder: str | os.PathLike[str]) -> CallResult:
    header = re.match(_EXIT_CODE, result)
    if header is None and (re.match(_NEVER_STARTED, result) or result.startswith("<tool_use_error>")):
        return CallResult("denied", result)
    output = _without_client_lines(result[header.end() :] if header else result)
    lost = lost_part(output)
    if output.startswith("<persisted-output>"):
        output, lost = _saved_output("", output, folder) or ("", "end")
    status: Status = "interrupted" if output.startswith(_INTERRUPTED) else "error"
    return CallResult(status, output, int(header[1]) if header else None, lost)


def lost_part(output: str) -> Lost:
    cut = re.search(_TRUNCATED, output) if " truncated] ..." in output else None
    if cut is None:
        return None
    # A long failure is cut twice: first its end goes without a mark, then the middle of what is left.
    was_capped = cut[2] == "characters" and abs(len(output) + int(cut[1]) - _CAPTURED_CHARACTERS) < 200
    return "end" if was_capped or not output[cut.end() :].strip() else "middle"


def _without_client_lines(output: str) -> str:
    before, _, last = output.rstrip().rpartition("\n")
    is_clients = any(last.startswith(start) and last.endswith(end) for start, end in _CLIENT_LINES)
    return before.rstrip("\n") if is_clients else output


def _saved_output(path: str, stub: str, folder: str | os.PathLike[str]) -> tuple[str, Lost] | None:
    """The output that a stub stands for. Its preview is never used: it can show another command's text."""
    from pathlib import Path

    from ...transcripts.files.folders import file_inside

    path = path or stub.partition("saved to: ")[2].partition("\n")[0].strip()
    if (saved := file_inside(Path(folder), "tool-results", re.split(r"[/\\]", path)[-1])) is None:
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
