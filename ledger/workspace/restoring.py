"""Puts files back as they were at an event.

Its law: nothing is overwritten or removed unless the ledger has it whole, so every restore can be undone. If one file
cannot be restored exactly, none is touched.
"""

import os
from collections.abc import Collection
from hashlib import sha256

from msgspec import Struct

from ..base import system
from ..base.errors import BadInput
from ..base.files import replacing
from ..core.events import Actor
from ..store import contents
from ..store.log import Log
from .locate import Workspace, path_bytes
from .scan import Cause, artifacts_at, scan

_NOT_WHOLE = {
    "redacted": "was stored with secrets redacted",
    "erased": "was erased from the ledger",
    "missing": "was not kept, being too large or no regular file",
}


class Restored(Struct, frozen=True, kw_only=True):
    as_of: int
    written: tuple[str, ...]
    removed: tuple[str, ...]
    undo_at: int  # The event as of which the files were as they were just before.


def restore(log: Log, workspace: Workspace, paths: Collection[str], seq: int, actor: Actor) -> Restored:
    """`paths` are files or folders, from the workspace's root."""
    then = artifacts_at(log, workspace.id, seq)
    if not then:
        raise BadInput(f"No file had been seen in this workspace by #{seq}. `runcard log` shows later events.")
    now = scan(log, workspace, rehash=True).snapshot.artifacts()
    undo_at = log.head()
    changed = [path for path in _files_within(paths, then, now, seq) if then.get(path) != now.get(path)]
    removed = [path for path in changed if path not in then]
    wanted = {path: _old_content(log, path, then[path], seq) for path in changed if path in then}
    for path in changed:
        _require_recoverable(log, workspace, path, now.get(path))

    try:
        for path in removed:
            os.unlink(_place_of(workspace, path))
        for path, data in wanted.items():
            _write(_place_of(workspace, path), then[path].partition(":")[0], data)
    finally:
        scan(log, workspace, Cause(actor=actor))
    return Restored(as_of=seq, written=tuple(wanted), removed=tuple(removed), undo_at=undo_at)


def _files_within(paths: Collection[str], then: dict[str, str], now: dict[str, str], seq: int) -> list[str]:
    known = [path for path, state in (now | then).items() if not state.startswith("rules:") and _is_inside(path)]
    found = set()
    for given in paths:
        within = [path for path in known if given in (".", path) or path.startswith(f"{given}/")]
        if not within:
            cause = f"The ledger has no {given}, now or at #{seq}. Ignored files and those outside it are never kept."
            raise BadInput(f"{cause} `runcard log --path {given}` shows what is known.")
        found.update(within)
    return sorted(found)


def _is_inside(path: str) -> bool:
    return all(system.is_plain_name(part) and part.lower() != b".git" for part in path_bytes(path).split(b"/"))


def _place_of(workspace: Workspace, path: str) -> str:
    return os.path.join(workspace.root, os.fsdecode(path_bytes(path)))


def _old_content(log: Log, path: str, state: str, seq: int) -> bytes:
    kept = contents.fetch(log, state)
    if kept.state != "whole" or kept.data is None:
        remedy = "`runcard checkout` writes what there is to another folder, and git may have the rest."
        raise BadInput(f"Nothing was restored: {path}, as of #{seq}, {_NOT_WHOLE[kept.state]}. {remedy}")
    return kept.data


def _require_recoverable(log: Log, workspace: Workspace, path: str, state: str | None) -> None:
    """`state` is what the scan has just seen there."""
    place = _place_of(workspace, path)
    folder = os.path.dirname(place)
    if os.path.realpath(folder) != os.path.normpath(folder) or _has_a_file_for_a_folder(folder):
        raise BadInput(f"Nothing was restored: a link or a file stands where a folder of {path} was. Move it away.")
    if not os.path.lexists(place):
        return
    kept = contents.fetch(log, state) if state else None
    if kept and kept.state != "whole":
        cause = f"{path}, as it is now, {_NOT_WHOLE[kept.state]}"
    elif kept is None or kept.data is None or _digest_at(place) != sha256(kept.data).digest():
        cause = f"the ledger does not have what is now at {path}"
    else:
        return
    raise BadInput(f"Nothing was restored: {cause}, so it would be lost. Move it away, and run this again.")


def _has_a_file_for_a_folder(folder: str) -> bool:
    while not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    return not os.path.isdir(folder)


def _digest_at(place: str) -> bytes | None:
    if os.path.islink(place):
        return sha256(os.fsencode(os.readlink(place))).digest()
    if not os.path.isfile(place):
        return None
    with open(place, "rb") as file:
        return sha256(file.read()).digest()


def _write(place: str, kind: str, data: bytes) -> None:
    os.makedirs(os.path.dirname(place), exist_ok=True)
    if kind == "link":
        if os.path.lexists(place):
            os.unlink(place)
        os.symlink(data, os.fsencode(place))
        return
    is_file = os.path.isfile(place) and not os.path.islink(place)
    mode = os.stat(place).st_mode & 0o666 if is_file else _usual_mode()
    if kind == "exec":
        mode |= (mode & 0o444) >> 2  # Whoever may read it may run it.
    with replacing(place) as partial, open(partial, "wb") as file:
        file.write(data)
        os.chmod(partial, mode)


def _usual_mode() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return 0o666 & ~mask
