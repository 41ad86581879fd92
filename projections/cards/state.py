"""The state card: one screen, read before each action."""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.agent.effects import UnfinishedCall
from runcard.ledger.base.phrases import SHORT_ID, count, listed, moment
from runcard.ledger.core.changes import what_changed
from runcard.ledger.core.events import Basis, CheckJudged, Result, RunCopied, VerdictValue
from runcard.ledger.core.rules.approvals import is_queued
from runcard.ledger.core.rules.budgets import Allowance, allowances
from runcard.ledger.core.rules.evidence import flakiness, is_deferred, is_overdue, label, recheck_us
from runcard.ledger.core.rules.guidance import next_action
from runcard.ledger.core.rules.standing import Standing, VerdictStanding, is_uncompared, verdict_standing
from runcard.ledger.core.rules.state import CheckState, Hold, Phase, RunState, Verdict

from ..moment import RunMoment
from ..render.document import Cell, Document, Section, Toned, View, joined, labelled, one_line, quiet, toned
from .against import Against, TestsSince, against_of, against_rows, tests_since
from .session import SessionState, session_rows

# What follows "PASS, but" when a PASS does not apply although no change has invalidated it.
BUT = {
    "failed": "these files have failed",
    "held": "held for a person",
    "unknown": "not known to stand",
    "invalidated": "of other files",
}


class InvalidationLine(Struct, frozen=True):
    seq: int
    paths: tuple[str, ...]
    reason: str


class VerdictLine(Struct, frozen=True, kw_only=True):
    value: VerdictValue
    seq: int
    partial: bool
    standing: VerdictStanding
    invalidated_by: InvalidationLine | None
    restored: bool  # The files were changed back to those that it judged. It stays invalidated.
    checks: tuple[str, ...]
    discrepancy: str | None
    reason: str | None
    by: str
    compared: str | None = None  # The base that its files were compared with.


class CheckLine(Struct, frozen=True, kw_only=True):
    id: str
    label: str
    done: str | None
    result: Result  # The latest, which says nothing about the present files if it is `stale`.
    stale: bool
    actual: str | None = None
    seq: int | None = None
    basis: Basis | None = None
    by: str | None = None
    evidence: str | None = None
    deferred_to: str | None = None
    accepted_by: str | None = None
    recheck_owner: str | None = None
    recheck_at: str | None
    overdue: bool
    added_later: bool
    flaky: tuple[int, ...] = ()  # The seqs of its failures on the same files on which it later passed.
    tests: TestsSince | None = None


class HeldCall(Struct, frozen=True, kw_only=True):
    call: str
    seq: int
    tool: str
    arguments: Any
    why: str
    status: str  # `unknown` is a call that was claimed and has no result.
    decided_by: str | None
    held_at: str | None = None
    age_s: int = 0


class StateCard(View, frozen=True, kw_only=True):
    run: str
    state: Phase
    as_of: int
    history: bool
    workspace: str | None
    format: str | None
    copied: RunCopied | None
    goal: str | None
    standing: Standing  # Whether the current files have passed, as `runcard passed` answers.
    standing_because: str
    verdict: VerdictLine | None
    checks: tuple[CheckLine, ...]
    rounds_used: int
    rounds_allowed: int | None
    tool_calls: int
    budget: tuple[Allowance, ...]
    waiting: tuple[HeldCall, ...]
    evidence: tuple[str, ...]
    open_questions: tuple[str, ...]
    unreadable: tuple[str, ...]
    not_covered: tuple[str, ...]
    altered_seq: int | None  # An event that the PASS rests on, and that was altered after it was recorded.
    next_action: str
    session: SessionState | None = None  # A session has no verdict, so this is what its card shows.
    against: Against | None = None
    unfinished: tuple[UnfinishedCall, ...] = ()
    error: str | None = None  # The one that it stopped on, until it is resumed.
    not_compared: bool = False  # The PASS was given without comparing the tests with a base.

    def _document(self) -> Document:
        if self.session:
            top = session_rows(self.session)
        else:
            top = labelled("Goal", [self.goal]) + labelled("Verdict", verdict_cells(self))
        bottom = [
            *labelled("Waiting", map(held_cell, self.waiting)),
            *labelled("Error", [self.error and Toned(one_line(self.error), "bad", whole=self.error)]),
            *labelled("Unfinished", map(_unfinished_cell, self.unfinished[-5:])),
            *labelled("Known", self.evidence),
            *labelled("Open", self.open_questions),
            *labelled("Budget", [spending(self)]),
        ]
        if self.not_covered:
            bottom.append(["Not covered", f"where these links lead: {listed(self.not_covered)}"])
        bottom.append(["Next", self.next_action])
        sections = [
            Section(None, top),
            Section("Checks", [check_row(line) for line in self.checks]),
            Section("Against the base", against_rows(self.against)),
            Section(None, bottom),
        ]
        return titled("Run", self, sections)


