"""Finds that a check ran some other copy of the project's code: another checkout's, or an installed one."""

import os
import posixpath
from collections.abc import Collection, Iterable
from contextlib import suppress

from ..base import system
from ..base.files import read_small
from ..core.caches import PACKAGES
from ..testsource.kinds import kind_of
from ..workspace import git


def is_installed(place: str) -> bool:
    return not {"site-packages", "dist-packages", PACKAGES}.isdisjoint(place.split(os.sep))


def own_version_of(place: str, root: str) -> str | None:
    """For a file or folder of another checkout, the place that it has in this one."""
    if is_installed(place):
        return None
    own_top, top = (git.top_of(os.fsencode(folder)) for folder in (root, os.path.dirname(place)))
    if own_top is None or top is None or top == own_top:
        return None
    own = os.path.join(os.fsdecode(own_top), os.path.relpath(place, os.fsdecode(top)))
    return own if os.path.exists(own) and os.path.realpath(own) != place else None


def from_another_checkout(used: Collection[str], root: str, artifacts: Collection[str]) -> str | None:
    """One of the `used` files that stood in for a file of the workspace."""
    for place in sorted(used):
        if system.relative(place, root) in artifacts:
            continue
        own = own_version_of(place, root)
        if own and own not in used and system.relative(own, root) in artifacts:
            return place
    return None


def older_installed_copy(used: Collection[str], root: str, artifacts: Collection[str]) -> str | None:
    """One of the `used` modules that was installed from a file of the workspace, which now says something else."""
    projects = [posixpath.dirname(path) for path in artifacts if path.endswith(("pyproject.toml", "setup.py"))]
    starts = [posixpath.join(project, inner) for project in projects for inner in ("", "src/", "lib/")]
    for place in sorted(used):
        _, is_in_packages, module = system.slashed(place).rpartition("-packages/")
        for path in (start + module for start in starts if is_in_packages):
            own = os.path.join(root, path)
            is_unused_source = path in artifacts and kind_of(path) == "code" and os.path.normpath(own) not in used
            if is_unused_source and read_small(own) != read_small(place):
                return place
    return None


def linked_checkouts(node_folders: Iterable[str], root: str) -> list[str]:
    """The packages of another checkout to which a node_modules leads, where this one has its own."""
    found = set()
    for folder in node_folders:
        for link in _links_in(folder):
            target = os.path.realpath(link)
            if own_version_of(os.path.join(target, "package.json"), root):
                found.add(target)
    return sorted(found)


def _links_in(folder: str) -> list[str]:
    links = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                links.append(entry.path)
            elif entry.name.startswith("@"):
                links += _links_in(entry.path)
    return links
