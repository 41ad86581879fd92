"""Opens a workspace's log. Hooks come this way too, so it imports little."""

from __future__ import annotations

import os

from .store.database import Database, Durability
from .store.log import Clock, Log, now_us
from .store.redaction import Redactor
from .workspace import git
from .workspace.locate import Workspace


def open_log(
    workspace: Workspace,
    path: str | os.PathLike[str] | None = None,
    durability: Durability = "full",
    clock: Clock = now_us,
) -> Log:
    file = os.path.expanduser(path or os.environ.get("RUNCARD_LEDGER") or workspace.ledger_path)
    return Log(Database(file, durability), Redactor(_project_patterns(workspace)), clock)


def _project_patterns(workspace: Workspace) -> tuple[str, ...]:
    if b"redact" not in git.read(os.fsencode(workspace.project_file)).replace(b"\0", b""):
        return ()
    from .contract.parse import read_contract

    return read_contract(workspace.project_file).redact
