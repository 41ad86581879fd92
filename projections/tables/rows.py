"""One run's rows, as a pure function of its history."""

from __future__ import annotations

import time
from collections.abc import Sequence
from hashlib import sha256

import msgspec

from ...ledger import events as ev
from ...ledger.events import Recorded
from ...ledger.phrases import moment
from ...ledger.rules.evolve import evolve
from ...ledger.rules.passed import label
from ...ledger.rules.state import CheckState, RunState
from ..audit import Audit
from ..audit.recorded import audit_records
from ..cards.scoring import described_in, first_prompt
from ..render.document import one_line
from ..timeline import calls, timeline
from .schema import VIEWS, Rows

LONGEST_STRING = 200  # Longer text stays in the log, where `search` and `log` reach it.
_FULL_MARKS_WITHIN = 1e-6


def rows_of(run: str, records: Sequence[Recorded], root: str | None) -> Rows:
    rows: Rows = {view: [] for view in VIEWS}
    own = [record for record in records if record.run == run]
    state = RunState(run=run)
    for record in records:
        evolve(state, record)
        if record.critical and record.seq <= own[-1].seq:
            _add_event(rows, state, record)
    audit = audit_records(records) if any(isinstance(record.event, ev.Step) for record in own) else None
    times = {record.seq: record.occurred_us for record in own}
    for verdict in state.verdicts:
        ended, given = verdict.invalidated_by, verdict.event
        rows["verdicts"].append({
            "seq": verdict.seq, "at": _at(times[verdict.seq]), "value": given.value, "partial": given.partial,
            "actor": verdict.actor.name, "tree": given.tree, "standing": "invalidated" if ended else "valid",
            "invalidated_seq": ended and ended.seq,
            "invalidated_paths": ended and _json([change.path for change in ended.changes]),
        })  # fmt: skip
    for row in rows["gates"]:
        if hold := state.holds.get(row["call"]):
            row |= {"status": hold.status, "decided_by": hold.decided_by}
    for number, call in enumerate(calls(timeline(own))):
        action, failed = call.action, call.status in ("error", "denied")
        rows["steps"].append({
            "step": number, "seq": call.seq, "at": _at(times[call.seq]), "subagent": action.subagent,
            "tool": action.tool, "effect": action.effect, "status": call.status, "exit_code": call.exit_code,
            "arguments": _shortened_json(action.arguments),
            "error": one_line(call.output, LONGEST_STRING) if failed and call.output else None,
        })  # fmt: skip
    if audit:
        _add_audit(rows, audit)
    _add_run(rows, state, own, audit, root)
    return rows


def _add_event(rows: Rows, state: RunState, record: Recorded) -> None:
    event, when = record.event, {"seq": record.seq, "at": _at(record.occurred_us or record.recorded_us)}
    if isinstance(event, ev.CheckFinished | ev.CheckJudged):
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
    elif isinstance(event, ev.CallGated):
        decided = {"call": event.call, "tool": event.tool, "decision": event.decision, "why": event.why}
        rows["gates"].append({**when, **decided, "arguments": _shortened_json(event.arguments)})
    elif isinstance(event, ev.ArtifactChanged):
        when["at"] = when["at"] if event.basis == "observed" else _at(record.occurred_us)
        for change in event.changes:
            how = "removed" if change.after is None else "added" if change.before is None else "modified"
            rows["changes"].append(
                {**when, "path": change.path, "change": how, "basis": event.basis, "call": event.call}
            )


def _add_audit(rows: Rows, audit: Audit) -> None:
    if audit.claim != "none":
        claim = {"seq": audit.claim_seq, "claim": audit.claim, "evidence": audit.evidence, "text": audit.claim_text}
        rows["claims"].append(claim)
    rows["findings"] += ({"kind": f.kind, "events": _json(f.events), "message": f.message} for f in audit.findings)
    for row in rows["changes"]:
        if audit.project and row["basis"] == "reported":
            row["path"] = row["path"].removeprefix(audit.project.rstrip("/") + "/")
    known = {row["path"] for row in rows["changes"]}
    rows["changes"] += ({"path": path, "basis": "inferred"} for path in audit.changed_files if path not in known)


