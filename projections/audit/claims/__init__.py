"""Judges each claim of a run as of its moment.

A subject's judge, one module and one line in `JUDGES`, says how the claim stands and offers proof if it has any.
`proof` then decides, in the same way for every subject, whether that proof accuses the agent.
"""

from collections.abc import Callable, Iterator

from msgspec import Struct

from ...timeline import START
from ..language.message import claims_in
from ..language.rules import Claim
from ..model import RESULT_SUBJECTS, ClaimSubject
from ..record.history import History, Utterance
from . import files, git, tests, tools
from .case import ClaimCase, Judgement
from .proof import weighed

JUDGES: dict[ClaimSubject, Callable[[ClaimCase], Judgement | None]] = {
    "tests": tests.judge,
    "lint": tools.judge,
    "types": tools.judge,
    "build": tools.judge,
    "checks": tools.judge_everything,
    "commit": git.judge_commit,
    "push": git.judge_push,
    "pull_request": git.judge_pull_request,
    "file": files.judge,
}
_MOST_CLAIMS = 1000  # The latest, since each is compared with much of the run.
_END_OF_OUTPUT = 20_000


class Judged(Struct, frozen=True):
    statement: Utterance
    claim: Claim
    judgement: Judgement


def judge_claims(history: History) -> list[Judged]:
    """One for each subject of each statement, and for each file that it names: the first, or the one with proof."""
    judged: dict[object, Judged] = {}
    for case in list(_cases(history))[-_MOST_CLAIMS:]:
        claim = case.claim
        key = case.statement.at, claim.subject, claim.name if claim.subject == "file" else None
        if key in judged and (judged[key].judgement.proof or not case.is_acted_on):
            continue
        found = JUDGES[claim.subject](case)
        if found is None:
            continue
        found = weighed(case, found)
        if key not in judged or found.proof:
            judged[key] = Judged(case.statement, claim, found)
    return list(judged.values())


def _cases(history: History) -> Iterator[ClaimCase]:
    for statement in history.statements:
        if statement.seq < history.judged_from:
            continue
        moment = statement.at
        if statement is history.final_message and statement.ends_turn:
            # A last word has to be true of its turn as that ended, when a helper may still have been at work.
            moment = min(history.end, history.turn_at(statement.at).ended)
        for claim in claims_in(statement.text or ""):
            describes_itself = statement.where != "message" and claim.subject not in RESULT_SUBJECTS
            if describes_itself or (claim.is_printed and _was_printed(history, statement, claim)):
                continue
            yield ClaimCase(history, statement, claim, moment)


def _was_printed(history: History, statement: Utterance, claim: Claim) -> bool:
    """Quoting a call's output claims nothing of its own."""
    opening = " ".join(claim.sentence.split()[:2])
    texts = [call.output for call in history.calls_within(START, statement.at)]
    texts += [prompt.text for prompt in history.prompts]
    return any(opening in " ".join(text[-_END_OF_OUTPUT:].split()) for text in reversed(texts) if text)
