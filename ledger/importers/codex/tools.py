"""What Codex's tools do, and how their results read."""

from __future__ import annotations

import re
import shlex
from typing import Any, NamedTuple

from ...events import Edit, Effect, Lost, Status
from ..values import absolute, embedded_json, integer, mapping, text
from .patches import edits_in_patch

EFFECTS: dict[str, Effect] = {
    "shell": "shell",
    "container.exec": "shell",
    "local_shell": "shell",
    "shell_command": "shell",
    "exec_command": "shell",
    "js_repl": "shell",
    "apply_patch": "edit",
    "write_stdin": "poll",
    "wait": "poll",
    "wait_agent": "poll",
    "read_file": "read",
    "view_image": "read",
    "grep_files": "search",
    "list_dir": "search",
    "spawn_agent": "delegate",
}

_SHELL = re.compile(r"(?:^|[/\\])(?:(?:ba|z|da|k)?sh|pwsh|powershell|cmd)(?:\.exe)?$", re.I)
_RUNS_NEXT_WORD = re.compile(r"-[a-z]*c|-Command|/c")
# Codex runs no shell for a command of this form: it applies the patch itself.
_PATCH_AS_COMMAND = re.compile(
    r"\s*(?:cd ['\"]?([^'\"\n&]++)['\"]? *&& *)?apply_?patch *<<-? *['\"]?(\w+)['\"]?\n(.*)\n\2\s*", re.S
)
_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Original token count|Total output lines):? .*\n|Process .*\n)+Output:\n?"
)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})$", re.M)
_SESSION = re.compile(r"^Process running with session ID (\w+)$", re.M)
_CUT_NOTICE = re.compile(r"(?:Warning: truncated output.*\n)?(?:Total output lines: \d+\n\n?)?")
_CUT = re.compile(
    r"…\d+ (?:tokens|chars|bytes) truncated…|\.\.\. (?:omitted \d+ of|\d+ bytes omitted|command output truncated)"
)
_NEVER_STARTED = re.compile(
    r"(?:Command|Tool call) blocked by|(?:exec command|patch) rejected|rejected by user|approval (?:request|policy)"
    r"|failed to parse function arguments|unsupported (?:custom tool )?call|execution error: Io"
    r"|\w+ failed(?: for `.*?`)?: (?:CreateProcess|Rejected)",
    re.S,
)
_SANDBOX_FAILURE = re.compile(r"failed in sandbox[^:\n]*: ?")


class Request(NamedTuple):
    """A call in common terms."""

    tool: str
    effect: Effect
    arguments: Any
    cwd: str
    command: str | None = None
    paths: tuple[str, ...] | None = None
    edits: tuple[Edit, ...] | None = None


class Outcome(NamedTuple):
    status: Status
    output: str | None = None
    exit_code: int | None = None
    lost: Lost = None
    session: str = ""  # The id by which a command that is still running is polled.


def request_of(tool: str, arguments: Any, cwd: str) -> Request:
    fields = mapping(arguments)
    effect = EFFECTS.get(tool, "other")
    cwd = absolute(text(fields.get("workdir")), cwd) if text(fields.get("workdir")) else cwd
    if effect == "edit":
        patch = text(arguments) or text(fields.get("input")) or text(fields.get("patch"))
        return Request(tool, effect, arguments, cwd, edits=edits_in_patch(patch, cwd))
    if effect == "shell":
        given = fields.get("cmd", fields.get("command"))
        if isinstance(given, list) and len(given) == 2 and given[0] in ("apply_patch", "applypatch"):
            return Request(tool, "edit", arguments, cwd, edits=edits_in_patch(text(given[1]), cwd))
        command = shell_text(given)
        if command and "*** Begin Patch" in command and (inline := _PATCH_AS_COMMAND.fullmatch(command)):
            folder = absolute((inline[1] or "").rstrip(" "), cwd)
            return Request(tool, "edit", arguments, cwd, edits=edits_in_patch(inline[3], folder))
        return Request(tool, effect, arguments, cwd, command)
    path = text(fields.get("file_path")) or text(fields.get("dir_path")) or text(fields.get("path"))
    paths = (absolute(path, cwd),) if path and effect in ("read", "search") else None
    return Request(tool, effect, arguments, cwd, paths=paths)


def shell_text(command: object) -> str | None:
    if not isinstance(command, list):
        return text(command) or None
    if not all(isinstance(word, str) for word in command):
        return None
    if len(command) >= 3 and _SHELL.search(command[0]) and _RUNS_NEXT_WORD.fullmatch(command[-2]):
        return text(command[-1])
    return shlex.join(command) or None


def folder_of(url: str) -> str:
    if not url.startswith("file://"):
        return url
    path = url.removeprefix("file://").removeprefix("localhost")
    if "%" in path:
        from urllib.parse import unquote

        path = unquote(path)
    return path[1:].replace("/", "\\") if re.match(r"/[A-Za-z]:", path) else path


def outcome_of(result: str) -> Outcome:
    """Read the result of a command, a poll or a patch, in any of the forms that Codex has used."""
    if result.startswith('{"') and "metadata" in (fields := mapping(embedded_json(result))):
        return ended(text(fields.get("output")), integer(mapping(fields["metadata"]).get("exit_code")))
    # The echo of the command can span lines, and hold anything.
    start = result.find("\nChunk ID: ") + 1 if result.startswith("Command: ") else 0
    if header := _HEADER.match(result, start):
        output = result[header.end() :]
        if session := _SESSION.search(header[0]):
            return ended(output, None)._replace(status="running", session=session[1])
        code = _EXIT_CODE.search(header[0])
        return ended(output, int(code[1]) if code else None)
    outcome = ended(result, None)
    if sandboxed := _SANDBOX_FAILURE.match(outcome.output or ""):
        return outcome._replace(status="error", output=(outcome.output or "")[sandboxed.end() :])
    return outcome._replace(status=refusal(result) or "unknown")


def refusal(message: str) -> Status | None:
    """The status of a call that Codex answered with a message of its own."""
    if _NEVER_STARTED.match(message):
        return "denied"
    if re.match(r"(?:Wall time: .*\n)?aborted", message):
        return "interrupted"
    return (
        "error" if re.match(r"(?:apply_patch verification|\w+) failed|execution error|invalid patch", message) else None
    )


def ended(output: str, exit_code: int | None) -> Outcome:
    notice = _CUT_NOTICE.match(output)
    skipped = notice.end() if notice else 0
    is_cut = skipped or ((" truncated" in output or " omitted" in output) and _CUT.search(output))
    lost: Lost = "middle" if is_cut else None
    if exit_code == -1:  # Codex killed it.
        return Outcome("interrupted", output[skipped:], None, lost)
    if exit_code == 124 and output.startswith("command timed out"):
        return Outcome("interrupted", output, exit_code, lost)
    return Outcome(
        "unknown" if exit_code is None else "error" if exit_code else "ok", output[skipped:], exit_code, lost
    )
