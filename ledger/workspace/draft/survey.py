"""What a project holds, as a scan sees it."""

import fnmatch
import json
import os
import tomllib
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct

from ...base.text import decode_text
from ...core.paths import literally
from ..listing import list_artifacts

ROOT = PurePosixPath(".")
# A project in such a folder is a sample, or someone else's code.
_NOT_MEMBERS = frozenset(
    """fixtures __fixtures__ testdata test-data test_data example examples samples template templates docs
    vendor third_party third-party""".split()
)


class DraftedCheck(Struct, frozen=True):
    id: str
    done: str
    run: str
    cwd: str = "."
    outputs: tuple[str, ...] = ()


def suite(kind: str, run: str, folder: PurePosixPath, outputs: tuple[str, ...] = ()) -> DraftedCheck:
    name = f"{kind.lower()}-tests"
    if folder == ROOT:
        return DraftedCheck(name, f"The {kind} tests pass", run, outputs=outputs)
    return DraftedCheck(f"{name}-{folder.name}", f"The {kind} tests in {folder} pass", run, str(folder), outputs)


def pattern_for(path: PurePosixPath) -> str:
    return literally(str(path))


def outermost(folders: list[PurePosixPath]) -> list[PurePosixPath]:
    return [folder for folder in folders if set(folder.parents).isdisjoint(folders)]


def nearest(folders: list[PurePosixPath], path: PurePosixPath) -> PurePosixPath | None:
    """The innermost of these folders that holds the path."""
    return next((parent for parent in path.parents if parent in folders), None)


class Survey:
    """Paths are from the root. A file that cannot be read counts as empty: its own tool will say what is wrong."""

    def __init__(self, root: Path) -> None:
        self.root = root
        listed = list_artifacts(os.fsencode(root), [], b"", None).files
        self._files = [PurePosixPath(os.fsdecode(path)) for path in listed]

    def files(self, *patterns: str, under: PurePosixPath = ROOT) -> list[PurePosixPath]:
        names = {path.name for path in self._files}
        wanted = {name for pattern in patterns for name in fnmatch.filter(names, pattern)}
        return [path for path in self._files if path.name in wanted and path.is_relative_to(under)]

    def own_files(self, *patterns: str) -> list[PurePosixPath]:
        """Without samples, other people's code and hidden folders."""
        found = []
        for path in self.files(*patterns):
            if not any(part in _NOT_MEMBERS or part.startswith(".") for part in path.parent.parts):
                found.append(path)
        return found

    def folders_with(self, *patterns: str) -> list[PurePosixPath]:
        return sorted({path.parent for path in self.own_files(*patterns)})

    def has(self, path: PurePosixPath) -> bool:
        return os.path.exists(self.root / path)

    def upwards(self, folder: PurePosixPath, name: str) -> PurePosixPath | None:
        """The nearest such file, in this folder or one above it."""
        return next((each / name for each in (folder, *folder.parents) if self.has(each / name)), None)

    def unwritten(self, path: PurePosixPath) -> tuple[str, ...]:
        """As `outputs`, a lock file that the first run will write."""
        return () if self.has(path) else (pattern_for(path),)

    def text(self, path: PurePosixPath) -> str:
        file = self.root / path
        try:
            return decode_text(file.read_bytes()) if file.is_file() else ""
        except OSError:
            return ""

    def table(self, path: PurePosixPath, *keys: str) -> dict[str, Any]:
        """A table in a TOML or JSON file."""
        parse = json.loads if path.suffix == ".json" else tomllib.loads
        try:
            found = parse(self.text(path))
        except (ValueError, RecursionError):
            return {}
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}
