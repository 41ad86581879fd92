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
            edits += _updates(path, body, _move_target(body), cwd)
    return tuple(edits)


def _move_target(body: str) -> str:
    first_line = body.partition("\n")[0]
    if not first_line.startswith(_MOVE):
        return ""
    return first_line.removeprefix(_MOVE).strip()


def edits_in_report(changes: dict[str, Any], cwd: str) -> tuple[Edit, ...]:
    edits: list[Edit] = []
    for name, change in changes.items():
        path = absolute(name, cwd)
        change = mapping(change)
        if change.get("type") == "add":
            edits.append(Edit(path=path, op="write", new=text(change.get("content")) or None))
        elif change.get("type") == "delete":
            edits.append(Edit(path=path, op="delete"))
        else:
            edits += _updates(path, text(change.get("unified_diff")), text(change.get("move_path")), cwd)
    return tuple(edits)


def _updates(path: str, diff: str, moved_to: str, cwd: str) -> list[Edit]:
    edits = []
    for hunk in re.split(_HUNK_HEADER, diff):
        old = _side(hunk, "-", " ")
        new = _side(hunk, "+", " ")
        if old != new:
            edits.append(Edit(path=path, op="replace", old=old, new=new))
    if moved_to:
        edits.append(Edit(path=path, op="move", to=absolute(moved_to, cwd)))
    return edits or [Edit(path=path, op="replace")]


def _side(hunk: str, *marks: str) -> str:
    """The lines of a hunk that begin with one of the marks, without that mark."""
    return "".join(line[1:] + "\n" for line in hunk.split("\n") if line.startswith(marks))
