"""Follows the working tree through a run: what is uncommitted, what is stashed, and what was put back."""

from __future__ import annotations

from msgspec import Struct

from ...timeline import Moment
from ..effects.kinds import TreeMoved, Wrote
from .history import Doubt, History, SeenChange, brief


class _Stash(Struct):
    changes: list[SeenChange]
    doubt: Doubt | None
    tests_before: int
    uncommitted: dict[str, None]


class WorkingTree:
    def __init__(self, history: History) -> None:
        self.history = history
        self.uncommitted: dict[str, None] = {}  # Files that git tracks, as far as we can tell.
        self.created: set[str] = set()
        self.stashes: list[_Stash] = []
        self.contents: dict[str, str] = {}  # A token for each file's content, so that a copy put back is known.
        self.texts: dict[str, str] = {}  # Of the files whose whole text the run has shown by writing it.

    def change(self, change: SeenChange, content: str | None = None) -> None:
        path = change.path
        if change.states is None:
            before = self.contents.get(path, path)
            self.contents[path] = content or f"{change.at}{path}"
            change.states = before, self.contents[path]
        if change.how == "create" or (change.how == "put" and path not in self.history.first_read):
            self.created.add(path)
        elif path not in self.created:
            self.uncommitted[path] = None
        self.history.changes.append(change)

    def wrote(self, wrote: Wrote, seq: int, at: Moment) -> None:
        if wrote.how == "touch" and (wrote.path in self.history.first_read or wrote.path in self.contents):
            return
        how = "put" if wrote.how == "touch" else wrote.how
        change = SeenChange(at=at, seq=seq, path=wrote.path, how=how, basis="inferred", captured=wrote.captured)
        self.change(change, self.contents.get(wrote.origin, wrote.origin) if wrote.origin else None)

    def moved(self, moved: TreeMoved, seq: int, at: Moment, *, scanned: bool) -> None:
        history = self.history
        if history.project.relative(moved.cwd) is None and not self.uncommitted:
            return
        if moved.what == "commit":
            self.uncommitted, self.created = {}, set()
        elif moved.what == "unstash":
            self._unstash(moved, seq, at, scanned=scanned)
        else:
            paths, self.uncommitted = self.uncommitted, {}
            verb = "stashed" if moved.what == "stash" else "reverted"
            changes = [] if scanned else [_by_git(path, verb, seq, at) for path in paths]
            doubt = None if scanned else _doubt(moved, seq, at, "set aside or discarded whatever was uncommitted")
            history.changes += changes
            history.doubts += [doubt] if doubt else []
            if moved.what == "stash":
                self.stashes.append(_Stash(changes, doubt, len(history.test_runs), paths))

    def _unstash(self, moved: TreeMoved, seq: int, at: Moment, *, scanned: bool) -> None:
        history = self.history
        if not self.stashes:
            if not scanned:
                history.changes += [_by_git(path, "unstashed", seq, at) for path in moved.shown]
                history.doubts.append(_doubt(moved, seq, at, "brought back earlier work"))
            return
        # The pair cancels out, and whatever ran between them tested another tree.
        stash = self.stashes.pop()
        undone = set(map(id, stash.changes))
        history.changes = [change for change in history.changes if id(change) not in undone]
        history.doubts = [doubt for doubt in history.doubts if doubt is not stash.doubt]
        self.uncommitted |= stash.uncommitted
        for run in history.test_runs[stash.tests_before :]:
            run.elsewhere = "the tree with its changes stashed"


def _by_git(path: str, verb: str, seq: int, at: Moment) -> SeenChange:
    return SeenChange(at=at, seq=seq, path=path, how="modify", basis="inferred", verb=verb)


def _doubt(moved: TreeMoved, seq: int, at: Moment, why: str) -> Doubt:
    return Doubt(at, at, seq, f"`{brief(moved.subject)}` at #{seq} {why}", moved.cwd)
