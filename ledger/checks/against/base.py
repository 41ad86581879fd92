"""Which commit or moment a change is compared with."""

from msgspec import Struct

from ...base.errors import BadInput
from ...store.log import Log
from ...workspace import commits, git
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
    return Base(fork, name)


def _base_of_own_branch(workspace: Workspace, head: str, name: str) -> Base:
    """A branch never differs from itself, so what it has committed is compared with its upstream."""
    upstream = (git.ask(workspace.root, "rev-parse", "--abbrev-ref", "@{upstream}") or b"").decode().strip()
    fork = commits.merge_base(workspace, "@{upstream}") if upstream else None
    if fork:
        return Base(fork, upstream)
    return Base(head, name, is_own_branch=True)
