"""The scorecard's shape, and how it reads."""

import msgspec
from msgspec import Struct

from runcard.ledger.base.phrases import SHORT_ID, count, listed
from runcard.ledger.core.contract.model import Gate
from runcard.ledger.core.events import Result, StopCause, VerdictValue
from runcard.ledger.core.rules.state import Phase

from ..audit import Audit
from ..audit.view import findings_rows, headline
from ..render.document import Cell, Document, Section, Toned, View, aside, labelled, one_line, quiet, some, toned
from .against import against_rows
from .rounds import Attempt, Round
from .state import CheckLine, HeldCall, StateCard, VerdictLine, held_cell, spending, titled, verdict_cell, verdict_cells

_SHOWN_ROUNDS = 12
_SHOWN_NOTES = 20


class Task(Struct, frozen=True, kw_only=True):
    goal: str | None
    user: str | None
    owner: str | None
    out_of_scope: tuple[str, ...]
    lacking_cases: tuple[str, ...]
    after: str | None
    reason: str | None
    request: str | None = None  # The whole message that `goal` is the start of.


class Control(Struct, frozen=True, kw_only=True):
    allowed_tools: tuple[str, ...] | None
    gates: tuple[Gate, ...]
    protect: tuple[str, ...]
    authority: str | None
    left_out: str | None
    challenge: str | None


class Baseline(Struct, frozen=True):
    id: str
    label: str
    result: Result
    actual: str | None


class StartingState(Struct, frozen=True, kw_only=True):
    tree: str | None
    baseline: str | None
    results: tuple[Baseline, ...]


class Work(Struct, frozen=True, kw_only=True):
    agent: str | None
    model: str | None
    tool_calls: int
    subagents: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


class NoteLine(Struct, frozen=True):
    seq: int
    by: str
    text: str


class Close(Struct, frozen=True, kw_only=True):
    seq: int
    by: str
    verdict: VerdictValue
    cause: StopCause
    reason: str | None
    uncertainty: str | None
    human_decision: str | None
    next_owner: str | None
    plan_missed: str | None
    evidence_changed: str | None
    outside_authority: str | None


class Scorecard(View, frozen=True, kw_only=True):
    run: str
    state: Phase
    as_of: int
    history: bool
    verdict: VerdictLine | None
    checks: tuple[CheckLine, ...]
    rounds_used: int
    next_action: str
    produced: tuple[str, ...]
    proved: tuple[str, ...]
    unknown: tuple[str, ...]
    safe_to_act: bool
    safe_because: str
    task: Task
    control: Control
    starting_state: StartingState
    work: Work
    rounds: tuple[Round, ...]
    verdicts: tuple[VerdictLine, ...]
    held_calls: tuple[HeldCall, ...]
    notes: tuple[NoteLine, ...]
    close: Close | None
    audit: Audit | None
    card: StateCard

    def _document(self) -> Document:
        hidden = len(self.rounds) - _SHOWN_ROUNDS
        notes = [[f"#{note.seq}", f"{note.by}: {note.text}"] for note in sorted(self.notes, key=lambda note: note.seq)]
        began = self.starting_state
        baseline = [began.baseline, *(f"{b.label}: {b.result.replace('_', ' ')} ({b.actual})" for b in began.results)]
        sections = [
            Section(None, _summary(self)),
            Section("Against the base", against_rows(self.card.against)),
            Section("Task", _task(self.task)),
            Section("Control", _control(self)),
            Section("Starting state", labelled("Baseline", baseline) + labelled("Known", self.card.evidence)),
            Section("Agent", _agent(self)),
            Section(None, [["", aside(f"{count(hidden, 'earlier attempt')}: see --json")]] if hidden > 0 else []),
            *(Section(_round_title(each), [], rest=_round(self, each)) for each in self.rounds[:-_SHOWN_ROUNDS]),
            *(Section(_round_title(each), _round(self, each)) for each in self.rounds[-_SHOWN_ROUNDS:]),
            Section("Earlier notes", [], rest=notes[:-_SHOWN_NOTES]),
            Section("Notes", notes[-_SHOWN_NOTES:]),
            Section("Close", _close(self.close) if self.close else []),
        ]
        return titled("Scorecard of run", self.card, sections)


def _summary(card: Scorecard) -> list[list[Cell]]:
    failed = (line for line in card.checks if line.result in ("fail", "unsupported") and not line.stale)
    safe = toned("pass", "Yes, within what was proved.") if card.safe_to_act else toned("unknown", "No.")
    explains = card.card.format or (card.verdict and card.verdict.value == "pass" and not card.verdict.invalidated_by)
    return [
        *labelled("Goal", [card.task.goal and Toned(card.task.goal, whole=card.task.request)]),
        *labelled("Verdict", verdict_cells(card.card)),
        *labelled("Produced", [some(card.produced, 8) if card.produced else quiet("no change was seen")]),
        *labelled("Proved", card.proved or [quiet("nothing")]),
        *labelled("Failing", (f"{line.done or line.label}: {line.actual or line.result}" for line in failed)),
        *labelled("Unknown", card.unknown),
        *labelled("Safe to act", [safe, card.safe_because if explains and not card.safe_to_act else None]),
        ["Next", card.next_action],
    ]


