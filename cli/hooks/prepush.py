"""Git's pre-push hook, which requires `passed --for` of the tip of each pushed ref."""

from collections.abc import Iterator
from typing import NamedTuple

from runcard.ledger.runs.commit_standing import passed_for
from runcard.ledger.store.log import Log
from runcard.ledger.workspace import commits, git
from runcard.ledger.workspace.locate import Workspace


class _Update(NamedTuple):
    """One line of what git sends to the hook."""

    local_ref: str
    local_object: str
    remote_ref: str
    remote_object: str


def refusals(log: Log, workspace: Workspace, stdin: str) -> Iterator[str]:
    """Deletions, notes and tags of other things than commits go through.

    A commit that a remote already has needs no PASS. It is refused only on a branch, and if the answer is "no".
    """
    updates = _parse_updates(stdin)
    pushed = [update for update in updates if _may_push_code(update)]
    tips = _commits_of(workspace, [update.local_object for update in pushed])
    remote_tips = _commits_of(workspace, [update.remote_object for update in updates])
    known_remote_tips = [tip for tip in remote_tips if tip]
    for update, tip in zip(pushed, tips, strict=True):
        if tip is None:
            continue
        is_new = git.ask(workspace.root, "rev-list", "-n1", tip, "--not", "--remotes", *known_remote_tips) != b""
        is_branch = update.remote_ref.startswith("refs/heads/")
        if not is_new and not is_branch:
            continue
        answer = passed_for(log, workspace, tip)
        has_passed = bool(answer)
        if answer.holds == "no" or (is_new and not has_passed):
            reason = answer.reason.replace(tip, tip[:8])
            yield f"runcard refuses to push {update.remote_ref}. {reason}"


def _parse_updates(stdin: str) -> list[_Update]:
    updates = []
    for line in stdin.splitlines():
        fields = line.rsplit(" ", 3)  # From the right, since the local ref is as typed and may hold spaces.
        if len(fields) == 4:
            updates.append(_Update(*fields))
    return updates


def _may_push_code(update: _Update) -> bool:
    is_deletion = not update.local_object.strip("0")
    return not is_deletion and not update.remote_ref.startswith("refs/notes/")


def _commits_of(workspace: Workspace, objects: list[str]) -> list[str | None]:
    return commits.objects(workspace, [f"{name}^{{commit}}" for name in objects])
