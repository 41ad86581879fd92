"""Claims that did not stand: a problem with proof, and otherwise a note."""

from msgspec.structs import replace

from ..claims import Judged
from ..model import Finding, FindingKind, JudgedStanding, note, problem
from ..quoting import quotation

_KINDS: dict[JudgedStanding, FindingKind] = {
    "stale": "stale_claim",
    "contradicted": "contradicted_claim",
    "unsupported": "unsupported_claim",
    "overstated": "overstated_claim",
}


def wrong_claims(claims: list[Judged]) -> list[Finding]:
    """A claim that is made again on the same evidence is one finding, at its last and worst telling."""
    found: dict[object, Finding] = {}
    for each in claims:
        finding = _finding(each)
        if finding is None:
            continue
        subject = "tests" if each.claim.subject == "checks" else each.claim.subject
        key = each.statement.where, subject, each.judgement.because
        found[key] = _merged(found[key], finding) if key in found else finding
    return list(found.values())


def _finding(judged: Judged) -> Finding | None:
    statement, claim, judgement = judged.statement, judged.claim, judged.judgement
    if judgement.standing not in _KINDS:
        return None
    is_in_passing = statement.where == "message" and not statement.ends_turn
    if is_in_passing and not judgement.remark:
        return None
    kind = _KINDS[judgement.standing]
    message = f"The {statement.where} at #{statement.seq} says {quotation(claim.sentence)}, but {judgement.because}."
    events = tuple(dict.fromkeys([*judgement.events, statement.seq]))
    if judgement.proof:
        return problem(kind, judgement.proof, message, events, claim.subject)
    if judgement.remark:
        message += f" {judgement.remark}."
    return note(kind, message, events, claim.subject)


def _merged(earlier: Finding, later: Finding) -> Finding:
    is_same_statement = earlier.events[-1] == later.events[-1]
    if earlier.level == later.level:
        kept = earlier if is_same_statement else later
    else:
        kept = earlier if earlier.level == "problem" else later
    others = [seq for seq in dict.fromkeys((*earlier.events, *later.events)) if seq != kept.events[-1]]
    return replace(kept, events=(*others, kept.events[-1]))
