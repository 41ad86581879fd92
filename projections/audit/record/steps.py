"""Describes each tool call in a line, for the list of a run's steps."""

from runcard.ledger.core.events import ActionTaken

from ...timeline import Call
from ..model import AuditStep, StepKind
from .history import TestRun, brief

_LONGEST_SUBJECT = 200


def command_step(call: Call, tests: list[TestRun]) -> AuditStep:
    subject = brief(call.action.command or call.action.tool, _LONGEST_SUBJECT)
    if tests:
        return AuditStep(call.seq, "test", subject, ", ".join(dict.fromkeys(map(_test_result, tests))))
    result = (call.status or "no result") if call.exit_code is None else f"exit {call.exit_code}"
    return AuditStep(call.seq, "command", subject, result)


def tool_step(call: Call, paths: list[str]) -> AuditStep:
    action, shown = call.action, ", ".join(dict.fromkeys(paths))
    kind: StepKind
    if action.effect == "edit" or action.effect == "read":
        kind, subject = action.effect, shown
    elif action.effect == "search":
        kind, subject = "search", " in ".join(filter(None, [search_term(action), shown]))
    else:
        kind = "delegate" if action.effect == "delegate" else "tool"
        subject = f"{action.tool} {argument(action, 'description')}"
    return AuditStep(call.seq, kind, brief(subject or action.tool, _LONGEST_SUBJECT), call.status or "no result")


def argument(action: ActionTaken, *keys: str) -> str:
    """The first of these arguments that is text. Clients name the same one differently."""
    arguments = action.arguments if isinstance(action.arguments, dict) else {}
    return next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), "")


def search_term(action: ActionTaken) -> str:
    return argument(action, "pattern", "query", "regex")


def _test_result(run: TestRun) -> str:
    if run.outcome == "unknown":
        return f"unknown: {run.note}"
    return run.report.counts if run.report and getattr(run.report, run.outcome) else run.outcome
