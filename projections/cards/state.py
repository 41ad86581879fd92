"""The state card: one screen, read before each action."""

from typing import Any

import msgspec
from msgspec import Struct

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
from ..render.document import Cell, Document, Section, Toned, View, labelled, one_line, quiet, toned
from .against import Against, TestsSince, against_of, against_rows, tests_since
from .session import SessionState, session_rows

# What follows "PASS, but", for one that no change has ended and that still does not stand.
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
    restored: bool  # The bytes are again those that it judged. It stays invalidated.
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
    actual: str | None
    seq: int | None
    basis: Basis | None
    by: str | None
    evidence: str | None
    deferred_to: str | None
    accepted_by: str | None
    recheck_owner: str | None
    recheck_at: str | None
    overdue: bool
    added_later: bool
    flaky: tuple[int, ...] = ()  # Its failures on the very files on which it then passed.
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
    standing: Standing  # Of its files: what `passed` says.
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
    altered_seq: int | None  # An event behind the PASS that is not as it was recorded.
    next_action: str
    session: SessionState | None = None  # A session has no verdict, so this is what its card shows.
    against: Against | None = None
    unfinished: tuple[UnfinishedCall, ...] = ()
    not_compared: bool = False  # Nothing looked at what the change behind its PASS did to the tests.

    def _document(self) -> Document:
        top = [*labelled("Goal", [self.goal]), *labelled("Verdict", verdict_cells(self))]
        top = session_rows(self.session) if self.session else top
        links = f"where these links lead: {listed(self.not_covered)}" if self.not_covered else None
        rest: list[list[Cell]] = [
            *labelled("Waiting", map(held_cell, self.waiting)),
            *labelled("Unfinished", map(_unfinished_cell, self.unfinished[-5:])),
            *labelled("Known", self.evidence),
            *labelled("Open", self.open_questions),
            *labelled("Budget", [spending(self)]),
            *labelled("Not covered", [links]),
            ["Next", self.next_action],
        ]
        sections = [
            Section(None, top),
            Section("Checks", [check_row(line) for line in self.checks]),
            Section("Against the base", against_rows(self.against)),
            Section(None, rest),
        ]
        return titled("Run", self, sections)


def card_at(at: RunMoment) -> StateCard:
    state, contract = at.state, at.state.contract
    action = next_action(state, at.now_us, at.answer)
    if state.planned and not (state.closed or state.waiting):
        action = state.planned
    if risky := [each for each in at.unfinished if each.idempotency_key]:
        action = f"Unless it is still running, learn whether call {risky[0].call} took effect, and `run.resolve` it."
    if "./" in at.unreadable:
        action = f"Its workspace, {at.root}, cannot be read from here. Check the files where they are now."
    elif at.unreadable:
        action = f"Make {listed(at.unreadable)} readable, or ignore it. Until then, no verdict is known to be valid."
    if at.altered_seq is not None:
        action = f"Event #{at.altered_seq} was altered, so nothing here can be trusted. Run `runcard verify`."
    waiting = (hold for hold in state.holds.values() if hold.status == "claimed" or is_queued(state, hold))
    found = (each for note in state.notes for each in (note.evidence, note.answer and f"{note.question} {note.answer}"))
    return StateCard(
        run=state.run,
        state=state.phase,
        as_of=at.seq,
        history=at.is_history,
        workspace=at.root,
        format=state.session.format if state.session else None,
        copied=state.copied,
        goal=contract.goal or (state.started.title if state.started else None),
        standing=at.answer.standing,
        standing_because=at.answer.reason,
        verdict=verdict_line(state.verdict, _standing_of_verdict(at)) if state.verdict else None,
        checks=tuple(check_line(state, entry, at.now_us) for entry in state.checks.values()),
        rounds_used=state.rounds_used,
        rounds_allowed=contract.budget.rounds if state.is_task else None,
        tool_calls=state.spent.tool_calls,
        budget=tuple(allowances(state, at.now_us)),
        waiting=tuple(held_call(hold, at.now_us) for hold in waiting),
        evidence=(*contract.known_evidence, *filter(None, found)),
        open_questions=state.open_questions,
        unfinished=at.unfinished,
        unreadable=at.unreadable,
        not_covered=at.not_covered,
        altered_seq=at.altered_seq,
        next_action=action,
        against=against_of(state),
        not_compared=is_uncompared(state),
    )


def _standing_of_verdict(at: RunMoment) -> VerdictStanding | None:
    """A copy says nothing of the files here, but its history is as it was."""
    return (
        None
        if at.is_history and at.state.started and at.state.started.copied_from
        else verdict_standing(at.state, at.answer)
    )


def _unfinished_cell(call: UnfinishedCall) -> str:
    arguments = one_line(msgspec.json.encode(call.arguments).decode(), 300)
    return f"{call.call}  {call.tool} {arguments}: it began at #{call.seq}, and has no result"


def verdict_line(verdict: Verdict, standing: VerdictStanding | None = None) -> VerdictLine:
    event, ended = verdict.event, verdict.invalidated_by
    paths = tuple(change.path for change in ended.changes) if ended else ()
    return VerdictLine(
        value=event.value,
        seq=verdict.seq,
        partial=event.partial,
        standing=standing or ("valid" if verdict.valid else "invalidated"),
        invalidated_by=InvalidationLine(ended.seq, paths, what_changed(ended.changes)) if ended else None,
        restored=verdict.restored,
        checks=tuple(event.evidence),
        discrepancy=event.discrepancy,
        reason=event.reason,
        by=verdict.actor.name,
        compared=event.compared,
    )


