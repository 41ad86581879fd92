"""Which files were written or moved while a check ran, even if they were then put back as they had been."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from ..base import system
from .listing import mark_of
from .locate import path_text
from .snapshot import Snapshot

if TYPE_CHECKING:
    from inotify_simple import INotify

# From <sys/inotify.h>.
_METADATA = 0x4
_WRITTEN = 0x2 | 0x40 | 0x80 | 0x100 | 0x200  # Modified, moved from, moved to, created or deleted.
_OVERFLOW = 0x4000


class Watch:
    """A file's ctime says that something happened to it. Linux also says what, so that a `chmod` is no alarm."""

    def __init__(self, root: str, before: Snapshot) -> None:
        self._root, self._before, self._began_ns = os.fsencode(root), before, time.time_ns()
        self._folders = {name: mark_of(os.path.join(self._root, name)) for name in before.listing.folders if name}
        self._events: dict[bytes, int] = {}
        self._watched: dict[int, bytes] = {}
        self._kernel: INotify | None = None
        try:
            from inotify_simple import INotify

            self._kernel = INotify()
            for name in (*before.listing.folders, *filter(self._has_other_names, before.listing.files)):
                self._watched[self._kernel.add_watch(os.path.join(self._root, name), _WRITTEN | _METADATA)] = name
        except (ImportError, OSError):  # Another system, or too many folders.
            self._close()

    def _has_other_names(self, path: bytes) -> bool:
        """A write through a hard link elsewhere is told to the file's own watch, and not to its folder's."""
        try:
            return os.lstat(self._root + b"/" + path).st_nlink > 1
        except OSError:
            return False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def _close(self) -> None:
        if self._kernel:
            self._kernel.close()
        self._kernel = None

    def poll(self) -> bool:
        """Empties the kernel's queue, which is short. It never asks for the check to end."""
        if self._kernel is None:
            return False
        for event in self._kernel.read(timeout=0):
            if event.mask & _OVERFLOW:
                self._close()
            path = self._watched.get(event.wd, b"") + os.fsencode(event.name)
            self._events[path] = self._events.get(path, 0) | event.mask
        return False

    def disturbed(self, after: Snapshot) -> list[str]:
        self.poll()
        earlier = dict(zip(self._before.listing.files, self._before.marks, strict=True))
        now = zip(after.listing.files, after.marks, strict=True)
        written = {path for path, seen in now if earlier.get(path, seen) != seen and self._was_written(path)}
        moved = tuple(name for name, seen in self._folders.items() if self._was_moved(name, seen))
        return [path_text(path) for path in earlier if path in written or path.startswith(moved)]

    def _was_written(self, path: bytes) -> bool:
        if self._kernel is None or path[: path.rfind(b"/") + 1] not in self._before.listing.folders:
            return True
        if path in self._events:
            return bool(self._events[path] & _WRITTEN)
        with suppress(OSError):  # It was reached through a new hard link elsewhere, or through a memory map.
            return system.lstat(os.path.join(self._root, path)).st_mtime_ns > self._began_ns - 25_000_000
        return True

    def _was_moved(self, folder: bytes, mark: int) -> bool:
        if self._kernel:
            return bool(self._events.get(folder[:-1], 0) & _WRITTEN & ~0x2)
        with suppress(OSError):  # A new entry sets both of a folder's times; a move sets only its ctime.
            status = system.stat(path := os.path.join(self._root, folder))
            return mark_of(path) != mark and status.st_ctime_ns > status.st_mtime_ns
        return True
