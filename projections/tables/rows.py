"""One run's rows, as a pure function of its history."""

import time
from collections.abc import Iterator
from hashlib import sha256

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from runcard.ledger.base.phrases import listed
from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Recorded
from runcard.ledger.core.rules.approvals import is_queued
from runcard.ledger.core.rules.evidence import failing, label, recheck_us
from runcard.ledger.core.rules.standing import verdict_standing
from runcard.ledger.core.rules.state import CheckState, RunState
from runcard.ledger.runs.history import AFTERTHOUGHTS
from runcard.ledger.workspace.scan import recorded_workspace

from ..audit import Audit
from ..audit.places import file_kind_of, is_temporary
from ..render.document import one_line, time_of
from ..run_view import RunView
from .error_lines import error_line
from .present import standing_columns
from .schema import VIEWS, Row, Rows, as_json

LONGEST_STRING = 200  # Longer text stays in the log, where `search` and `log` reach it.
_LONGEST_TITLE = 100
_FULL_MARKS_WITHIN = 1e-6
_DESCRIBED = ("agent", "model", "task", "trial", "reward", "input_tokens", "output_tokens", "cost_usd", "stop_reason")


def rows_of(view: RunView) -> Rows:
    rows: Rows = {name: [] for name in VIEWS}
    last = max(record.seq for record in view.own if record.kind not in AFTERTHOUGHTS)
    for record, state in view.states():
        if record.critical and record.seq <= last:
            _add_event(rows, state, record)
    state = view.state
    times = {record.seq: record.occurred_us for record in view.own}
    for verdict in state.verdicts:
        ended, given = verdict.invalidated_by, verdict.event
        rows["verdicts"].append({
            "seq": verdict.seq, "at": time_of(times[verdict.seq]), "value": given.value, "partial": given.partial,
            "actor": verdict.actor.name, "tree": given.tree, "standing": "invalidated" if ended else "valid",
            "invalidated_seq": ended and ended.seq,
            "invalidated_paths": ended and as_json([change.path for change in ended.changes]),
        })  # fmt: skip
    for row in rows["verdicts"][-1:]:
        row["standing"] = verdict_standing(state, view.answer)
    for row in rows["gates"]:
        if hold := state.holds.get(row["call"]):
            row |= {"status": hold.status, "decided_by": hold.decided_by}
    for number, call in enumerate(view.calls):
        action, failed = call.action, call.status in ("error", "denied")
        rows["steps"].append({
            "step": number, "seq": call.seq, "at": time_of(times[call.seq]), "subagent": action.subagent,
            "tool": action.tool, "effect": action.effect, "status": call.status, "exit_code": call.exit_code,
            "call": action.call, "arguments": _shortened_json(action.arguments),
            "error": one_line(call.output, LONGEST_STRING) if failed and call.output else None,
            "error_line": error_line(call),
        })  # fmt: skip
    if view.audit:
        _add_audit(rows, view.audit)
    _add_artifacts(rows, view.audit)
    _add_conversation(rows, view)
    _add_run(rows, view)
    return rows


def _add_event(rows: Rows, state: RunState, record: Recorded) -> None:
    event, when = record.event, {"seq": record.seq, "at": time_of(record.occurred_us or record.recorded_us)}
    match event:
        case ev.CheckFinished() | ev.CheckJudged():
            entry = state.checks.get(event.check)
            row = {
                **when, "workspace": state.workspace, "id": event.check, "result": event.result, "baseline": False,
                "actor": record.actor, "tree": state.candidate, "label": entry and label(entry), "actual": event.actual,
            }  # fmt: skip
            if isinstance(event, ev.CheckFinished):
                row |= {"baseline": event.baseline, "duration_ms": event.duration_ms}
                row["definition"] = entry and _definition(entry)
                row |= msgspec.structs.asdict(event.tally) if event.tally else {}
            rows["checks"].append(row)
        case ev.CallGated():
            decided = {"call": event.call, "tool": event.tool, "decision": event.decision, "why": event.why}
            rows["gates"].append({**when, **decided, "arguments": _shortened_json(event.arguments)})
        case ev.ArtifactChanged():
            when["at"] = when["at"] if event.basis == "observed" else time_of(record.occurred_us)
            when |= {"basis": event.basis, "call": event.call}
            for change in event.changes:
                how = "removed" if change.after is None else "added" if change.before is None else "modified"
                kind = "named" if (change.after or change.before or "").startswith("named:") else None
                rows["changes"].append(dict(when, path=change.path, change=how, kind=kind, state=change.after))


