"""Follows the working tree through a run: what shell text, file tools and scans show, and what git set aside."""

from fnmatch import fnmatch

from msgspec import Struct

from runcard.ledger.core.events import ArtifactChanged, Change, Edit, Recorded
from runcard.ledger.transcripts.values import is_within

from ...timeline import Call, Moment
from ..effects.scene import MayTest, Scene, ShellEffect, TreeMoved, Unseen, Wrote
from ..places import file_kind_of
from .history import STASHED_TREE, ChangeKind, Doubt, History, SeenChange, brief

Effects = list[tuple[Moment, ShellEffect]]


class _Stash(Struct):
    changes: list[SeenChange]
    doubt: Doubt | None
    tests_before: int
    uncommitted: dict[str, None]
    takes_work: bool  # It may have set aside something that the run had changed.


class _Moves(Struct):
    """The effects of one call."""

    by_git: list[ShellEffect]
    others: list[ShellEffect]


class WorkingTree:
    def __init__(self, history: History) -> None:
        self.history = history
        self.uncommitted: dict[str, None] = {}  # Files that git tracks, as far as we can tell.
        self.created: set[str] = set()
        self.stashes: list[_Stash] = []
        self.contents: dict[str, str] = {}  # A token for each file's content, so that a copy put back is known.
        self.texts: dict[str, str] = {}  # Of the files whose whole text the run has shown by writing it.
        self.by_products: set[str] = set()  # Files that a scan saw a test run create.
        self.moves: dict[int, _Moves] = {}  # By the call in which git moved the tree.
        self.formatted: dict[int, list[ShellEffect]] = {}  # What formatters wrote in each call.

    def _is_by_git(self, seq: int, path: str) -> bool:
        moves = self.moves.get(seq)
        if moves is None or any(_writes(effect, path) for effect in moves.others):
            return False
        if all(isinstance(effect, Wrote) for effect in moves.by_git):  # Git listed the files that it changed.
            return any(_writes(effect, path) for effect in moves.by_git)
        return True

    def note_tools(self, seq: int, scene: Scene) -> None:
        """Keeps what tells git's and a formatter's changes in this call from the agent's own."""
        if scene.moves:
            by_git = [effect for effect in scene.effects if id(effect) in scene.moves]
            others = [effect for effect in scene.effects if id(effect) not in scene.moves]
            self.moves[seq] = _Moves(by_git, others)
        if scene.formatted:
            self.formatted[seq] = [effect for effect in scene.effects if id(effect) in scene.formatted]

    def _add(self, change: SeenChange, content: str | None = None) -> None:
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
        change = SeenChange(at, seq, wrote.path, how, "inferred", captured=wrote.captured)
        change.by_git = self._is_by_git(seq, wrote.path)
        change.by_formatter = any(effect is wrote for effect in self.formatted.get(seq, ()))
        self._add(change, self.contents.get(wrote.origin, wrote.origin) if wrote.origin else None)

    def moved(self, moved: TreeMoved, seq: int, at: Moment, *, scanned: bool) -> None:
        if self.history.project.relative(moved.cwd) is None and not self.uncommitted:
            return
        if moved.what == "commit":
            self.uncommitted = {}
            self.created = set()
        elif moved.what == "unstash":
            self._unstash(moved, seq, at, scanned=scanned)
        else:
            self._set_aside(moved, seq, at, scanned=scanned)

    def _set_aside(self, moved: TreeMoved, seq: int, at: Moment, *, scanned: bool) -> None:
        history = self.history
        paths = {path: None for path in self.uncommitted if _is_among(path, moved.only)}
        self.uncommitted = {path: None for path in self.uncommitted if path not in paths}
        changes = []
        doubt = None
        if not scanned:
            verb = "stashed" if moved.what == "stash" else "reverted"
            changes = [_by_git(path, verb, seq, at) for path in paths]
            doubt = _doubt(moved, seq, at, "set aside or discarded whatever was uncommitted")
            history.changes += changes
            history.doubts.append(doubt)
        if moved.what == "stash":
            takes_work = not moved.only or any(_is_among(change.path, moved.only) for change in history.changes)
            self.stashes.append(_Stash(changes, doubt, len(history.test_runs), paths, takes_work))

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
        if stash.takes_work:
            for run in history.test_runs[stash.tests_before :]:
                run.elsewhere = STASHED_TREE

    def edited(self, call: Call, cwd: str, *, is_reported: bool) -> None:
        """A file tool's call. Its arguments stand for its changes only where nothing better tells of them."""
        action, history = call.action, self.history
        if not action.edits and not is_reported:
            history.doubt(call, call.began, f"the edit at #{call.seq} does not say which file it changed")
        for edit in action.edits or ():
            path = history.project.resolve(edit.path, cwd)
            before = self.texts.pop(path, None)
            if edit.op == "write" and edit.new is not None:
                self.texts[path] = edit.new
            elif edit.op == "replace" and before and edit.old and edit.new is not None and edit.old in before:
                self.texts[path] = before.replace(edit.old, edit.new, 1)
            if is_reported or action.basis == "observed":
                continue
            if call.status != "ok":
                message = f"the edit of {history.project.shown(path)} at #{call.seq} has no result"
                history.doubt(call, call.began, message, path)
                continue
            for name, how in _touched(edit):
                path = history.project.resolve(name, cwd)
                self._add(SeenChange(call.began, call.seq, path, how, "reported", edits=(edit,)))

    def _edits_of(self, path: str, edits: tuple[Edit, ...], cwd: str) -> tuple[Edit, ...]:
        return tuple(edit for edit in edits if self.history.project.resolve(edit.path, cwd) == path)

    def reported(self, event: ArtifactChanged, seq: int, at: Moment, cwd: str, edits: tuple[Edit, ...]) -> None:
        for change in event.changes:
            path = self.history.project.resolve(change.path, self.history.project.root)
            own, how = self._edits_of(path, edits, cwd), _how(change)
            if how == "modify" and own and own[0].op == "write":
                how = "put"
            self._add(SeenChange(at, seq, path, how, event.basis, edits=own))

    def scanned(
        self, event: ArtifactChanged, record: Recorded, at: Moment, call: Call | None, beside_tests: Effects | None
    ) -> None:
        """`beside_tests` is what else the call did, if it ran tests."""
        root, edits = self.history.project.root, (call.action.edits or ()) if call else ()
        by_agent = bool(event.call or event.check) or record.role == "worker"
        for change in event.changes:
            path = self.history.project.resolve(change.path, root)
            made = SeenChange(at, record.seq, path, _how(change), "observed", edits=self._edits_of(path, edits, root))
            made.states = change.before, change.after
            made.by_git = call is not None and self._is_by_git(call.seq, path)
            made.by_agent, made.verb = by_agent, "" if by_agent else "changed between steps"
            if beside_tests is None:
                if not (made.how == "delete" and path in self.by_products):
                    self._add(made)
            elif cause := _cause_of(made, beside_tests):
                made.at = cause
                self._add(made)
            elif made.how == "create":
                self.by_products.add(path)
            elif file_kind_of(change.path) in ("code", "test"):
                made.verb = "changed while the tests ran"
                self._add(made)


