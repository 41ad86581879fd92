"""Lists a workspace's artifacts, and everything else whose change could alter that list."""

import os
import re
import stat
import time

from msgspec import Struct

from ..base import system
from ..base.files import is_settled, mark, read_small
from ..clients import BESIDE_HOOK_FILES, HOOK_FILES
from ..core import caches
from . import git
from .ignore import Rules, effective
from .locate import PROJECT_FILE

ABSENT = 0
UNSURE = 1
_ALWAYS_WATCHED = (b".gitignore", PROJECT_FILE.encode())  # Either could otherwise hide its own change.
GIT_INDEX = b".git/index"  # Stands for the tracked files that git would not list.
_HOOK_FILES = tuple(os.fsencode(f"/{path}") for path in HOOK_FILES + BESIDE_HOOK_FILES)


def mark_of(path: bytes) -> int:
    try:
        return mark(system.stat(path))
    except OSError:
        return ABSENT


class Listing(Struct):
    """Paths are relative to the root, except in `watched` and `tracked`."""

    files: list[bytes] = []
    outside_rules: dict[bytes, bytes] = {}  # Ignore rules that are not files of the tree, under a made-up path.
    watched: dict[bytes, int] = {}
    unreadable: list[bytes] = []
    # Earlier answers, which save matching patterns and asking git again.
    folders: dict[bytes, bytes] = {}
    ignored: list[bytes] = []
    tracked: dict[bytes, tuple[int, bytes, list[bytes]]] = {}

    def still_holds(self) -> bool:
        return not self.unreadable and all(mark_of(path) == seen for path, seen in self.watched.items())


def list_artifacts(root: bytes, include: list[bytes], ledger: bytes, earlier: Listing | None) -> Listing:
    walk = _FolderWalk(root, ledger, earlier or Listing())
    walk.tree(b"")
    for extra in include:
        walk.tree(extra)
    walk.listing.files = sorted(set(walk.listing.files))
    return walk.listing


