"""Which runs made a commit. They are found by the bytes that they wrote, so an amend loses none."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from runcard.ledger.core.events import ArtifactChanged
from runcard.ledger.workspace import commits
from runcard.ledger.workspace.repository import Member

from .branch import Commit, earlier_versions

_MOST_SCANS = 20_000  # Of each worktree, the latest.


class Write(Struct, frozen=True):
    """A recorded change to a file, from the bytes `before`."""

    at_us: int
    before: str | None
    run: str | None
    member: Member


FileWrites = dict[tuple[str, str | None], list[Write]]  # By the path, and the digest of the bytes that were written.


def makers_of(repository: Sequence[Member], branch: list[Commit]) -> dict[str, dict[str, Member]]:
    """For each commit, its runs in the order in which they wrote, and where each is recorded."""
    workspace = repository[0].workspace
    earlier = earlier_versions(workspace, branch)
    versions = {each.id: [each, *earlier.get(each.id, ())] for each in branch}
    changes = [change for each in versions.values() for version in each for change in version.changes]
    digests = commits.digests(workspace, {blob for each in changes for blob in (each.before, each.after) if blob})
    writes = _writes(repository, {change.path for change in changes})
    found = {}
    for commit, each in versions.items():
        steps = [
            write
            for change in (change for version in each for change in version.changes)
            for write in _steps(writes, change.path, digests.get(change.before or ""), digests.get(change.after or ""))
        ]
        found[commit] = {write.run: write.member for write in sorted(steps, key=lambda write: write.at_us) if write.run}
    return found


def _writes(repository: Sequence[Member], paths: set[str]) -> FileWrites:
    found: FileWrites = {}
    for member in repository:
        log, place = member.log, member.workspace.id
        seqs = log.by_kind("artifact.changed", workspace=place).rows("seq", latest_first=True, limit=_MOST_SCANS)
        for record in log.of_kind("artifact.changed", place, after=seqs[-1][0] - 1) if seqs else ():
            if isinstance(event := record.event, ArtifactChanged) and event.tree:
                run = record.run if event.check is None else None
                for change in (each for each in event.changes if each.path in paths):
                    write = Write(record.recorded_us, _digest(change.before), run, member)
                    found.setdefault((change.path, _digest(change.after)), []).append(write)
    return found


def _digest(state: str | None) -> str | None:
    return state and state.partition(":")[2]


def _steps(writes: FileWrites, path: str, start: str | None, end: str | None) -> Iterator[Write]:
    """Back from the committed bytes to the parent's. Whoever wrote some bytes first made them."""
    state, steps = end, list[Write]()
    while state != start:
        found = [each for each in writes.get((path, state), ()) if not steps or each.at_us < steps[-1].at_us]
        if state is None:  # A file is absent on every other branch too, so only the last removal counts.
            found = [each for each in found if each.before == start and each.run][-1:]
        if not found:
            break
        steps.append(min(found, key=lambda each: each.at_us))
        state = steps[-1].before
    # A chain that never reaches the parent's bytes may have run on into older work.
    yield from steps if state == start else steps[:1]
