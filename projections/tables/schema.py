"""The views that people query, each over a table of the same columns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

Row = dict[str, Any]  # By column.
Rows = dict[str, list[Row]]  # One run's, by view.

VIEWS: dict[str, dict[str, type]] = {
    "runs": {
        "run": str, "project": str, "started_at": str, "week": str, "format": str, "agent": str, "model": str,
        "suite": str, "task": str, "trial": int, "reward": float, "success": int, "tool_calls": int,
        "input_tokens": int, "output_tokens": int, "cost_usd": float, "evidence": str, "certain": int, "claim": str,
        "state": str, "verdict": str, "partial": int, "standing": str, "stop_reason": str, "waiting": int,
        "workspace": str, "first_seq": int, "last_seq": int, "labels": str, "goal": str, "source": str,
        "title": str, "all_claims": int, "problems": int,
    },
    "steps": {
        "run": str, "step": int, "seq": int, "at": str, "subagent": str, "tool": str, "effect": str, "status": str,
        "exit_code": int, "call": str, "arguments": str, "error": str,
    },
    "checks": {
        "run": str, "seq": int, "at": str, "workspace": str, "id": str, "result": str, "baseline": int, "actor": str,
        "tree": str, "passed": int, "failed": int, "skipped": int, "duration_ms": int, "label": str, "actual": str,
        "definition": str,
    },
    "verdicts": {
        "run": str, "seq": int, "at": str, "value": str, "partial": int, "actor": str, "tree": str, "standing": str,
        "invalidated_seq": int, "invalidated_paths": str,
    },
    "changes": {"run": str, "seq": int, "at": str, "path": str, "change": str, "basis": str, "call": str},
    "claims": {"run": str, "seq": int, "claim": str, "evidence": str, "text": str},
    "findings": {"run": str, "kind": str, "events": str, "message": str, "level": str, "subject": str},
    "all_claims": {
        "run": str, "seq": int, "turn": int, "subject": str, "standing": str, "events": str, "text": str, "reason": str,
    },
    "gates": {
        "run": str, "seq": int, "at": str, "call": str, "tool": str, "decision": str, "status": str,
        "decided_by": str, "why": str, "arguments": str,
    },
    "labels": {"run": str, "key": str, "value": str},
}  # fmt: skip

INDEXES = {
    "projected_valid": "projected_runs (workspace) WHERE standing = 'valid'",
    "projected_endings": "projected_steps (tool, status)",
    "projected_errors": "projected_steps (tool) WHERE status = 'error'",
}
CURSOR_TABLE = "projected_cursor"


def table_of(view: str) -> str:
    return f"projected_{view}"


def named(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in rows]
