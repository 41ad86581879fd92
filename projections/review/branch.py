"""The commits under review, and what each one changed."""

from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.workspace import commits, git
from runcard.ledger.workspace.locate import Workspace, path_text

_USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk", "develop")
_MOST_EARLIER = 2000
_RAW = ("--raw", "--no-abbrev", "--no-renames", "--relative", "-z")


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


def earlier_versions(workspace: Workspace, branch: list[Commit]) -> dict[str, list[Commit]]:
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
