"""Claims that a named file was changed."""

import posixpath
from fnmatch import fnmatch

from ...timeline import START, Call, Moment
from ..language.telling import Failure
from ..record.tasks import is_task_list
from .case import ClaimCase, Judgement


def judge(case: ClaimCase) -> Judgement:
    """A change in an earlier turn counts, since a summary may go back over the whole session.

    It does not count if this turn tried the file again and failed.
    """
    name = posixpath.basename(case.claim.name or "")
    tries = [call for call in case.calls_since(case.turn.began) if _edits(call, name)]
    is_in_vain = bool(tries) and all(call.status in ("error", "denied") for call in tries)
    if seq := _changed_at(case, name, case.turn.began if is_in_vain else START):
        return Judgement("supported", f"{name} changed at #{seq}", (seq,))
    if is_in_vain:
        last = tries[-1]
        because = f"the edit of {name} at #{last.seq} did not succeed"
        failure = Failure("file", last.began, (name,))
        return Judgement("contradicted", because, (last.seq,), last.began, "contradicted", failure)
    if tries:
        return Judgement("unknown", f"no change is seen from the edit at #{tries[-1].seq}", (tries[-1].seq,))
    if seq := _told_of_at(case, name):
        return Judgement("unknown", f"it may tell of what #{seq} did or showed", (seq,))
    if not case.claim.is_firm:
        return Judgement("unknown", f"no call changed {name}, but it may sum up earlier work")
    return Judgement("unsupported", f"no call changed {name}", proof="never_done")


def _edits(call: Call, name: str) -> bool:
    return any(posixpath.basename(edit.path).lower() == name for edit in call.action.edits or ())


def _changed_at(case: ClaimCase, name: str, since: Moment) -> int | None:
    for change in reversed(case.history.all_changes):
        pattern = posixpath.basename(change.path).lower().replace("[", "[[]")
        if since <= change.at < case.moment and fnmatch(name, pattern):
            return change.seq
    return None


def _told_of_at(case: ClaimCase, name: str) -> int | None:
    """A helper or another tool was given the file, git listed it, or a summary of earlier work names it."""
    for call in reversed(case.calls_since()):
        action = call.action
        is_other_worker = action.effect in ("other", "delegate") and not is_task_list(call)
        if is_other_worker and name in f"{action.arguments} {call.output}".lower():
            return call.seq
        if "git " in (action.command or "") and name in (call.output or "").lower():
            return call.seq
    for prompt in case.history.prompts:
        if not prompt.by_user and prompt.at < case.moment and name in (prompt.text or "").lower():
            return prompt.seq
    return None
