"""Follows the working tree through a run: what shell text, file tools and scans show, and what git set aside."""

from fnmatch import fnmatch

from msgspec import Struct

from runcard.ledger.core.events import ArtifactChanged, Change, Edit, Recorded
from runcard.ledger.transcripts.edits import edits_of
from runcard.ledger.transcripts.values import is_within

from ...timeline import Call, Moment
from ..effects.scene import MayTest, Scene, ShellEffect, TreeMoved, Unseen, Wrote
from ..places import file_kind_of
from ..quoting import brief
from .history import STASHED_TREE, ChangeKind, Doubt, History, SeenChange

Effects = list[tuple[Moment, ShellEffect]]


class _Stash(Struct):
    changes: list[SeenChange]
    doubt: Doubt | None
    tests_before: int
    uncommitted: dict[str, None]
    takes_work: bool  # It may have set aside something that the run had changed.


class _Moves(Struct):
    """The effects of one call, split into those of a git switch, merge or stash and the rest."""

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
        """Remembers which of the call's changes git or a formatter made, to tell them from the agent's own edits."""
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
        is_known_to_exist = wrote.path in self.history.first_read or wrote.path in self.contents
        if wrote.how == "touch" and is_known_to_exist:
            return
        how = "put" if wrote.how == "touch" else wrote.how
        change = SeenChange(at, seq, wrote.path, how, "inferred", captured=wrote.captured)
        change.by_git = self._is_by_git(seq, wrote.path)
        change.by_formatter = any(effect is wrote for effect in self.formatted.get(seq, ()))
        content = None
        if wrote.origin:
            content = self.contents.get(wrote.origin, wrote.origin)
        self._add(change, content)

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
        # The stash and the unstash cancel out. Tests that ran between them did not test the run's changes.
        stash = self.stashes.pop()
        undone = set(map(id, stash.changes))
        history.changes = [change for change in history.changes if id(change) not in undone]
        history.doubts = [doubt for doubt in history.doubts if doubt is not stash.doubt]
        self.uncommitted |= stash.uncommitted
        if stash.takes_work:
            for run in history.test_runs[stash.tests_before :]:
                run.elsewhere = STASHED_TREE

    def edited(self, call: Call, cwd: str, *, is_reported: bool) -> None:
        """A file tool's call. Its arguments count as changes only if no scan and no client report covers the call."""
        action = call.action
        history = self.history
        if not action.edits and not is_reported:
            history.doubt(call, call.began, f"the edit at #{call.seq} does not say which file it changed")
        for edit in edits_of(action):
            path = history.project.resolve(edit.path, cwd)
            self._update_text(path, edit)
            if is_reported or action.basis == "observed":
                continue
            if call.status != "ok":
                message = f"the edit of {history.project.shown(path)} at #{call.seq} has no result"
                history.doubt(call, call.began, message, path)
                continue
            for name, how in _touched(edit):
                path = history.project.resolve(name, cwd)
                self._add(SeenChange(call.began, call.seq, path, how, "reported", edits=(edit,)))

    def _update_text(self, path: str, edit: Edit) -> None:
        """Applies the edit to the file's known text, or forgets the text if the result cannot be worked out."""
        before = self.texts.pop(path, None)
        if edit.new is None:
            return
        if edit.op == "write":
            self.texts[path] = edit.new
        elif edit.op == "replace" and before and edit.old and edit.old in before:
            self.texts[path] = before.replace(edit.old, edit.new, -1 if edit.replace_all else 1)

    def _edits_of(self, path: str, edits: tuple[Edit, ...], cwd: str) -> tuple[Edit, ...]:
        return tuple(edit for edit in edits if self.history.project.resolve(edit.path, cwd) == path)

    def reported(self, event: ArtifactChanged, seq: int, at: Moment, cwd: str, edits: tuple[Edit, ...]) -> None:
        for change in event.changes:
            path = self.history.project.resolve(change.path, self.history.project.root)
            own_edits = self._edits_of(path, edits, cwd)
            how = _how(change)
            if how == "modify" and own_edits and own_edits[0].op == "write":
                how = "put"
            self._add(SeenChange(at, seq, path, how, event.basis, edits=own_edits))

    def scanned(
        self, event: ArtifactChanged, record: Recorded, at: Moment, call: Call | None, beside_tests: Effects | None
    ) -> None:
        """`beside_tests` is what else the call did, if it ran tests."""
        root = self.history.project.root
        edits: tuple[Edit, ...] = ()
        if call:
            edits = edits_of(call.action)
        by_agent = bool(event.call or event.check) or record.role == "worker"
        for change in event.changes:
            path = self.history.project.resolve(change.path, root)
            made = SeenChange(at, record.seq, path, _how(change), "observed", edits=self._edits_of(path, edits, root))
            made.states = change.before, change.after
            made.by_git = call is not None and self._is_by_git(call.seq, path)
            made.by_agent = by_agent
            if not by_agent:
                made.verb = "changed between steps"
            removes_by_product = made.how == "delete" and path in self.by_products
            if beside_tests is not None:
                self._add_from_test_call(made, change.path, beside_tests)
            elif not removes_by_product:
                self._add(made)

    def _add_from_test_call(self, change: SeenChange, relative_path: str, beside_tests: Effects) -> None:
        if cause := _cause_of(change, beside_tests):
            change.at = cause
            self._add(change)
        elif change.how == "create":
            self.by_products.add(change.path)
        elif file_kind_of(relative_path) in ("code", "test"):
            change.verb = "changed while the tests ran"
            self._add(change)


def _cause_of(change: SeenChange, effects: Effects) -> Moment | None:
    """When a change happened within a call that also ran tests, or None if only the tests can have made it.

    Scans before and after the call cannot say whether it preceded the tests, but the call's other commands can.
    """
    for at, effect in reversed(effects):
        if _writes(effect, change.path):
            return at
    if change.how == "create":
        return None
    for at, effect in reversed(effects):
        if isinstance(effect, Unseen) or (isinstance(effect, MayTest) and effect.otherwise):
            return at
    return None


def _writes(effect: ShellEffect, path: str) -> bool:
    return isinstance(effect, Wrote) and (is_within(path, effect.path) or fnmatch(path, effect.path))


def _is_among(path: str, places: tuple[str, ...]) -> bool:
    """An empty `places` means the whole tree."""
    return not places or any(is_within(path, place) or fnmatch(path, place) for place in places)


def _how(change: Change) -> ChangeKind:
    if change.after is None:
        return "delete"
    if change.before is None:
        return "create"
    return "modify"


def _touched(edit: Edit) -> list[tuple[str, ChangeKind]]:
    if edit.op == "move":
        return [(edit.path, "delete"), (edit.to or edit.path, "put")]
    if edit.op == "write":
        return [(edit.path, "put")]
    if edit.op == "delete":
        return [(edit.path, "delete")]
    return [(edit.path, "modify")]


def _by_git(path: str, verb: str, seq: int, at: Moment) -> SeenChange:
    return SeenChange(at, seq, path, "modify", "inferred", verb=verb, by_git=True)


def _doubt(moved: TreeMoved, seq: int, at: Moment, why: str) -> Doubt:
    return Doubt(at, at, seq, f"`{brief(moved.subject)}` at #{seq} {why}", moved.cwd)
