"""Whether a call with an effect is still being made. Its process holds a lock, which the kernel frees if it dies."""

import os
from contextlib import closing, suppress

from ..base.errors import StorageError
from ..base.lock import FileLock
from ..store.log import Log

_OWN: dict[tuple[int, str], FileLock] = {}  # With the pid, since a fork copies this and not the calls.


def _path(log: Log, call: str) -> str:
    return os.path.join(f"{log.database.path}.spool", f"{call}.running")


def begin(log: Log, call: str) -> None:
    try:
        os.makedirs(os.path.dirname(_path(log, call)), 0o700, exist_ok=True)
        (lock := FileLock(_path(log, call), 1)).__enter__()
    except OSError as error:
        raise log.database.explain(error) from error
    _OWN[os.getpid(), call] = lock


def end(log: Log, call: str) -> None:
    if lock := _OWN.pop((os.getpid(), call), None):
        lock.__exit__()
        lock.close()
        with suppress(OSError):
            os.unlink(_path(log, call))


def is_here(call: str) -> bool:
    return (os.getpid(), call) in _OWN


def is_anywhere(log: Log, call: str) -> bool:
    if not (call.isalnum() and os.path.exists(path := _path(log, call))):
        return False
    try:
        with closing(FileLock(path, 0.01)) as lock, lock:
            pass
    except StorageError:
        return True
    with suppress(OSError):  # Its process has died.
        os.unlink(path)
    return False
