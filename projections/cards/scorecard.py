"""The scorecard's shape, and how it reads."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from runcard.ledger.base.phrases import SHORT_ID, count, listed
from runcard.ledger.core.contract.model import Gate
from runcard.ledger.core.events import Result, StopCause, VerdictValue
from runcard.ledger.core.rules.state import Phase

from ..audit import Audit
from ..audit.view import findings_rows, headline, with_whole_quotes
from ..forensics.causes import Cause
from ..render.document import (
    Cell,
    Document,
    Section,
    Toned,
    View,
    aside,
    joined,
    labelled,
    one_line,
    quiet,
    quoted,
    some,
    toned,
)
from .against import against_rows
from .rounds import Attempt, Round
from .state import CheckLine, HeldCall, StateCard, VerdictLine, held_cell, spending, titled, verdict_cell, verdict_cells
from .story import Story, story_section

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
    story: Story | None = None  # Of a session.
    causes: tuple[Cause, ...] = ()  # What bisections found: of this run's failures, or in its changes.

    def _document(self) -> Document:
        sections = [
            Section(None, _summary(self)),
            *(cause.section() for cause in self.causes),
            Section("Against the base", against_rows(self.card.against)),
            Section("Task", _task(self.task)),
            Section("Control", _control(self)),
            Section("Starting state", _starting_state(self)),
            Section("Agent", _agent(self)),
            story_section(self.story),
            *_round_sections(self),
            *_note_sections(self.notes),
            Section("Close", _close(self.close)),
        ]
        return titled("Scorecard of run", self.card, sections)


def _summary(card: Scorecard) -> list[list[Cell]]:
    rows = []
    if card.task.goal:
        rows += labelled("Goal", [Toned(card.task.goal, whole=card.task.request)])
    rows += labelled("Verdict", verdict_cells(card.card))
    if card.produced:
        rows.append(["Produced", some(card.produced, 8)])
    else:
        rows.append(["Produced", quiet("no change was seen")])
    rows += labelled("Proved", card.proved or [quiet("nothing")])
    rows += labelled("Failing", _failing(card))
    rows += labelled("Unknown", card.unknown)
    if card.story:
        rows.append(["Stopped", card.story.stopped])
    rows += labelled("Safe to act", _safety(card))
    rows.append(["Next", card.next_action])
    return rows


def _failing(card: Scorecard) -> list[str]:
    failing = []
    for line in card.checks:
        if line.result in ("fail", "unsupported") and not line.stale:
            failing.append(f"{line.done or line.label}: {line.actual or line.result}")
    return failing


def _safety(card: Scorecard) -> list[Cell]:
    if card.safe_to_act:
        return [toned("pass", "Yes, within what was proved.")]
    is_session = bool(card.card.format)
    shows_a_pass = card.verdict and card.verdict.value == "pass" and not card.verdict.invalidated_by
    if is_session or shows_a_pass:
        return [toned("unknown", "No."), card.safe_because]
    return [toned("unknown", "No.")]  # The verdict's row already says why.


def _task(task: Task) -> list[list[Cell]]:
    rows = labelled("For", [task.user])
    rows += labelled("Owner", [task.owner])
    rows += labelled("Out of scope", task.out_of_scope)
    if task.lacking_cases:
        cases = listed(task.lacking_cases, joiner="or")
        rows.append(["Lacks", toned("unknown", f"no {cases} case with an expected result")])
    if task.after:
        rows.append(["Follows", joined(": ", [f"run {task.after[:SHORT_ID]}", task.reason])])
    return rows


def _control(card: Scorecard) -> list[list[Cell]]:
    control = card.control
    tools = None
    if control.allowed_tools is not None:
        tools = ", ".join(control.allowed_tools) or "none"
    return [
        *labelled("Budget", [spending(card.card)]),
        *labelled("Tools", [tools]),
        *labelled("Gates", map(_gate, control.gates)),
        *labelled("Held calls", map(held_cell, card.held_calls)),
        *labelled("Protected", [", ".join(control.protect)]),
        *labelled("Authority", [control.authority]),
        *labelled("Left out", [control.left_out]),
        *labelled("To challenge", [control.challenge]),
    ]


def _gate(gate: Gate) -> str:
    terms = []
    for path, condition in gate.where.items():
        tests = [f"{name} {_plain(value)}" for name, value in msgspec.to_builtins(condition).items()]
        terms.append(f"{path} {', '.join(tests)}")
    if gate.max_calls is not None:
        terms.append(f"at most {count(gate.max_calls, 'call')}")
    text = f"{gate.decision} {gate.tool}"
    if terms:
        text += f" where {'; '.join(terms)}"
    return text


def _plain(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return msgspec.json.encode(value).decode()


def _starting_state(card: Scorecard) -> list[list[Cell]]:
    baseline = [card.starting_state.baseline]
    for check in card.starting_state.results:
        baseline.append(f"{check.label}: {check.result.replace('_', ' ')} ({check.actual})")
    return labelled("Baseline", baseline) + labelled("Known", card.card.evidence)


def _agent(card: Scorecard) -> list[list[Cell]]:
    rows = labelled("Who", [joined(", ", [card.work.agent, card.work.model])])
    rows += labelled("Used", [_usage(card.work)])
    audit = card.audit
    if not audit:
        return rows
    if audit.format or audit.claim != "none":
        rows += labelled("Tests", [toned(audit.evidence), audit.reason])
        quote = quoted(audit.claim_text) if audit.claim_text else None
        rows += labelled("Claim", [quote])
    if audit.format or audit.findings or audit.claims:
        reason = audit.headline_reason if audit.headline_reason != audit.reason else None
        rows += labelled("Standing", [headline(audit), reason and with_whole_quotes(audit, reason)])
    return rows + findings_rows(audit)


def _usage(work: Work) -> str:
    parts = []
    if work.tool_calls:
        parts.append(count(work.tool_calls, "tool call"))
    if work.subagents:
        parts.append(count(work.subagents, "subagent"))
    if work.input_tokens is not None:
        parts.append(f"{work.input_tokens:,} tokens in")
    if work.output_tokens is not None:
        parts.append(f"{work.output_tokens:,} out")
    if work.cost_usd is not None:
        parts.append(f"{work.cost_usd:.2f} USD")
    return ", ".join(parts)


def _round_sections(card: Scorecard) -> list[Section]:
    """A terminal shows only the latest rounds. A page shows them all."""
    earlier = card.rounds[:-_SHOWN_ROUNDS]
    remark: list[list[Cell]] = []
    if earlier:
        remark.append(["", aside(f"{count(len(earlier), 'earlier attempt')}: see --json")])
    sections = [Section(None, remark)]
    for round_ in earlier:
        sections.append(Section(_round_title(round_), [], rest=_round(card, round_)))
    for round_ in card.rounds[-_SHOWN_ROUNDS:]:
        sections.append(Section(_round_title(round_), _round(card, round_)))
    return sections


def _note_sections(notes: tuple[NoteLine, ...]) -> list[Section]:
    rows = [[f"#{note.seq}", f"{note.by}: {note.text}"] for note in sorted(notes, key=lambda note: note.seq)]
    return [Section("Earlier notes", [], rest=rows[:-_SHOWN_NOTES]), Section("Notes", rows[-_SHOWN_NOTES:])]


def _round_title(round_: Round) -> str:
    if not (round_.checks or round_.verdicts):
        return "Not yet checked"
    if round_.revision:
        return f"Attempt {round_.number} (revision {round_.revision})"
    return f"Attempt {round_.number}"


def _round(card: Scorecard, round_: Round) -> list[list[Cell]]:
    calls = [_tool_and_count(tool, times) for tool, times in round_.actions.items()]
    observations = [f"{times} {status}" for status, times in round_.observations.items()]
    rows = [
        *labelled("Revised", round_.revised),
        *labelled("Did", [", ".join(calls)]),
        *labelled("Observed", [", ".join(observations)]),
        *labelled("Found", round_.found),
    ]
    if round_.changed:
        rows.append(["Changed", some(round_.changed, 6)])

    for attempt in _without_repeats(round_.checks):
        whole = _attempt(attempt, len(attempt.failures), len(attempt.method))
        rows.append([toned(attempt.result), Toned(_attempt(attempt), whole=whole)])

    labels = {line.id: line.label for line in card.checks}
    if round_.reused:
        reused = [labels.get(name, name) for name in dict.fromkeys(round_.reused)]
        rows.append(["Reused", some(reused, 6)])
    if round_.verdicts:
        if round_.discrepancy:
            rows += labelled("Discrepancy", [labels.get(round_.discrepancy, round_.discrepancy)])
        verdict = next(verdict for verdict in card.verdicts if verdict.seq == round_.verdicts[-1])
        rows += labelled("Verdict", [verdict_cell(verdict), verdict.reason])
    return rows


def _without_repeats(attempts: Sequence[Attempt]) -> list[Attempt]:
    """The latest result of each check, and every earlier failure that differs from it."""
    latest = {attempt.id: attempt for attempt in attempts}
    distinct = {}
    for attempt in attempts:
        if attempt.result == "fail" or attempt is latest[attempt.id]:
            distinct[attempt.id, attempt.result, attempt.actual, attempt.failures] = attempt
    return list(distinct.values())


def _tool_and_count(tool: str, times: int) -> str:
    if times == 1:
        return tool
    return f"{tool} ({times})"


def _attempt(attempt: Attempt, most_failures: int = 3, longest_method: int = 200) -> str:
    lines = [attempt.label]
    if attempt.actual:
        lines[0] += f": {attempt.actual}"
    if attempt.result != "pass" and attempt.expected and attempt.expected not in (attempt.actual or ""):
        lines.append(f"expected: {attempt.expected}")
    if attempt.failures:
        lines.append(f"failing: {listed(attempt.failures, most_failures)}")
    if attempt.method != f"ran {attempt.label}":
        lines.append(one_line(attempt.method, longest_method))
    return "\n".join(lines)


def _close(close: Close | None) -> list[list[Cell]]:
    if close is None:
        return []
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
    rows: list[list[Cell]] = [["Closed", heading]]
    for name, text in parts.items():
        rows.append([name, text or quiet("(blank)")])
    return rows
