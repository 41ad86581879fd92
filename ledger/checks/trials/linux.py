"""The few Linux system calls that trials need and Python does not offer."""

import ctypes
import os
from contextlib import suppress
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)

O_PATH = 0o10000000  # A Python that was built with an old C library, as conda's are, has no name for it.
_SET_CHILD_SUBREAPER = 36
_SIGKILL = 9


def call(name: str, *arguments: int | bytes | None) -> int:
    """Calls a function of the C library, and raises its error as Python would."""
    widened = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(_libc, name)(*widened)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def adopt_orphans() -> None:
    """A daemon that a check starts then becomes this process's child, so that it can be found and ended."""
    call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_children() -> None:
    """A build server that outlived a trial would serve the trial's files to the user's next build."""
    while children := _children():
        for pid in children:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, _SIGKILL)
                os.waitpid(pid, 0)


def _children() -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            parent = status.read_bytes().rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                found.append(int(status.parent.name))
    return found
