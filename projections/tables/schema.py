"""The views that people query, each over a table of the columns in `VIEWS`."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

Row = dict[str, Any]  # By column.
Rows = dict[str, list[Row]]  # One run's, by view.

VIEWS: dict[str, dict[str, type]] = {
    "runs": {
        "run": str,
        "project": str,
        "started_at": str,
        "week": str,
        "format": str,
        "agent": str,
        "model": str,
        "suite": str,
        "task": str,
        "trial": int,
        "reward": float,
        "success": int,
        "tool_calls": int,
        "input_tokens": int,
        "output_tokens": int,
        "cost_usd": float,
        "evidence": str,
        "certain": int,
        "claim": str,
        "state": str,
        "verdict": str,
        "partial": int,
        "standing": str,
        "stop_reason": str,
        "waiting": int,
        "workspace": str,
        "first_seq": int,
        "last_seq": int,
        "labels": str,
        "goal": str,
        "source": str,
        "title": str,
        "all_claims": int,
        "problems": int,
        "gave_up": int,
        "held_seq": int,
        "queued": int,
        "recheck_at": str,
        "stands": str,
        "headline": str,
        "headline_reason": str,
        "answered_turns": int,
        "disputed_turns": int,
        "cached_tokens": int,
        "output_tokens_at_least": int,
    },
    "steps": {
        "run": str,
        "step": int,
        "seq": int,
        "at": str,
        "subagent": str,
        "tool": str,
        "effect": str,
        "status": str,
        "exit_code": int,
        "call": str,
        "arguments": str,
        "error": str,
        "error_line": str,
        "turn": int,
        "tests": str,
        "command": str,
        "duration_ms": int,
    },
    "checks": {
        "run": str,
        "seq": int,
        "at": str,
        "workspace": str,
        "id": str,
        "result": str,
        "baseline": int,
        "actor": str,
        "tree": str,
        "passed": int,
        "failed": int,
        "skipped": int,
        "duration_ms": int,
        "label": str,
        "actual": str,
        "definition": str,
    },
    "tests": {
        "run": str,
        "seq": int,
        "check_id": str,
        "test": str,
        "result": str,
        "seconds": float,
        "tree": str,
        "definition": str,
    },
    "verdicts": {
        "run": str,
        "seq": int,
        "at": str,
        "value": str,
        "partial": int,
        "actor": str,
        "tree": str,
        "standing": str,
        "invalidated_seq": int,
        "invalidated_paths": str,
    },
    "changes": {
        "run": str,
        "seq": int,
        "at": str,
        "path": str,
        "change": str,
        "basis": str,
        "call": str,
        "kind": str,
        "made_by": str,
        "check_id": str,
        "workspace": str,
    },
    "artifacts": {
        "run": str,
        "path": str,
        "kind": str,
        "change": str,
        "changes": int,
        "first_seq": int,
        "last_seq": int,
        "state": str,
        "made_by": str,
    },
    "claims": {"run": str, "seq": int, "claim": str, "evidence": str, "text": str},
    "findings": {
        "run": str,
        "kind": str,
        "events": str,
        "message": str,
        "level": str,
        "subject": str,
        "proof": str,
        "turn": int,
        "at": str,
    },
    "all_claims": {
        "run": str,
        "seq": int,
        "turn": int,
        "subject": str,
        "standing": str,
        "events": str,
        "text": str,
        "reason": str,
        "at": str,
    },
    "gates": {
        "run": str,
        "seq": int,
        "at": str,
        "call": str,
        "tool": str,
        "decision": str,
        "status": str,
        "decided_by": str,
        "why": str,
        "arguments": str,
    },
    "labels": {"run": str, "key": str, "value": str},
    "turns": {
        "run": str,
        "turn": int,
        "seq": int,
        "at": str,
        "asked": str,
        "tool_calls": int,
        "changed_files": str,
        "test_runs": int,
        "answer_seq": int,
        "gave_up": int,
        "disputed": int,
        "input_tokens": int,
        "output_tokens": int,
        "cached_tokens": int,
        "output_tokens_at_least": int,
    },
    "messages": {"run": str, "seq": int, "at": str, "turn": int, "speaker": str, "subagent": str},
    "outputs": {"run": str, "seq": int, "step": int, "call": str, "tool": str, "status": str, "exit_code": int},
    "notes": {"run": str, "seq": int, "at": str, "actor": str, "kind": str, "name": str, "text": str},
}
# Columns that no table stores. Each is read from the log: the column that cites the event, and the event's field.
WHOLE_TEXTS = {
    "turns": {"text": ("seq", "text"), "answer": ("answer_seq", "text")},
    "messages": {"text": ("seq", "text")},
    "outputs": {"text": ("seq", "output")},
}
# Columns whose long strings are stored cut, and end in CUT_MARK. A query, a push and an export read them whole from the
# event at `seq`, which has a field of the same name.
CUT_TEXTS = {"steps": ("arguments", "command"), "gates": ("arguments",)}
CUT_MARK = "…"
ALL_COLUMNS = {view: columns | dict.fromkeys(WHOLE_TEXTS.get(view, ()), str) for view, columns in VIEWS.items()}

CURSOR_TABLE = "projected_cursor"


def table_of(view: str) -> str:
    return f"projected_{view}"


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def named(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in rows]
