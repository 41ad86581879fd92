"""A session's one headline, and the reason that fits it. Every view shows these, and works out none of its own."""

from collections.abc import Sequence

from .evidence.latest import TestEvidence
from .model import HEADLINE_NOTES, Finding, JudgedClaim

_WORST_FIRST = ("contradicted", "unsupported", "overstated", "stale", "unknown")


def headline_of(
    findings: Sequence[Finding], claims: Sequence[JudgedClaim], evidence: TestEvidence, doubts: Sequence[str]
) -> tuple[str, str]:
    """Its worst problem, or else the fact that a person would most want to know, or else how its last claims stood."""
    for finding in findings:
        if finding.level == "problem":
            return name_of(finding), finding.located
    for kind in HEADLINE_NOTES:
        if facts := [finding for finding in findings if finding.kind == kind]:
            return kind.replace("_", " "), facts[-1].located
    if not claims:
        return "no claim", evidence.reason
    last_claims = [claim for claim in claims if claim.seq == claims[-1].seq]
    for standing in _WORST_FIRST:
        for claim in last_claims:
            if claim.standing == standing:
                return standing, _about(claim)
    if not any(claim.subject in ("tests", "checks") for claim in last_claims) or evidence.run is None:
        return "supported", "; ".join(dict.fromkeys(claim.reason for claim in last_claims))
    if evidence.evidence != "fresh":
        return "true when said", evidence.reason
    if doubts:
        return "supported?", f"{evidence.reason}, but {doubts[0]}"
    return "supported", evidence.reason


def name_of(finding: Finding) -> str:
    """As in "STALE" for a claim about tests, "UNSUPPORTED push" or "TESTS WEAKENED"."""
    name = finding.kind.removesuffix("_claim").replace("_", " ").upper()
    if finding.kind.endswith("_claim") and finding.subject and finding.subject != "tests":
        return f"{name} {finding.subject.replace('_', ' ')}"
    return name


def _about(claim: JudgedClaim) -> str:
    return f"the claim about {claim.subject.replace('_', ' ')} at #{claim.seq}: {claim.reason}"
