"""A working copy of the project, for systems that allow no overlay.

What is too large to copy is linked. That is safe only behind the barrier, which makes every such link read-only.
"""

import os
import re
import shutil
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from ...core.caches import PACKAGES
from ...workspace import git
from ...workspace.listing import Listing

_MOST_BYTES, _MOST_FILES = 1 << 30, 30_000  # Of an ignored folder that is copied.
_MOST_SIBLINGS = 200
_INSTALLED = (PACKAGES, ".venv", "venv")  # A scan passes over these, so the listing lacks them.
# The files of an environment that hold its own path or the project's.
_HOLD_PATHS = ("bin/*", ".bin/*", "lib/*/site-packages/*.pth", "lib/*/site-packages/__editable__*")
_LARGEST_SCRIPT = 1 << 20


class Copy:
    def __init__(self, real: str, folder: str) -> None:
        self.real = Path(real)
        self._folder = Path(folder)
        self.root = self._folder / "files" / self.real.relative_to(self.real.anchor)

    def moved(self, text: str) -> str:
        """With the copy's path wherever it has the project's."""
        whole_path = rf"(?<![\w./-]){re.escape(str(self.real))}(?![\w.-])"
        return re.sub(whole_path, lambda _: str(self.root), text)

    def fill(self, listing: Listing, replaced: Container[str]) -> None:
        """Ignored files come first, so that a build sees every source as newer than its own products."""
        folders = _inside(list(listing.folders))
        for name in folders:
            (self.root / name).mkdir(parents=True, exist_ok=True)
        installed = [os.path.join(folder, name) for folder in folders for name in _INSTALLED]
        for name in sorted({name.rstrip("/") for name in (*_inside(listing.ignored), *installed)}):
            self._bring(self.real / name, self.root / name)
        for name in _inside(listing.files):
            if name not in replaced:
                self._copy_file(self.real / name, self.root / name)
        self._link_surroundings()
        self._clone_history()

    def _copy_file(self, source: Path, target: Path) -> None:
        if not target.parent.resolve().is_relative_to(self.root):
            return  # It lies behind a link.
        with suppress(FileNotFoundError):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            if source.is_symlink():
                target.symlink_to(self.moved(os.readlink(source)))
            elif source.is_file():
                shutil.copy(source, target)

    def _bring(self, source: Path, target: Path) -> None:
        if source.is_symlink() or source.is_file():
            self._copy_file(source, target)
        elif not source.is_dir():
            return
        elif _is_small(source):
            with suppress(shutil.Error):  # A socket, or a file that has just gone.
                shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
            self._relocate(target)
        else:
            self._link_entries(source, target)

    def _link_entries(self, source: Path, target: Path) -> None:
        """A link among them, such as that of a workspace's own package, must lead into the copy."""
        target.mkdir(parents=True, exist_ok=True)
        for entry in source.iterdir():
            if entry.is_symlink() or entry.is_file():
                self._copy_file(entry, target / entry.name)
            elif entry.name.startswith("@") or entry.name in (".bin", "bin"):
                self._link_entries(entry, target / entry.name)
            elif not entry.name.startswith((".cache", ".vite", ".tmp")):
                with suppress(FileExistsError):
                    (target / entry.name).symlink_to(entry)
        self._relocate(target)

    def _relocate(self, environment: Path) -> None:
        for pattern in _HOLD_PATHS:
            for file in environment.glob(pattern):
                is_own = file.resolve().is_relative_to(self.root) and not file.is_symlink()
                if not is_own or not file.is_file() or file.stat().st_size > _LARGEST_SCRIPT:
                    continue
                text = os.fsdecode(file.read_bytes())
                if "\0" not in text and str(self.real) in text:
                    file.write_bytes(os.fsencode(self.moved(text)))

    def _link_surroundings(self) -> None:
        """A project may reach for the folders beside it, and for the rest of its repository."""
        top = Path(os.fsdecode(git.top_of(bytes(self.real)) or bytes(self.real)))
        real, copy = self.real, self.root
        while real != real.parent and real.is_relative_to(top):
            with suppress(OSError):
                for sibling in sorted(real.parent.iterdir())[:_MOST_SIBLINGS]:
                    if sibling != real and sibling.name != ".git":
                        (copy.parent / sibling.name).symlink_to(sibling)
            real, copy = real.parent, copy.parent

    def _clone_history(self) -> None:
        top = git.top_of(bytes(self.real))
        if top is None:
            return
        own_top = Path(os.path.normpath(self.root / os.path.relpath(os.fsdecode(top), self.real)))
        git.ask(str(self._folder), "clone", "--quiet", "--shared", "--no-checkout", top, "clone")
        with suppress(OSError):
            (self._folder / "clone/.git").rename(own_top / ".git")
            git.ask(str(own_top), "remote", "remove", "origin")
            git.ask(str(own_top), "read-tree", "HEAD")


def _inside(names: list[bytes]) -> list[str]:
    return [os.fsdecode(name) for name in names if not name.startswith((b"../", b"/"))]


def _is_small(folder: Path) -> bool:
    size = number = 0
    for place, _, names in os.walk(folder):
        number += len(names)
        for name in names:
            with suppress(OSError):
                size += os.lstat(os.path.join(place, name)).st_size
        if size > _MOST_BYTES or number > _MOST_FILES:
            return False
    return True
