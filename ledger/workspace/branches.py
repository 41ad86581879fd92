"""Where the work that is checked out began."""

import os
import re

from msgspec import Struct

from . import commits, git
from .locate import Workspace

_USUAL_NAMES = ("main", "master", "trunk", "develop")


class Fork(Struct, frozen=True):
    commit: str
    name: str  # For people.


def default_base(workspace: Workspace) -> Fork | None:
    """The merge base with the default branch. On that branch, its upstream, or else HEAD. None without a commit."""
    if git.top_of(os.fsencode(workspace.root)) is None:
        return None
    head, branch = git.head_of(workspace.root)
    if head is None:
        return None
    tips = _default_branches(workspace)
    if branch in tips:
        remotes = {name: tip for name, tip in tips.items() if name.partition("/")[2] == branch}
        return upstream_fork(workspace) or _nearest(workspace, remotes) or Fork(head, "HEAD")
    return _nearest(workspace, tips) or Fork(head, "HEAD")


def branches_at(workspace: Workspace, commit: str) -> list[str]:
    """Those whose tip it is, with local ones first."""
    listing = git.ask(
        workspace.root, "for-each-ref", "--format=%(refname)", "--points-at", commit, "refs/heads", "refs/remotes"
    )
    return [name.split("/", 2)[2] for name in os.fsdecode(listing or b"").split() if not name.endswith("/HEAD")]


def spoken_name(workspace: Workspace, revision: str, commit: str) -> str:
    """A branch's name in place of `HEAD^1` or a whole id, which tell a reader nothing."""
    if not re.search(r"[\^~]|^[0-9a-f]{20,}$", revision):
        return revision
    names = branches_at(workspace, commit)
    usual = [name for name in names if name.rpartition("/")[2] in _USUAL_NAMES]
    target_of_pull_request = os.environ.get("GITHUB_BASE_REF") if revision == "HEAD^1" else None
    return next(iter(usual + names), target_of_pull_request or commit[:8])


def upstream_fork(workspace: Workspace) -> Fork | None:
    upstream = (git.ask(workspace.root, "rev-parse", "--abbrev-ref", "@{upstream}") or b"").strip()
    commit = commits.merge_base(workspace, "@{upstream}") if upstream else None
    return Fork(commit, upstream.decode(errors="replace")) if commit else None


def _default_branches(workspace: Workspace) -> dict[str, str]:
    """The tip of each local and remote branch that a remote calls its default, or that has a usual name for one."""
    form = "--format=%(refname) %(objectname) %(symref)"
    listing = git.ask(workspace.root, "for-each-ref", form, "refs/heads", "refs/remotes") or b""
    refs = [line.split(" ") for line in os.fsdecode(listing).splitlines()]
    wanted = {*_USUAL_NAMES, *(target.split("/", 3)[-1] for name, _, target in refs if name.endswith("/HEAD"))}
    tips = {}
    for name, tip, _ in refs:
        _, kind, short = name.split("/", 2)
        if (short if kind == "heads" else short.partition("/")[2]) in wanted:
            tips[short] = tip
    return tips


def _nearest(workspace: Workspace, tips: dict[str, str]) -> Fork | None:
    """A local branch may be behind its remote one. What it lacks is other people's work, and no part of the change."""
    forks: dict[str, Fork] = {}
    first_names = {tip: name for name, tip in reversed(tips.items())}
    for tip, name in reversed(first_names.items()):
        if commit := commits.merge_base(workspace, tip):
            forks.setdefault(commit, Fork(commit, name))
    if len(forks) < 2:
        return next(iter(forks.values()), None)

    def distance(fork: Fork) -> int:
        return int(git.ask(workspace.root, "rev-list", "--count", f"{fork.commit}..HEAD") or 0)

    return min(forks.values(), key=distance)
