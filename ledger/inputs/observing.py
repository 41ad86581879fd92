"""Learns what one execution of a check used. It observes where the system allows, and otherwise goes by known kinds."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Self

from msgspec import Struct

from ..base import system
from ..base.files import read_small
from ..core.events import InputsRecorded
from ..core.paths import matches
from ..testsource.kinds import is_source
from ..workspace.listing import Listing
from ..workspace.locate import path_text
from ..workspace.snapshot import Snapshot
from . import other_code
from .groups import Reader
from .kinds import BUILD_FOLDERS, is_settings
from .opens import Opens
from .packages import import_hooks_in
from .recorded import settings_in
from .steering import site_folders_of
from .walking import folders_below, ignored_files, node_folders

# Launchers make these for the moment, from files that the workspace has.
_THROWAWAY_ENVIRONMENT = r"/(?:\.tox|\.nox|pre-commit|(?:archive|builds|environments)-v\d+)/"
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "CMakeLists.txt", "go.mod", "Makefile")
_MOST_SOURCES = 20


class Loaded(Struct):
    """What the Python processes of a check say that they used."""

    modules: set[str] = set()
    by_tests: set[str] = set()  # Those of `modules` that a test runner's process loaded.
    site_folders: set[str] = set()


class Terms(Struct, frozen=True, kw_only=True):
    """What the contract and the run's earlier results say of a check's files."""

    ignored: tuple[str, ...]  # Patterns of the files that do not matter.
    own_outputs: tuple[str, ...]
    all_outputs: tuple[str, ...]  # Of all the run's checks.
    made_before: Collection[str]  # By this check.
    made_by_any: Collection[str]
    builds: bool


class Used(Struct, frozen=True, kw_only=True):
    groups: tuple[InputsRecorded, ...] = ()
    made: InputsRecorded | None = None
    ignored_sources: tuple[str, ...] = ()
    disturbed: tuple[str, ...] = ()  # Settings that it read, and that changed while it ran.
    other_code: str | None = None  # Why it was not this workspace's code that ran.


class Observer:
    """Enter it before the check starts, and ask for `used` once that has ended."""

    def __init__(self, reader: Reader, listing: Listing, programs: Sequence[str], terms: Terms) -> None:
        self._reader = reader
        self._root = reader.root
        self._programs = programs
        self._terms = terms
        self._before = ignored_files(self._root, listing)
        self._settings = {path: reader.state_of(reader.place_of(path)) for path in settings_in(listing)}
        self._node_folders = node_folders(self._root, listing)
        self._linked = other_code.linked_checkouts(self._node_folders, self._root)

    def __enter__(self) -> Self:
        packages = [folder for top in (*self._node_folders, *self._linked) for folder in folders_below(top)]
        self._opens = Opens([*self._before.to_watch, *packages])
        return self

    def __exit__(self, *_: object) -> None:
        self._opens.end()

    def used(self, after: Snapshot, loaded: Loaded, *, has_passed: bool) -> Used:
        opened, artifacts = self._opens.end(), after.artifacts()
        marks = ignored_files(self._root, after.listing).marks
        matter = [path for path in marks if not matches(self._terms.ignored, path)]
        written = {path for path in matter if marks[path] != self._before.marks.get(path)}
        seen = {system.relative(place, self._root) for place in (*opened, *loaded.modules)}
        made = {path for path in matter if path in written or self._is_its_product(path)}
        read = {path for path in matter if path in seen or self._is_taken_as_read(path)}
        own_settings = {path for path in read if is_settings(path) and not matches(self._terms.own_outputs, path)}
        files = _names(read - written - self._declared(read) | own_settings)
        programs = [self._reader.name_of(place) for place in self._programs if self._is_outside_packages(place)]
        own = self._reader.group(files, programs=set(programs) - artifacts.keys(), settings=settings_in(after.listing))
        sources = [path for path in sorted(read & seen - made) if is_source(path) and not self._is_generated(path)]
        return Used(
            groups=(own, *self._node_groups(opened, has_passed), *self._python_groups(loaded)),
            made=self._reader.group(_names(made - own_settings)) if made - own_settings else None,
            ignored_sources=tuple(_names(sources[:_MOST_SOURCES])),
            disturbed=tuple(path for path, state in own.files.items() if self._settings.get(path, state) != state),
            other_code=self._other_code(opened, loaded, artifacts),
        )

    def _declared(self, paths: Iterable[str]) -> set[str]:
        return {path for path in paths if matches(self._terms.own_outputs, path)}

    def _is_its_product(self, path: str) -> bool:
        """A build leaves alone what is up to date, and that is its product all the same."""
        terms = self._terms
        return path in terms.made_before or matches(terms.own_outputs, path) or (terms.builds and self._is_built(path))

    def _is_taken_as_read(self, path: str) -> bool:
        if self._opens.is_whole:
            return False
        is_product = path in self._terms.made_by_any or matches(self._terms.all_outputs, path)
        return is_settings(path) or is_product or self._is_built(path)

    def _is_built(self, path: str) -> bool:
        """It lies in a folder with a build's usual name, at the top of the project or of one of its packages."""
        parts = path.split("/")
        for depth, name in enumerate(parts[:-1]):
            beside = (os.path.join(self._root, *parts[:depth], manifest) for manifest in _MANIFESTS)
            if name in BUILD_FOLDERS and (depth == 0 or any(map(os.path.exists, beside))):
                return True
        return False

    def _is_generated(self, path: str) -> bool:
        is_a_tools = any(name.startswith(".") or name.endswith(".egg-info") for name in path.split("/")[:-1])
        if is_a_tools or path in self._terms.made_by_any or self._is_built(path):
            return True
        heading = read_small(os.path.join(self._root, path))[:400]
        return re.search(rb"(?i)(?:#|//|\*).*(?:generated|do not edit)", heading) is not None

    def _is_outside_packages(self, program: str) -> bool:
        """The script that an installer writes says no more than its package's version does."""
        is_in_an_environment = bool(site_folders_of([program])) and not os.path.islink(program)
        return not (is_in_an_environment or other_code.is_installed(program))

    def _node_groups(self, opened: set[str], has_passed: bool) -> list[InputsRecorded]:
        read = {folder: _below(folder, opened) for folder in self._node_folders}
        runs_node = any(os.path.basename(program).startswith(("node", "bun")) for program in self._programs)
        # A check may have failed for want of them.
        if not (any(read.values()) or runs_node or not has_passed or not self._opens.is_whole):
            return []
        names = {folder: path_text(os.fsencode(system.relative(folder, self._root))) for folder in read}
        return [self._reader.group(_names(files), folder=names[folder]) for folder, files in read.items()]

    def _python_groups(self, loaded: Loaded) -> list[InputsRecorded]:
        groups = []
        for folder in sorted({*map(os.path.realpath, loaded.site_folders | site_folders_of(self._programs))}):
            if os.path.isdir(folder) and not re.search(_THROWAWAY_ENVIRONMENT, system.slashed(folder)):
                files = {*_below(folder, loaded.modules), *import_hooks_in(folder)}
                groups.append(self._reader.group(_names(files), folder=self._reader.name_of(folder)))
        return groups

    def _other_code(self, opened: set[str], loaded: Loaded, artifacts: Collection[str]) -> str | None:
        linked = {place for place in opened if place.startswith(tuple(self._linked)) and is_source(place)}
        if self._linked and not self._opens.is_whole:
            linked = set(self._linked)
        place = min(linked, default=None) or other_code.from_another_checkout(loaded.modules, self._root, artifacts)
        if place:
            return f"it ran {place}, which is another checkout's; install this one in an environment of its own"
        if place := other_code.older_installed_copy(loaded.by_tests, self._root, artifacts):
            return f"it ran {place}, an installed copy that differs from the source; install it again, or as editable"
        return None


def _below(folder: str, places: Iterable[str]) -> list[str]:
    prefix = os.path.join(folder, "")
    return [system.slashed(place.removeprefix(prefix)) for place in places if place.startswith(prefix)]


def _names(paths: Iterable[str]) -> list[str]:
    return [path_text(os.fsencode(path)) for path in paths]
