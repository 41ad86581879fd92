"""The two forms in which OpenAI's `apply_patch` tool describes an edit: the patch, and the report of changes."""

import re
from typing import Any

from ..core.events import Edit
from .values import absolute, mapping, text

# A hook imports this on every tool call, and most calls are not patches, so the patterns are left as text.
_FILE_HEADER = r"(?m)^\*\*\* (Add|Update|Delete) File: (.+)\n?"
_HUNK_HEADER = r"(?m)^@@.*\n?"
_MOVE = "*** Move to: "


def edits_in_patch(patch: str, cwd: str) -> tuple[Edit, ...]:
    parts = re.split(_FILE_HEADER, patch.replace("\r\n", "\n").partition("\n*** End Patch")[0])
    edits: list[Edit] = []
    for verb, name, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        path = absolute(name.strip(), cwd)
        if verb == "Add":
            edits.append(Edit(path=path, op="write", new=_side(body, "+")))
        elif verb == "Delete":
            edits.append(Edit(path=path, op="delete"))
        else:
            moved_to = body.partition("\n")[0].removeprefix(_MOVE).strip() if body.startswith(_MOVE) else ""
            edits += _updates(path, body, moved_to and absolute(moved_to, cwd))
    return tuple(edits)


def edits_in_report(changes: dict[str, Any], cwd: str) -> tuple[Edit, ...]:
    edits: list[Edit] = []
    for name, change in changes.items():
        path, change = absolute(name, cwd), mapping(change)
        if change.get("type") == "add":
            edits.append(Edit(path=path, op="write", new=text(change.get("content")) or None))
        elif change.get("type") == "delete":
            edits.append(Edit(path=path, op="delete"))
        else:
            moved_to = text(change.get("move_path"))
            edits += _updates(path, text(change.get("unified_diff")), moved_to and absolute(moved_to, cwd))
    return tuple(edits)


def _updates(path: str, diff: str, moved_to: str) -> list[Edit]:
    hunks = [(_side(hunk, "- "), _side(hunk, "+ ")) for hunk in re.split(_HUNK_HEADER, diff)]
    edits = [Edit(path=path, op="replace", old=old, new=new) for old, new in hunks if old != new]
    if moved_to:
        edits.append(Edit(path=path, op="move", to=moved_to))
    return edits or [Edit(path=path, op="replace")]


def _side(hunk: str, marks: str) -> str:
    return "".join(line[1:] + "\n" for line in hunk.split("\n") if line and line[0] in marks)
