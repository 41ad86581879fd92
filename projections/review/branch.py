"""The commits under review, what each one changed, and which runs made it."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.core.events import ArtifactChanged
from runcard.ledger.workspace import commits, git
from runcard.ledger.workspace.locate import Workspace, path_text
from runcard.ledger.workspace.worktrees import Member

_USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk", "develop")
_MOST_EARLIER = 2000
_RAW = ("--raw", "--no-abbrev", "--no-renames", "--relative", "-z")
_MOST_SCANS = 20_000  # Of each worktree, the latest.


class BlobChange(Struct, frozen=True):
    path: str
    before: str | None
    after: str | None


class Commit(Struct, frozen=True):
    id: str
    written_s: int  # Like the author and the subject, this survives a rebase.
    author: str
    subject: str
    changes: tuple[BlobChange, ...]


def base_of(workspace: Workspace, given: str | None) -> tuple[str, str]:
    """Its name, and where HEAD left it. By default, the nearest of the usual main branches that HEAD is ahead of."""
    head = commits.resolve(workspace, "HEAD")
    if given is not None:
        forks = {given: commits.merge_base(workspace, commits.resolve(workspace, given))}
    else:
        known = zip(_USUAL_BASES, commits.objects(workspace, list(_USUAL_BASES)), strict=True)
        tips = {tip: name for name, tip in reversed(list(known)) if tip}
        forks = {name: commits.merge_base(workspace, tip) for tip, name in tips.items()}
    found = [(name, fork) for name, fork in forks.items() if fork]
    if not found:
        remedy = "Name one with --base, or in a shallow clone run `git fetch --unshallow`."
        raise BadInput(f"HEAD shares no history with {given or 'a main branch'}. {remedy}")
    ahead = [each for each in found if each[1] != head] or found
    if len({fork for _, fork in ahead}) == 1:
        return ahead[-1]
    return min(ahead, key=lambda each: int(git.ask(workspace.root, "rev-list", "--count", f"{each[1]}..HEAD") or 0))


def commits_since(workspace: Workspace, base: str) -> list[Commit]:
    """The oldest first."""
    return _log(workspace, "--reverse", "--topo-order", *_RAW, f"{base}..HEAD")


def _earlier_versions(workspace: Workspace, branch: list[Commit]) -> dict[str, list[Commit]]:
    """What each commit was before a rebase or a cherry-pick, for as long as a reflog remembers."""
    now = {(each.written_s, each.author, each.subject): each.id for each in branch}
    remembered = _log(workspace, "--reflog", "--no-walk", f"--max-count={_MOST_EARLIER}") if branch else []
    own = {each.id for each in branch}
    ids = [e.id for e in remembered if (e.written_s, e.author, e.subject) in now and e.id not in own]
    found: dict[str, list[Commit]] = {}
    for each in _log(workspace, "--no-walk", *_RAW, *ids[:500]) if ids else ():
        found.setdefault(now[each.written_s, each.author, each.subject], []).append(each)
    return found


def changes_since(workspace: Workspace, base: str) -> tuple[BlobChange, ...]:
    return _changes(git.ask(workspace.root, "diff-tree", "-r", *_RAW, base, "HEAD") or b"")


def _log(workspace: Workspace, *arguments: str) -> list[Commit]:
    form = "--format=%x00%x00%x01%H%x00%at%x00%ae%x00%s%x00"
    answer = git.ask(workspace.root, "log", "--no-show-signature", "--no-color", form, *arguments, "--") or b""
    entries = (entry.split(b"\0", 4) for entry in answer.split(b"\0\0\x01")[1:])
    return [
        Commit(name.decode(), int(at or 0), path_text(author), subject.decode(errors="replace"), _changes(raw))
        for name, at, author, subject, raw in entries
    ]


def _changes(raw: bytes) -> tuple[BlobChange, ...]:
    fields = raw.lstrip(b"\0\n").split(b"\0")
    headers = ((head.decode().split(), path) for head, path in zip(fields[::2], fields[1::2], strict=False) if head)
    return tuple(
        BlobChange(path_text(path), before if before.strip("0") else None, after if after.strip("0") else None)
        for (old_mode, new_mode, before, after, _), path in headers
        if "160000" not in (old_mode[1:], new_mode)
    )


class Write(Struct, frozen=True):
    """A recorded change to a file, from the bytes `before`."""

    at_us: int
    before: str | None
    run: str | None
    member: Member


FileWrites = dict[tuple[str, str | None], list[Write]]  # By the path, and the digest of the bytes that were written.


def makers_of(repository: Sequence[Member], branch: list[Commit]) -> dict[str, dict[str, Member]]:
    """For each commit, its runs in the order in which they wrote, and where each is recorded.

    They are found by the bytes that they wrote, so an amend loses none.
    """
    workspace = repository[0].workspace
    earlier = _earlier_versions(workspace, branch)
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
