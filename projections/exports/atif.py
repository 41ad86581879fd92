"""A run as a trajectory in Harbor's Agent Trajectory Interchange Format."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from runcard.ledger.base.phrases import moment
from runcard.ledger.core import events as ev

from ..entries import summary
from ..run_view import RunView
from ..timeline import Call

_ERASED = "[erased]"
_TOLD = (ev.RunStarted, ev.CheckFinished, ev.CheckJudged, ev.VerdictGiven, ev.RunClosed)


def trajectory(view: RunView) -> dict[str, Any]:
    """ATIF has no place for exit codes, checks or verdicts, so those go in `extra` and in system steps."""
    state, described = view.state, view.described
    steps = list(_steps(view))
    steps = steps or [{"source": "system", "message": "No step was recorded."}]
    agent = {
        "name": described.agent or (state.session.format if state.session else "unknown"),
        "version": described.version or "unknown",
        "model_name": described.model,
    }
    totals = {
        "total_prompt_tokens": described.input_tokens,
        "total_completion_tokens": described.output_tokens,
        "total_cost_usd": described.cost_usd,
        "total_steps": len(steps),
    }
    extra: dict[str, Any] = {"as_of": state.seq, "task": described.task, "reward": described.reward}
    if verdict := state.verdict:
        standing = "valid" if verdict.valid else "invalidated"
        extra |= {"verdict": verdict.event.value, "partial": verdict.event.partial, "standing": standing}
    return {
        "schema_version": "ATIF-v1.6",
        "session_id": view.run,
        "agent": _present(agent),
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": _present(totals),
        "extra": _present(extra),
    }


def _steps(view: RunView) -> Iterator[dict[str, Any]]:
    made = {call.seq: call for call in view.calls}
    for record in view.timeline:
        event = record.event
        step: dict[str, Any]
        if isinstance(event, ev.MessageSent):
            step = {"source": event.speaker, "message": _ERASED if event.text is None else event.text}
        elif record.seq in made:
            step = _call_step(made[record.seq])
        elif isinstance(event, _TOLD):
            step = {"source": "system", "message": f"{record.kind}: {summary(record)}"}
        else:
            continue
        extra = {"seq": record.seq, "subagent": getattr(event, "subagent", None), **step.pop("extra", {})}
        when = None if record.occurred_us is None else moment(record.occurred_us)
        yield _present({"timestamp": when, **step, "extra": _present(extra)})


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
