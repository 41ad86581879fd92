"""Writes a workspace's files as they were at an event."""

from __future__ import annotations

import os
from pathlib import Path

from msgspec import Struct

from ..ledger.errors import BadInput
from ..ledger.store import contents
from ..ledger.store.log import Log
from ..ledger.workspace.locate import path_bytes
from ..ledger.workspace.scan import artifacts_at

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Checkout(Struct, kw_only=True):
    folder: str
    seq: int
    written: list[str] = []
    redacted: list[str] = []  # Written, but with secrets taken out.
    erased: list[str] = []
    missing: list[str] = []  # Too large to have been kept, or not a regular file.
    outside: list[str] = []  # Included from beyond the workspace, or a link that leads there.

    @property
    def is_exact(self) -> bool:
        return not (self.redacted or self.erased or self.missing or self.outside)


def write_files(log: Log, workspace: str, seq: int, folder: str | os.PathLike[str]) -> Checkout:
    """The folder must be new or empty. Nothing is written through a link, so nothing can land outside it."""
    target = Path(folder)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise BadInput(f"{target} is not an empty folder. Name a new one, so that nothing is overwritten.")
    target.mkdir(parents=True, exist_ok=True)
    done = Checkout(folder=str(target.absolute()), seq=seq)
    for path, state in sorted(artifacts_at(log, workspace, seq).items()):
        kind, parts = state.partition(":")[0], path_bytes(path).split(b"/")
        if kind == "rules":
            continue
        content = contents.fetch(log, state)
        if any(part.lower() in (b"", b".", b"..", b".git") or b"\0" in part for part in parts):
            done.outside.append(path)
        elif content.data is None:
            (done.erased if content.state == "erased" else done.missing).append(path)
        elif kind == "link" and _leads_out(parts, content.data):
            done.outside.append(path)
        elif _write(os.path.realpath(target), parts, kind, content.data):
            done.written.append(path)
            done.redacted += [path] if content.state == "redacted" else []
        else:
            done.missing.append(path)
    return done


def _leads_out(parts: list[bytes], target: bytes) -> bool:
    joined = os.path.normpath(os.path.join(*parts[:-1], target))
    return os.path.isabs(joined) or joined.split(b"/")[0] == b".."


def _write(root: str, parts: list[bytes], kind: str, data: bytes) -> bool:
    at = os.open(root, _FOLDER)
    try:
        for part in parts[:-1]:
            if not os.access(part, os.F_OK, dir_fd=at, follow_symlinks=False):
                os.mkdir(part, dir_fd=at)
            at, above = os.open(part, _FOLDER, dir_fd=at), at
            os.close(above)
        if kind == "link":
            os.symlink(data, parts[-1], dir_fd=at)
        else:
            mode = 0o777 if kind == "exec" else 0o666
            with open(os.open(parts[-1], os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=at), "wb") as file:
                file.write(data)
    except (FileExistsError, NotADirectoryError, ValueError):  # Its name is taken, as on a case-blind file system.
        return False
    finally:
        os.close(at)
    return True
