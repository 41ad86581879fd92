"""The workspaces that this user's runcard has seen: one small file each, so that writers need no lock."""

import os
from contextlib import suppress

from ..base.files import read_small, state_folder
from .locate import Workspace


def _folder() -> str:
    return os.path.join(state_folder(), "workspaces")


def remember(workspace: Workspace, ledger: str) -> None:
    note, text = os.path.join(_folder(), workspace.id), os.fsencode(f"{workspace.root}\0{ledger}")
    with suppress(OSError):  # A sandbox may forbid it, and the next command outside one catches up.
        if read_small(note) != text:
            os.makedirs(_folder(), 0o700, exist_ok=True)
            with open(note, "wb") as file:
                file.write(text)


def known_workspaces() -> dict[Workspace, str]:
    """Each with its ledger's path. One whose folder is gone is forgotten, until runcard is used there again."""
    if not os.path.isdir(_folder()):
        return {}
    found = {}
    for name in os.listdir(_folder()):
        note = os.path.join(_folder(), name)
        root, _, ledger = os.fsdecode(read_small(note)).partition("\0")
        if os.path.isdir(root):
            found[Workspace(root)] = ledger
        elif ledger:
            with suppress(OSError):
                os.unlink(note)
    return found
