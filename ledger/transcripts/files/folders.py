"""Lists the files that could be transcripts."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ...base.errors import BadInput
from ..values import is_within
from .looks import listing, note, once, recalled
from .source import COMPRESSED, SourceFile, file_of

T = TypeVar("T")

_KINDS = (".jsonl", ".ndjson", ".json", ".traj", ".eval")
_SUFFIXES = tuple(kind + packing for kind in _KINDS for packing in ("", *COMPRESSED))
_SKIPPED_FOLDERS = frozenset({".git", ".runcard", ".venv", "__pycache__", "node_modules", "tool-results"})


def candidates(folder: Path, *, recursive: bool = True) -> Iterator[Path]:
    """Files with a transcript's suffix, in a fixed order. Links to folders are not followed, so no loop is possible."""
    note(folder)
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if recursive and name not in _SKIPPED_FOLDERS)
        for name in folders:
            note(os.path.join(parent, name))
        database = f"{os.path.basename(parent)}.db"  # A client's own, as against any other.
        yield from (Path(parent, name) for name in sorted(names) if _is_candidate(name) or name == database)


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
        return path if path.is_relative_to(folder.resolve()) and path.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None


def by_head(folder: Path, prefix: str, read: Callable[[SourceFile], T | None]) -> dict[T, list[Path]]:
    """The files whose names have the prefix, by a fact from the head of each. Those without one are left out."""

    def find() -> dict[T, list[Path]]:
        found: dict[T, list[Path]] = {}
        for name in filter(_is_candidate, names):
            with suppress(BadInput):
                if (fact := read(SourceFile(folder / name))) is not None:
                    found.setdefault(fact, []).append(folder / name)
        return found

    names = listing(folder, f"{prefix}*")
    return once((folder, read), find)


class TranscriptSearch:
    """Which transcripts are wanted: those of one project or of all, last written at or after `since_us`."""

    def __init__(self, project: Path | None, since_us: int | None) -> None:
        # A client records the folder as it was entered or with links resolved, depending on the client.
        self.roots = {os.path.abspath(project), os.path.realpath(project)} if project else set()
        self._since_us = since_us

    def covers(self, cwd: str) -> bool:
        return not self.roots or any(is_within(cwd, root) for root in self.roots)

    def is_recent(self, written_us: int) -> bool:
        return self._since_us is None or written_us >= self._since_us

    def among(self, paths: Iterable[Path], cwd_of: Callable[[SourceFile], str] | None = None) -> Iterator[Path]:
        """Those that are recent enough and, if `cwd_of` is given, of the project."""
        for path in paths:
            if self._since_us is None or written_us(path) >= self._since_us:
                try:
                    if not self.roots or cwd_of is None or self._is_ours(path.absolute(), cwd_of):
                        yield path
                except BadInput:
                    yield path  # Whose it is cannot be told, and importing it reports the cause.

    def _is_ours(self, path: Path, cwd_of: Callable[[SourceFile], str]) -> bool:
        return recalled(sorted(self.roots), path, bool, lambda: self.covers(cwd_of(SourceFile(path))))


def written_us(path: Path) -> int:
    try:
        return file_of(path).stat().st_mtime_ns // 1000
    except OSError:
        return 0