def card_at(at: RunMoment) -> StateCard:
    state = at.state
    verdict = None
    if state.verdict:
        verdict = verdict_line(state.verdict, _standing_of_verdict(at))
    return StateCard(
        run=state.run,
        state=state.phase,
        as_of=at.seq,
        history=at.is_history,
        workspace=at.root,
        format=state.session.format if state.session else None,
        copied=state.copied,
        goal=_goal(state),
        standing=at.answer.standing,
        standing_because=at.answer.reason,
        verdict=verdict,
        checks=tuple(check_line(state, entry, at.now_us) for entry in state.checks.values()),
        rounds_used=state.rounds_used,
        rounds_allowed=state.contract.budget.rounds if state.is_task else None,
        tool_calls=state.spent.tool_calls,
        budget=tuple(allowances(state, at.now_us)),
        waiting=_waiting_calls(state, at.now_us),
        evidence=_known_evidence(state),
        open_questions=state.open_questions,
        unfinished=at.unfinished,
        error=at.error,
        unreadable=at.unreadable,
        not_covered=at.not_covered,
        altered_seq=at.altered_seq,
        next_action=_next_action(at),
        against=against_of(state),
        not_compared=is_uncompared(state),
    )


def _goal(state: RunState) -> str | None:
    if state.contract.goal:
        return state.contract.goal
    if state.started:
        return state.started.title
    return None


def _waiting_calls(state: RunState, now_us: int) -> tuple[HeldCall, ...]:
    calls = []
    for hold in state.holds.values():
        if hold.status == "claimed" or is_queued(state, hold):
            calls.append(held_call(hold, now_us))
    return tuple(calls)


def _known_evidence(state: RunState) -> tuple[str, ...]:
    known = list(state.contract.known_evidence)
    for note in state.notes:
        if note.evidence:
            known.append(note.evidence)
        if note.answer:
            known.append(f"{note.question} {note.answer}")
    return tuple(known)


def _next_action(at: RunMoment) -> str:
    """The most urgent case comes first."""
    state = at.state
    if at.altered_seq is not None:
        return f"Event #{at.altered_seq} was altered, so nothing here can be trusted. Run `runcard verify`."
    if "./" in at.unreadable:
        return f"Its workspace, {at.root}, cannot be read from here. Check the files where they are now."
    if at.unreadable:
        return f"Make {listed(at.unreadable)} readable, or ignore it. Until then, no verdict is known to be valid."
    for call in at.unfinished:
        if call.idempotency_key:
            return f"Unless it is still running, learn whether call {call.call} took effect, and `run.resolve` it."
    if state.planned and not (state.closed or state.waiting):
        return state.planned
    return next_action(state, at.now_us, at.answer)


def _standing_of_verdict(at: RunMoment) -> VerdictStanding | None:
    """None in the history of a copied run, where the verdict keeps the standing that it had at the time."""
    is_copy = at.state.started and at.state.started.copied_from
    if at.is_history and is_copy:
        return None
    return verdict_standing(at.state, at.answer)


def _unfinished_cell(call: UnfinishedCall) -> str:
    arguments = one_line(msgspec.json.encode(call.arguments).decode(), 300)
    return f"{call.call}  {call.tool} {arguments}: it began at #{call.seq}, and has no result"


