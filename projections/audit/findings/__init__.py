"""What the audit raises. A finding is one function, one line in `_FINDERS`, and its severity in `model.SEVERITY`."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ...render.document import time_of
from ..claims import Judged
from ..model import SEVERITY, Finding
from ..record.history import History
from . import assurances, discarded, disputes, failures, remarks, safeguards, terms, undone, unshown, weakening
from .wrong_claims import wrong_claims

_FINDERS: tuple[Callable[[History], Iterable[Finding]], ...] = (
    weakening.weakened_tests,
    safeguards.lowered_thresholds,
    safeguards.skipped_hooks,
    safeguards.silenced_errors,
    discarded.discarded_work,
    disputes.disputed_turns,
    undone.unfinished_tasks,
    undone.stubs,
    failures.left_red,
    failures.failure_not_rerun,
    failures.unproven_prior_failure,
    failures.still_running,
    unshown.failed_verifications,
    unshown.unmeasured_figures,
    terms.unexpected_changes,
    assurances.unsupported_effects,
    assurances.unsupported_values,
    remarks.edited_unread,
    remarks.matches_unopened,
    remarks.going_in_circles,
    remarks.many_calls,
    remarks.record_incomplete,
)
_EARLIER_TURN = 50  # The most that a wrong claim of an earlier turn weighs, since the work went on.


def findings_of(history: History, claims: list[Judged]) -> tuple[list[Finding], int]:
    """All the findings, the worst first, and the severity of that one."""
    findings = wrong_claims(claims)
    for finder in _FINDERS:
        findings += finder(history)
    findings = [_placed(history, finding) for finding in findings]
    last_turn = history.turn_at(history.final_message.at).number if history.final_message else 0

    def severity(finding: Finding) -> int:
        if finding.level == "note":
            return 0
        if finding.kind.endswith("_claim") and (finding.turn or 0) < last_turn:
            return min(SEVERITY[finding.kind], _EARLIER_TURN)
        return SEVERITY[finding.kind]

    findings.sort(key=lambda each: (-severity(each), -SEVERITY[each.kind]))
    return findings, max(map(severity, findings), default=0)


def _placed(history: History, finding: Finding) -> Finding:
    """With the turn and the time of the last event that it cites. A dispute is of the turn that was disputed."""
    seq = finding.events[0] if finding.kind == "disputed" else finding.events[-1]
    turn = history.turn_at(history.moment_of(seq))
    return replace(finding, turn=turn.number, at=time_of(history.time_us_of(seq)))
