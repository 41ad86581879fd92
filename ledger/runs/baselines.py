"""What a run protects, whatever the project's file says today, and what those files are compared with."""

from contextlib import suppress

from msgspec.structs import replace

from ..base.errors import BadInput
from ..core.contract.model import Contract
from ..core.events import RunStarted
from ..core.paths import literally, matches
from ..core.rules.state import NO_CONTRACT, Drift
from ..testsource import kind_of
from ..workspace import git
from ..workspace.locate import Workspace
from ..workspace.scan import Scan
from .contracts import commit_of, load_from_commit


def _committed(workspace: Workspace, contract: Contract | None, path: str | None) -> Contract:
    """The contract of the commit that it was read from, or else that of HEAD."""
    if contract and commit_of(path):
        return contract
    with suppress(BadInput):
        if git.top_of(workspace.root.encode(errors="surrogateescape")):
            return load_from_commit(workspace, "HEAD")[0]
    return NO_CONTRACT


def protected_baseline(workspace: Workspace, seen: Scan, contract: Contract | None, path: str | None) -> Drift:
    """The commit's state of each file that it protects, and that differs here."""
    terms, revision = _committed(workspace, contract, path), commit_of(path)
    if not terms.protect:
        return {}
    from ..workspace import commits

    def differing(commit: str) -> Drift:
        found = commits.differences(workspace, commit, seen.snapshot.artifacts())
        return {p: state for p, state in found.items() if matches(terms.protect, p) and not matches(terms.ignore, p)}

    changed = differing(revision or "HEAD")
    if changed and revision and (fork := commits.merge_base(workspace, revision)) not in (None, revision):
        # A file that only the base branch has changed since is not this branch's doing.
        changed = {path: state for path, state in differing(fork or revision).items() if path in changed}
    return changed


def with_protection(event: RunStarted, workspace: Workspace, seen: Scan, *, by_owner: bool) -> RunStarted:
    """Adds the commit's `protect`, which only the owner can leave behind, and the tests behind protected links."""
    terms = NO_CONTRACT if by_owner else _committed(workspace, event.contract, event.contract_path)
    protect = (*event.protect, *terms.protect)
    links = seen.snapshot.behind_links((*(event.contract or NO_CONTRACT).protect, *protect), workspace.root)
    tests = (literally(path) for paths in links.values() for path in paths if kind_of(path) in ("test", "setup"))
    ignore = terms.ignore if terms.protect else None
    return replace(event, protect=tuple(dict.fromkeys((*protect, *tests))), committed_ignore=ignore)
