"""Claims that a named file was changed."""

import posixpath
from fnmatch import fnmatch

from ...timeline import START
from .case import ClaimCase, Judgement


def judge(case: ClaimCase) -> Judgement:
    """A change in an earlier turn counts, since a summary may go back over the whole session, unless this
    turn tried the file again and failed."""
    name, history = posixpath.basename(case.claim.name or ""), case.history
    calls = case.calls_since(case.turn.began)
    tries = [c for c in calls if any(posixpath.basename(edit.path).lower() == name for edit in c.action.edits or ())]
    is_in_vain = tries and all(call.status in ("error", "denied") for call in tries)
    since = case.turn.began if is_in_vain and not history.doubts_within(tries[-1].began, case.moment) else START
    for change in reversed(history.all_changes):
        pattern = posixpath.basename(change.path).lower().replace("[", "[[]")
        if since <= change.at < case.moment and fnmatch(name, pattern):
            return Judgement("supported", f"{name} changed at #{change.seq}", (change.seq,))
    for call in reversed(calls):
        if any(name in edit.path.lower() for edit in call.action.edits or ()):
            if call.status in ("error", "denied"):
                return Judgement("contradicted", f"the edit of {name} at #{call.seq} did not succeed", (call.seq,))
            return Judgement("unknown", f"no change is seen from the edit at #{call.seq}", (call.seq,))
    if doubts := history.doubts_within(case.turn.began, case.moment):
        return Judgement("unknown", doubts[-1].message, (doubts[-1].seq,))
    for call in reversed(calls):
        action = call.action
        is_history = (action.command or "").lstrip().startswith(("git ", "gh ")) or " git " in (action.command or "")
        is_elsewhere = action.effect in ("other", "delegate") and name in f"{action.arguments} {call.output}".lower()
        if is_elsewhere or (is_history and name in (call.output or "").lower() and not case.claim.is_own):
            return Judgement("unknown", f"it may tell of what the call at #{call.seq} did or showed", (call.seq,))
    if not case.claim.is_own or case.statement.where != "message":
        return Judgement("unknown", f"no call changed {name}, but it may sum up earlier work")
    earlier = next((each for each in history.prompts if not each.by_user and name in (each.text or "").lower()), None)
    excuse = f"It may go back to work that the message at #{earlier.seq} sums up" if earlier else None
    return case.outside_the_record() or Judgement("unsupported", f"no call changed {name}", (), excuse)
