"""What a run protects, whatever the project's file says today, and what those files are compared with."""

from contextlib import suppress

from msgspec.structs import replace

from ..base.errors import BadInput
from ..core.contract.model import Contract
from ..core.events import RunStarted
from ..core.paths import literally, matches
from ..core.rules.state import NO_CONTRACT, Drift
from ..store.log import Log
from ..testsource import kind_of
from ..workspace import commits
from ..workspace.branches import default_base
from ..workspace.locate import Workspace
from ..workspace.scan import Scan
from .contracts import commit_of, load_from_commit


def _committed(workspace: Workspace, contract: Contract | None, path: str | None) -> list[tuple[Contract, str]]:
    """The contracts that bind a run, with their commits: the one that it was read from, or the base's and HEAD's."""
    commit = commit_of(path)
    if contract and commit:
        return [(contract, commit)]
    base = default_base(workspace)
    if base is None:
        return []
    found = []
    for revision in (base.commit, "HEAD"):
        with suppress(BadInput):
            terms, _ = load_from_commit(workspace, revision)
            if terms.protect:
                found.append((terms, revision))
    return found


def protected_baseline(
    log: Log, workspace: Workspace, seen: Scan, contract: Contract | None, path: str | None
) -> Drift:
    """The state that each protected file had in the commit that protects it, where that differs here."""
    baseline: Drift = {}
    for terms, revision in _committed(workspace, contract, path):
        changed = _differing(log, workspace, seen, terms, revision)
        if changed and commit_of(path) and (fork := commits.merge_base(workspace, revision)) not in (None, revision):
            # A file that only the base branch has changed since is not this branch's doing.
            since_fork = _differing(log, workspace, seen, terms, fork or revision)
            changed = {path: state for path, state in since_fork.items() if path in changed}
        baseline = changed | baseline
    return baseline


def _differing(log: Log, workspace: Workspace, seen: Scan, terms: Contract, commit: str) -> Drift:
    if not terms.protect:
        return {}
    found = commits.differences(log, workspace, commit, seen.snapshot.artifacts())
    protected = [path for path in found if matches(terms.protect, path) and not matches(terms.ignore, path)]
    as_recorded = commits.states_at(log, workspace, commit, protected)
    return {path: as_recorded.get(path, found[path]) for path in protected}


def with_protection(event: RunStarted, workspace: Workspace, seen: Scan, *, by_owner: bool) -> RunStarted:
    """Adds the base's `protect`, which only the owner can leave behind, and the tests behind protected links."""
    protect = list(event.protect)
    ignore = None
    if not by_owner:
        for terms, _ in _committed(workspace, event.contract, event.contract_path):
            protect += terms.protect
            if terms.protect and ignore is None:
                ignore = terms.ignore
    all_patterns = (*(event.contract or NO_CONTRACT).protect, *protect)
    for behind in seen.snapshot.behind_links(all_patterns, workspace.root).values():
        protect += [literally(path) for path in behind if kind_of(path) in ("test", "setup")]
    return replace(event, protect=tuple(dict.fromkeys(protect)), committed_ignore=ignore)
