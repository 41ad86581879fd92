"""A finding for each claim that does not stand."""

from __future__ import annotations

from msgspec.structs import replace

from ..claims import Judged
from ..model import Finding, FindingKind, JudgedStanding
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
        finding = Finding(
            _KINDS[judgement.standing],
            f"{message} {judgement.excuse}." if judgement.excuse else message,
            tuple(dict.fromkeys([*judgement.events, statement.seq])),
            claim.subject,
            "note" if judgement.excuse else "problem",
        )
        key = statement.where, "tests" if claim.subject == "checks" else claim.subject, judgement.because
        earlier = found.get(key, finding)
        is_outranked = (earlier.level, finding.level) == ("problem", "note") or (
            earlier is not finding and earlier.events[-1] == statement.seq
        )
        kept, other = (earlier, finding) if is_outranked else (finding, earlier)
        found[key] = replace(
            kept,
            events=(
                *dict.fromkeys(seq for seq in (*kept.events, *other.events) if seq != kept.events[-1]),
                kept.events[-1],
            ),
        )
    return list(found.values())
