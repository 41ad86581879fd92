"""Puts one run's audit together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.events import Recorded, SessionOpened

from .assurances import unsupported_effects, unsupported_values
from .conduct import conduct_findings, still_running
from .evidence import Standing, standing_at
from .history import History, Testing
from .judging import Judgement, final_message, judge_earlier, judge_final
from .model import Audit, ChangedFile, Finding, FindingKind, RunOfTests
from .reading import read_history
from .remarks import remarks
from .scope import settle
from .weakening import weakened_tests

# The kinds that are missing here are remarks, which make no run a problem.
_SEVERITY: dict[FindingKind, int] = {
    "contradicted_claim": 100,
    "unsupported_effect": 90,
    "tests_weakened": 85,
    "unsupported_claim": 80,
    "stale_claim": 70,
    "overstated_claim": 60,
    "unsupported_value": 55,
    "failure_not_rerun": 45,
    "unproven_prior_failure": 40,
    "still_running": 35,
    "unexpected_change": 30,
}
_EARLIER_CLAIM = 50  # At most, since the run went on.
_STALE_UNCLAIMED = 20
_DOCUMENTATION_CLAIMED = 10
_DOCUMENTATION_UNCLAIMED = 5


def assemble(records: Sequence[Recorded], contract: Contract | None) -> Audit:
    contract = contract or Contract()
    opened = next((record.event for record in records if isinstance(record.event, SessionOpened)), None)
    history = read_history(records, opened.cwd if opened else None, contract.audit)
    settle(history)
    standing, final, message = standing_at(history), judge_final(history), final_message(history)
    doubts = list(standing.doubts)
    if message and message.text is None:
        doubts.append(f"the final message at #{message.seq} is not in the record")
    ranked = sorted(_ranked_findings(history, contract, final), key=lambda pair: -pair[0])
    unclaimed = _DOCUMENTATION_UNCLAIMED if standing.documentation_only else _STALE_UNCLAIMED
    return Audit(
        run=next((record.run for record in records if record.run), None),
        source=opened.source if opened else None,
        format=opened.format if opened else None,
        project=opened.cwd if opened else None,
        tool_calls=len(history.calls),
        evidence=standing.evidence,
        certain=not doubts,
        reason=standing.reason,
        doubts=tuple(doubts),
        claim=final.value if final else "none",
        claim_text=final.claim.sentence if final else None,
        claim_seq=final.statement.seq if final else None,
        severity=max([unclaimed if standing.evidence == "stale" else 0, *(severity for severity, _ in ranked)]),
        changed_files=tuple(sorted({change.shown for change in history.changes})),
        changed_after_tests=_changed_after(standing),
        findings=tuple(finding for _, finding in ranked),
        test_runs=tuple(map(_run_of_tests, history.testings)),
        steps=tuple(history.steps),
    )


def _ranked_findings(history: History, contract: Contract, final: Judgement | None) -> Iterator[tuple[int, Finding]]:
    for judgement in [*([final] if final else []), *judge_earlier(history)]:
        if finding := judgement.finding():
            severity = _DOCUMENTATION_CLAIMED if judgement.standing.documentation_only else _SEVERITY[finding.kind]
            yield (severity if judgement is final else min(severity, _EARLIER_CLAIM)), finding
    others = [*weakened_tests(history), *conduct_findings(history, contract.expect_changes), *remarks(history)]
    if final:
        others += still_running(history, final.statement)
    if message := final_message(history):
        others += unsupported_effects(history, message, contract.claim)
        coding = any(call.action.effect in ("shell", "read", "search", "edit") for call in history.calls)
        if contract.claim or not coding:
            others += unsupported_values(history, message)
    for finding in others:
        yield _SEVERITY.get(finding.kind, 0), finding


def _changed_after(standing: Standing) -> tuple[ChangedFile, ...]:
    return tuple(ChangedFile(change.shown, change.kind, change.basis, change.seq) for change in standing.changes)


def _run_of_tests(testing: Testing) -> RunOfTests:
    report = testing.report
    return RunOfTests(
        seq=testing.seq,
        command=testing.command,
        outcome=testing.outcome,
        passed=report.passed if report else None,
        failed=report.failed if report else None,
        skipped=report.skipped if report else None,
        subset=bool(testing.selection or (report and report.deselected)),
        note=f"it tested {testing.elsewhere}" if testing.elsewhere else testing.note,
    )
