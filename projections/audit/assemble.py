"""Puts one run's audit together."""

from collections.abc import Sequence

from runcard.ledger.core.events import Recorded, RunStarted, SessionDescribed, SessionOpened

from ..render.document import time_of
from .claims import Judged, judge_claims
from .claims.evidence import evidence_at
from .findings import findings_of
from .language.admissions import gives_up
from .language.requests import request_in
from .model import Audit, AuditTurn, ChangedFile, JudgedClaim, RunOfTests
from .record.history import History, TestRun, Turn, brief


def assemble(records: Sequence[Recorded], history: History) -> Audit:
    opened = next((record.event for record in records if isinstance(record.event, SessionOpened)), None)
    found, claims, last = evidence_at(history), judge_claims(history), history.final_message
    final = _final_claim(claims, history)
    erased = [f"the final message at #{last.seq} is not in the record"] if last and last.text is None else []
    findings, severity = findings_of(history, claims)
    standing = final.judgement.standing if final else "none"
    return Audit(
        run=next((record.run for record in records if isinstance(record.event, RunStarted | SessionOpened)), None),
        source=opened.source if opened else None,
        format=opened.format if opened else None,
        project=opened.cwd if opened else None,
        title=_title(records, history),
        started_at=time_of(next((record.occurred_us for record in records if record.occurred_us), None)),
        tool_calls=len(history.calls),
        evidence=found.evidence,
        certain=not (found.doubts or erased),
        reason=found.reason,
        doubts=(*found.doubts, *erased),
        claim="unsupported" if standing == "unknown" else standing,
        claim_text=final.claim.sentence if final else None,
        claim_seq=final.statement.seq if final else None,
        severity=severity,
        changed_files=tuple(sorted({change.shown for change in history.changes})),
        changed_after_tests=tuple(ChangedFile(each.shown, each.kind, each.basis, each.seq) for each in found.changes),
        findings=tuple(findings),
        claims=tuple(_claim(history, each) for each in claims),
        turns=tuple(_turn(history, turn) for turn in history.turns),
        file_kinds={change.shown: change.kind for change in history.changes},
        test_runs=tuple(map(_run_of_tests, history.test_runs)),
        steps=tuple(history.steps),
    )


def _final_claim(claims: list[Judged], history: History) -> Judged | None:
    """The final message's claim of passing tests. "Everything is green" is one, unless only other checks ran."""
    last = {each.claim.subject: each for each in claims if each.statement is history.final_message}
    everything = last.get("checks")
    is_of_tools = everything and everything.judgement.standing in ("supported", "unknown") and not history.test_runs
    return last.get("tests") or (None if is_of_tools else everything)


def _claim(history: History, judged: Judged) -> JudgedClaim:
    statement, judgement = judged.statement, judged.judgement
    return JudgedClaim(
        seq=statement.seq,
        turn=history.turn_at(statement.at).number,
        subject=judged.claim.subject,
        text=judged.claim.sentence,
        standing=judgement.standing,
        events=judgement.events,
        reason=judgement.because,
    )


def _turn(history: History, turn: Turn) -> AuditTurn:
    calls = history.calls_within(turn.began, turn.ended)
    changes = history.changes_within(turn.began, turn.ended)
    asked = turn.request and turn.request.text and request_in(turn.request.text)
    return AuditTurn(
        number=turn.number,
        seq=turn.request.seq if turn.request else None,
        asked=brief(asked, 300) if asked else None,
        tool_calls=len(calls),
        changed_files=tuple(dict.fromkeys(change.shown for change in changes if change.kind != "scratch")),
        test_runs=tuple(dict.fromkeys(run.seq for run in history.test_runs if turn.began <= run.began < turn.ended)),
        answer_seq=turn.answer.seq if turn.answer else None,
        gave_up=turn.answer is not None and gives_up(turn.answer.text or ""),
    )


def _title(records: Sequence[Recorded], history: History) -> str | None:
    named = [record.event.title for record in records if isinstance(record.event, RunStarted | SessionDescribed)]
    requests = (turn.request.text for turn in history.turns if turn.request)
    titles = [request_in(each, as_title=True) for each in (*reversed(named), *requests) if each]
    return next((brief(title, 100) for title in (history.contract.goal, *titles) if title), None)


def _run_of_tests(run: TestRun) -> RunOfTests:
    report = run.report
    return RunOfTests(
        seq=run.seq,
        command=run.command,
        outcome=run.outcome,
        passed=report.passed if report else None,
        failed=report.failed if report else None,
        skipped=report.skipped if report else None,
        subset=bool(run.selection or (report and report.deselected)),
        note=f"it tested {run.elsewhere}" if run.elsewhere else run.note,
    )
