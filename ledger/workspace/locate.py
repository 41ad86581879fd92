"""Which workspace a folder belongs to."""

import os
from hashlib import sha256

from msgspec import Struct

from ..base import system
from ..base.errors import BadInput
from ..store.database import FOLDER
from . import git

PROJECT_FILE = "runcard.toml"


class Workspace(Struct, frozen=True):
    """Its identity is its real path, so that evidence stays with the folder in which it was gathered."""

    root: str

    @property
    def id(self) -> str:
        return sha256(os.fsencode(self.root)).hexdigest()[:16]

    @property
    def ledger_path(self) -> str:
        return os.path.join(self.root, FOLDER, "ledger.db")

    @property
    def project_file(self) -> str:
        return os.path.join(self.root, PROJECT_FILE)

    def gated_path(self, path: str) -> str:
        """A file's path as gates see it: from the root, past any links, and caseless where the file system is."""
        from ..core.matching import CaselessPath

        real, inside = os.path.realpath(path), os.path.join(self.root, "")
        if not system.ignores_case(self.root):
            return system.relative(real, self.root)
        if real[: len(inside)].lower() == inside.lower():
            real = inside + real[len(inside) :]
        return CaselessPath(system.relative(real, self.root))


def locate(start: str | os.PathLike[str] = ".") -> Workspace:
    try:
        origin = os.path.realpath(start)
    except FileNotFoundError:
        raise BadInput("The current folder no longer exists. Change to one that does.") from None
    folder = origin
    while not is_root(folder):
        parent = os.path.dirname(folder)
        if parent == folder:
            return Workspace(origin)
        folder = parent
    return Workspace(folder)


def counterpart(workspace: Workspace, path: str) -> Workspace:
    """The same project in whichever of its repository's worktrees holds `path`. For any other path, itself."""
    own, other = git.top_of(os.fsencode(workspace.root)), git.top_of(os.path.realpath(os.fsencode(path)))
    if not own or not other or own == other:
        return workspace
    if os.path.realpath(git.shared_folder(own)) != os.path.realpath(git.shared_folder(other)):
        return workspace
    root = os.path.normpath(os.path.join(os.fsdecode(other), os.path.relpath(workspace.root, os.fsdecode(own))))
    return Workspace(root) if os.path.isdir(root) else workspace


def is_root(folder: str) -> bool:
    # A ledger in the home folder that has only ever taken imports does not make that a project.
    ours = os.path.join(FOLDER, "ledger.db.scan") if is_home(folder) else FOLDER
    is_marked = any(os.path.lexists(os.path.join(folder, mark)) for mark in (PROJECT_FILE, ours))
    return is_marked or git.is_top(os.fsencode(folder))


def is_home(folder: str) -> bool:
    return folder in (os.path.realpath(os.path.expanduser("~")), os.path.dirname(folder))


def path_text(raw: bytes) -> str:
    r"""A file's name as the log holds it: a byte that is not UTF-8 becomes \xNN, and a backslash is doubled."""
    return system.slashed(raw).replace(b"\\", b"\\\\").decode("utf-8", "backslashreplace")


def path_bytes(text: str) -> bytes:
    """The reverse of `path_text`."""
    if "\\" not in text:
        return text.encode()
    import re

    def unescaped(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 16)]) if escape[1] else b"\\"

    return re.sub(rb"\\\\|\\x([0-9a-f]{2})", unescaped, text.encode())
