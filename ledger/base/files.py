"""Small files, as people and their editors leave them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from . import system

MAX_SMALL_FILE_BYTES = 4 << 20
_TICK_NS = 25_000_000
_COARSE_TICK_NS = 2_100_000_000


def mark(status: system.FileStatus) -> int:
    """Changes whenever a file does. A program can put mtime back, but not ctime."""
    return hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode))


def is_settled(status: system.FileStatus, looked_ns: int) -> bool:
    """False while another write could still land in the same tick of the file system's clock."""
    tick_ns = _TICK_NS if status.st_ctime_ns % 1_000_000_000 else _COARSE_TICK_NS
    return status.st_ctime_ns + tick_ns < looked_ns


def without_waiting(path: str | bytes, flags: int) -> int:
    """An `opener` that does not wait on a pipe that stands in the file's place."""
    return os.open(path, flags | system.NO_WAIT)


def read_small(path: str | bytes) -> bytes:
    """Empty if there is no such file."""
    try:
        with open(path, "rb", opener=without_waiting) as file:
            return file.read(MAX_SMALL_FILE_BYTES) or b""
    except OSError:
        return b""


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[str]:
    """A private file to write, which then takes the place of `path` all at once.

    It is named as an editor's swap file is, so that a scan meanwhile does not take it for a change.
    """
    folder, name = os.path.split(path)
    partial = os.path.join(folder, f".{name}.{os.getpid()}.swp")
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            yield partial
            os.fsync(file)  # Some file systems report a full disk only now.
        system.replace(partial, path)
    except OSError as error:
        if error.errno is None or error.filename not in (None, partial):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            os.unlink(partial)


def rewrite(path: str | os.PathLike[str], text: str, *, executable: bool = False) -> None:
    """Writes a user's file all at once or not at all: through a link if it is one, and with the mode that it had."""
    target = os.path.realpath(path)
    mode = os.stat(target).st_mode & 0o7777 if os.path.exists(target) else 0o644
    with replacing(target) as partial, open(partial, "wb") as file:
        file.write(text.encode())
        os.chmod(partial, mode | (0o111 if executable else 0))


def state_folder() -> str:
    """Where this user's runcard keeps what belongs to no one project."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.join(os.path.expanduser("~"), ".local", "state")
    return os.path.join(state, "runcard")