class _FolderWalk:
    def __init__(self, root: bytes, ledger: bytes, earlier: Listing) -> None:
        self.listing = Listing()
        self._root = root
        self._ledger_files = {ledger, *(ledger + end for end in b"-wal -shm -journal .lock .scan .spool .key".split())}
        self._earlier = earlier
        forced = {path for _, _, paths in earlier.tracked.values() for path in paths}
        self._was_kept = set(earlier.files) - forced
        self._was_ignored = set(earlier.ignored)
        self._began_ns = time.time_ns()
        self._caches: list[bytes] = []  # Patterns for the caches that were passed over.

    def tree(self, start: bytes) -> None:
        """`start` is empty for the workspace itself, and otherwise a path that the contract includes."""
        absolute = os.path.realpath(os.path.join(self._root, start))
        self._watch(os.path.join(self._root, start))
        if start and not os.path.isdir(absolute):
            if os.path.lexists(absolute):
                self.listing.files.append(start)
            return
        top = git.top_of(absolute)
        rules = self._rules_from_above(absolute, top, start)
        if rules is None:  # A repository further up ignores this whole folder, so it has no say in it.
            top = None
            rules = self._outside_rules(absolute, None, start)
        prefix = start + b"/" if start else b""
        self._repository(absolute, prefix, rules, top)

    def _rules_from_above(self, folder: bytes, top: bytes | None, name: bytes) -> Rules | None:
        """Those that apply between the repository's top and a folder. None if they ignore that folder."""
        known = dict(self.listing.outside_rules)
        at = top or folder
        rules = self._outside_rules(at, top, name)
        if at == folder:
            return rules
        for part in system.relative(folder, at).split(b"/"):
            source = os.path.join(at, b".gitignore")
            rules = rules.under(at, self._outside_source(system.relative(source, self._root), source))
            at = os.path.join(at, part)
            if rules.ignores(at, is_folder=True):
                self.listing.outside_rules = known
                return None
        return rules

    def _outside_rules(self, base: bytes, top: bytes | None, name: bytes) -> Rules:
        shared = git.shared_folder(top) if top else None
        excludes, ignores_case, configs = git.ignore_settings(base, os.path.join(shared, b"config") if shared else None)
        for config in configs:
            self._watch(config)
        users = self._outside_source(os.path.join(name, b".git/core.excludesFile"), excludes)
        rules = Rules(ignores_case=ignores_case).under(base, users)
        if shared:
            source = os.path.join(shared, b"info/exclude")
            rules = rules.under(base, self._outside_source(os.path.join(name, b".git/info/exclude"), source))
        return rules

    def _outside_source(self, name: bytes, path: bytes) -> bytes:
        self._watch(path)
        lines = effective(read_small(path)).splitlines(keepends=True)
        # `hooks install` adds such a line. It hides nothing that would be listed without it.
        if text := b"".join(line for line in lines if line[:2] != b"**" or line[2:-1] not in _HOOK_FILES):
            self.listing.outside_rules[name] = text
        return text

    def _watch(self, path: bytes) -> None:
        try:
            status = system.stat(path)
        except OSError:
            self.listing.watched[path] = ABSENT
        else:
            self.listing.watched[path] = mark(status) if is_settled(status, self._began_ns) else UNSURE

    def _repository(self, start: bytes, prefix: bytes, rules: Rules, top: bytes | None) -> None:
        ignored_before, caches_before, digests = len(self.listing.ignored), len(self._caches), set()
        pending = [(start, prefix, rules)]
        while pending:
            folder, at, inherited = pending.pop()
            pending += self._folder(folder, at, inherited, is_start=folder == start)
            digests.add(self.listing.folders.get(at, b""))
        passed_over = sorted(set(self._caches[caches_before:]))
        if top and (passed_over or len(self.listing.ignored) > ignored_before):
            self._add_tracked(start, prefix, top, b"".join([*sorted(digests), *passed_over]), passed_over)

    def _folder(self, folder: bytes, prefix: bytes, rules: Rules, is_start: bool) -> list[tuple[bytes, bytes, Rules]]:
        """Lists one folder's files. Returns the folders in it that are yet to be listed."""
        entries = self._entries_of(folder, prefix, is_start)
        if entries is None:
            return []
        names = {entry.name for entry in entries}
        if not is_start and b".git" in names and git.is_top(folder):
            if not git.is_linked_worktree(folder):  # A nested worktree is another workspace.
                self._repository(folder, prefix, self._outside_rules(folder, folder, prefix), folder)
            return []
        ignore_file = os.path.join(folder, b".gitignore")
        if b".gitignore" in names and not os.path.islink(ignore_file):
            self._watch(ignore_file)
            rules = rules.under(folder, read_small(ignore_file))
        self.listing.folders[prefix] = rules.digest
        same_rules = self._earlier.folders.get(prefix) == rules.digest
        folder_name = os.fsdecode(prefix)
        below = []
        for entry in entries:
            if entry.path in self._ledger_files:
                continue
            name = os.fsdecode(entry.name)
            is_folder = entry.is_dir(follow_symlinks=False)
            path = prefix + entry.name + (b"/" if is_folder else b"")
            if caches.is_cache_name(name, folder_name) or (b"/" + path).endswith(_HOOK_FILES):
                if not caches.is_never_watched(name):
                    self._caches.append(_literal(entry.name))
            elif self._is_ignored(entry, path, rules, same_rules):
                self.listing.ignored.append(path)
            elif is_folder:
                below.append((entry.path, path, rules))
            else:
                self.listing.files.append(path)
        return below

    def _entries_of(self, folder: bytes, prefix: bytes, is_start: bool) -> list[system.FolderEntry] | None:
        """Without what tools made there. None if it cannot be read, or holds nothing else, as a virtual environment."""
        self._watch(folder)
        try:
            with system.scandir(folder) as found:
                entries = list(found)
        except OSError as error:
            has_just_gone = isinstance(error, FileNotFoundError | NotADirectoryError)
            if is_start or not has_just_gone:
                self.listing.unreadable.append(prefix or b"./")
            return None
        if is_start:
            return entries
        own_name = os.path.basename(folder)
        made = caches.made_by_tools(os.fsdecode(own_name), {os.fsdecode(entry.name) for entry in entries})
        if not made:
            return entries
        self._caches.append(_literal(own_name) + b"/")
        return [entry for entry in entries if os.fsdecode(entry.name) not in made] or None

    def _is_ignored(self, entry: system.FolderEntry, path: bytes, rules: Rules, same_rules: bool) -> bool:
        """Under the same rules as at the last scan, that scan's answer stands."""
        if same_rules and path in self._was_ignored:
            return True
        if entry.name in _ALWAYS_WATCHED:
            return False
        if same_rules and (path in self._was_kept or path in self._earlier.folders):
            return False
        return rules.ignores(entry.path, path.endswith(b"/"))

    def _add_tracked(
        self, start: bytes, prefix: bytes, top: bytes, rules_digest: bytes, passed_over: list[bytes]
    ) -> None:
        """A file that git tracks is the project's, though it matches an ignore rule or looks like a cache."""
        index = os.path.join(git.own_folder(top), b"index")
        self._watch(index)
        seen = self.listing.watched[index]
        earlier_mark, earlier_rules, paths = self._earlier.tracked.get(start, (UNSURE, b"", []))
        if seen != ABSENT and (seen == UNSURE or (earlier_mark, earlier_rules) != (seen, rules_digest)):
            excluded = (b"--exclude=" + pattern for pattern in passed_over)
            answer = git.ask(start, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard", *excluded)
            if answer is None:
                self.listing.unreadable.append(prefix + GIT_INDEX)
                seen = UNSURE
            else:
                listed = answer.split(b"\0")[:-1]
                paths = [prefix + each for each in listed if not caches.is_never_watched(os.fsdecode(each))]
        self.listing.tracked[start] = (seen, rules_digest, paths)
        for path in paths:
            absolute = os.path.join(start, path.removeprefix(prefix))
            try:
                is_folder = stat.S_ISDIR(system.lstat(absolute).st_mode)
            except OSError:
                self._watch(absolute)
                continue
            if is_folder:  # A submodule.
                self._repository(absolute, path + b"/", self._outside_rules(absolute, absolute, path), absolute)
            else:
                self.listing.files.append(path)


def _literal(name: bytes) -> bytes:
    """The ignore pattern for this name, in any folder."""
    return re.sub(rb"[\\*?\[ !#]", rb"\\\g<0>", name)
