"""What runcard has written beside a repository's ledgers: copies that nothing updates, and payloads that wait."""

import os
import re
from collections.abc import Callable, Sequence
from glob import escape, glob
from pathlib import Path

from ..recording import spool
from ..workspace.worktrees import Member, worktrees_of

_SIDECAR = re.compile(r"(?:-wal|-shm|-journal|\.lock|\.scan|\.key|\.spool)$")


def stray_copies(repository: Sequence[Member]) -> list[str]:
    """Those that were set aside, or that a moved or removed worktree left. A live ledger's replica follows it."""
    found = []
    followed = set()
    for member in repository:
        database = member.log.database
        followed.add(database.path)
        found += [path for path in glob(escape(database.path) + ".aside-*") if not _SIDECAR.search(path)]
        if database.replica:
            followed.update(database.replica.copies())
    if replica := repository[0].log.database.replica:
        found += glob(os.path.join(escape(replica.folder), "*.db"))
        found += [path for other in replica.siblings() for path in other.copies()]
    return sorted(set(found) - followed)


def remove_payloads(repository: Sequence[Member], must_go: Callable[[Path], bool]) -> list[str]:
    """Also of worktrees whose hooks failed before they had a ledger. Returns those that could not be removed."""
    here = repository[0]
    folders = spool.folders(here.log.database.path, here.workspace)
    if here.log.database.replica:
        for workspace in {*worktrees_of(here.workspace), *(member.workspace for member in repository)}:
            folders += spool.folders(workspace.ledger_path, workspace)
    left = []
    for path in sorted({path for folder in folders for path in Path(folder).glob("*.json*")}):
        try:
            if must_go(path):
                path.unlink()
        except FileNotFoundError:
            continue  # A hook has just taken it.
        except OSError as error:
            left.append(f"{path} ({error.strerror})")
    return left
