"""A run as a trajectory in Harbor's Agent Trajectory Interchange Format."""

from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from runcard.ledger.core import events as ev
from runcard.ledger.core.rules.standing import verdict_standing
from runcard.ledger.importers.harnesses.atif.exported import Carried, ExportedEvent, ExportedRun

from ..entries import summary
from ..render.document import time_of
from ..run_view import RunView
from ..timeline import Call

_ERASED = "[erased]"
_SYSTEM_STEPS = (ev.RunStarted, ev.CheckFinished, ev.CheckJudged, ev.VerdictGiven, ev.RunClosed)


def trajectory(view: RunView) -> dict[str, Any]:
    """ATIF has no place for exit codes, checks or verdicts, so those go in `extra` and in system steps."""
    state = view.state
    described = view.described
    steps = _steps(view)
    name = described.agent
    if not name:
        name = state.session.format if state.session else "unknown"
    agent = {"name": name, "version": described.version or "unknown", "model_name": described.model}
    totals = {
        "total_prompt_tokens": described.input_tokens,
        "total_completion_tokens": described.output_tokens,
        "total_cost_usd": described.cost_usd,
        "total_steps": len(steps),
    }
    extra: dict[str, Any] = {"as_of": state.seq, "task": described.task, "reward": described.reward}
    cwd = state.session.cwd if state.session else None
    extra["runcard"] = to_builtins(ExportedRun(cwd, described))
    if verdict := state.verdict:
        standing = verdict_standing(view.state, view.answer)
        extra |= {"verdict": verdict.event.value, "partial": verdict.event.partial, "standing": standing}
    return {
        "schema_version": "ATIF-v1.6",
        "session_id": view.run,
        "agent": _without_nulls(agent),
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": _without_nulls(totals),
        "extra": _without_nulls(extra),
    }


def _steps(view: RunView) -> list[dict[str, Any]]:
    """Each step carries, for runcard's own importer, its event and those that follow it until the next step."""
    calls_by_seq = {call.seq: call for call in view.calls}
    calls_by_id = {call.action.call: call for call in view.calls}
    steps: list[dict[str, Any]] = []
    carried: list[Any] = []  # The latest step's list, which goes on growing after that step is added.
    for record in view.timeline:
        if step := _step(record, calls_by_seq.get(record.seq)):
            if steps:  # The first step also carries the events before it.
                carried = []
            extra = {"seq": record.seq, "subagent": getattr(record.event, "subagent", None), **step.pop("extra", {})}
            step["extra"] = _without_nulls(extra) | {"runcard": carried}
            steps.append(_without_nulls({"timestamp": time_of(record.occurred_us), **step}))
        if exported := _exported(record, calls_by_id):
            carried.append(to_builtins(exported))
    return steps or [{"source": "system", "message": "No step was recorded.", "extra": {"runcard": carried}}]


def _step(record: ev.Recorded, call: Call | None) -> dict[str, Any] | None:
    event = record.event
    if isinstance(event, ev.MessageSent):
        return {"source": event.speaker, "message": _ERASED if event.text is None else event.text}
    if isinstance(event, _SYSTEM_STEPS):
        return {"source": "system", "message": f"{record.kind}: {summary(record)}"}
    if call:
        return _call_step(call)
    return None


def _exported(record: ev.Recorded, calls: dict[str, Call]) -> ExportedEvent | None:
    event, is_in_step = _stripped(record, calls)
    if not isinstance(event, Carried):
        return None
    at_us = record.occurred_us
    if at_us is None and event.position is None:  # It was recorded as it happened.
        at_us = record.recorded_us
    by_agent = record.role == "worker" or not isinstance(event, ev.ArtifactChanged)
    return ExportedEvent(event, at_us, by_agent, is_in_step)


def _stripped(record: ev.Recorded, calls: dict[str, Call]) -> tuple[ev.Event, bool]:
    """The event as it is carried, and whether its text was taken out because the step already has it."""
    event = record.event
    if isinstance(event, ev.MessageSent) and event.text is not None:
        return replace(event, text=None), True
    if isinstance(event, ev.ActionTaken):
        made_the_step = calls[event.call].seq == record.seq
        if made_the_step and isinstance(event.arguments, dict):
            return replace(event, arguments=None), True
    if isinstance(event, ev.ObservationMade) and event.output:
        call = calls.get(event.call)
        if call and call.output == event.output:
            return replace(event, output=None), True
    if isinstance(event, ev.ArtifactChanged):  # The files' contents stay behind.
        changes = tuple(replace(change, kept=False, redacted=None) for change in event.changes)
        return replace(event, changes=changes), False
    if isinstance(event, ev.CheckFinished):  # Only the ledger that ran a check can vouch for it.
        return ev.SessionNoted(what="gap", detail=f"Left out of the export: {summary(record)}"), False
    if isinstance(event, _SYSTEM_STEPS):
        return ev.MessageSent(speaker="system"), True
    return event, False


def _call_step(call: Call) -> dict[str, Any]:
    action = call.action
    arguments = action.arguments
    if not isinstance(arguments, dict):
        arguments = _without_nulls({"input": arguments, "command": action.command})
    observation = None
    if call.status:
        result = _without_nulls({"source_call_id": action.call, "content": call.output})
        observation = {"results": [result]}
    return {
        "source": "agent",
        "message": "",
        "tool_calls": [{"tool_call_id": action.call, "function_name": action.tool, "arguments": arguments}],
        "observation": observation,
        "extra": {"status": call.status, "exit_code": call.exit_code},
    }


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
