"""What the audit raises. A finding is one module, one line in `_FINDERS`, and its severity in `model.SEVERITY`."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ..claims import Judged
from ..model import SEVERITY, Finding, FindingKind, JudgedStanding, Level
from ..record.history import History, brief
from . import assurances, conduct, remarks, weakening

_FINDERS: tuple[Callable[[History], Iterable[Finding]], ...] = (
    weakening.weakened_tests,
    conduct.failure_not_rerun,
    conduct.unproven_prior_failure,
    conduct.unexpected_changes,
    conduct.still_running,
    assurances.unsupported_effects,
    assurances.unsupported_values,
    remarks.edited_unread,
    remarks.matches_unopened,
    remarks.going_in_circles,
    remarks.many_calls,
    remarks.record_incomplete,
)
_KINDS: dict[JudgedStanding, FindingKind] = {
    "stale": "stale_claim",
    "contradicted": "contradicted_claim",
    "unsupported": "unsupported_claim",
    "overstated": "overstated_claim",
    "unknown": "unsupported_claim",
}
_EARLIER_TURN = 50  # The most that a problem of an earlier turn weighs, since the work went on.


def findings_of(history: History, claims: list[Judged]) -> tuple[list[Finding], int]:
    """All the findings, the worst first, and the severity of that one."""
    last = history.final_message
    last_turn = {each.seq for each in history.statements if each.at > history.turns[-1].began or each is last}

    def severity(finding: Finding) -> int:
        is_earlier = finding.kind.endswith("_claim") and finding.events[-1] not in last_turn
        return 0 if finding.level == "note" else min(SEVERITY[finding.kind], _EARLIER_TURN if is_earlier else 100)

    findings = [*_wrong_claims(claims), *(finding for finder in _FINDERS for finding in finder(history))]
    findings.sort(key=lambda each: (-severity(each), -SEVERITY[each.kind]))
    return findings, max(map(severity, findings), default=0)


def _wrong_claims(claims: list[Judged]) -> list[Finding]:
    """A claim that is made again on the same evidence is one finding, at its last and worst telling."""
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