def _task(task: Task) -> list[list[Cell]]:
    lacking = toned("unknown", f"no {listed(task.lacking_cases, joiner='or')} case with an expected result")
    because = f": {task.reason}" if task.reason else ""
    return [
        *labelled("For", [task.user]),
        *labelled("Owner", [task.owner]),
        *labelled("Out of scope", task.out_of_scope),
        *labelled("Lacks", [lacking if task.lacking_cases else None]),
        *labelled("Follows", [task.after and f"run {task.after[:SHORT_ID]}{because}"]),
    ]


def _control(card: Scorecard) -> list[list[Cell]]:
    control = card.control
    return [
        *labelled("Budget", [spending(card.card)]),
        *labelled("Tools", [None if control.allowed_tools is None else ", ".join(control.allowed_tools) or "none"]),
        *labelled("Gates", map(_gate, control.gates)),
        *labelled("Held calls", map(held_cell, card.held_calls)),
        *labelled("Protected", [", ".join(control.protect)]),
        *labelled("Authority", [control.authority]),
        *labelled("Left out", [control.left_out]),
        *labelled("To challenge", [control.challenge]),
    ]


def _gate(gate: Gate) -> str:
    terms = [
        f"{path} {', '.join(f'{name} {_plain(value)}' for name, value in msgspec.to_builtins(condition).items())}"
        for path, condition in gate.where.items()
    ]
    terms += [f"at most {count(gate.max_calls, 'call')}"] if gate.max_calls is not None else []
    return f"{gate.decision} {gate.tool}" + (f" where {'; '.join(terms)}" if terms else "")


def _plain(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else msgspec.json.encode(value).decode()


def _agent(card: Scorecard) -> list[list[Cell]]:
    work, audit = card.work, card.audit
    used = [
        count(work.tool_calls, "tool call") if work.tool_calls else None,
        count(work.subagents, "subagent") if work.subagents else None,
        None if work.input_tokens is None else f"{work.input_tokens:,} tokens in",
        None if work.output_tokens is None else f"{work.output_tokens:,} out",
        None if work.cost_usd is None else f"{work.cost_usd:.2f} USD",
    ]
    rows = labelled("Who", [", ".join(filter(None, (work.agent, work.model)))])
    rows += labelled("Used", [", ".join(filter(None, used))])
    if audit and (audit.format or audit.claim != "none"):
        rows += labelled("Tests", [toned(audit.evidence), audit.reason])
        rows += labelled("Claim", [headline(audit), audit.claim_text and f'"{one_line(audit.claim_text)}"'])
    return rows + (findings_rows(audit) if audit else [])


def _round_title(each: Round) -> str:
    if not (each.checks or each.verdicts):
        return "Not yet checked"
    return f"Attempt {each.number}" + (f" (revision {each.revision})" if each.revision else "")


def _round(card: Scorecard, each: Round) -> list[list[Cell]]:
    calls = ", ".join(tool if times == 1 else f"{tool} ({times})" for tool, times in each.actions.items())
    rows = [
        *labelled("Revised", each.revised),
        *labelled("Did", [calls]),
        *labelled("Observed", [", ".join(f"{times} {status}" for status, times in each.observations.items())]),
        *labelled("Found", each.found),
        *labelled("Changed", [some(each.changed, 6) if each.changed else None]),
    ]
    for attempt in {attempt.id: attempt for attempt in each.checks}.values():
        rows.append([toned(attempt.result), Toned(_attempt(attempt), whole=_attempt(attempt, len(attempt.failures)))])
    labels = {line.id: line.label for line in card.checks}
    reused = [labels.get(name, name) for name in dict.fromkeys(each.reused)]
    rows += labelled("Reused", [some(reused, 6) if reused else None])
    if each.verdicts:
        verdict = next(verdict for verdict in card.verdicts if verdict.seq == each.verdicts[-1])
        rows += labelled("Discrepancy", [each.discrepancy and labels.get(each.discrepancy, each.discrepancy)])
        rows += labelled("Verdict", [verdict_cell(verdict), verdict.reason])
    return rows


def _attempt(attempt: Attempt, most_failures: int = 3) -> str:
    lines = [f"{attempt.label}: {attempt.actual}" if attempt.actual else attempt.label]
    if attempt.result != "pass" and attempt.expected and attempt.expected not in (attempt.actual or ""):
        lines.append(f"expected: {attempt.expected}")
    if attempt.failures:
        lines.append(f"failing: {listed(attempt.failures, most_failures)}")
    if attempt.method != f"ran {attempt.label}":
        lines.append(one_line(attempt.method))
    return "\n".join(lines)


def _close(close: Close) -> list[list[Cell]]:
    parts = {
        "Stop reason": close.reason,
        "Uncertainty": close.uncertainty,
        "Left to a person": close.human_decision,
        "Next owner": close.next_owner,
        "The plan missed": close.plan_missed,
        "Evidence changed": close.evidence_changed,
        "Beyond authority": close.outside_authority,
    }
    heading = toned(close.verdict, f"{close.verdict.upper()} at #{close.seq}, by {close.by} ({close.cause})")
    return [["Closed", heading], *(labelled(name, [text or quiet("(blank)")])[0] for name, text in parts.items())]
