"""What Codex's tools do.

A hook imports this on every tool call, so its patterns are text, and are compiled only for a call that needs them.
"""

from __future__ import annotations

import re
from typing import Any

from msgspec import Struct

from ...core.events import Edit, Effect
from ...transcripts.values import absolute, first_text, mapping, text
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

_SHELL = r"(?i)(?:^|[/\\])(?:(?:ba|z|da|k)?sh|pwsh|powershell|cmd)(?:\.exe)?$"
_OPTION = r"-.+|/[A-Za-z]"
_RUNS_NEXT_WORD = r"-[a-z]*c|-Command|/c"
# Codex runs no shell for a command of this form: it applies the patch itself.
_PATCH_AS_COMMAND = r"(?s)\s*(?:cd ['\"]?([^'\"\n&]++)['\"]? *&& *)?apply_?patch *<<-? *['\"]?(\w+)['\"]?\n(.*)\n\2\s*"


class Request(Struct, frozen=True):
    """A call in common terms."""

    tool: str
    effect: Effect
    arguments: Any
    cwd: str
    command: str | None = None
    paths: tuple[str, ...] | None = None
    edits: tuple[Edit, ...] | None = None


def request_of(tool: str, arguments: Any, cwd: str) -> Request:
    fields = mapping(arguments)
    effect = EFFECTS.get(tool, "other")
    if workdir := text(fields.get("workdir")):
        cwd = absolute(workdir, cwd)
    if effect == "edit":
        patch = text(arguments) or first_text(fields, "input", "patch")
        return Request(tool, effect, arguments, cwd, edits=edits_in_patch(patch, cwd))
    if effect == "shell":
        given = fields.get("cmd", fields.get("command"))
        if isinstance(given, list) and len(given) == 2 and given[0] in ("apply_patch", "applypatch"):
            return Request(tool, "edit", arguments, cwd, edits=edits_in_patch(text(given[1]), cwd))
        command = shell_text(given)
        if command and "*** Begin Patch" in command and (inline := re.fullmatch(_PATCH_AS_COMMAND, command)):
            folder = absolute((inline[1] or "").rstrip(" "), cwd)
            return Request(tool, "edit", arguments, cwd, edits=edits_in_patch(inline[3], folder))
        return Request(tool, effect, arguments, cwd, command)
    path = first_text(fields, "file_path", "dir_path", "path")
    paths = (absolute(path, cwd),) if path and effect in ("read", "search") else None
    return Request(tool, effect, arguments, cwd, paths=paths)


def shell_text(command: object) -> str | None:
    """A command as shell text, whether it is text, a list of words, or a shell that is given text."""
    if not isinstance(command, list):
        return text(command) or None
    if not all(isinstance(word, str) for word in command):
        return None
    is_shell_with_options = len(command) >= 3 and re.search(_SHELL, command[0]) and re.fullmatch(_OPTION, command[1])
    if is_shell_with_options and re.fullmatch(_RUNS_NEXT_WORD, command[-2]):
        return text(command[-1])
    import shlex

    return shlex.join(command) or None


def folder_of(url: str) -> str:
    if not url.startswith("file://"):
        return url
    path = url.removeprefix("file://").removeprefix("localhost")
    if "%" in path:
        from urllib.parse import unquote

        path = unquote(path)
    return path[1:].replace("/", "\\") if re.match(r"/[A-Za-z]:", path) else path
