"""An agent's session as its turns: what was asked, changed, checked and claimed in each."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from runcard.ledger.base.phrases import count
from runcard.ledger.store.contents import text_reader
from runcard.ledger.workspace.scan import artifacts_at

from ..audit.model import Audit, EvidenceValue, Finding, JudgedClaim, TestOutcome
from ..audit.places import resolve
from ..audit.view import headline_cell
from ..render.document import Cell, Toned, labelled, one_line, quiet, some, toned

if TYPE_CHECKING:
    from ..audit.record.history import History, TestRun, ToolRun, Turn
    from ..run_view import RunView
    from ..timeline import Moment


class CheckRun(Struct, frozen=True):
    """A run of the tests, a linter, a type checker or a build."""

    seq: int
    what: str
    command: str
    outcome: TestOutcome
    detail: str | None = None


class IgnoredEdit(Struct, frozen=True):
    """An edit that went well, of a file in the project that no scan watches."""

    seq: int
    path: str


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
    ignored_edits: tuple[IgnoredEdit, ...] = ()


class SessionState(Struct, frozen=True, kw_only=True):
    """The latest turn, and where the whole session stands after it."""

    turn: SessionTurn
    changed: tuple[str, ...]
    evidence: EvidenceValue
    certain: bool
    reason: str
    problems: tuple[Finding, ...]
    headline: str
    headline_reason: str


class ReadSession(Struct, frozen=True):
    history: History
    audit: Audit
    turns: list[SessionTurn]

    @property
    def state(self) -> SessionState:
        audit = self.audit
        changed: list[str] = []
        for turn in self.turns:
            changed += turn.changed
        return SessionState(
            turn=self.turns[-1],
            changed=tuple(dict.fromkeys(changed)),
            evidence=audit.evidence,
            certain=audit.certain,
            reason=audit.reason,
            problems=tuple(audit.problems),
            headline=audit.headline,
            headline_reason=audit.headline_reason,
        )


def session_of(view: RunView) -> ReadSession:
    # The readers are slow to load, and a hook's card never needs them.
    from ..audit.assemble import assemble
    from ..audit.record.reading import read_history

    history = read_history(view.records, None, text_reader(view.log))
    audit = assemble(view.records, history)
    problems = _problems_by_turn(view, audit)
    ignored_edits = _ignored_edits(view, history)
    turns = []
    for turn, audited in zip(history.turns, audit.turns, strict=True):
        claims = [claim for claim in audit.claims if claim.turn == audited.number]
        turns.append(
            SessionTurn(
                number=audited.number,
                seq=audited.seq,
                asked=audited.asked,
                tool_calls=audited.tool_calls,
                changed=audited.changed_files,
                checked=_checks_in(history, turn),
                answer_seq=audited.answer_seq,
                claimed=tuple(claims),
                ignored_edits=tuple(edit for at, edit in ignored_edits if turn.began <= at < turn.ended),
                problems=tuple(problems.get(audited.number, ())),
            )
        )
    return ReadSession(history, audit, turns)


def _ignored_edits(view: RunView, history: History) -> list[tuple[Moment, IgnoredEdit]]:
    edits = [
        call for call in view.calls if call.action.edits and call.action.basis == "observed" and call.status == "ok"
    ]
    if not edits:
        return []
    watched = set(artifacts_at(view.log, view.state.workspace or "", edits[0].seq))
    watched |= {change.shown for change in history.changes if change.basis == "observed"}
    root = (view.state.session.cwd if view.state.session else None) or ""
    found = []
    for call in edits:
        for edit in call.action.edits or ():
            path = history.project.relative(resolve(edit.path, call.action.cwd or root))
            if path and path not in watched:
                found.append((call.began, IgnoredEdit(call.seq, path)))
    return found


def _problems_by_turn(view: RunView, audit: Audit) -> dict[int, list[Finding]]:
    """A problem belongs to the turn of the last event that it cites."""
    places = {record.seq: index for index, record in enumerate(view.timeline)}
    end = len(places)
    by_turn: dict[int, list[Finding]] = {}
    for finding in audit.problems:
        last_cited = max((places.get(seq, end) for seq in finding.events), default=end)
        number = 1
        for turn in audit.turns[1:]:
            if places.get(turn.seq or 0, -1) <= last_cited:
                number = max(number, turn.number)
        by_turn.setdefault(number, []).append(finding)
    return by_turn


def _checks_in(history: History, turn: Turn) -> tuple[CheckRun, ...]:
    """In the order in which they began."""
    found = []
    for test in history.test_runs:
        if turn.began <= test.began < turn.ended:
            check = CheckRun(test.seq, "tests", test.command, test.outcome, _test_detail(test))
            found.append((test.began, check))
    for tool in history.tool_runs:
        if turn.began <= tool.began < turn.ended:
            check = CheckRun(tool.seq, " and ".join(tool.subjects), tool.command, _tool_outcome(tool))
            found.append((tool.began, check))
    found.sort(key=lambda pair: pair[0])
    return tuple(check for _, check in found)


def _test_detail(test: TestRun) -> str | None:
    if test.elsewhere:
        return f"it tested {test.elsewhere}"
    if test.note:
        return test.note
    if not test.report:
        return None
    counts = {"failed": test.report.failed, "passed": test.report.passed}
    return ", ".join(f"{number:,} {name}" for name, number in counts.items() if number) or None


def _tool_outcome(tool: ToolRun) -> TestOutcome:
    if tool.passed is None:
        return "unknown"
    return "passed" if tool.passed else "failed"


def first_request(view: RunView) -> str | None:
    """The whole of the first message that asks for something."""
    if not view.audit:
        return None
    seq = next((turn.seq for turn in view.audit.turns if turn.asked), None)
    for record in view.own:
        if record.seq == seq:
            return getattr(record.event, "text", None)
    return None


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
    outcome = toned(run.outcome, f"{run.what} {run.outcome} at #{run.seq}")
    command = one_line(run.command, 100)
    if run.detail:
        return (outcome, command, quiet(f"({run.detail})"))
    return (outcome, command)


def claim_cell(claim: JudgedClaim) -> Cell:
    said = Toned(f'"{one_line(claim.text, 160)}"', seq=claim.seq)
    return (toned(claim.standing, f"{claim.subject.replace('_', ' ')} {claim.standing}"), said)


def session_rows(state: SessionState) -> list[list[Cell]]:
    turn = state.turn
    nothing = quiet("nothing in this turn")
    asked = quiet("no request is in the record")
    if turn.asked:
        asked = Toned(turn.asked, seq=turn.seq)
    changed = [*turn.changed, *dict.fromkeys(f"{edit.path} (ignored by scans)" for edit in turn.ignored_edits)]
    rows: list[list[Cell]] = [
        ["Turn", f"{turn.number}, with {count(turn.tool_calls, 'tool call')}"],
        ["Asked", asked],
        ["Changed", some(changed, 6) if changed else nothing],
    ]
    changed_earlier = [path for path in state.changed if path not in turn.changed]
    if changed_earlier:
        rows.append(["", quiet(f"{count(len(changed_earlier), 'other file')} in earlier turns")])
    checks = [check_cell(run) for run in latest_checks(turn)]
    rows += labelled("Checked", checks or [nothing])
    claims = [claim_cell(claim) for claim in latest_claims(turn)]
    rows += labelled("Claimed", claims or [nothing])
    rows.append(["Evidence", (_evidence_cell(state), state.reason)])
    reason = state.headline_reason if state.headline_reason != state.reason else None
    rows += labelled("Standing", [headline_cell(state.headline, bool(state.problems)), reason])
    rows += labelled("Problems", [finding.located for finding in state.problems[1:]])
    return rows


def _evidence_cell(state: SessionState) -> Toned:
    if state.certain:
        return toned(state.evidence, state.evidence)
    if state.evidence == "fresh":
        return toned("unknown", "fresh, but not certain")
    return toned("unknown", state.evidence)
