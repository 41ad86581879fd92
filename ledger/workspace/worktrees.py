"""A repository's history is the ledgers of all its worktrees, including those that have been removed."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from msgspec import Struct

from ..base.errors import LedgerError
from ..base.files import read_small
from ..store.database import Database
from ..store.log import Log
from ..store.replica import Replica
from . import git
from .locate import Workspace
from .opening import redactor_for, replica_of


class Member(Struct, frozen=True):
    workspace: Workspace
    log: Log


@contextmanager
def members(log: Log, workspace: Workspace, damaged: list[str] | None = None) -> Iterator[list[Member]]:
    """This one first. A ledger that was named by its path stands alone. Those that will not open go in `damaged`."""
    found = [Member(workspace, log)]
    if log.database.replica is None:
        yield found
        return
    with ExitStack() as stack:
        for other, path in _others(workspace, log.database.replica.folder).items():
            replica = replica_of(other) if path == other.ledger_path else None
            try:
                database = stack.enter_context(closing(Database(path, replica=replica)))
                opened = Log(database, redactor_for(other), log.clock)
                if opened.head():
                    found.append(Member(other, opened))
            except LedgerError:
                if damaged is not None:
                    damaged.append(path)
        yield found


def _others(workspace: Workspace, replicas: str) -> dict[Workspace, str]:
    """Where each one's events are. A worktree's own ledger is never behind its replica, and may have none."""
    paths = {}
    for note in sorted(Path(replicas).glob("*.path")):
        root = os.fsdecode(read_small(str(note)))
        paths[Workspace(root)] = Replica(replicas, note.stem, root).furthest()
    for each in worktrees_of(workspace):
        if os.path.exists(each.ledger_path):
            paths[each] = each.ledger_path
    paths.pop(workspace, None)
    return paths


def worktrees_of(workspace: Workspace) -> list[Workspace]:
    """The same folder in each of the repository's present worktrees."""
    top = git.top_of(os.fsencode(workspace.root)) or b""
    shared = Path(os.fsdecode(git.shared_folder(top)))
    links = [note.parent / os.fsdecode(read_small(str(note)).strip()) for note in shared.glob("worktrees/*/gitdir")]
    folder = os.path.relpath(workspace.root, os.fsdecode(top))
    return [Workspace(os.path.realpath(link.parent / folder)) for link in (shared, *links) if link.name == ".git"]
