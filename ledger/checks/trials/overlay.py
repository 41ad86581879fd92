"""Gives this process a view of the whole file system in which every write goes to a scratch folder.

The project stays at its real path, so virtual environments, workspace links and build caches need no redirection.
"""

import os
import re
import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from .linux import O_PATH, call
from .model import CannotIsolate

_NEW_MOUNTS, _NEW_USERS = 0x00020000, 0x10000000
_BIND, _PRIVATE_BELOW = 0x1000, 0x44000
_MOUNT_SETATTR, _CURRENT_FOLDER, _RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 0x1
# These hold devices, the kernel's interfaces and servers' sockets, none of which work through an overlay.
_NOT_FILES = ("/proc", "/sys", "/dev", "/run")


def enter(scratch: str, must_write: Iterable[str], project: str) -> None:
    """`must_write` are the folders that checks are known to write to, such as the home folder."""
    try:
        options = _unshare()
        needed = [Path(os.path.realpath(each)) for each in (project, *must_write) if os.path.isdir(each)]
        covered = _cover(Path(scratch), needed, options)
        _set_read_only(Path("/"), True)
        for folder in (*covered, Path("/proc")):
            _set_read_only(folder, False)
    except OSError as error:
        raise CannotIsolate(f"this system allows no overlay: {error.strerror}") from error
    is_whole = not any(Path(project) in point.parents and point not in covered for point in _mount_points())
    if not is_whole or not os.access(project, os.W_OK):
        raise CannotIsolate("the project's file system takes no overlay")


def _unshare() -> str:
    """Gives this process mounts of its own. Returns the overlay options that its privileges allow."""
    user, group = os.geteuid(), os.getegid()
    try:
        call("unshare", _NEW_MOUNTS)
        options = "volatile,redirect_dir=on"
    except PermissionError:
        call("unshare", _NEW_MOUNTS | _NEW_USERS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        options = "volatile,userxattr"
    call("mount", None, b"/", None, _PRIVATE_BELOW, None)
    return options


def _mount_points() -> set[Path]:
    def unescaped(field: bytes) -> bytes:
        return re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), field)

    lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    return {Path(os.fsdecode(unescaped(line.split()[4]))) for line in lines}


def _cover(scratch: Path, needed: list[Path], options: str) -> list[Path]:
    """Mounts the overlays, and returns their folders. One that cannot be covered is later made read-only."""
    above_a_mount = {parent for point in _mount_points() for parent in point.parents}
    folders = list(_largest_folders(Path("/"), above_a_mount))
    for extra in sorted([Path("/dev/shm"), *needed]):
        if not any(extra.is_relative_to(folder) for folder in folders):
            folders += [each for each in _largest_folders(extra, above_a_mount) if each not in folders]
    # The scratch folder and the sockets are about to be covered too, so they are reached through descriptors.
    layers = _by_descriptor(scratch)
    sockets = {path: _by_descriptor(path) for path in _server_sockets()}
    covered = []
    for number, folder in enumerate(folders):
        with suppress(OSError):
            _mount_overlay(folder, layers / str(number), needed, options)
            covered.append(folder)
    for path, source in sockets.items():
        with suppress(OSError):
            call("mount", bytes(source), bytes(path), None, _BIND, None)
    return covered


def _largest_folders(folder: Path, above_a_mount: set[Path]) -> Iterator[Path]:
    """An overlay would hide the mounts below it, so each covers a folder that has none."""
    if str(folder) in _NOT_FILES:
        return
    if folder not in above_a_mount:
        yield folder
        return
    with suppress(OSError), os.scandir(folder) as entries:
        inner = sorted(Path(entry.path) for entry in entries if entry.is_dir(follow_symlinks=False))
        for each in inner:
            yield from _largest_folders(each, above_a_mount)


def _server_sockets() -> Iterator[Path]:
    """Local databases listen in /tmp, and a socket cannot be reached through an overlay."""
    with suppress(OSError), os.scandir("/tmp") as entries:
        for entry in entries:
            is_other = not (entry.is_dir() or entry.is_file() or entry.is_symlink())
            if is_other and stat.S_ISSOCK(entry.stat().st_mode):
                yield Path(entry.path)


def _by_descriptor(path: Path) -> Path:
    return Path(f"/proc/self/fd/{os.open(path, O_PATH)}")


def _mount_overlay(folder: Path, layer: Path, needed: list[Path], options: str) -> None:
    upper, work = layer / "upper", layer / "work"
    work.mkdir(parents=True)
    # In a user namespace the kernel cannot copy up another user's folder, such as the one above a home folder.
    on_the_way = {step for each in needed for step in (each, *each.parents) if step.is_relative_to(folder)}
    for real in sorted({folder, *on_the_way}):
        _imitate(real, upper / real.relative_to(folder))
    settings = f"lowerdir={_by_descriptor(folder)},upperdir={upper},workdir={work},{options}"
    call("mount", b"overlay", bytes(folder), b"overlay", 0, settings.encode())


def _imitate(real: Path, folder: Path) -> None:
    status = real.stat()
    folder.mkdir()
    folder.chmod(stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
    with suppress(OSError):  # Only root can give it away. git and ssh look at a folder's owner.
        os.chown(folder, status.st_uid, status.st_gid)


def _set_read_only(folder: Path, is_read_only: bool) -> None:
    """Read-only applies to every mount below the folder too. Writable applies to that mount alone."""
    if is_read_only:
        flags, attributes = _RECURSIVE, struct.pack("QQQQ", _READ_ONLY, 0, 0, 0)
    else:
        flags, attributes = 0, struct.pack("QQQQ", 0, _READ_ONLY, 0, 0)
    call("syscall", _MOUNT_SETATTR, _CURRENT_FOLDER, bytes(folder), flags, attributes, len(attributes))
