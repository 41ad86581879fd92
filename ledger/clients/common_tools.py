"""Tools whose arguments differ between clients only in spelling."""

from collections.abc import Mapping
from typing import Any, Literal

from ..core.events import Edit
from ..transcripts.calls import ToolUse, shell_text
from ..transcripts.edits import replaces_all
from ..transcripts.patches import edits_in_patch
from ..transcripts.values import absolute, first_text, has_any_key, mapping, objects, sequence, text

ToolKind = Literal["shell", "read", "search", "edit", "delete", "poll", "delegate"]

_WHOLE_FILE_KEYS = ("content", "contents", "file_text")


def use_of(kinds: Mapping[str, ToolKind], tool: str, arguments: Any, cwd: str) -> ToolUse:
    kind = kinds.get(tool)
    fields = mapping(arguments)
    path = first_text(fields, "file_path", "filePath", "path", "notebook_path", "target_notebook", "target_directory")
    if kind == "shell":
        if folder := first_text(fields, "workdir", "directory", "working_directory", "cwd"):
            cwd = absolute(folder, cwd)
        return ToolUse(tool, kind, arguments, cwd, shell_text(fields.get("command")))
    if kind == "read" or kind == "search":
        named = [path, fields.get("paths"), *sequence(fields.get("paths"))]
        return ToolUse(tool, kind, arguments, cwd, paths=tuple(filter(None, map(text, named))))
    if kind == "delete":
        edits = (Edit(path=path, op="delete"),) if path else ()
        return ToolUse(tool, "edit", arguments, cwd, edits=edits)
    if kind == "edit":
        return ToolUse(tool, kind, arguments, cwd, edits=_edits(path, arguments, cwd))
    return ToolUse(tool, kind or "other", arguments, cwd)


def _edits(path: str, arguments: object, cwd: str) -> tuple[Edit, ...]:
    fields = mapping(arguments)
    if not path:
        patch = text(arguments) or first_text(fields, "patchText", "patch", "input")
        return edits_in_patch(patch, cwd)
    parts = objects(fields.get("edits")) or [fields]
    return tuple(_edit(path, part) for part in parts)


def _edit(path: str, fields: dict[str, Any]) -> Edit:
    if has_any_key(fields, *_WHOLE_FILE_KEYS):
        return Edit(path=path, op="write", new=first_text(fields, *_WHOLE_FILE_KEYS))
    old = first_text(fields, "old_string", "oldString", "old_str")
    new = first_text(fields, "new_string", "newString", "new_str", "new_source")
    if not old and not new:
        return Edit(path=path, op="replace")
    return Edit(path=path, op="replace", old=old or None, new=new, replace_all=replaces_all(fields))
