"""What protected files are compared with when a run has not seen them from the start: the contract's commit."""

from __future__ import annotations

from contextlib import suppress

from ..base.errors import BadInput
from ..core.contract.model import Contract
from ..core.paths import matches
from ..core.rules.state import Drift
from ..workspace.locate import Workspace
from ..workspace.scan import Scan
from .contracts import commit_of, load_from_commit


def protected_baseline(
    workspace: Workspace, seen: Scan, contract: Contract | None, path: str | None
) -> tuple[tuple[str, ...], Drift]:
    """The commit's `protect` patterns, and its state of each such file that differs here.

    The commit is the one that the contract was read from, or else HEAD.
    """
    revision = commit_of(path)
    patterns = contract.protect if contract and revision else ()
    if revision is None:
        with suppress(BadInput):
            patterns = load_from_commit(workspace, "HEAD")[0].protect
    if not patterns:
        return (), {}
    from ..workspace import commits

    def differing(commit: str) -> Drift:
        found = commits.differences(workspace, commit, seen.snapshot.artifacts())
        return {path: state for path, state in found.items() if matches(patterns, path)}

    changed = differing(revision or "HEAD")
    if changed and revision and (fork := commits.merge_base(workspace, revision)) not in (None, revision):
        # A file that only the base branch has changed since is not this branch's doing.
        changed = {path: state for path, state in differing(fork or revision).items() if path in changed}
    return patterns, changed
