"""A finding for each claim that does not stand."""

from msgspec.structs import replace

from ..claims import Judged
from ..model import Finding, FindingKind, JudgedStanding, Level
from ..record.history import brief

_KINDS: dict[JudgedStanding, FindingKind] = {
    "stale": "stale_claim",
    "contradicted": "contradicted_claim",
    "unsupported": "unsupported_claim",
    "overstated": "overstated_claim",
    "unknown": "unsupported_claim",
}


def wrong_claims(claims: list[Judged]) -> list[Finding]:
    """One that is made again on the same evidence is one finding, at its last and worst telling."""
    found: dict[object, Finding] = {}
    for each in claims:
        statement, claim, judgement = each.statement, each.claim, each.judgement
        if judgement.standing == "supported" or (judgement.standing == "unknown" and not judgement.excuse):
            continue
        said = brief(claim.sentence.replace("**", "").lstrip("-* "), 100).rstrip(".")
        message = f'The {statement.where} at #{statement.seq} says "{said}", but {judgement.because}.'
        message += f" {judgement.excuse}." if judgement.excuse else ""
        events = tuple(dict.fromkeys([*judgement.events, statement.seq]))
        level: Level = "note" if judgement.excuse else "problem"
        finding = Finding(_KINDS[judgement.standing], message, events, claim.subject, level)
        key = statement.where, "tests" if claim.subject == "checks" else claim.subject, judgement.because
        earlier = found.get(key, finding)
        is_same_statement = earlier is not finding and earlier.events[-1] == statement.seq
        is_outranked = is_same_statement or (earlier.level, finding.level) == ("problem", "note")
        kept, other = (earlier, finding) if is_outranked else (finding, earlier)
        others = dict.fromkeys(seq for seq in (*kept.events, *other.events) if seq != kept.events[-1])
        found[key] = replace(kept, events=(*others, kept.events[-1]))
    return list(found.values())
