"""A run as a trajectory in Harbor's Agent Trajectory Interchange Format."""

from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from runcard.ledger.base.phrases import moment
from runcard.ledger.core import events as ev
from runcard.ledger.core.rules.standing import verdict_standing
from runcard.ledger.importers.harnesses.atif.exported import Carried, ExportedEvent, ExportedRun

from ..entries import summary
from ..run_view import RunView
from ..timeline import Call

_ERASED = "[erased]"
_TOLD = (ev.RunStarted, ev.CheckFinished, ev.CheckJudged, ev.VerdictGiven, ev.RunClosed)


def trajectory(view: RunView) -> dict[str, Any]:
    """ATIF has no place for exit codes, checks or verdicts, so those go in `extra` and in system steps."""
    state, described = view.state, view.described
    steps = _steps(view)
    name = described.agent or (state.session.format if state.session else "unknown")
    agent = {"name": name, "version": described.version or "unknown", "model_name": described.model}
    totals = {
        "total_prompt_tokens": described.input_tokens,
        "total_completion_tokens": described.output_tokens,
        "total_cost_usd": described.cost_usd,
        "total_steps": len(steps),
    }
    extra: dict[str, Any] = {"as_of": state.seq, "task": described.task, "reward": described.reward}
    extra["runcard"] = to_builtins(ExportedRun(state.session.cwd if state.session else None, described))
    if verdict := state.verdict:
        standing = verdict_standing(view.state, view.answer)
        extra |= {"verdict": verdict.event.value, "partial": verdict.event.partial, "standing": standing}
    return {
        "schema_version": "ATIF-v1.6",
        "session_id": view.run,
        "agent": _present(agent),
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": _present(totals),
        "extra": _present(extra),
    }


def _steps(view: RunView) -> list[dict[str, Any]]:
    """Each step carries, for runcard's own importer, its event and those that follow it until the next step."""
    made, by_id = {call.seq: call for call in view.calls}, {call.action.call: call for call in view.calls}
    steps: list[dict[str, Any]] = []
    carried: list[Any] = []
    for record in view.timeline:
        if step := _step(record, made.get(record.seq)):
            carried = [] if steps else carried
            extra = {"seq": record.seq, "subagent": getattr(record.event, "subagent", None), **step.pop("extra", {})}
            when = None if record.occurred_us is None else moment(record.occurred_us)
            steps.append(_present({"timestamp": when, **step, "extra": _present(extra) | {"runcard": carried}}))
        if exported := _exported(record, by_id):
            carried.append(to_builtins(exported))
    return steps or [{"source": "system", "message": "No step was recorded.", "extra": {"runcard": carried}}]


def _step(record: ev.Recorded, call: Call | None) -> dict[str, Any] | None:
    event = record.event
    if isinstance(event, ev.MessageSent):
        return {"source": event.speaker, "message": _ERASED if event.text is None else event.text}
    if isinstance(event, _TOLD):
        return {"source": "system", "message": f"{record.kind}: {summary(record)}"}
    return _call_step(call) if call else None


def _exported(record: ev.Recorded, calls: dict[str, Call]) -> ExportedEvent | None:
    event, shown = record.event, False
    if isinstance(event, ev.MessageSent) and event.text is not None:
        event, shown = replace(event, text=None), True
    elif isinstance(event, ev.ActionTaken):
        shown = isinstance(event.arguments, dict) and calls[event.call].seq == record.seq
        event = replace(event, arguments=None) if shown else event
    elif isinstance(event, ev.ObservationMade) and event.output and event.call in calls:
        shown = event.output == calls[event.call].output
        event = replace(event, output=None) if shown else event
    elif isinstance(event, ev.ArtifactChanged):  # The files' contents stay behind.
        event = replace(event, changes=tuple(replace(change, kept=False, redacted=None) for change in event.changes))
    elif isinstance(event, ev.CheckFinished):  # Only the ledger that ran a check can vouch for it.
        event = ev.SessionNoted(what="gap", detail=f"Left out of the export: {summary(record)}")
    elif isinstance(event, _TOLD):
        event, shown = ev.MessageSent(speaker="system"), True
    if not isinstance(event, Carried):
        return None
    is_live = event.position is None and record.occurred_us is None
    by_agent = record.role == "worker" or not isinstance(event, ev.ArtifactChanged)
    return ExportedEvent(event, record.recorded_us if is_live else record.occurred_us, by_agent, shown)


def _call_step(call: Call) -> dict[str, Any]:
    action, arguments = call.action, call.action.arguments
    if not isinstance(arguments, dict):
        arguments = _present({"input": arguments, "command": action.command})
    result = {"source_call_id": action.call, "content": call.output}
    return {
        "source": "agent",
        "message": "",
        "tool_calls": [{"tool_call_id": action.call, "function_name": action.tool, "arguments": arguments}],
        "observation": {"results": [_present(result)]} if call.status else None,
        "extra": {"status": call.status, "exit_code": call.exit_code},
    }


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
