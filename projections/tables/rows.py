"""One run's rows, as a pure function of its history."""

from __future__ import annotations

import time
from collections.abc import Sequence
from hashlib import sha256

import msgspec

from runcard.ledger.base.phrases import moment
from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Recorded
from runcard.ledger.core.rules.evolve import evolve
from runcard.ledger.core.rules.passed import label
from runcard.ledger.core.rules.state import CheckState, RunState

from ..audit import Audit
from ..audit.recorded import audit_records
from ..description import completed, described_in, first_prompt
from ..render.document import one_line
from ..timeline import calls, timeline
from .schema import VIEWS, Rows

LONGEST_STRING = 200  # Longer text stays in the log, where `search` and `log` reach it.
_FULL_MARKS_WITHIN = 1e-6
_DESCRIBED = ("agent", "model", "task", "trial", "reward", "input_tokens", "output_tokens", "cost_usd", "stop_reason")
_AFTERWARDS = (
    ev.AuditConfigured, ev.RequestRefused, ev.RunAnnotated, ev.RunClosed, ev.SessionDescribed,
    ev.TreeQuarantined, ev.TreeReleased,
)  # fmt: skip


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
            "call": action.call, "arguments": _shortened_json(action.arguments),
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
    described, began_us = completed(described_in(own), state), own[0].occurred_us
    labels, session, verdict = described.labels, state.session, state.verdict
    rows["labels"] += ({"key": key, "value": value} for key, value in labels.items())
    rows["runs"].append({
        **{name: getattr(described, name) for name in _DESCRIBED},
        "project": root or (session and session.cwd), "workspace": state.workspace,
        "started_at": _at(began_us), "week": _week(began_us),
        "format": session.format if session else "runcard", "source": session and session.source,
        "suite": labels.get("domain") or labels.get("benchmark"), "labels": _json(labels),
        "success": _success(state, described.reward, last_work(own)),
        "tool_calls": audit.tool_calls if audit and session else state.spent.tool_calls,
        "evidence": audit and audit.evidence, "certain": audit and audit.certain, "claim": audit and audit.claim,
        "verdict": verdict and verdict.event.value, "partial": verdict and verdict.event.partial,
        "standing": verdict and ("valid" if verdict.valid else "invalidated"),
        "state": state.phase, "waiting": 0 if state.closed else len(state.waiting),
        "first_seq": own[0].seq, "last_seq": own[-1].seq,
        "goal": state.contract.goal or described.title or first_prompt(own),
    })  # fmt: skip


def last_work(own: Sequence[Recorded]) -> int:
    """The seq at which a run's work ended. Notes, grades and a close can come long after."""
    return next((record.seq for record in reversed(own) if not isinstance(record.event, _AFTERWARDS)), own[0].seq)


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