def verdict_line(verdict: Verdict, standing: VerdictStanding | None = None) -> VerdictLine:
    event = verdict.event
    if standing is None:
        standing = "valid" if verdict.valid else "invalidated"
    invalidation = None
    if ended := verdict.invalidated_by:
        paths = tuple(change.path for change in ended.changes)
        invalidation = InvalidationLine(ended.seq, paths, what_changed(ended.changes))
    return VerdictLine(
        value=event.value,
        seq=verdict.seq,
        partial=event.partial,
        standing=standing,
        invalidated_by=invalidation,
        restored=verdict.restored,
        checks=tuple(event.evidence),
        discrepancy=event.discrepancy,
        reason=event.reason,
        by=verdict.actor.name,
        compared=event.compared,
    )


def check_line(state: RunState, entry: CheckState, now_us: int) -> CheckLine:
    due_us = recheck_us(entry)
    line = CheckLine(
        id=entry.check.id,
        label=label(entry),
        done=entry.check.done,
        result=entry.result,
        stale=entry.stale,
        recheck_at=moment(due_us) if due_us else None,
        overdue=is_overdue(entry, now_us),
        added_later=entry.added_later,
        flaky=tuple(entry.flaky),
        tests=tests_since(entry),
    )
    if entry.deferral and is_deferred(state, entry):
        line = replace(line, deferred_to=entry.deferral.event.to or "(erased)", accepted_by=entry.deferral.accepted_by)
    if entry.unfinished:
        return replace(line, actual="began, and has not ended", seq=entry.unfinished)
    if entry.outcome is None:
        return line

    event = entry.outcome.event
    line = replace(line, actual=event.actual, seq=entry.outcome.seq)
    if not isinstance(event, CheckJudged):
        return replace(line, basis="observed")
    return replace(
        line,
        basis="reported",
        by=entry.outcome.actor.name,
        evidence=evidence_of(event),
        recheck_owner=event.recheck_owner if due_us else None,
    )


def evidence_of(judged: CheckJudged) -> str | None:
    source = judged.source
    if source and judged.accessed:
        source += f", read on {judged.accessed}"
    parts = [source, judged.calculation, judged.measurement]
    if judged.evidence == "model":
        parts.append("a model's opinion")
    return joined("; ", parts) or None


def held_call(hold: Hold, now_us: int) -> HeldCall:
    event = hold.event
    return HeldCall(
        call=event.call,
        seq=hold.seq,
        tool=event.tool,
        arguments=event.arguments,
        why=event.why,
        status=_status_of(hold, now_us),
        decided_by=hold.decided_by,
        held_at=moment(hold.at_us),
        age_s=(now_us - hold.at_us) // 1_000_000,
    )


def _status_of(hold: Hold, now_us: int) -> str:
    if hold.expired(now_us):
        return "ended" if hold.ended_by else "expired"
    if hold.status == "claimed":
        return "unknown"
    if hold.status == "waiting" and hold.lapsed(now_us):
        return "lapsed"
    return hold.status


def state_word(state: str, is_session: bool) -> str:
    """A run is `running` until it is closed, even long after its last check, so people are shown "open"."""
    if state == "running" and not is_session:
        return "open"
    return state


def titled(name: str, card: StateCard, sections: list[Section]) -> Document:
    state = state_word(card.state, card.format is not None)
    return Document(f"{name} {card.run[:SHORT_ID]}  {state}", _subtitle(card), sections)


def _subtitle(card: StateCard) -> str | None:
    if card.history:
        return f"History: as of #{card.as_of}. The files were not looked at."
    if card.copied:
        return f"A copy from ledger {card.copied.ledger[:SHORT_ID]}, as of its #{card.copied.as_of}."
    if card.workspace:
        return card.workspace
    if card.format:
        return f"A {card.format} session, with {count(card.tool_calls, 'tool call')}"
    return None


