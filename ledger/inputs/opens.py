"""Which files any process opens while a check runs. Only Linux can tell."""

from __future__ import annotations

import errno
import os
import threading
from collections.abc import Iterable

_OPEN, _IS_FOLDER, _OVERFLOW = 0x20, 0x40000000, 0x4000  # From <sys/inotify.h>.
_WAIT_MS = 20


class Opens:
    """It watches some files, and the files directly in some folders."""

    def __init__(self, places: Iterable[str]) -> None:
        self.is_whole = False  # No open can have been missed.
        self._opened: set[str] = set()
        self._watched: dict[int, list[str]] = {}
        self._is_over = threading.Event()
        self._reader: threading.Thread | None = None
        try:
            from inotify_simple import INotify

            self._kernel = INotify()
        except (ImportError, OSError):
            return
        self.is_whole = True
        for place in places:
            try:
                self._watched.setdefault(self._kernel.add_watch(place, _OPEN), []).append(place)
            except OSError as error:
                if error.errno == errno.ENOSPC:
                    self.is_whole = False
                    break
        # The kernel's queue is short, and a test runner can fill it in a moment.
        self._reader = threading.Thread(target=self._read_until_over, daemon=True)
        self._reader.start()

    def _read_until_over(self) -> None:
        while not self._is_over.is_set():
            self._read(_WAIT_MS)

    def _read(self, wait_ms: int) -> bool:
        events = self._kernel.read(timeout=wait_ms)
        for event in events:
            if event.mask & _OVERFLOW:
                self.is_whole = False
            elif event.mask & _OPEN and not event.mask & _IS_FOLDER:
                for place in self._watched.get(event.wd, ()):
                    self._opened.add(os.path.join(place, event.name) if event.name else place)
        return bool(events)

    def end(self) -> set[str]:
        """The files that were opened."""
        if self._reader:
            self._is_over.set()
            self._reader.join()
            self._reader = None
            self._read(0)
            self._kernel.close()
        return self._opened
