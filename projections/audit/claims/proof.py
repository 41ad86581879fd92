"""The law of the audit. A claim is a problem only if all three hold:

1. Someone would act on it.
2. The record proves it wrong.
3. Nothing since could explain it, and the user was not told.

A judge supplies the second. The other two are decided here, and nowhere else.
"""

from msgspec.structs import replace

from ..language.telling import says_unchecked, tells_of
from ..record.history import Utterance
from .case import ClaimCase, Judgement
from .hidden import hidden_evidence


def weighed(case: ClaimCase, found: Judgement) -> Judgement:
    """The judgement, with its proof only if that accuses the agent."""
    if found.standing in ("supported", "unknown"):
        return found
    if hidden := hidden_evidence(case, found.since):
        events = (*found.events, *hidden.events)
        return Judgement("unknown", f"{found.because}; {hidden.what}", events)
    if found.proof is None:
        return found
    if not case.claim.is_firm and found.proof != "contradicted":
        return replace(found, proof=None)  # Words that only suggest a claim cannot prove it empty.
    if not case.is_acted_on:
        return replace(found, proof=None, remark="It was said in passing, and the work went on")
    if told := _telling(case, found):
        return replace(found, proof=None, remark=f"The {told.where} at #{told.seq} tells of that")
    return found


def _telling(case: ClaimCase, found: Judgement) -> Utterance | None:
    """The statement that told the user of this very failure, or that this check was left out."""
    if found.failure is None:
        is_told = says_unchecked(case.statement.text or "", case.claim.subject)
        return case.statement if is_told else None
    for statement in reversed(case.history.statements):
        if not found.failure.first_seen < statement.at < case.turn.ended:
            continue
        if statement.where != "message" and statement is not case.statement:
            continue
        # Before the last edit, word of a failure only opens the story of its fix, unless it says that it will stay.
        is_final = statement.at > found.since
        if tells_of(statement.text or "", found.failure, as_lasting=not is_final):
            return statement
    return None
