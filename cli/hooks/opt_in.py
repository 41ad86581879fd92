"""Which projects have asked for a client's hooks. The hook in the user's settings looks here before it acts.

An opt-in is never among a project's own files, so cloning a repository cannot opt it in. In git it lies in the folder
that all worktrees share, and so moves with the repository. Outside git it lies in the user's state folder.
"""

import json
import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.files import rewrite, state_folder
from runcard.ledger.store.database import make_folder
from runcard.ledger.workspace import git
from runcard.ledger.workspace.locate import Workspace, locate


class OptIn(msgspec.Struct, frozen=True, kw_only=True):
    """How the project was installed."""

    root: str
    ledger: str | None
    record_only: bool


def covering(client: str, start: Path) -> OptIn | None:
    """The opt-in of this folder or of the nearest one above it, in whichever worktree it was made."""
    files = _repository_files(client, start)
    files.append(_state_file(client, locate(start)))
    for file in files:
        if file.exists():
            return _read(file)
    return None


def remember(client: str, opt_in: OptIn) -> None:
    workspace = Workspace(opt_in.root)
    fields = msgspec.to_builtins(opt_in)
    in_repository = _repository_files(client, Path(workspace.root))
    if in_repository:
        _write(in_repository[0], fields)
        _write(_pointer_to(client, in_repository[0]), str(in_repository[0]))
    else:
        _write(_state_file(client, workspace), fields)
        make_folder(workspace.ledger_path)  # It marks the project's root for a session that starts below.


def forget(client: str, workspace: Workspace) -> None:
    for file in _files_of(client, workspace):
        _delete(file)
        _delete(_pointer_to(client, file))


def is_recorded(client: str, workspace: Workspace) -> bool:
    return any(file.exists() for file in _files_of(client, workspace))


def roots(client: str, *, besides: Workspace | None) -> list[str]:
    """The projects that have opted in and are still there."""
    folder = _client_folder(client)
    left_out = _files_of(client, besides) if besides else []
    found = []
    for file in folder.glob("*.json"):
        if file not in left_out and os.path.isdir(_read(file).root):
            found.append(_read(file).root)
    for pointer in folder.glob("*.path"):
        file = Path(json.loads(pointer.read_bytes()))
        if file not in left_out and file.exists():
            found.append(_read(file).root)
    return sorted(found)


def _read(file: Path) -> OptIn:
    try:
        return msgspec.convert(json.loads(file.read_bytes()), OptIn)
    except ValueError as error:
        raise BadInput(f"{file} is damaged ({error}). Delete it, and run `runcard hooks install` again.") from None


def _files_of(client: str, workspace: Workspace) -> list[Path]:
    """Both places, since the project may have become a repository after it opted in."""
    in_repository = _repository_files(client, Path(workspace.root))
    return [*in_repository[:1], _state_file(client, workspace)]


def _repository_files(client: str, folder: Path) -> list[Path]:
    """Where the opt-in of this folder would be, and then that of each one above it. Outside git there are none."""
    top = git.top_of(os.fsencode(folder))
    if top is None:
        return []
    shared = Path(os.fsdecode(git.shared_folder(top)), "runcard-hooks").resolve()
    relative = folder.relative_to(os.fsdecode(top))
    return [shared / f"{client}-{_digest(each)}.json" for each in (relative, *relative.parents)]


def _client_folder(client: str) -> Path:
    return Path(state_folder(), "opted-in", client)


def _state_file(client: str, workspace: Workspace) -> Path:
    return _client_folder(client) / f"{workspace.id}.json"


def _pointer_to(client: str, file: Path) -> Path:
    """It lets `uninstall` find the other repositories that need the user's hook."""
    return _client_folder(client) / f"{_digest(file)}.path"


def _digest(path: Path) -> str:
    return sha256(os.fsencode(path)).hexdigest()[:16]


def _write(file: Path, value: object) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    rewrite(file, json.dumps(value))  # Unlike msgspec, `json` can write a path that is not UTF-8.


def _delete(file: Path) -> None:
    file.unlink(missing_ok=True)
    with suppress(OSError):  # It may hold other files.
        file.parent.rmdir()