def _add_audit(rows: Rows, audit: Audit) -> None:
    worst_last = sorted(audit.test_runs, key=lambda run: ("passed", "unknown", "failed").index(run.outcome))
    outcomes = {run.seq: run.outcome for run in worst_last}
    for row in rows["steps"]:
        row["tests"] = outcomes.get(row["seq"])
    if audit.claim != "none":
        claim = {"seq": audit.claim_seq, "claim": audit.claim, "evidence": audit.evidence, "text": audit.claim_text}
        rows["claims"].append(claim)
    for view, parts in (("findings", audit.findings), ("all_claims", audit.claims)):
        rows[view] += (msgspec.structs.asdict(each) | {"events": as_json(each.events)} for each in parts)
    for row in rows["changes"]:
        if audit.project and row["basis"] == "reported":
            row["path"] = row["path"].removeprefix(audit.project.rstrip("/") + "/")
    known = {row["path"] for row in rows["changes"]}
    rows["changes"] += ({"path": path, "basis": "inferred"} for path in audit.changed_files if path not in known)


def _add_artifacts(rows: Rows, audit: Audit | None) -> None:
    """Gives each change its kind, and sums up the changes of each path."""
    kinds = audit.file_kinds if audit else {}
    by_path: dict[tuple[str, str], list[Row]] = {}
    for row in rows["changes"]:
        path = row["path"]
        row["kind"] = row.get("kind") or kinds.get(path) or ("scratch" if is_temporary(path) else file_kind_of(path))
        by_path.setdefault((path, row["kind"]), []).append(row)
    for (path, kind), changes in by_path.items():
        first, last = changes[0], changes[-1]
        is_new, is_gone = first.get("change") == "added", last.get("change") == "removed"
        rows["artifacts"].append({
            "path": path, "kind": kind, "changes": len(changes), "first_seq": first.get("seq"),
            "change": last.get("change") and ("removed" if is_gone else "added" if is_new else "modified"),
            "last_seq": last.get("seq"), "state": None if last.get("state") == ev.UNSEEN else last.get("state"),
        })  # fmt: skip


def _add_run(rows: Rows, view: RunView) -> None:
    state, own, audit, described = view.state, view.own, view.audit, view.described
    began = time_of(own[0].occurred_us)
    labels, session, verdict = described.labels, state.session, state.verdict
    rows["labels"] += ({"key": key, "value": value} for key, value in labels.items())
    rows["runs"].append({
        **{name: getattr(described, name) for name in _DESCRIBED},
        "project": _root(view) or (session and session.cwd), "workspace": state.workspace,
        "started_at": began, "week": began and time.strftime("%G-W%V", time.strptime(began[:10], "%Y-%m-%d")),
        "format": view.format, "source": session and session.source,
        "suite": labels.get("domain") or labels.get("benchmark"), "labels": as_json(labels),
        "success": _success(state, described.reward, view.last_work),
        "tool_calls": audit.tool_calls if audit and session else state.spent.tool_calls,
        "evidence": audit and audit.evidence, "certain": audit and audit.certain, "claim": audit and audit.claim,
        "title": _title(view), "all_claims": audit and len(audit.claims),
        "problems": audit and len(audit.problems),
        "gave_up": next((turn["gave_up"] for turn in reversed(rows["turns"]) if turn["answer_seq"]), None),
        "verdict": verdict and verdict.event.value, "partial": verdict and verdict.event.partial,
        **standing_columns(state, view.answer),
        "state": state.phase, "waiting": 0 if state.closed else len(state.waiting),
        "queued": sum(is_queued(state, hold) for hold in state.holds.values()),
        "recheck_at": time_of(min(filter(None, map(recheck_us, state.checks.values())), default=None)),
        "first_seq": own[0].seq, "last_seq": own[-1].seq,
        "goal": state.contract.goal or described.title or view.first_prompt,
    })  # fmt: skip


def _title(view: RunView) -> str | None:
    """The audit's; or else what the run was for, or the checks that it ran."""
    checks = listed([label(entry) for entry in view.state.checks.values()])
    titles = (view.audit and view.audit.title, view.state.contract.goal, view.described.title, view.described.task)
    return next((one_line(each, _LONGEST_TITLE) for each in (*titles, checks and f"Check {checks}") if each), None)


def _root(view: RunView) -> str | None:
    workspace = recorded_workspace(view.log, name) if (name := view.own[0].workspace) else None
    return workspace.root.encode("utf-8", "backslashreplace").decode() if workspace else None


