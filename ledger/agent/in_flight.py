"""Whether a call with an effect is still being made. Its process holds a lock, which ends if that dies."""

import os

from ..store.log import Log

_OWN: set[tuple[int, str]] = set()  # With the pid, since a fork copies this and not the calls.


def begin(log: Log, call: str) -> None:
    with log.database.locking() as locks:
        locks.take(f"{call}.running")
    _OWN.add((os.getpid(), call))


def end(log: Log, call: str) -> None:
    if is_here(call):
        _OWN.discard((os.getpid(), call))
        with log.database.locking() as locks:
            locks.release(f"{call}.running")


def is_here(call: str) -> bool:
    return (os.getpid(), call) in _OWN


def is_anywhere(log: Log, call: str) -> bool:
    if is_here(call):
        return True
    if not (call.isalnum() and log.database.writable):
        return False
    with log.database.locking() as locks:
        if not locks.take(f"{call}.running"):
            return True
        locks.release(f"{call}.running")
    return False
