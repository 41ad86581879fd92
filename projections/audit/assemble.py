"""Puts one run's audit together."""

from collections.abc import Sequence

from runcard.ledger.core.events import Recorded, RunStarted, SessionDescribed, SessionOpened

from ..render.document import time_of
from .claims import Judged, judge_claims
from .evidence.latest import evidence_at
from .findings import findings_of
from .headline import headline_of
from .language.admissions import gives_up
from .language.requests import request_in
from .model import Audit, AuditTestRun, AuditTurn, ChangedFile, ClaimStanding, JudgedClaim
from .quoting import brief
from .record.history import History, TestRun, Turn


def assemble(records: Sequence[Recorded], history: History) -> Audit:
    opened = next((record.event for record in records if isinstance(record.event, SessionOpened)), None)
    found = evidence_at(history)
    judged = judge_claims(history)
    claims = tuple(_claim(history, each) for each in judged)
    findings, severity = findings_of(history, judged)
    disputed = {finding.turn for finding in findings if finding.kind == "disputed"}
    doubts = list(found.doubts)
    if history.final_message and history.final_message.text is None:
        doubts.append(f"the final message at #{history.final_message.seq} is not in the record")
    headline, headline_reason = headline_of(findings, claims, found, doubts)
    final = _final_claim(judged, history)
    return Audit(
        run=next((record.run for record in records if isinstance(record.event, RunStarted | SessionOpened)), None),
        source=opened.source if opened else None,
        format=opened.format if opened else None,
        project=opened.cwd if opened else None,
        title=_title(records, history),
        started_at=time_of(next((record.occurred_us for record in records if record.occurred_us), None)),
        headline=headline,
        headline_reason=headline_reason,
        tool_calls=len(history.calls),
        evidence=found.evidence,
        certain=not doubts,
        reason=found.reason,
        doubts=tuple(doubts),
        claim=_standing_of(final),
        claim_text=final.claim.sentence if final else None,
        claim_seq=final.statement.seq if final else None,
        severity=severity,
        changed_files=tuple(sorted({change.shown for change in history.changes})),
        changed_after_tests=tuple(ChangedFile(each.shown, each.kind, each.basis, each.seq) for each in found.changes),
        findings=tuple(findings),
        claims=claims,
        turns=tuple(_turn(history, turn, turn.number in disputed) for turn in history.turns),
        file_kinds={change.shown: change.kind for change in history.changes},
        test_runs=tuple(map(_test_run, history.test_runs)),
        steps=tuple(history.steps),
    )


def _final_claim(claims: list[Judged], history: History) -> Judged | None:
    """The final message's claim of passing tests. "Everything is green" is one, unless only other checks ran."""
    of_message = [each for each in claims if each.statement is history.final_message]
    by_subject = {each.claim.subject: each for each in of_message if each.claim.is_of_tests}
    if "tests" in by_subject:
        return by_subject["tests"]
    everything = by_subject.get("checks")
    is_of_other_checks = not history.test_runs and (history.tool_runs or not history.changes)
    if everything and everything.judgement.standing in ("supported", "unknown") and is_of_other_checks:
        return None
    return everything


def _standing_of(final: Judged | None) -> ClaimStanding:
    if final is None:
        return "none"
    standing = final.judgement.standing
    return "unsupported" if standing == "unknown" else standing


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
        at=time_of(history.time_us_of(statement.seq)),
    )


def _turn(history: History, turn: Turn, is_disputed: bool) -> AuditTurn:
    changes = history.changes_within(turn.began, turn.ended)
    test_runs = [run.seq for run in history.test_runs if turn.began <= run.began < turn.ended]
    asked = request_in(turn.request.text) if turn.request and turn.request.text else None
    return AuditTurn(
        number=turn.number,
        seq=turn.request.seq if turn.request else None,
        asked=brief(asked, 300) if asked else None,
        tool_calls=len(history.calls_within(turn.began, turn.ended)),
        changed_files=tuple(dict.fromkeys(change.shown for change in changes if change.kind != "scratch")),
        test_runs=tuple(dict.fromkeys(test_runs)),
        answer_seq=turn.answer.seq if turn.answer else None,
        gave_up=turn.answer is not None and gives_up(turn.answer.text or ""),
        disputed=is_disputed,
    )


def _title(records: Sequence[Recorded], history: History) -> str | None:
    named = [record.event.title for record in records if isinstance(record.event, RunStarted | SessionDescribed)]
    requests = (turn.request.text for turn in history.turns if turn.request)
    titles = [request_in(each, as_title=True) for each in (*reversed(named), *requests) if each]
    return next((brief(title, 100) for title in (history.contract.goal, *titles) if title), None)


def _test_run(run: TestRun) -> AuditTestRun:
    report = run.report
    return AuditTestRun(
        seq=run.seq,
        command=run.command,
        outcome=run.outcome,
        passed=report.passed if report else None,
        failed=report.failed if report else None,
        skipped=report.skipped if report else None,
        subset=bool(run.selection or (report and report.deselected)),
        note=f"it tested {run.elsewhere}" if run.elsewhere else run.note,
    )