def _cause_of(change: SeenChange, effects: Effects) -> Moment | None:
    """When a change that was scanned around a test call happened, or None if only the tests can have made it.

    The scan cannot say whether it came before the tests or after, but the rest of the command can.
    """
    for at, effect in reversed(effects):
        if _writes(effect, change.path):
            return at
    for at, effect in reversed(effects):
        if isinstance(effect, Unseen) or (isinstance(effect, MayTest) and effect.otherwise):
            return at if change.how != "create" else None
    return None


def _writes(effect: ShellEffect, path: str) -> bool:
    return isinstance(effect, Wrote) and (is_within(path, effect.path) or fnmatch(path, effect.path))


def _is_among(path: str, places: tuple[str, ...]) -> bool:
    """No places at all stand for the whole tree."""
    return not places or any(is_within(path, place) or fnmatch(path, place) for place in places)


def _how(change: Change) -> ChangeKind:
    return "delete" if change.after is None else "create" if change.before is None else "modify"


def _touched(edit: Edit) -> list[tuple[str, ChangeKind]]:
    if edit.op == "move":
        return [(edit.path, "delete"), (edit.to or edit.path, "put")]
    return [(edit.path, "put" if edit.op == "write" else "delete" if edit.op == "delete" else "modify")]


def _by_git(path: str, verb: str, seq: int, at: Moment) -> SeenChange:
    return SeenChange(at, seq, path, "modify", "inferred", verb=verb, by_git=True)


def _doubt(moved: TreeMoved, seq: int, at: Moment, why: str) -> Doubt:
    return Doubt(at, at, seq, f"`{brief(moved.subject)}` at #{seq} {why}", moved.cwd)
