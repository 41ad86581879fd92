"""One run's rows, as a pure function of its history."""

from hashlib import sha256

from msgspec.structs import asdict

from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Recorded
from runcard.ledger.core.rules.evidence import label
from runcard.ledger.core.rules.standing import verdict_standing
from runcard.ledger.core.rules.state import CheckState, RunState
from runcard.ledger.runs.history import AFTERTHOUGHTS

from ..audit import Audit
from ..render.document import one_line, time_of
from ..run_view import RunView
from ..timeline import Call
from .change_rows import add_changes
from .conversation_rows import add_conversation
from .error_lines import error_line
from .result_rows import rows_of_check, rows_of_own_runs
from .run_row import run_row
from .schema import CUT_MARK, VIEWS, Row, Rows, as_json

LONGEST_STRING = 200  # Longer text stays in the log, where a query reads it.
_DEEPEST_ARGUMENT = 30


def rows_of(view: RunView) -> Rows:
    rows: Rows = {name: [] for name in VIEWS}
    last = max(record.seq for record in view.own if record.kind not in AFTERTHOUGHTS)
    trees = {}  # As each call found them.
    for record, state in view.states():
        if record.critical and record.seq <= last:
            _add_event(rows, state, record)
        if isinstance(record.event, ev.ActionTaken) and record.event.position is None and state.has_files:
            trees[record.seq] = state.candidate
    rows["tests"] += rows_of_own_runs(view, trees)
    for row in rows["gates"]:
        if hold := view.state.holds.get(row["call"]):
            row["status"] = hold.status
            row["decided_by"] = hold.decided_by

    times = {record.seq: record.occurred_us for record in view.own}
    rows["verdicts"] = _verdict_rows(view, times)
    rows["steps"] = _step_rows(view, times)
    if view.audit:
        _add_audit(rows, view.audit)
    add_changes(rows, view, last)
    add_conversation(rows, view)
    rows["labels"] = [{"key": key, "value": value} for key, value in view.described.labels.items()]
    rows["runs"] = [run_row(view, rows["turns"])]
    return rows


def _verdict_rows(view: RunView, times: dict[int, int | None]) -> list[Row]:
    rows = []
    for verdict in view.state.verdicts:
        row: Row = {
            "seq": verdict.seq,
            "at": time_of(times[verdict.seq]),
            "value": verdict.event.value,
            "partial": verdict.event.partial,
            "actor": verdict.actor.name,
            "tree": verdict.event.tree,
            "standing": "valid",
            "invalidated_seq": None,
            "invalidated_paths": None,
        }
        if ended := verdict.invalidated_by:
            row["standing"] = "invalidated"
            row["invalidated_seq"] = ended.seq
            row["invalidated_paths"] = as_json([change.path for change in ended.changes])
        rows.append(row)
    if rows:
        rows[-1]["standing"] = verdict_standing(view.state, view.answer)
    return rows


def _step_rows(view: RunView, times: dict[int, int | None]) -> list[Row]:
    rows = []
    for number, call in enumerate(view.calls):
        action = call.action
        error = None
        if call.status in ("error", "denied") and call.output:
            error = one_line(call.output, LONGEST_STRING)
        rows.append(
            {
                "step": number,
                "seq": call.seq,
                "at": time_of(times[call.seq]),
                "subagent": action.subagent,
                "tool": action.tool,
                "effect": action.effect,
                "status": call.status,
                "exit_code": call.exit_code,
                "call": action.call,
                "arguments": _shortened_json(action.arguments),
                "command": _shortened_command(action.command),
                "duration_ms": _duration_ms(view, call),
                "error": error,
                "error_line": error_line(call),
            }
        )
    return rows


