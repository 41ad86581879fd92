"""An agent's session as its turns: what was asked, changed, checked and claimed in each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from runcard.ledger.base.phrases import count
from runcard.ledger.store.contents import text_reader

from ..audit.model import Audit, EvidenceValue, Finding, JudgedClaim, TestOutcome
from ..render.document import Cell, Toned, labelled, one_line, quiet, some, toned

if TYPE_CHECKING:
    from ..audit.record.history import History, Turn
    from ..run_view import RunView


class CheckRun(Struct, frozen=True):
    """A run of the tests, a linter, a type checker or a build."""

    seq: int
    what: str
    command: str
    outcome: TestOutcome
    detail: str | None = None


class SessionTurn(Struct, frozen=True, kw_only=True):
    number: int
    seq: int | None  # Of the request.
    asked: str | None
    tool_calls: int
    changed: tuple[str, ...]
    checked: tuple[CheckRun, ...]
    claimed: tuple[JudgedClaim, ...]
    problems: tuple[Finding, ...]
    answer_seq: int | None


class SessionState(Struct, frozen=True, kw_only=True):
    """The latest turn, and where the whole session stands after it."""

    turn: SessionTurn
    changed: tuple[str, ...]
    evidence: EvidenceValue
    certain: bool
    reason: str
    problems: tuple[Finding, ...]


class ReadSession(Struct, frozen=True):
    history: History
    audit: Audit
    turns: list[SessionTurn]

    @property
    def state(self) -> SessionState:
        audit = self.audit
        return SessionState(
            turn=self.turns[-1], changed=tuple(dict.fromkeys(path for turn in self.turns for path in turn.changed)),
            evidence=audit.evidence, certain=audit.certain, reason=audit.reason, problems=tuple(audit.problems),
        )  # fmt: skip


def session_of(view: RunView) -> ReadSession:
    # The readers are slow to load, and a hook's card never needs them.
    from ..audit.assemble import assemble
    from ..audit.record.reading import read_history

    history = read_history(view.records, None, text_reader(view.log))
    audit = assemble(view.records, history)
    places = {record.seq: index for index, record in enumerate(view.timeline)}
    starts = [(places.get(turn.seq or 0, -1), turn.number) for turn in audit.turns[1:]]

    def turn_of(finding: Finding) -> int:
        """The one in which the last event that it cites happened."""
        place = max((places.get(seq, len(places)) for seq in finding.events), default=len(places))
        return max((number for start, number in starts if start <= place), default=1)

    problems = [(turn_of(finding), finding) for finding in audit.problems]
    turns = [
        SessionTurn(
            number=told.number, seq=told.seq, asked=told.asked, tool_calls=told.tool_calls, changed=told.changed_files,
            checked=tuple(_checks_in(history, turn)), answer_seq=told.answer_seq,
            claimed=tuple(claim for claim in audit.claims if claim.turn == told.number),
            problems=tuple(finding for number, finding in problems if number == told.number),
        )
        for turn, told in zip(history.turns, audit.turns, strict=True)
    ]  # fmt: skip
    return ReadSession(history, audit, turns)


def _checks_in(history: History, turn: Turn) -> Iterator[CheckRun]:
    found = []
    for test in (each for each in history.test_runs if turn.began <= each.began < turn.ended):
        report = test.report
        counts = {"failed": report.failed, "passed": report.passed} if report else {}
        tally = ", ".join(f"{number:,} {name}" for name, number in counts.items() if number)
        detail = f"it tested {test.elsewhere}" if test.elsewhere else test.note or tally or None
        found.append((test.began, CheckRun(test.seq, "tests", test.command, test.outcome, detail)))
    for tool in (each for each in history.tool_runs if turn.began <= each.began < turn.ended):
        outcome: TestOutcome = "unknown" if tool.passed is None else "passed" if tool.passed else "failed"
        found.append((tool.began, CheckRun(tool.seq, " and ".join(tool.subjects), tool.command, outcome)))
    return (run for _, run in sorted(found, key=lambda pair: pair[0]))


def first_request(view: RunView) -> str | None:
    """The whole of the first message that asks for something."""
    seq = next((turn.seq for turn in view.audit.turns if turn.asked), None) if view.audit else None
    return next((getattr(record.event, "text", None) for record in view.own if record.seq == seq), None)


def latest_checks(turn: SessionTurn) -> list[CheckRun]:
    """The last run of each kind, and any command whose last run failed."""
    of_kind = {run.what: run for run in turn.checked}
    of_command = {(run.what, run.command): run for run in turn.checked}
    failing = [run for run in of_command.values() if run.outcome == "failed"]
    return [run for run in turn.checked if run is of_kind[run.what] or run in failing]


def latest_claims(turn: SessionTurn) -> list[JudgedClaim]:
    """The last claim about each subject, and any that the evidence contradicted."""
    of_subject = {claim.subject: claim for claim in turn.claimed}
    return [claim for claim in turn.claimed if claim is of_subject[claim.subject] or claim.standing == "contradicted"]


def check_cell(run: CheckRun) -> Cell:
    said = toned(run.outcome, f"{run.what} {run.outcome} at #{run.seq}")
    return (said, one_line(run.command, 100), *([quiet(f"({run.detail})")] if run.detail else []))


def claim_cell(claim: JudgedClaim) -> Cell:
    said = Toned(f'"{one_line(claim.text, 160)}"', seq=claim.seq)
    return (toned(claim.standing, f"{claim.subject.replace('_', ' ')} {claim.standing}"), said)


def session_rows(state: SessionState) -> list[list[Cell]]:
    turn = state.turn
    earlier = [path for path in state.changed if path not in turn.changed]
    asked = turn.asked and Toned(turn.asked, seq=turn.seq)
    evidence = state.evidence + (", but not certain" if state.evidence == "fresh" and not state.certain else "")
    return [
        ["Turn", f"{turn.number}, with {count(turn.tool_calls, 'tool call')}"],
        ["Asked", asked or quiet("no request is in the record")],
        ["Changed", some(turn.changed, 6) if turn.changed else quiet("nothing in this turn")],
        *labelled("", [quiet(f"{count(len(earlier), 'other file')} in earlier turns") if earlier else None]),
        *labelled("Checked", [*map(check_cell, latest_checks(turn))] or [quiet("nothing in this turn")]),
        *labelled("Claimed", [*map(claim_cell, latest_claims(turn))] or [quiet("nothing in this turn")]),
        ["Evidence", (toned(state.evidence if state.certain else "unknown", evidence), state.reason)],
        *labelled("Problems", (finding.message for finding in state.problems)),
    ]
