"""What Codex's tools do.

A hook imports this on every tool call, so its patterns are text, and are compiled only for a call that needs them.
"""

import re
from typing import Any

from ...core.events import Effect
from ...transcripts.calls import ToolUse, shell_text
from ...transcripts.patches import edits_in_patch
from ...transcripts.values import absolute, by_name, first_text, mapping, text

EFFECTS: dict[str, Effect] = by_name(
    {
        "shell": "shell container.exec local_shell shell_command exec_command js_repl",
        "edit": "apply_patch",
        "poll": "write_stdin wait wait_agent",
        "read": "read_file view_image",
        "search": "grep_files list_dir",
        "delegate": "spawn_agent",
    }
)

# Codex runs no shell for a command of this form: it applies the patch itself.
_PATCH_AS_COMMAND = r"(?s)\s*(?:cd ['\"]?([^'\"\n&]++)['\"]? *&& *)?apply_?patch *<<-? *['\"]?(\w+)['\"]?\n(.*)\n\2\s*"


def use_of(tool: str, arguments: Any, cwd: str) -> ToolUse:
    fields = mapping(arguments)
    effect = EFFECTS.get(tool, "other")
    if workdir := text(fields.get("workdir")):
        cwd = absolute(workdir, cwd)
    if effect == "edit":
        patch = text(arguments) or first_text(fields, "input", "patch")
        return ToolUse(tool, effect, arguments, cwd, edits=edits_in_patch(patch, cwd))
    if effect == "shell":
        return _shell_use(tool, arguments, cwd)
    path = first_text(fields, "file_path", "dir_path", "path")
    if path and effect in ("read", "search"):
        return ToolUse(tool, effect, arguments, cwd, paths=(absolute(path, cwd),))
    return ToolUse(tool, effect, arguments, cwd)


def _shell_use(tool: str, arguments: Any, cwd: str) -> ToolUse:
    """A command, or an edit where the command only applies a patch."""
    fields = mapping(arguments)
    given = fields.get("cmd", fields.get("command"))
    if isinstance(given, list) and len(given) == 2 and given[0] in ("apply_patch", "applypatch"):
        return ToolUse(tool, "edit", arguments, cwd, edits=edits_in_patch(text(given[1]), cwd))
    command = shell_text(given)
    if command and "*** Begin Patch" in command:
        inline = re.fullmatch(_PATCH_AS_COMMAND, command)
        if inline:
            folder = absolute((inline[1] or "").rstrip(" "), cwd)
            return ToolUse(tool, "edit", arguments, cwd, edits=edits_in_patch(inline[3], folder))
    return ToolUse(tool, "shell", arguments, cwd, command)