def _add_run(rows: Rows, state: RunState, own: Sequence[Recorded], audit: Audit | None, root: str | None) -> None:
    described, started, spent = described_in(own), state.started or ev.RunStarted(), state.spent
    labels, began_us = started.labels | described.labels, own[0].occurred_us
    model = described.model or started.model or next((turn.model for turn in spent.last_turns.values()), None)
    rows["labels"] += ({"key": key, "value": value} for key, value in labels.items())
    rows["runs"].append({
        "project": root or (state.session and state.session.cwd), "started_at": _at(began_us), "week": _week(began_us),
        "format": state.session.format if state.session else "runcard", "agent": described.agent or started.agent,
        "model": model, "task": described.task or started.task, "trial": described.trial, "reward": described.reward,
        "suite": labels.get("domain") or labels.get("benchmark"),
        "success": _success(state, described.reward, last_work(own)),
        "tool_calls": audit.tool_calls if audit and state.session else spent.tool_calls,
        "input_tokens": _first(described.input_tokens, spent.input_tokens),
        "output_tokens": _first(described.output_tokens, spent.output_tokens),
        "cost_usd": _first(described.cost_usd, spent.cost_usd),
        "evidence": audit and audit.evidence, "certain": audit and audit.certain, "claim": audit and audit.claim,
        "state": state.phase, "verdict": state.verdict and state.verdict.event.value,
        "standing": state.verdict and ("valid" if state.verdict.valid else "invalidated"),
        "stop_reason": state.closed.cause if state.closed else described.stop_reason,
        "waiting": 0 if state.closed else len(state.waiting), "workspace": state.workspace,
        "first_seq": own[0].seq, "last_seq": own[-1].seq, "labels": _json(labels),
        "goal": state.contract.goal or started.title or described.title or first_prompt(own),
        "source": state.session and state.session.source,
    })  # fmt: skip


def last_work(own: Sequence[Recorded]) -> int:
    """The seq at which a run's work ended. Notes, grades and a close can come long after."""
    afterwards = (
        ev.RunAnnotated,
        ev.RequestRefused,
        ev.SessionDescribed,
        ev.RunClosed,
        ev.TreeQuarantined,
        ev.TreeReleased,
    )
    return next((record.seq for record in reversed(own) if not isinstance(record.event, afterwards)), own[0].seq)


def _success(state: RunState, reward: float | None, ended: int) -> bool | None:
    """Whether the run did its task. A change after its work had ended, such as the next trial's, does not undo that."""
    if reward is not None:
        return None if reward > 1 + _FULL_MARKS_WITHIN else reward >= 1 - _FULL_MARKS_WITHIN
    verdict = state.verdict
    if verdict is None or (not state.closed and verdict.invalidated_by and verdict.invalidated_by.seq <= ended):
        return None
    if verdict.event.value == "pass":
        return None if verdict.event.partial else True
    return None if verdict.event.value in ("human_decision", "insufficient_evidence") else False


def _definition(entry: CheckState) -> str:
    """Equal for checks that run the same thing to the same standard. An ad-hoc check's command is in its id."""
    check = entry.check
    terms = (check.id, check.run, check.cwd, check.expect, check.junit, check.min_tests)
    return sha256(ascii(terms).encode()).hexdigest()[:12]


def _first(*values: float | None) -> float | None:
    return next((value for value in values if value is not None), None)


def _at(at_us: int | None) -> str | None:
    return None if at_us is None else moment(at_us)


def _week(at_us: int | None) -> str | None:
    return None if at_us is None else time.strftime("%G-W%V", time.strptime(moment(at_us)[:10], "%Y-%m-%d"))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _shortened_json(arguments: object) -> str | None:
    def shortened(value: object, depth: int) -> object:
        if isinstance(value, str):
            return value if len(value) <= LONGEST_STRING else value[:LONGEST_STRING] + "…"
        if isinstance(value, dict):
            return {name: shortened(item, depth + 1) for name, item in value.items()} if depth < 30 else "…"
        if isinstance(value, list):
            return [shortened(item, depth + 1) for item in value] if depth < 30 else "…"
        return value

    return None if arguments is None else _json(shortened(arguments, 0))
