"""What differs between POSIX and Windows. This is the POSIX side, and `windows/files.py` gives the same names there."""

import os
import sys
from collections.abc import Callable
from typing import AnyStr

__all__ = [
    "FileStatus",
    "FolderEntry",
    "OpenFolder",
    "close_folder",
    "command_line",
    "is_plain_name",
    "is_running",
    "lstat",
    "open_folder",
    "open_unlinked",
    "readlink",
    "replace",
    "scandir",
    "slashed",
    "stat",
    "try_lock",
    "unlock",
]

WINDOWS = sys.platform == "win32"
HAS_EXEC_BIT = not WINDOWS
NO_WAIT: int = getattr(os, "O_NONBLOCK", 0)  # For `os.open`, where a pipe may stand in a file's place.
_NO_PRIVILEGE = 1314

if sys.platform == "win32":
    from .windows.files import (  # noqa: I001
        FolderEntry,
        OpenFolder,
        FileStatus,
        close_folder,
        command_line,
        is_plain_name,
        is_running,
        lstat,
        open_folder,
        open_unlinked,
        readlink,
        replace,
        scandir,
        slashed,
        stat,
        try_lock,
        unlock,
    )
else:
    from os import close as close_folder
    from os import lstat, readlink, replace, scandir, stat
    from os import stat_result as FileStatus

    FolderEntry = os.DirEntry[bytes]
    OpenFolder = int

    def open_folder(path: bytes) -> OpenFolder:
        """For the `dir_fd` of `lstat`, `readlink` and `open_unlinked`."""
        return os.open(path, os.O_RDONLY | os.O_DIRECTORY)

    def open_unlinked(path: bytes, *, dir_fd: OpenFolder) -> int:
        """Opens a file to read, unless a link has taken its place."""
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | NO_WAIT, dir_fd=dir_fd)

    def slashed(path: AnyStr) -> AnyStr:
        """With forward slashes, as the log and patterns have it."""
        return path

    def is_plain_name(name: bytes) -> bool:
        """Whether a file of this name would be just that: one entry of its folder."""
        return name not in (b"", b".", b"..") and b"\0" not in name and b"/" not in name

    def try_lock(descriptor: int) -> bool:
        import fcntl  # Only a writer needs it.

        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def unlock(descriptor: int) -> None:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_UN)

    def is_running(pid: int) -> bool:
        try:
            os.kill(pid, 0)  # Signal 0 only asks whether the process exists.
        except OSError as error:
            return not isinstance(error, ProcessLookupError)
        return True

    def command_line(words: list[str]) -> str:
        """Text that the user's shell, or a client's, reads as these words."""
        import shlex

        return shlex.join(words)


def relative(path: AnyStr, start: AnyStr) -> AnyStr:
    """With forward slashes. A path on another drive stays absolute."""
    try:
        return slashed(os.path.relpath(path, start))
    except ValueError:
        return slashed(os.path.abspath(path))


def make_link(target: bytes, path: bytes) -> bool:
    """False where this user may not, as on Windows outside its developer mode."""
    try:
        os.symlink(target, path)
    except OSError as error:
        if getattr(error, "winerror", None) != _NO_PRIVILEGE:
            raise
    return os.path.lexists(path)


def is_private(folder: str) -> bool:
    """It exists, and no other user can have put anything in it."""
    try:
        status = os.lstat(folder)
    except OSError:
        return False
    if sys.platform == "win32":
        return True
    return status.st_uid == os.getuid() and not status.st_mode & 0o077


def ignores_case(folder: str) -> bool:
    """Whether the folder finds one of its entries under another spelling, as on Windows and most of macOS."""
    try:
        with os.scandir(folder) as entries:
            name = next((e.name for e in entries if e.name.isascii() and e.name.swapcase() != e.name), "")
        spelt, swapped = (os.lstat(os.path.join(folder, each)) for each in (name, name.swapcase()))
    except OSError:
        return False
    return os.path.samestat(spelt, swapped) if name else sys.platform in ("win32", "darwin")


def prepare_command() -> None:
    """Output that can hold any text, and signals that end and record a check as Ctrl-C does."""
    import io
    import signal

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # On Windows a pipe would get the local code page, and CRLF.
            stream.reconfigure(encoding="utf-8" if WINDOWS else None, errors="backslashreplace", newline="\n")
    for ending in (signal.SIGTERM, getattr(signal, "SIGBREAK" if WINDOWS else "SIGHUP")):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)


def around_forks(before: Callable[[], None], in_parent: Callable[[], None], in_child: Callable[[], None]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)
