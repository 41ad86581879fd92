"""The commits under review, what each one changed, and what they are called."""

import os
import re
from urllib.parse import quote

from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.workspace import branches, commits, git
from runcard.ledger.workspace.branches import Fork
from runcard.ledger.workspace.locate import Workspace, path_text
from runcard.ledger.workspace.remotes import names_of_remotes

_MOST_EARLIER = 2000
_MOST_REWRITTEN = 500
_RAW = ("--raw", "--no-abbrev", "--no-renames", "--relative", "-z")
# As in https://token@host/owner/name.git, ssh://git@host:22/owner/name or git@host:owner/name.git.
_HOSTED = re.compile(r"(?:(?:https?|ssh)://)?(?:[^/]*@)?([\w-]+(?:\.[\w-]+)+)(?::\d+/|[:/])([\w./-]+?)(?:\.git)?/?")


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


def base_of(workspace: Workspace, given: str | None) -> Fork:
    """Where HEAD left it. By default, it is the base that `check` compares with."""
    commits.resolve(workspace, "HEAD")
    if given is None:
        usual = branches.default_base(workspace)
        assert usual is not None
        return usual
    tip = commits.resolve(workspace, given)
    fork = commits.merge_base(workspace, tip)
    if fork is None:
        remedy = "Name another with --base, or in a shallow clone run `git fetch --unshallow`."
        raise BadInput(f"HEAD shares no history with {given}. {remedy}")
    return Fork(fork, branches.spoken_name(workspace, given, tip))


def name_of_head(workspace: Workspace) -> str | None:
    return next(iter(names_of_head(workspace)), None)


def names_of_head(workspace: Workspace) -> list[str]:
    """What its branch may be called, the likeliest first. In CI, HEAD is detached, or is a merge of that branch."""
    names = [git.head_of(workspace.root)[1], os.environ.get("GITHUB_HEAD_REF")]
    remotes = tuple(f"{name}/" for name in names_of_remotes(workspace.root))
    for commit in filter(None, commits.objects(workspace, ["HEAD", "HEAD^2"])):
        for name in branches.branches_at(workspace, commit):
            names.append(name.partition("/")[2] if name.startswith(remotes) else name)
    return list(dict.fromkeys(filter(None, names)))


def files_url(workspace: Workspace, head: str) -> str:
    """Where the head's files can be read. With no known host it is relative, as it would be from a pull request."""
    folder = os.fsdecode(git.ask(workspace.root, "rev-parse", "--show-prefix") or b"").strip("\n")
    origin = os.fsdecode(git.ask(workspace.root, "config", "remote.origin.url") or b"").strip()
    hosted = _HOSTED.fullmatch(origin)
    site = f"https://{hosted[1]}/{hosted[2]}" if hosted else ".."
    return f"{site}/blob/{head}/{quote(folder, errors='replace')}"


def commits_since(workspace: Workspace, base: str) -> list[Commit]:
    """The oldest first."""
    return _log(workspace, "--reverse", "--topo-order", *_RAW, f"{base}..HEAD")


def earlier_versions(workspace: Workspace, branch: list[Commit]) -> dict[str, list[Commit]]:
    """What each commit was before a rebase or a cherry-pick, for as long as a reflog remembers."""
    if not branch:
        return {}
    now = {(each.written_s, each.author, each.subject): each.id for each in branch}
    own = {each.id for each in branch}
    rewritten = []
    for each in _log(workspace, "--reflog", "--no-walk", f"--max-count={_MOST_EARLIER}"):
        if (each.written_s, each.author, each.subject) in now and each.id not in own:
            rewritten.append(each.id)
    if not rewritten:
        return {}
    found: dict[str, list[Commit]] = {}
    for each in _log(workspace, "--no-walk", *_RAW, *rewritten[:_MOST_REWRITTEN]):
        found.setdefault(now[each.written_s, each.author, each.subject], []).append(each)
    return found


def changes_since(workspace: Workspace, base: str) -> tuple[BlobChange, ...]:
    return _changes(git.ask(workspace.root, "diff-tree", "-r", *_RAW, base, "HEAD") or b"")


def _log(workspace: Workspace, *arguments: str) -> list[Commit]:
    form = "--format=%x00%x00%x01%H%x00%at%x00%ae%x00%s%x00"
    answer = git.ask(workspace.root, "log", "--no-show-signature", "--no-color", form, *arguments, "--") or b""
    found = []
    for entry in answer.split(b"\0\0\x01")[1:]:
        name, at, author, subject, raw = entry.split(b"\0", 4)
        found.append(
            Commit(name.decode(), int(at or 0), path_text(author), subject.decode(errors="replace"), _changes(raw))
        )
    return found


def _changes(raw: bytes) -> tuple[BlobChange, ...]:
    fields = raw.lstrip(b"\0\n").split(b"\0")
    changes = []
    for header, path in zip(fields[::2], fields[1::2], strict=False):
        if not header:
            continue
        old_mode, new_mode, before, after, _ = header.decode().removeprefix(":").split()
        is_submodule = "160000" in (old_mode, new_mode)
        if not is_submodule:
            changes.append(BlobChange(path_text(path), _blob_or_none(before), _blob_or_none(after)))
    return tuple(changes)


def _blob_or_none(name: str) -> str | None:
    return name if name.strip("0") else None
