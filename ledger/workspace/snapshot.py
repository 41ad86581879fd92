"""The state of every artifact at one moment. A file is read again only if its size, times, mode or inode changed."""

import os
import stat
import time
from bisect import bisect_left
from collections.abc import Callable
from hashlib import file_digest, sha256

from msgspec import Struct

from ..base import system
from ..base.files import is_settled, mark
from ..core.paths import matches
from ..store.contents import MAX_FILE_BYTES
from .listing import ABSENT, UNSURE, Listing, list_artifacts
from .locate import path_bytes, path_text

Keep = Callable[[str, bytes], None]


class Snapshot(Struct):
    """`marks` and `states` run parallel to `listing.files`. A file that vanished or cannot be read has no state.

    A mark is a hash of a file's size, times, mode and inode. A state is its type and the digest of its content.
    """

    listing: Listing
    marks: list[int]
    states: list[str | None]
    unsettled: list[int] = []  # The indexes of the files that had only just been written.
    unreadable: list[bytes] = []
    outside_links: dict[bytes, bytes] = {}

    def artifacts(self) -> dict[str, str]:
        """Each one's state, by path."""
        found = {}
        if self.states:
            paths = path_text(b"\0".join(self.listing.files)).split("\0")  # Far faster than one at a time.
            found = {path: state for path, state in zip(paths, self.states, strict=True) if state}
        for path, text in self.listing.outside_rules.items():
            found[path_text(path)] = rules_state(text)
        return found

    def behind_links(self, patterns: tuple[str, ...], root: str) -> dict[str, list[str]]:
        """The links that the patterns take in, each with the files of the workspace behind it that they leave out."""
        if not patterns:
            return {}
        artifacts = self.artifacts()
        base = os.fsencode(root)
        found = {}
        for link, state in artifacts.items():
            if not state.startswith("link:") or not matches(patterns, link):
                continue
            target = path_text(system.relative(os.path.realpath(os.path.join(base, path_bytes(link))), base))
            behind = [path for path in artifacts if path == target or path.startswith(f"{target}/")]
            if left_out := [path for path in behind if not matches(patterns, path)]:
                found[link] = left_out
        return found


def rules_state(text: bytes) -> str:
    return f"rules:{sha256(text).hexdigest()}"


def tree_digest(artifacts: dict[str, str]) -> str:
    listed = "".join(f"{path}\0{state}\0" for path, state in sorted(artifacts.items()))
    return f"sha256:{sha256(listed.encode()).hexdigest()}"


def take(root: bytes, include: list[bytes], ledger: bytes, earlier: Snapshot | None, keep: Keep) -> Snapshot:
    """Returns `earlier` itself when nothing at all has moved."""
    if earlier and earlier.listing.still_holds():
        listing = earlier.listing
    else:
        listing = list_artifacts(root, include, ledger, earlier.listing if earlier else None)
    try:
        folder = system.open_folder(root)
    except OSError:
        return Snapshot(Listing(unreadable=[b"./"]), [], [], unreadable=[b"./"])
    try:
        marks = _marks(listing, folder)
        is_unmoved = earlier and listing is earlier.listing and marks == earlier.marks
        if earlier and is_unmoved and not (earlier.unsettled or earlier.unreadable):
            return earlier
        return _read(root, folder, Snapshot(listing, marks, [], unreadable=list(listing.unreadable)), earlier, keep)
    finally:
        system.close_folder(folder)


def _marks(listing: Listing, folder: system.OpenFolder) -> list[int]:
    lstat = system.lstat
    try:
        return [mark(lstat(path, dir_fd=folder)) for path in listing.files]
    except OSError:
        return [UNSURE] * len(listing.files)  # Each is then looked at by itself.


def _read(root: bytes, folder: system.OpenFolder, snapshot: Snapshot, earlier: Snapshot | None, keep: Keep) -> Snapshot:
    """Fills in the states of a snapshot that has only its marks."""
    known = _settled_states(earlier)
    marks = snapshot.marks
    began_ns = time.time_ns()
    for index, path in enumerate(snapshot.listing.files):
        earlier_mark, state = known.get(path, (UNSURE, None))
        try:
            if state is None or marks[index] != earlier_mark:
                status = system.lstat(path, dir_fd=folder)
                marks[index] = mark(status)  # The first look may have failed for all the files together.
                if state is None or marks[index] != earlier_mark:
                    state = _state(path, folder, status, keep)
                    if not is_settled(status, began_ns):
                        snapshot.unsettled.append(index)
            if state and state.startswith("link:") and (target := _unwatched_target(root, path, snapshot.listing)):
                snapshot.outside_links[path] = target
        except (FileNotFoundError, NotADirectoryError):
            marks[index], state = ABSENT, None
        except OSError:
            marks[index], state = UNSURE, None
            snapshot.unreadable.append(path)
        snapshot.states.append(state)
    return snapshot


def _settled_states(earlier: Snapshot | None) -> dict[bytes, tuple[int, str | None]]:
    """Each file's mark and state. One that had only just been written is left out, so that it is read again.

    A second write in the same tick of the clock would have left its mark as it was.
    """
    if earlier is None:
        return {}
    known = dict(zip(earlier.listing.files, zip(earlier.marks, earlier.states, strict=True), strict=True))
    for index in earlier.unsettled:
        del known[earlier.listing.files[index]]
    return known


def _state(path: bytes, folder: system.OpenFolder, status: system.FileStatus, keep: Keep) -> str | None:
    if stat.S_ISDIR(status.st_mode):
        return None
    if stat.S_ISLNK(status.st_mode):
        kind, data = "link", system.readlink(path, dir_fd=folder)
    elif stat.S_ISREG(status.st_mode):
        kind = "exec" if status.st_mode & stat.S_IXUSR else "file"
        with open(path, "rb", opener=lambda _name, _flags: system.open_unlinked(path, dir_fd=folder)) as file:
            if status.st_size > MAX_FILE_BYTES:
                return f"{kind}:{file_digest(file, 'sha256').hexdigest()}"
            data = file.read() or b""
    else:
        return f"special:{stat.S_IFMT(status.st_mode):o}"
    state = f"{kind}:{sha256(data).hexdigest()}"
    if len(data) <= MAX_FILE_BYTES:
        keep(state, data)
    return state


def _unwatched_target(root: bytes, link: bytes, listing: Listing) -> bytes | None:
    """Where a link leads, if that is outside the workspace or ignored, or lies beyond a link that is."""
    absolute = os.path.join(root, link)
    target = os.path.realpath(absolute)
    drive, route = os.path.splitdrive(os.path.join(os.path.dirname(absolute), system.readlink(absolute)))
    step, inside = drive + b"/", os.path.join(root, b"")
    for part in system.slashed(route).split(b"/"):
        step = os.path.normpath(os.path.join(step, part))
        if step.startswith(inside) and os.path.islink(step) and not _is_listed(system.relative(step, root), listing):
            return target
        step = os.path.realpath(step)
    path = system.relative(target, root)
    is_awaited = not os.path.lexists(target) and path[: path.rfind(b"/") + 1] in listing.folders
    return None if _is_listed(path, listing) or is_awaited else target


def _is_listed(path: bytes, listing: Listing) -> bool:
    at = bisect_left(listing.files, path)
    return path == b"." or listing.files[at : at + 1] == [path] or path + b"/" in listing.folders