def verdict_cell(verdict: VerdictLine) -> Toned:
    name = f"{verdict.value.upper()} at #{verdict.seq}"
    if verdict.partial:
        name += " (partial)"
    if ending := verdict.invalidated_by:
        tone = "invalidated" if verdict.value == "pass" else "none"
        return toned(tone, f"{name}, invalidated at #{ending.seq}: {ending.reason}")
    if verdict.standing != "valid":
        return toned(verdict.standing, f"{name}, but {BUT[verdict.standing]}")
    if verdict.partial:
        return toned("partial", f"{name}, valid")
    return toned(verdict.value, f"{name}, valid")


def verdict_cells(card: StateCard) -> list[Cell]:
    verdict = card.verdict
    if verdict is None:
        return [quiet("none yet")]
    name = f"{verdict.value.upper()} at #{verdict.seq}"
    if card.altered_seq is not None:
        return [toned("fail", f"{name}, but event #{card.altered_seq} was altered")]
    if card.unreadable and not verdict.invalidated_by:
        return [toned("unknown", f"{name}, but not every file can be read")]
    if verdict.standing == "unknown" and any(line.overdue for line in card.checks):
        return [toned("expired", f"PASS at #{verdict.seq}, but a recheck is overdue")]

    cells: list[Cell] = [verdict_cell(verdict)]
    if verdict.restored:
        cells.append("The files are again those that it judged.")
    if verdict.reason:
        cells.append(verdict.reason)
    if card.not_compared:
        cells.append(quiet("It was not compared with a base."))
    return cells


def check_row(line: CheckLine) -> list[Cell]:
    status, notes = _status_and_notes(line)
    if line.tests and not line.stale:
        notes.append(str(line.tests))
    if not any(notes):
        notes = [line.done]
    if line.added_later:
        notes.append("added later")
    return [status, line.label, joined("; ", notes)]


def _status_and_notes(line: CheckLine) -> tuple[Toned, list[str | None]]:
    if line.deferred_to and (line.result != "pass" or line.stale):
        return toned("deferred"), [f"to {line.deferred_to}, accepted by {line.accepted_by}"]
    if line.stale:
        return toned("stale"), [f"was {line.result.replace('_', ' ')} at #{line.seq}", line.actual]

    notes = [line.actual, line.evidence]
    if line.by:
        notes.append(f"judged by {line.by}")
    if line.flaky:
        return Toned("flaky", "warn"), [*notes, flakiness(line.flaky)]
    if line.recheck_at:
        notes.append(_recheck_note(line))
        if line.overdue:
            return Toned("overdue", "warn"), notes
    return toned(line.result), notes


def _recheck_note(line: CheckLine) -> str:
    if not line.recheck_owner:
        return f"good until {line.recheck_at}"
    if line.overdue:
        return f"{line.recheck_owner} was due to recheck at {line.recheck_at}"
    return f"{line.recheck_owner} rechecks at {line.recheck_at}"


def held_cell(held: HeldCall) -> str:
    arguments = one_line(msgspec.json.encode(held.arguments).decode(), 300)
    status = {
        "waiting": held.why,
        "approved": f"approved by {held.decided_by}, not yet made",
        "expired": "its approval expired",
        "ended": "its approval ended when something that the run depends on changed",
        "lapsed": "it expired before anyone decided",
        "unknown": "it was claimed, and its result is unknown",
    }.get(held.status, f"{held.status}, decided by {held.decided_by}")
    return f"{held.call}  {held.tool} {arguments}: {status}"


def spending(card: StateCard) -> str | None:
    parts = []
    if card.rounds_allowed is not None:
        parts.append(f"{card.rounds_used} of {count(card.rounds_allowed, 'round')}")
    for allowance in card.budget:
        parts.append(_allowance_used(allowance))
    if not parts:
        return None
    return f"used {', '.join(parts)}"


def _allowance_used(allowance: Allowance) -> str:
    unit = "USD" if allowance.name == "cost_usd" else allowance.name.replace("_", " ")
    limit = f"{allowance.limit:,.12g} {unit}"
    if allowance.used is None:
        return f"unreported of {limit}"
    return f"{round(allowance.used, 2):,.12g} of {limit}"
