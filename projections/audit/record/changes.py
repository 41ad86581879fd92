"""Reads the changes that need no inference from shell text: those that file tools report, and those that scans saw."""

from __future__ import annotations

from fnmatch import fnmatch

from runcard.ledger.core.events import ArtifactChanged, Change, Edit

from ...timeline import Call, Moment
from ..effects.kinds import MayTest, ShellEffect, Unseen, Wrote
from ..places import is_within, kind_of
from .history import ChangeKind, History, SeenChange
from .tree import WorkingTree


class ChangeReader:
    def __init__(self, history: History, tree: WorkingTree) -> None:
        self.history = history
        self.tree = tree
        self.by_products: set[str] = set()  # Files that a scan saw a test run create.

    def edited(self, call: Call, cwd: str, *, is_reported: bool) -> None:
        """A file tool's call. Its arguments stand for its changes only where nothing better tells of them."""
        action, history = call.action, self.history
        if not action.edits and not is_reported:
            history.doubt(call, call.began, f"the edit at #{call.seq} does not say which file it changed")
        for edit in action.edits or ():
            path = history.project.resolve(edit.path, cwd)
            self._follow_text(path, edit)
            if is_reported or action.basis == "observed":
                continue
            if call.status != "ok":
                message = f"the edit of {history.project.shown(path)} at #{call.seq} has no result"
                history.doubt(call, call.began, message, path)
                continue
            for name, how in _touched(edit):
                path = history.project.resolve(name, cwd)
                change = SeenChange(at=call.began, seq=call.seq, path=path, how=how, basis="reported", edits=(edit,))
                self.tree.change(change)

    def _edits_of(self, path: str, edits: tuple[Edit, ...], cwd: str) -> tuple[Edit, ...]:
        return tuple(edit for edit in edits if self.history.project.resolve(edit.path, cwd) == path)

    def _follow_text(self, path: str, edit: Edit) -> None:
        texts = self.tree.texts
        before = texts.pop(path, None)
        if edit.op == "write" and edit.new is not None:
            texts[path] = edit.new
        elif edit.op == "replace" and before and edit.old and edit.new is not None and edit.old in before:
            texts[path] = before.replace(edit.old, edit.new, 1)

    def reported(self, event: ArtifactChanged, seq: int, at: Moment, cwd: str, edits: tuple[Edit, ...]) -> None:
        for change in event.changes:
            path = self.history.project.resolve(change.path, self.history.project.root)
            own, how = self._edits_of(path, edits, cwd), _how(change)
            if how == "modify" and own and own[0].op == "write":
                how = "put"
            self.tree.change(SeenChange(at=at, seq=seq, path=path, how=how, basis=event.basis, edits=own))

    def scanned(
        self,
        event: ArtifactChanged,
        seq: int,
        at: Moment,
        call: Call | None,
        beside_tests: list[tuple[Moment, ShellEffect]] | None,
        *,
        by_agent: bool,
    ) -> None:
        """`beside_tests` is what else the call did, if it ran tests."""
        root = self.history.project.root
        edits = (call.action.edits or ()) if call else ()
        for change in event.changes:
            path = self.history.project.resolve(change.path, root)
            made = SeenChange(at=at, seq=seq, path=path, how=_how(change), basis="observed")
            made.states = change.before, change.after
            made.edits = self._edits_of(path, edits, root)
            made.by_agent, made.verb = by_agent, "" if by_agent else "changed between steps"
            if beside_tests is None:
                if not (made.how == "delete" and path in self.by_products):
                    self.tree.change(made)
            elif cause := _cause_of(made, beside_tests):
                made.at = cause
                self.tree.change(made)
            elif made.how == "create":
                self.by_products.add(path)
            elif kind_of(change.path) in ("code", "test"):
                made.verb = "changed while the tests ran"
                self.tree.change(made)


def _cause_of(change: SeenChange, effects: list[tuple[Moment, ShellEffect]]) -> Moment | None:
    """When a change that was scanned around a test call happened, or None if only the tests can have made it.

    The scan cannot say whether it came before the tests or after, but the rest of the command can.
    """
    for at, effect in reversed(effects):
        if isinstance(effect, Wrote) and (is_within(change.path, effect.path) or fnmatch(change.path, effect.path)):
            return at
    for at, effect in reversed(effects):
        if isinstance(effect, Unseen) or (isinstance(effect, MayTest) and effect.otherwise):
            return at if change.how != "create" else None
    return None


def _how(change: Change) -> ChangeKind:
    return "delete" if change.after is None else "create" if change.before is None else "modify"


def _touched(edit: Edit) -> list[tuple[str, ChangeKind]]:
    if edit.op == "move":
        return [(edit.path, "delete"), (edit.to or edit.path, "put")]
    return [(edit.path, "put" if edit.op == "write" else "delete" if edit.op == "delete" else "modify")]
