"""Opens a workspace's log. Hooks come this way too, so it imports little."""

import os

from ..base.errors import BadInput
from ..base.files import read_small
from ..base.text import mentions
from ..store.database import TIMEOUT_S, Database, Durability
from ..store.log import Clock, Log, now_us
from ..store.redaction import Redactor
from ..store.replica import Replica
from . import git
from .locate import Workspace


def ledger_path(workspace: Workspace, given: str | os.PathLike[str] | None) -> str:
    named = os.fspath(given or os.environ.get("RUNCARD_LEDGER") or workspace.ledger_path)
    if "://" in named or "password=" in named.lower().replace(" ", ""):  # So the message must not repeat it.
        raise BadInput(
            "Only `query` and `report` take a URL as the ledger. Name a ledger's file, and a shared server in"
            " RUNCARD_SHARED."
        )
    return os.path.realpath(os.path.expanduser(named))


def open_log(
    workspace: Workspace,
    path: str | os.PathLike[str] | None = None,
    durability: Durability = "full",
    clock: Clock = now_us,
    timeout_s: float = TIMEOUT_S,
    shared: str | None = None,
) -> Log:
    if url := shared or os.environ.get("RUNCARD_SHARED"):
        from ..store.shared import SharedDatabase

        return Log(SharedDatabase(ledger_path(workspace, path), url, timeout_s), redactor_for(workspace), clock)
    replica = None if path or os.environ.get("RUNCARD_LEDGER") else replica_of(workspace)
    return Log(Database(ledger_path(workspace, path), durability, timeout_s, replica), redactor_for(workspace), clock)


def replica_of(workspace: Workspace) -> Replica | None:
    """In the git folder that all of a repository's worktrees share. None outside git."""
    if (top := git.top_of(os.fsencode(workspace.root))) is None:
        return None
    return Replica(os.path.join(os.fsdecode(git.shared_folder(top)), "runcard"), workspace.id, workspace.root)


def redactor_for(workspace: Workspace) -> Redactor:
    if not mentions(read_small(workspace.project_file), b"redact"):
        return Redactor()
    from ..core.contract.parse import read_contract

    return Redactor(read_contract(workspace.project_file).redact)
