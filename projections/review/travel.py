"""Sends a branch's evidence to a git remote, and fetches it from one.

A ref is `refs/runcard/SENDER/BRANCH-COMMIT`, in digests. Each sender has its own, so pushes never collide. It is found
by the branch's name or by its first commit, so it outlasts a rename, a squash or an amend.
"""

import os
from collections.abc import Callable, Sequence

import msgspec
from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import moment
from runcard.ledger.core.events import RUNTIME, WHOLE_LEDGER, EvidencePushed
from runcard.ledger.custody.withdrawal import withdraw_erased
from runcard.ledger.store.codec import Draft
from runcard.ledger.workspace import commits, git
from runcard.ledger.workspace.locate import Workspace
from runcard.ledger.workspace.remotes import LARGEST_FILE, PREFIX, remote
from runcard.ledger.workspace.worktrees import Member

from . import gather
from .branch import Commit, commits_since, names_of_head
from .evidence import Evidence, evidence_of, mark_of, with_evidence, without_prompts, without_text
from .model import Review

_MOST_REPORTS = 10


class Sent(Struct, frozen=True, kw_only=True):
    remote: str
    ref: str
    head: str
    commits: int
    sessions: int
    with_text: bool


def send(repository: Sequence[Member], name: str, base: str | None, *, with_text: bool) -> Sent:
    workspace, log = repository[0].workspace, repository[0].log
    review = gather.review(repository, base, prompts=with_text)
    if not review.commits:
        raise BadInput(f"There is nothing to send: HEAD has no commit that {review.base_name} lacks. Give --base.")
    branch = commits_since(workspace, review.base)
    author = os.fsdecode(git.ask(workspace.root, "config", "user.name") or b"").strip()
    evidence = evidence_of(review, branch, author=author, pushed_at=moment(log.clock()), tree=_trees(workspace)[0])
    if not with_text:
        evidence = without_text(evidence)
    log.learn_erasures()
    data = msgspec.json.encode(log.redactor.value(msgspec.to_builtins(evidence)))
    if len(data) > LARGEST_FILE:
        raise BadInput(f"The evidence is over {LARGEST_FILE >> 20} MB. Give a nearer --base, or leave out --with-text.")

    of_this_branch = f"{PREFIX}{log.key.digest('sender')[:16]}/{mark_of(review.branch or review.head)}-"
    ref = of_this_branch + _birth_of(branch[0])
    runs = dict.fromkeys(filter(None, [review.run, *(session.run for session in review.sessions)]))
    try:
        with remote(workspace.root, name) as there:
            outdated = [each for each in there.refs() if each.startswith(of_this_branch) and each != ref]
            # Recorded first, so that an erasure knows of it even if this is cut short.
            pushed = EvidencePushed(remote=name, ref=ref, runs=tuple(runs), with_text=with_text)
            log.append([Draft(pushed, None, WHOLE_LEDGER, RUNTIME, None, log.clock())])
            there.write(ref, data)
            there.delete(outdated)
    except BadInput as error:
        raise BadInput(f"The evidence was not sent to {name}: {error}. Check that `git push {name}` works.") from None
    withdraw_erased(repository)  # Whatever an erasure could not reach at the time.
    return Sent(
        remote=name, ref=ref, head=review.head, commits=len(branch), sessions=len(review.sessions), with_text=with_text
    )


def with_reports(
    review: Review, workspace: Workspace, name: str, warn: Callable[[str], object], *, prompts: bool
) -> Review:
    """What is fetched is only ever read as data. Whatever is too large or malformed is left out, with a warning."""
    branch = commits_since(workspace, review.base)
    wanted = {*map(_birth_of, branch), *map(mark_of, names_of_head(workspace))}
    trees = _trees(workspace)
    with remote(workspace.root, name) as there:
        try:
            refs = there.refs()
        except BadInput as error:
            raise BadInput(f"No evidence could be fetched: {error}. Name a remote that `git fetch` reaches.") from None
        chosen = [ref for ref in sorted(refs) if not wanted.isdisjoint(ref.rpartition("/")[2].split("-"))]
        if len(chosen) > _MOST_REPORTS:
            warn(f"Only {_MOST_REPORTS} of {len(chosen):,} reports on this branch are read.")
        for ref in chosen[:_MOST_REPORTS]:
            try:
                evidence = msgspec.json.decode(there.read(ref, refs[ref]), type=Evidence)
            except (BadInput, ValueError, RecursionError) as error:
                warn(f"The evidence at {ref} is left out: {error}.")
            else:
                review = with_evidence(review, branch, trees, evidence if prompts else without_prompts(evidence))
    if not review.reports:
        warn("That remote has no evidence about these commits. Their author sends it with `runcard push REMOTE`.")
    return gather.concluded(review)


def _birth_of(commit: Commit) -> str:
    return mark_of(commit.written_s, commit.author)


def _trees(workspace: Workspace) -> list[str]:
    """Of the head. In CI that is a merge, whose second parent is what the author had."""
    return [tree for tree in commits.objects(workspace, ["HEAD^{tree}", "HEAD^2^{tree}"]) if tree]