def check_line(state: RunState, entry: CheckState, now_us: int) -> CheckLine:
    outcome = None if entry.unfinished else entry.outcome
    judged = outcome.event if outcome and isinstance(outcome.event, CheckJudged) else None
    deferral = entry.deferral if is_deferred(state, entry) else None
    due_us = recheck_us(entry)
    return CheckLine(
        id=entry.check.id,
        label=label(entry),
        done=entry.check.done,
        result=entry.result,
        stale=entry.stale,
        actual="began, and has not ended" if entry.unfinished else outcome.event.actual if outcome else None,
        seq=entry.unfinished or (outcome.seq if outcome else None),
        basis=None if outcome is None else "reported" if judged else "observed",
        by=outcome.actor.name if outcome and judged else None,
        evidence=evidence_of(judged) if judged else None,
        deferred_to=deferral.event.to if deferral else None,
        accepted_by=deferral.accepted_by if deferral else None,
        recheck_owner=judged.recheck_owner if judged and due_us else None,
        recheck_at=moment(due_us) if due_us else None,
        overdue=is_overdue(entry, now_us),
        added_later=entry.added_later,
        flaky=tuple(entry.flaky),
        tests=tests_since(entry),
    )


def evidence_of(judged: CheckJudged) -> str | None:
    source = judged.source and judged.source + (f", read on {judged.accessed}" if judged.accessed else "")
    opinion = "a model's opinion" if judged.evidence == "model" else None
    return "; ".join(filter(None, (source, judged.calculation, judged.measurement, opinion))) or None


def held_call(hold: Hold, now_us: int) -> HeldCall:
    event = hold.event
    status: str = "expired" if hold.expired(now_us) else "unknown" if hold.status == "claimed" else hold.status
    status = "ended" if status == "expired" and hold.ended_by else status
    status = "lapsed" if status == "waiting" and hold.lapsed(now_us) else status
    return HeldCall(
        call=event.call, seq=hold.seq, tool=event.tool, arguments=event.arguments, why=event.why,
        status=status, decided_by=hold.decided_by, held_at=moment(hold.at_us), age_s=(now_us - hold.at_us) // 1_000_000,
    )  # fmt: skip


def state_word(state: str, is_session: bool) -> str:
    """A run stays `running` until it is closed, even when its last check ended long ago."""
    return "open" if state == "running" and not is_session else state


def titled(name: str, card: StateCard, sections: list[Section]) -> Document:
    about = card.workspace or (card.format and f"A {card.format} session, with {count(card.tool_calls, 'tool call')}")
    if card.history:
        about = f"History: as of #{card.as_of}. The files were not looked at."
    elif card.copied:
        about = f"A copy from ledger {card.copied.ledger[:SHORT_ID]}, as of its #{card.copied.as_of}."
    state = state_word(card.state, card.format is not None)
    return Document(f"{name} {card.run[:SHORT_ID]}  {state}", about, sections)


def verdict_cell(verdict: VerdictLine) -> Toned:
    name = f"{verdict.value.upper()} at #{verdict.seq}" + (" (partial)" if verdict.partial else "")
    if ending := verdict.invalidated_by:
        tone = "invalidated" if verdict.value == "pass" else "none"
        return toned(tone, f"{name}, invalidated at #{ending.seq}: {ending.reason}")
    if verdict.standing != "valid":
        return toned(verdict.standing, f"{name}, but {BUT[verdict.standing]}")
    return toned("partial" if verdict.partial else verdict.value, f"{name}, valid")


def verdict_cells(card: StateCard) -> list[Cell | None]:
    if (verdict := card.verdict) is None:
        return [quiet("none yet")]
    if card.altered_seq is not None:
        return [toned("fail", f"{verdict.value.upper()} at #{verdict.seq}, but event #{card.altered_seq} was altered")]
    if card.unreadable and not verdict.invalidated_by:
        return [toned("unknown", f"{verdict.value.upper()} at #{verdict.seq}, but not every file can be read")]
    if verdict.standing == "unknown" and any(line.overdue for line in card.checks):
        return [toned("expired", f"PASS at #{verdict.seq}, but a recheck is overdue")]
    restored = "The files are again those that it judged." if verdict.restored else None
    uncompared = quiet("It was not compared with a base.") if card.not_compared else None
    return [verdict_cell(verdict), restored, verdict.reason, uncompared]


def check_row(line: CheckLine) -> list[Cell]:
    word, notes = line.result, [line.actual, line.evidence, line.by and f"judged by {line.by}"]
    status = toned(word)
    if line.deferred_to and (line.result != "pass" or line.stale):
        status, notes = toned("deferred"), [f"to {line.deferred_to}, accepted by {line.accepted_by}"]
    elif line.stale:
        status, notes = toned("stale"), [f"was {word.replace('_', ' ')} at #{line.seq}", line.actual]
    elif line.flaky:
        status, notes = Toned("flaky", "warn"), [*notes, flakiness(line.flaky)]
    elif line.recheck_at:
        status = Toned("overdue", "warn") if line.overdue else status
        who = f"{line.recheck_owner} {'was due to recheck' if line.overdue else 'rechecks'} at"
        notes.append(f"{who if line.recheck_owner else 'good until'} {line.recheck_at}")
    notes.append(str(line.tests) if line.tests and not line.stale else None)
    notes = notes if any(notes) else [line.done]
    return [status, line.label, "; ".join(filter(None, (*notes, "added later" if line.added_later else None)))]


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
    parts = [f"{card.rounds_used} of {count(card.rounds_allowed, 'round')}"] if card.rounds_allowed is not None else []
    for allowance in card.budget:
        used = "unreported" if allowance.used is None else f"{round(allowance.used, 2):,.12g}"
        unit = "USD" if allowance.name == "cost_usd" else allowance.name.replace("_", " ")
        parts.append(f"{used} of {allowance.limit:,.12g} {unit}")
    return f"used {', '.join(parts)}" if parts else None