def _duration_ms(view: RunView, call: Call) -> int | None:
    """What the client measured, or else the time from the call to its result."""
    if call.status in (None, "running", "denied"):
        return None
    began = view.timeline[call.began[0]]
    ended = view.timeline[call.last_heard[0]]
    assert isinstance(ended.event, ev.ObservationMade)
    # For a command that was polled, the client may have measured only the last poll.
    if ended.event.duration_ms is not None and not call.outlived_turn:
        return ended.event.duration_ms
    if began.occurred_us is None or ended.occurred_us is None:
        return None
    elapsed_ms = (ended.occurred_us - began.occurred_us) // 1000
    if elapsed_ms <= 0:  # The two were written down together, which says nothing of the call.
        return None
    return elapsed_ms


def _add_event(rows: Rows, state: RunState, record: Recorded) -> None:
    event = record.event
    match event:
        case ev.CheckFinished():
            rows["checks"].append(_check_row(state, record, event))
            rows["tests"] += rows_of_check(event, rows["checks"][-1])
        case ev.CheckJudged():
            rows["checks"].append(_check_row(state, record, event))
        case ev.CallGated():
            rows["gates"].append(_gate_row(record, event))


def _time_or_recording_time(record: Recorded) -> str | None:
    return time_of(record.occurred_us or record.recorded_us)


def _check_row(state: RunState, record: Recorded, event: ev.CheckFinished | ev.CheckJudged) -> Row:
    entry = state.checks.get(event.check)
    row: Row = {
        "seq": record.seq,
        "at": _time_or_recording_time(record),
        "workspace": state.workspace,
        "id": event.check,
        "result": event.result,
        "baseline": False,
        "actor": record.actor,
        "tree": state.candidate,
        "label": label(entry) if entry else None,
        "actual": event.actual,
    }
    if isinstance(event, ev.CheckFinished):
        row["baseline"] = event.baseline
        row["duration_ms"] = event.duration_ms
        if entry:
            row["definition"] = _definition(entry)
        if event.tally:
            row |= asdict(event.tally)
    return row


def _gate_row(record: Recorded, event: ev.CallGated) -> Row:
    return {
        "seq": record.seq,
        "at": _time_or_recording_time(record),
        "call": event.call,
        "tool": event.tool,
        "decision": event.decision,
        "why": event.why,
        "arguments": _shortened_json(event.arguments),
    }


def _add_audit(rows: Rows, audit: Audit) -> None:
    # One call can run the tests several times. Its step gets the worst outcome.
    worst_last = sorted(audit.test_runs, key=lambda run: ("passed", "unknown", "failed").index(run.outcome))
    outcomes = {run.seq: run.outcome for run in worst_last}
    for row in rows["steps"]:
        row["tests"] = outcomes.get(row["seq"])
    if audit.claim != "none":
        row = {"seq": audit.claim_seq, "claim": audit.claim, "evidence": audit.evidence, "text": audit.claim_text}
        rows["claims"].append(row)
    for finding in audit.findings:
        rows["findings"].append(asdict(finding) | {"events": as_json(finding.events)})
    for claim in audit.claims:
        rows["all_claims"].append(asdict(claim) | {"events": as_json(claim.events)})


def _definition(entry: CheckState) -> str:
    """Equal for checks that run the same thing to the same standard. An ad-hoc check's command is in its id."""
    check = entry.check
    terms = (check.id, check.run, check.cwd, check.expect, check.junit, check.min_tests)
    return sha256(ascii(terms).encode()).hexdigest()[:12]


def _shortened_json(arguments: object) -> str | None:
    if arguments is None:
        return None
    return as_json(_shortened(arguments, 0))


def _shortened_command(command: str | None) -> object:
    if command is None:
        return None
    return _shortened(command.replace("\0", "\u2400"), 0)  # SQL's text functions would stop at a NUL.


def _shortened(value: object, depth: int) -> object:
    if isinstance(value, str) and len(value) > LONGEST_STRING:
        return value[:LONGEST_STRING] + CUT_MARK
    if isinstance(value, dict | list) and depth >= _DEEPEST_ARGUMENT:
        return CUT_MARK
    if isinstance(value, dict):
        return {name: _shortened(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item, depth + 1) for item in value]
    return value
