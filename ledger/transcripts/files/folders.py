"""Lists the files that could be transcripts."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import TypeVar

from ...base.errors import BadInput
from ..values import is_within
from .looks import listing, note, once, recalled
from .source import COMPRESSED, SourceFile, file_of
from .strays import is_store, may_hold_sessions

T = TypeVar("T")
# The folder in which a session began. Empty if the file does not say, and None if it only shows that it is not ours.
CwdOf = Callable[[SourceFile], str | None]

_KINDS = (".jsonl", ".ndjson", ".json", ".traj", ".eval")
_SUFFIXES = tuple(kind + packing for kind, packing in product(_KINDS, ("", *COMPRESSED)))
_SKIPPED_FOLDERS = frozenset({".git", ".runcard", ".venv", "__pycache__", "node_modules", "tool-results"})


def candidates(folder: Path, *, recursive: bool = True) -> Iterator[Path]:
    """Files with a transcript's suffix, in a fixed order."""
    for parent, folders, names in _walk(folder):
        if not recursive:
            folders.clear()
        for name in filter(_is_candidate, names):
            yield Path(parent, name)


def sources_under(folder: Path) -> Iterator[Path]:
    """The candidates in a folder that the user names, and the other files there in which a client keeps sessions."""
    for parent, _, names in _walk(folder):
        own_database = f"{os.path.basename(parent)}.db"  # A client names its database after its folder.
        for name in names:
            path = Path(parent, name)
            if _is_candidate(name) or name == own_database or is_store(path):
                yield path


def sessions_under(
    folder: Path, usual: str, *, besides: Collection[str] = (), recursive: bool = True
) -> Iterator[Path]:
    """The files in a client's folder whose names fit the pattern `usual`, and any others that may hold sessions.

    The others are how a session in a new shape or place comes to be reported. What is named after a usual file belongs
    to that one, and `besides` names the folders in which the client keeps other things.
    """
    for parent, folders, names in _walk(folder):
        usual_names = {name for name in names if _is_candidate(name) and fnmatchcase(name, usual)}
        stems = {name.partition(".")[0] for name in usual_names}
        folders[:] = [name for name in folders if recursive and name not in stems and name not in besides]
        for name in names:
            path = Path(parent, name)
            is_companion = name.startswith(".") or name.partition(".")[0] in stems
            if name in usual_names or (not is_companion and may_hold_sessions(path)):
                yield path


def _walk(folder: Path) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`, in a fixed order. Links to folders are not followed, so no loop is possible."""
    note(folder)
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - _SKIPPED_FOLDERS)  # In place, which tells `os.walk` where to go.
        yield parent, folders, sorted(names)
        for name in folders:
            note(os.path.join(parent, name))


def subfolders(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if os.path.isdir(path))
    except OSError:
        return []


def _is_candidate(name: str) -> bool:
    # `._NAME` is the resource fork that macOS leaves in archives.
    return name.lower().endswith(_SUFFIXES) and not name.endswith(".meta.json") and not name.startswith("._")


def file_inside(folder: Path, *parts: str) -> Path | None:
    """The file at `parts`, unless it is missing, or a link or `..` leads out of `folder`."""
    note(folder.joinpath(*parts))
    try:
        path = folder.joinpath(*parts).resolve()
        if path.is_relative_to(folder.resolve()) and path.is_file():
            return path
    except (OSError, ValueError, RuntimeError):
        pass
    return None


def by_head(folder: Path, prefix: str, read: Callable[[SourceFile], T | None]) -> dict[T, list[Path]]:
    """Group the files whose names have the prefix by what `read` finds in each. Files that give None are left out."""
    names = listing(folder, f"{prefix}*")

    def find() -> dict[T, list[Path]]:
        found: dict[T, list[Path]] = {}
        for name in filter(_is_candidate, names):
            with suppress(BadInput):
                fact = read(SourceFile(folder / name))
                if fact is not None:
                    found.setdefault(fact, []).append(folder / name)
        return found

    return once((folder, read), find)


class TranscriptSearch:
    """Which transcripts are wanted: those of one project or of all, last written at or after `since_us`."""

    def __init__(self, project: Path | None, since_us: int | None, environ: Mapping[str, str]) -> None:
        # A client records the folder as it was entered or with links resolved, depending on the client.
        self.roots: set[str] = set()
        if project:
            self.roots = {os.path.abspath(project), os.path.realpath(project)}
        self.environ = environ
        self.unplaced: list[Path] = []  # The files that `among` left out because it could not tell their project.
        self._since_us = since_us

    def covers(self, cwd: str) -> bool:
        return not self.roots or any(is_within(cwd, root) for root in self.roots)

    def is_recent(self, written_us: int) -> bool:
        return self._since_us is None or written_us >= self._since_us

    def among(self, paths: Iterable[Path], cwd_of: CwdOf | None = None) -> Iterator[Path]:
        """Those that are recent enough and, if `cwd_of` is given, of the project."""
        for path in paths:
            if self._since_us is not None and written_us(path) < self._since_us:
                continue
            if not self.roots or cwd_of is None:
                yield path
                continue
            whose = self._whose(path.absolute(), cwd_of)
            if whose == "ours":
                yield path
            elif whose == "unknown":
                self.unplaced.append(path)

    def _whose(self, path: Path, cwd_of: CwdOf) -> str:
        def find() -> str:
            cwd = cwd_of(SourceFile(path))
            if cwd == "":
                return "unknown"
            return "ours" if cwd and self.covers(cwd) else "theirs"

        try:
            return recalled(("whose", sorted(self.roots)), path, str, find)
        except BadInput:
            return "unknown"


def written_us(path: Path) -> int:
    try:
        return file_of(path).stat().st_mtime_ns // 1000
    except OSError:
        return 0
