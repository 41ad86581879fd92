"""Which runs made a commit. They are found by the bytes that they wrote, so an amend loses none."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from runcard.ledger.core.events import ArtifactChanged, Recorded
from runcard.ledger.store.key import is_keyed
from runcard.ledger.workspace import commits
from runcard.ledger.workspace.worktrees import Member

from ..forensics.origins import author_of
from .branch import BlobChange, Commit, earlier_versions

_MOST_SCANS = 20_000  # Of each workspace, the latest.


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
    changes: dict[str, list[BlobChange]] = {}
    for commit in branch:
        versions = [commit, *earlier.get(commit.id, ())]
        changes[commit.id] = [change for version in versions for change in version.changes]
    every_change = [change for of_commit in changes.values() for change in of_commit]
    digests = commits.digests(workspace, {blob for each in every_change for blob in (each.before, each.after) if blob})
    writes = _writes(repository, {change.path for change in every_change})

    if recorded := {digest for _, digest in writes if digest and is_keyed(digest)}:
        keyed = {blob: repository[0].log.key.in_place_of(digest) for blob, digest in digests.items()}
        digests |= {blob: digest for blob, digest in keyed.items() if digest in recorded}

    found = {}
    for commit_id, of_commit in changes.items():
        steps: list[Write] = []
        for change in of_commit:
            steps += _steps(writes, change.path, digests.get(change.before or ""), digests.get(change.after or ""))
        steps.sort(key=lambda write: write.at_us)
        found[commit_id] = {write.run: write.member for write in steps if write.run}
    return found


def _writes(repository: Sequence[Member], paths: set[str]) -> FileWrites:
    found: FileWrites = {}
    for member in repository:
        for record in _scans_of(member):
            event = record.event
            if not isinstance(event, ArtifactChanged) or not event.tree:
                continue
            for change in event.changes:
                if change.path in paths:
                    at_us = record.occurred_us or record.recorded_us
                    write = Write(at_us, _digest(change.before), author_of(record), member)
                    found.setdefault((change.path, _digest(change.after)), []).append(write)
    return found


def _scans_of(member: Member) -> Iterator[Recorded]:
    """Those of its worktree, and those that came with runs from a bundle."""
    log = member.log
    for place in (member.workspace.id, *log.by_kind("run.copied").distinct("workspace")):
        seqs = log.by_kind("artifact.changed", workspace=place).rows("seq", latest_first=True, limit=_MOST_SCANS)
        if seqs:
            yield from log.of_kind("artifact.changed", place, after=seqs[-1][0] - 1)


def _digest(state: str | None) -> str | None:
    return state and state.partition(":")[2]


def _steps(writes: FileWrites, path: str, start: str | None, end: str | None) -> list[Write]:
    """Back from the committed bytes to the parent's. Whoever wrote some bytes first made them."""
    state = end
    steps: list[Write] = []
    while state != start:
        found = [each for each in writes.get((path, state), ()) if not steps or each.at_us < steps[-1].at_us]
        if state is None:  # A file is absent on every other branch too, so only the last removal counts.
            found = [each for each in found if each.before == start and each.run][-1:]
        if not found:
            break
        steps.append(min(found, key=lambda each: (each.at_us, each.run is None)))
        state = steps[-1].before
    # A chain that never reaches the parent's bytes may have run on into older work.
    return steps if state == start else steps[:1]
