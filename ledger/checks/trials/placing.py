"""Puts a trial's files in place, and afterwards tells which of them were read."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...workspace.locate import path_bytes
from ..leftovers import remove_old_bytecode
from .files import Files, Version, place_of


def put_in_place(root: str, files: Files, untouched: Iterable[bytes]) -> None:
    """`untouched` are the project's own files, which may also be newer than their bytecode."""
    removals_first = sorted(files.items(), key=lambda item: item[1] is not None)
    for path, version in removals_first:
        place = Path(place_of(root, path))
        if not place.parent.resolve().is_relative_to(root):
            continue  # It lies behind a link.
        _remove(place)
        if version is None:
            _remove_empty_folders(place.parent, Path(root))
        else:
            _write(place, version)
    remove_old_bytecode(root, [*untouched, *map(path_bytes, files)])


def _remove(place: Path) -> None:
    if place.is_dir() and not place.is_symlink():
        shutil.rmtree(place)
    elif os.path.lexists(place):
        place.unlink()


def _remove_empty_folders(folder: Path, root: Path) -> None:
    """To Python, a folder with nothing but bytecode is still a package."""
    while folder != root and folder.is_dir() and set(os.listdir(folder)) <= {"__pycache__"}:
        shutil.rmtree(folder)
        folder = folder.parent


def _write(place: Path, version: Version) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    if version.kind == "link":
        place.symlink_to(os.fsdecode(version.data))
        return
    place.write_bytes(version.data)
    place.chmod(0o755 if version.kind == "exec" else 0o644)
    # A read moves a file's access time whenever that is older than its modification time.
    os.utime(place, ns=(0, place.stat().st_mtime_ns))


def never_read(root: str, files: Files) -> list[str]:
    found = []
    for path, version in files.items():
        if version is None or version.kind == "link" or not version.data:
            continue
        with suppress(OSError):
            if os.stat(place_of(root, path)).st_atime_ns == 0:
                found.append(path)
    return found


@contextmanager
def watching_for_opens(root: str, paths: Iterable[str]) -> Iterator[list[str]]:
    """Collects those of the real files that any process opens meanwhile. Only Linux can tell."""
    opened: list[str] = []
    try:
        from inotify_simple import INotify, flags

        kernel = INotify()
    except (ImportError, OSError):
        yield opened
        return
    with kernel:
        watched = {}
        for path in paths:
            source = Path(place_of(root, path))
            for place in (source, *source.parent.glob(f"__pycache__/{source.stem}.*.pyc")):
                with suppress(OSError):
                    watched[kernel.add_watch(place, flags.OPEN | flags.ONESHOT)] = path
        yield opened
        opened += dict.fromkeys(watched[event.wd] for event in kernel.read(timeout=0) if event.mask & flags.OPEN)
