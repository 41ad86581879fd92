"""The changes to files that follow from a tool's edits."""

from __future__ import annotations

from collections.abc import Iterable

from ..core.events import UNSEEN, Change, Edit


def changes_of(edits: Iterable[Edit], *, creates: bool) -> tuple[Change, ...]:
    """Each path's state before the first edit of it and after the last.

    `creates` says that a file which is written, or moved to, was not there before.
    """
    overwritten = None if creates else UNSEEN
    before: dict[str, str | None] = {}
    after: dict[str, str | None] = {}
    for edit in edits:
        before.setdefault(edit.path, overwritten if edit.op == "write" else UNSEEN)
        after[edit.path] = None if edit.op in ("delete", "move") else UNSEEN
        if edit.to:
            before.setdefault(edit.to, overwritten)
            after[edit.to] = UNSEEN
    return tuple(Change(path, before=before[path], after=after[path]) for path in before)
