"""An exclusive lock on a sidecar file, which the kernel releases when its holder dies."""

import os
import time

from .errors import StorageError
from .system import try_lock, unlock

_FIRST_PAUSE_S = 0.0001
_LONGEST_PAUSE_S = 0.004


class FileLock:
    def __init__(self, path: str, timeout_s: float) -> None:
        self._path = path
        self._timeout_s = timeout_s
        self._descriptor: int | None = None
        self._is_held = False

    def __enter__(self) -> None:
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        pause_s, deadline = _FIRST_PAUSE_S, None
        while not (self._is_held or try_lock(self._descriptor)):
            deadline = deadline or time.monotonic() + self._timeout_s
            if time.monotonic() > deadline:
                raise StorageError(
                    f"Another process has held {self._path} for {self._timeout_s:g} s, so nothing was recorded. "
                    "Let it finish or end it, then try again. RUNCARD_LOCK_TIMEOUT sets the wait, in seconds."
                )
            time.sleep(pause_s)
            pause_s = min(pause_s * 2, _LONGEST_PAUSE_S)
        self._is_held = True

    def __exit__(self, *_: object) -> None:
        if self._descriptor is not None and self._is_held:
            self._is_held = False
            unlock(self._descriptor)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor, self._is_held = None, False