def _success(state: RunState, reward: float | None, ended: int) -> bool | None:
    """Whether the run did its task. A change after its work had ended, such as the next trial's, does not undo that."""
    if reward is not None:
        return None if reward > 1 + _FULL_MARKS_WITHIN else reward >= 1 - _FULL_MARKS_WITHIN
    verdict = state.verdict
    if verdict is None or (not state.closed and verdict.invalidated_by and verdict.invalidated_by.seq <= ended):
        return None
    if verdict.event.value == "pass":
        return False if state.closed and failing(state) else None if verdict.event.partial else True  # A recheck.
    return None if verdict.event.value in ("human_decision", "insufficient_evidence") else False


def _definition(entry: CheckState) -> str:
    """Equal for checks that run the same thing to the same standard. An ad-hoc check's command is in its id."""
    check = entry.check
    terms = (check.id, check.run, check.cwd, check.expect, check.junit, check.min_tests)
    return sha256(ascii(terms).encode()).hexdigest()[:12]


def _shortened_json(arguments: object) -> str | None:
    def shortened(value: object, depth: int) -> object:
        if isinstance(value, str):
            return value if len(value) <= LONGEST_STRING else value[:LONGEST_STRING] + "…"
        if isinstance(value, dict):
            return {name: shortened(item, depth + 1) for name, item in value.items()} if depth < 30 else "…"
        if isinstance(value, list):
            return [shortened(item, depth + 1) for item in value] if depth < 30 else "…"
        return value

    return None if arguments is None else as_json(shortened(arguments, 0))


def _add_conversation(rows: Rows, view: RunView) -> None:
    """`rows` already has the steps, which gain their turn."""
    turns = view.audit.turns if view.audit else ()
    begun_at = {turn.seq: turn.number for turn in turns}
    steps = {row["call"]: row for row in rows["steps"]}
    observations = (record.event for record in view.own if isinstance(record.event, ev.ObservationMade))
    in_transcript = {each.call for each in observations if each.position is not None and each.output}
    times, turn = {}, turns[0].number if turns else None
    for record in view.timeline:
        event, turn = record.event, begun_at.get(record.seq, turn)
        if isinstance(event, ev.MessageSent):
            times[record.seq] = at = time_of(record.occurred_us)
            spoken = {"speaker": event.speaker, "subagent": event.subagent}
            rows["messages"].append({"seq": record.seq, "at": at, "turn": turn, **spoken})
        elif isinstance(event, ev.ActionTaken):
            steps[event.call].setdefault("turn", turn)
        # Where a hook and the transcript both tell of a call, the transcript's is kept.
        elif isinstance(event, ev.ObservationMade) and (event.position is not None or event.call not in in_transcript):
            step = steps.get(event.call, {})
            rows["outputs"].append({
                "seq": record.seq, "step": step.get("step"), "call": event.call, "tool": step.get("tool"),
                "status": event.status, "exit_code": event.exit_code,
            })  # fmt: skip
    for each in turns:
        rows["turns"].append({
            "turn": each.number, "seq": each.seq, "at": times.get(each.seq or 0), "asked": each.asked,
            "tool_calls": each.tool_calls, "changed_files": as_json(each.changed_files),
            "test_runs": len(each.test_runs), "answer_seq": each.answer_seq,
            "gave_up": each.gave_up if each.answer_seq else None,
        })  # fmt: skip
    rows["notes"] += _notes(view)


def _notes(view: RunView) -> Iterator[Row]:
    criteria: list[Row] = []
    for record in view.own:
        event = record.event
        if not isinstance(event, ev.RunAnnotated | ev.RunClosed | ev.SessionDescribed):
            continue
        source = {"seq": record.seq, "at": time_of(record.occurred_us), "actor": record.actor}
        if not isinstance(event, ev.SessionDescribed):
            parts = (part for name in event.ERASABLE for part in _parts(name, getattr(event, name)))
            yield from (source | {"kind": kind, "text": text} for kind, text in parts)
        elif event.criteria is not None:  # The latest grade stands.
            criteria = [source | {"kind": "criterion", "name": n, "text": text} for n, text in event.criteria.items()]
    yield from criteria


def _parts(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, Struct):
        for field, inner in asdict(value).items():
            yield from _parts(field, inner)
    elif isinstance(value, tuple):
        for inner in value:
            yield from _parts(name, inner)
    elif value is not None:
        yield name, value if isinstance(value, str) else as_json(value)
