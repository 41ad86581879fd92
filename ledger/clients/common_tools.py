"""Tools whose arguments differ between clients only in spelling."""

from collections.abc import Mapping
from typing import Any, Literal

from ..core.events import Edit
from ..transcripts.calls import ToolUse, shell_text
from ..transcripts.patches import edits_in_patch
from ..transcripts.values import absolute, first_text, mapping, objects, sequence, text

ToolKind = Literal["shell", "read", "search", "edit", "delete", "poll", "delegate"]


def use_of(kinds: Mapping[str, ToolKind], tool: str, arguments: Any, cwd: str) -> ToolUse:
    kind, fields = kinds.get(tool), mapping(arguments)
    path = first_text(fields, "file_path", "filePath", "path", "notebook_path", "target_notebook", "target_directory")
    if kind == "shell":
        folder = first_text(fields, "workdir", "directory", "working_directory", "cwd")
        cwd = absolute(folder, cwd) if folder else cwd
        return ToolUse(tool, kind, arguments, cwd, shell_text(fields.get("command")))
    if kind == "read" or kind == "search":
        named = [path, fields.get("paths"), *sequence(fields.get("paths"))]
        return ToolUse(tool, kind, arguments, cwd, paths=tuple(filter(None, map(text, named))))
    if kind == "delete":
        return ToolUse(tool, "edit", arguments, cwd, edits=(Edit(path=path, op="delete"),) if path else ())
    if kind == "edit":
        patch = text(arguments) or first_text(fields, "patchText", "patch", "input")
        edits = [_edit(path, part) for part in objects(fields.get("edits")) or [fields]] if path else None
        return ToolUse(tool, kind, arguments, cwd, edits=tuple(edits or edits_in_patch(patch, cwd)))
    return ToolUse(tool, kind or "other", arguments, cwd)


def _edit(path: str, fields: dict[str, Any]) -> Edit:
    if not fields.keys().isdisjoint(whole := ("content", "contents", "file_text")):
        return Edit(path=path, op="write", new=first_text(fields, *whole))
    old = first_text(fields, "old_string", "oldString", "old_str")
    new = first_text(fields, "new_string", "newString", "new_str", "new_source")
    return Edit(path=path, op="replace", old=old or None, new=new if old or new else None)
