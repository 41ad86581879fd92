"""Named locks that end with their holder: a lease on a run, or the sign that a call is still being made."""

import os
from contextlib import suppress
from typing import Protocol

from ..base.system import try_lock


class Locks(Protocol):
    def take(self, name: str) -> bool:
        """False if anyone holds it, this process included. It never waits."""

    def release(self, name: str) -> None: ...

    def is_ours(self, name: str) -> bool:
        """Whether this process took it, and has held it without a break."""


class FileLocks:
    """For one host. The kernel frees a lock when its process dies."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._held: dict[tuple[int, str], int] = {}  # With the pid, since a fork copies this.

    def take(self, name: str) -> bool:
        path = os.path.join(self._folder, name)
        os.makedirs(self._folder, 0o700, exist_ok=True)
        while True:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
            if not try_lock(descriptor):
                os.close(descriptor)
                return False
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                    self._held[os.getpid(), name] = descriptor
                    return True
            os.close(descriptor)  # Its last holder removed that file in between.

    def release(self, name: str) -> None:
        descriptor = self._held.pop((os.getpid(), name), None)
        if descriptor is None:
            return
        with suppress(OSError):  # Windows removes no open file.
            os.unlink(os.path.join(self._folder, name))
        os.close(descriptor)

    def is_ours(self, name: str) -> bool:
        return (os.getpid(), name) in self._held
