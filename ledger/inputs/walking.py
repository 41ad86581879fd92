"""Walks what a scan leaves out: ignored files, and installed packages."""

import os
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from ..base import system
from ..core.caches import PACKAGES
from ..workspace.listing import Listing, mark_of
from .kinds import is_scratch

_MOST_FILES = 50_000
_MOST_FOLDERS = 30_000
_MANAGED = frozenset(("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", ".git"))  # A cache, an environment or a checkout.


class IgnoredFiles(Struct):
    marks: dict[str, int] = {}  # By path from the root.
    to_watch: list[str] = []  # The places at which an open of any of them shows.


def ignored_files(root: str, listing: Listing) -> IgnoredFiles:
    """But for scratch files."""
    found = IgnoredFiles()
    for entry in map(os.fsdecode, listing.ignored):
        place = os.path.normpath(os.path.join(root, entry))
        if os.path.isdir(place):
            _add_folder(found, root, place)
        elif not is_scratch(entry):
            found.marks[entry] = mark_of(os.fsencode(place))
            found.to_watch.append(place)
    return found


def _add_folder(found: IgnoredFiles, root: str, top: str) -> None:
    for folder, inner, names in os.walk(top):
        prefix = system.relative(folder, root) + "/"
        if is_scratch(prefix) or not _MANAGED.isdisjoint([*inner, *names]) or len(found.marks) > _MOST_FILES:
            inner.clear()
            continue
        found.to_watch.append(folder)
        for name in names:
            if not is_scratch(prefix + name):
                found.marks[prefix + name] = mark_of(os.fsencode(os.path.join(folder, name)))


def node_folders(root: str, listing: Listing) -> list[str]:
    """Each node_modules in which Node would look for the project's packages, whether or not it exists."""
    manifests = [path for path in listing.files if path == b"package.json" or path.endswith(b"/package.json")]
    folders = {os.path.dirname(os.path.join(root, os.fsdecode(path))) for path in manifests}
    above = os.path.join(root, PACKAGES)
    while above != os.path.dirname(above):
        above = os.path.dirname(above)
        if os.path.isdir(os.path.join(above, PACKAGES)):
            folders.add(above)
    return sorted(os.path.join(folder, PACKAGES) for folder in folders)


def folders_below(top: str) -> Iterator[str]:
    """Tools keep their caches in hidden folders at the top of node_modules."""
    waiting = [top]
    for _ in range(_MOST_FOLDERS):
        if not waiting:
            return
        folder = waiting.pop()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                is_cache = folder == top and entry.name.startswith(".") and entry.name not in (".pnpm", ".prisma")
                if entry.is_dir(follow_symlinks=False) and not is_cache:
                    waiting.append(entry.path)
            yield folder
