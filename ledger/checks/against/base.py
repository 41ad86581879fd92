"""Which commit or moment a change is compared with."""

from msgspec import Struct

from ...base.errors import BadInput
from ...runs.contracts import load_from_commit
from ...runs.journal import Journal
from ...store.log import Log
from ...workspace import branches, commits, git
from ...workspace.locate import Workspace


class Base(Struct, frozen=True):
    id: str  # A commit, or @SEQ.
    name: str  # For people.
    is_own_branch: bool = False  # The branch that was named is checked out and has no upstream, so the base is HEAD.

    @property
    def seq(self) -> int | None:
        return int(self.id[1:]) if self.id.startswith("@") else None


def named_base(log: Log, workspace: Workspace, name: str) -> Base:
    if name.startswith("@") and name[1:].isdecimal():
        seq = int(name[1:])
        if seq > log.head() or log.latest(["artifact.changed"], workspace.id, until=seq) is None:
            raise BadInput(f"No files were recorded here at #{seq}. `runcard log` shows the events.")
        return Base(name, name)
    commit = commits.resolve(workspace, name)
    _, branch = git.head_of(workspace.root)
    if branch and name in (branch, f"refs/heads/{branch}"):
        return _base_of_own_branch(workspace, commit, name)
    fork = commits.merge_base(workspace, commit)
    if fork is None:
        remedy = "In a shallow clone, run `git fetch --unshallow` first."
        raise BadInput(f"HEAD shares no history with {name} ({commit[:8]}), so it has no base there. {remedy}")
    return Base(fork, branches.spoken_name(workspace, name, commit))


def _base_of_own_branch(workspace: Workspace, head: str, name: str) -> Base:
    """A branch never differs from itself, so what it has committed is compared with its upstream."""
    fork = branches.upstream_fork(workspace)
    return Base(fork.commit, fork.name) if fork else Base(head, name, is_own_branch=True)


def usual_base(journal: Journal) -> Base | None:
    """What a check compares with unasked. None if the contract turns that off, or nothing has been checked yet."""
    workspace, is_wanted = journal.workspace, journal.state().contract.against
    if workspace is None:
        return None
    if fork := branches.default_base(workspace):
        return Base(fork.commit, fork.name) if is_wanted or _compares(workspace, fork.commit) else None
    first_check = journal.log.by_kind("check.started", workspace=workspace.id, run=journal.run).first()
    return Base(f"@{first_check}", f"@{first_check}") if first_check and is_wanted else None


def _compares(workspace: Workspace, commit: str) -> bool:
    """A change cannot turn off its own comparison, so `against = false` counts once the base has it."""
    try:
        return load_from_commit(workspace, commit)[0].against
    except BadInput:
        return False
