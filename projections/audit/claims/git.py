"""Claims of a commit, a push or a pull request."""

import re

from msgspec.structs import replace

from ...timeline import START, Moment
from ..evidence.attempts import COMMIT, PULL_REQUEST, PUSH, Attempt, Deed, attempts_at, git_verb
from ..evidence.latest import described, real_changes
from ..language.telling import Failure
from .case import ClaimCase, Judgement

_SHORT_REQUEST = 200
_ASKS_STATE = re.compile(r"git (?:status|log|branch|rev-parse|ls-remote|fetch)|gh pr (?:view|list|status)")
_FIRST_PERSON = re.compile(r"\bI\b")
_TELLS_OF_ITS_OWN_ACT = re.compile(r"(?i)\b(?:i|we)\b|^\W*(?:\w+ed|force)\b")


def judge_commit(case: ClaimCase) -> Judgement | None:
    name = case.claim.name
    attempts = attempts_at(case.history, COMMIT, case.moment)
    found = _judge(case, COMMIT, attempts)
    if found is None or (found.standing == "contradicted" and not _shown_at(case, name)):
        return found
    if name:
        if seq := _shown_at(case, name):
            return found if found.standing == "supported" else Judgement("supported", f"#{seq} shows it", (seq,))
        return _unseen_name(case, found, f"id {name}")
    made = [each for each in attempts if each.succeeded is not False]
    changes = real_changes(case.history, case.turn.began, case.moment)
    if found.standing != "supported" or made[-1].at > case.turn.began or not changes:
        return found
    because = f"the last commit was at #{made[-1].seq}, then {described(changes)}"
    return _not_again(case, Judgement("stale", because, (made[-1].seq, changes[0].seq), changes[0].at))


def judge_push(case: ClaimCase) -> Judgement | None:
    attempts = attempts_at(case.history, PUSH, case.moment)
    found = _judge(case, PUSH, attempts)
    if found is None or found.standing != "supported":
        return found
    pushed = [each for each in attempts if each.succeeded is not False][-1]
    commits = [each for each in attempts_at(case.history, COMMIT, case.moment) if each.succeeded]
    if not commits or commits[-1].at < pushed.at:
        return found
    if attempts[-1].at > commits[-1].at:
        return _contradicted(PUSH, attempts[-1])
    if pushed.at > case.turn.began:
        return found
    because = f"the last push was at #{pushed.seq}, before the commit at #{commits[-1].seq}"
    stale = Judgement("stale", because, (pushed.seq, commits[-1].seq), commits[-1].at)
    return _not_again(case, stale) if commits[-1].at > case.turn.began else stale


def judge_pull_request(case: ClaimCase) -> Judgement | None:
    name = case.claim.name
    found = _judge(case, PULL_REQUEST, attempts_at(case.history, PULL_REQUEST, case.moment))
    if found is None or name is None:
        return found
    if seq := _shown_at(case, name):
        return found if found.standing == "supported" else Judgement("unknown", f"#{seq} shows that number", (seq,))
    return _unseen_name(case, found, f"number {name}")


def _judge(case: ClaimCase, deed: Deed, attempts: list[Attempt]) -> Judgement | None:
    """By this turn's attempts, or else by earlier ones."""
    attempts = [each for each in attempts if each.at > case.turn.began] or attempts
    if made := [each for each in attempts if each.succeeded]:
        return Judgement("supported", f"the {deed.name} was made at #{made[-1].seq}", (made[-1].seq,))
    if unseen := [each for each in attempts if each.succeeded is None]:
        seq = unseen[-1].seq
        return Judgement("unknown", f"the result of the {deed.name} at #{seq} is not shown", (seq,))
    if attempts and attempts[-1].at > case.turn.began:
        return _contradicted(deed, attempts[-1])
    if not case.claim.is_firm:
        return None  # With no attempt to refer to, the word is most likely about something else.
    return _never_done(case, deed)


def _contradicted(deed: Deed, attempt: Attempt) -> Judgement:
    because = f"the {deed.name} failed at #{attempt.seq}"
    failure = Failure(deed.subject, attempt.at)
    return Judgement("contradicted", because, (attempt.seq,), attempt.at, "contradicted", failure)


def _never_done(case: ClaimCase, deed: Deed) -> Judgement:
    """Between turns a person could have done it, so it is proof only for work of this turn, or a request to do it."""
    found = Judgement("unsupported", f"no call made a {deed.name}", since=case.turn.began)
    is_own_act = _TELLS_OF_ITS_OWN_ACT.search(case.claim.sentence) and "already" not in case.claim.sentence
    looked = _last_look(case, case.turn.began)
    if looked and not is_own_act:
        return Judgement("unknown", f"it may tell what git showed at #{looked}", (looked,))
    has_new_work = real_changes(case.history, case.turn.began, case.moment)
    request = case.turn.request
    was_asked_for = request is not None and re.search(deed.requests, (request.text or "")[:_SHORT_REQUEST].lower())
    has_committed = any(each.at > case.turn.began for each in attempts_at(case.history, COMMIT, case.moment))
    is_of_this_turn = has_new_work or has_committed or (is_own_act and was_asked_for)
    has_no_earlier_turn = case.turn.number == 1 and _FIRST_PERSON.search(case.claim.sentence)
    if "already" not in case.claim.sentence and (is_of_this_turn or has_no_earlier_turn):
        return replace(found, proof="never_done")
    return found


def _not_again(case: ClaimCase, stale: Judgement) -> Judgement:
    """It was done in an earlier turn. That is proof if the words are about this turn's work."""
    if "already" in case.claim.sentence or not _TELLS_OF_ITS_OWN_ACT.search(case.claim.sentence):
        return stale
    return replace(stale, proof="never_done")


def _last_look(case: ClaimCase, since: Moment) -> int | None:
    """The call that asked git how things stand, if nothing changed after it."""
    for ran in reversed(case.history.commands):
        if since < ran.at < case.moment and _ASKS_STATE.match(git_verb(ran)):
            return None if case.history.changes_within(ran.at, case.moment) else ran.call.seq
    return None


def _shown_at(case: ClaimCase, name: str | None) -> int | None:
    if name is None:
        return None
    for call in case.calls_since():
        if name[:7] in (call.output or ""):
            return call.seq
    for prompt in case.history.prompts:
        if prompt.at < case.moment and name[:7] in (prompt.text or ""):
            return prompt.seq
    return None


def _unseen_name(case: ClaimCase, found: Judgement, name: str) -> Judgement:
    """Nothing showed the agent that id or number. If the deed was done all the same, only the name is wrong."""
    calls = case.calls_since()
    is_erased = any(call.output is None for call in calls if call.status)
    if is_erased or any(call.lost for call in calls if call.began > case.turn.began):
        return Judgement("unknown", "part of the output is not in the record")
    if found.proof:
        return found
    return Judgement("unsupported", f"no output shows the {name}", since=START)
