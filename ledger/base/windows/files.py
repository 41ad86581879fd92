"""Files, locks and paths on Windows, with the meaning that they have in `system.py`."""

from __future__ import annotations

import sys

assert sys.platform == "win32"

import _winapi
import ctypes
import msvcrt
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import AnyStr, NamedTuple

kernel = ctypes.WinDLL("kernel32", use_last_error=True)
OpenFolder = bytes  # Windows has no `dir_fd`, so this is the folder's path.

_READ_ATTRIBUTES, _SHARE_ALL, _FOLDERS_TOO, _LINK_ITSELF = 0x80, 7, 0x0200_0000, 0x0020_0000
_TICKS_BEFORE_1970 = 116_444_736_000_000_000
_NEVER_SETTLED_NS = 1 << 63  # A change time in the far future, so that the file is read at every scan.
_keeps_change_times: dict[int, bool] = {}  # By volume.


class FileStatus(NamedTuple):
    """Python's own `st_ctime` is the time of creation here. This one is NTFS's ChangeTime."""

    st_ctime_ns: int
    st_mtime_ns: int
    st_size: int
    st_ino: int
    st_mode: int


class FolderEntry(NamedTuple):
    name: bytes
    path: bytes
    is_dir: Callable[..., bool]


def _exact(path: bytes, folder: bytes | None = None) -> str:
    """Without this prefix, a path of over 260 characters, or a name that ends in a dot, would seem not to exist."""
    text = os.path.normpath(os.fsdecode(os.path.join(folder or os.getcwdb(), path)))
    if text.startswith("\\\\"):
        return text if text[2:4] in ("?\\", ".\\") else "\\\\?\\UNC" + text[1:]
    return "\\\\?\\" + text


def stat(path: bytes) -> FileStatus:
    return _status(_exact(path), follow=True)


def lstat(path: bytes, *, dir_fd: OpenFolder | None = None) -> FileStatus:
    return _status(_exact(path, dir_fd), follow=False)


def _status(path: str, follow: bool) -> FileStatus:
    found = os.stat(path, follow_symlinks=follow)
    changed_ns = _change_time_ns(path, found.st_dev, follow) or _NEVER_SETTLED_NS
    mode = found.st_mode & ~0o111  # Python makes these bits up from the name's ending.
    return FileStatus(changed_ns, found.st_mtime_ns, found.st_size, found.st_ino, mode)


def _change_time_ns(path: str, volume: int, follow: bool) -> int | None:
    flags = _FOLDERS_TOO | (0 if follow else _LINK_ITSELF)
    kernel.CreateFileW.restype = ctypes.c_ssize_t
    if (opened := kernel.CreateFileW(path, _READ_ATTRIBUTES, _SHARE_ALL, None, _winapi.OPEN_EXISTING, flags, None)) < 0:
        return None
    handle, times = ctypes.c_void_p(opened), (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO: the fourth is ChangeTime.
    try:
        if volume not in _keeps_change_times:  # Other file systems may give the mtime in its place.
            name = ctypes.create_unicode_buffer(32)
            kernel.GetVolumeInformationByHandleW(handle, None, 0, None, None, None, name, len(name))
            _keeps_change_times[volume] = name.value in ("NTFS", "ReFS")
        is_read = _keeps_change_times[volume] and kernel.GetFileInformationByHandleEx(handle, 0, times, 40)
    finally:
        _winapi.CloseHandle(opened)
    return (times[3] - _TICKS_BEFORE_1970) * 100 if is_read and times[3] else None


@contextmanager
def scandir(folder: bytes) -> Iterator[Iterator[FolderEntry]]:
    with os.scandir(os.fsencode(_exact(folder))) as found:
        yield (FolderEntry(each.name, os.path.join(folder, each.name), each.is_dir) for each in found)


def open_folder(path: bytes) -> OpenFolder:
    os.scandir(_exact(path)).close()
    return path


def close_folder(folder: OpenFolder) -> None:
    """Nothing was held open."""


def open_unlinked(path: bytes, *, dir_fd: OpenFolder) -> int:
    return os.open(_exact(path, dir_fd), os.O_RDONLY | os.O_BINARY)


def readlink(path: bytes, *, dir_fd: OpenFolder | None = None) -> bytes:
    return slashed(os.fsencode(os.readlink(_exact(path, dir_fd)).removeprefix("\\\\?\\")))


def replace(source: str, target: str | os.PathLike[str]) -> None:
    """A file that another program has open cannot be replaced, and a virus scanner opens each for a moment."""
    for pause_s in (0.01, 0.05, 0.2, 0.5):
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(pause_s)
    return os.replace(source, target)


def slashed(path: AnyStr) -> AnyStr:
    return path.replace("\\", "/") if isinstance(path, str) else path.replace(b"\\", b"/")


def is_plain_name(name: bytes) -> bool:
    """Nor a device, a stream, or a second spelling of another name, such as `.git.` or `GIT~1`."""
    import re

    unusable = rb'(?i)^$|[\x00-\x1f<>:"/\\|?*]|[. ]$|^[^.]{1,6}~\d|^(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$)'
    return not re.search(unusable, name) and name.decode(errors="ignore").encode() == name


def try_lock(descriptor: int) -> bool:
    try:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    except OSError as error:
        if error.errno and not isinstance(error, PermissionError):  # Wine gives no number.
            raise
        return False
    return True


def unlock(descriptor: int) -> None:
    msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)


def is_running(pid: int) -> bool:
    try:
        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
    except OSError as error:
        return isinstance(error, PermissionError)
    try:
        return _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_TIMEOUT
    finally:
        _winapi.CloseHandle(handle)


def command_line(words: list[str]) -> str:
    """Git Bash, PowerShell and cmd all read this, as long as the program's path needs no quotes."""
    short = ctypes.create_unicode_buffer(1024)
    folder, name = os.path.split(words[0])
    if " " in folder and 0 < kernel.GetShortPathNameW(folder, short, len(short)) < len(short):
        words = [os.path.join(short.value, name), *words[1:]]
    return " ".join(word if set(word).isdisjoint(" &()';,") else f'"{word}"' for word in map(slashed, words))
