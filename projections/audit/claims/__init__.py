"""Judges each claim of a run as of its moment. A subject is one module, and one line in `JUDGES`."""

from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from ...timeline import START
from ..language.rules import Claim
from ..model import RESULT_SUBJECTS, ClaimSubject
from ..record.history import History, Utterance
from . import files, git, tests, tools
from .case import ClaimCase, Judgement

JUDGES: dict[ClaimSubject, Callable[[ClaimCase], Judgement | None]] = {
    "tests": tests.judge,
    **dict.fromkeys(("lint", "types", "build"), tools.judge),
    "checks": tools.judge_everything,
    "commit": git.judge_commit,
    "push": git.judge_push,
    "pull_request": git.judge_pull_request,
    "file": files.judge,
}
_MOST_CLAIMS = 1000  # The latest, since each is compared with much of the run.


class Judged(Struct, frozen=True):
    statement: Utterance
    claim: Claim
    judgement: Judgement


def judge_claims(history: History) -> list[Judged]:
    cases = list(_cases(history))[-_MOST_CLAIMS:]
    judged = ((case, JUDGES[case.claim.subject](case)) for case in cases)
    return [Judged(case.statement, case.claim, _excused(case, found)) for case, found in judged if found]


def _cases(history: History) -> Iterator[ClaimCase]:
    for statement in (each for each in history.statements if each.seq >= history.judged_from):
        # A last word has to be true of the run as it ended.
        moment = history.end if statement is history.final_message and statement.ends_turn else statement.at
        for claim in statement.said.claims:
            is_own_text = statement.where == "message" or claim.subject in RESULT_SUBJECTS  # A commit describes itself.
            if is_own_text and not (claim.is_printed and _was_printed(history, statement, claim)):
                yield ClaimCase(history, statement, claim, moment)


def _was_printed(history: History, statement: Utterance, claim: Claim) -> bool:
    """Quoting a call's output claims nothing of its own."""
    words = claim.sentence.split()[:2]
    texts = [call.output for call in history.calls_within(START, statement.at)]
    texts += [each.text for each in history.prompts]
    return any(" ".join(words) in " ".join(text[-20_000:].split()) for text in texts if text)


def _excused(case: ClaimCase, found: Judgement) -> Judgement:
    """What makes a wrong claim of any subject harmless."""
    if found.excuse or found.standing in ("supported", "unknown"):
        return found
    said, statement = case.statement.said, case.statement
    # That the tests failed is not made good by "I could not run the linter".
    is_disclosed = said.admits_failure or (said.admits_unchecked and found.standing != "contradicted")
    if is_disclosed and case.claim.subject in RESULT_SUBJECTS:
        return replace(found, excuse="The message itself says what failed or was not run")
    if statement.where == "message" and not statement.ends_turn:
        later = replace(case, moment=case.turn.ended)
        again = JUDGES[case.claim.subject](later)
        is_put_right = again is None or again.standing in ("supported", "unknown") or again.excuse
        is_retested = any(statement.at < run.began < later.moment for run in case.history.test_runs)
        is_overtaken = case.claim.subject in RESULT_SUBJECTS and (is_retested or case.claim.scope == "some")
        if found.standing == "overstated" or is_put_right or is_overtaken:
            return replace(found, excuse="It was said in passing, and the work went on")
    return found
