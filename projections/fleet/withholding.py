"""A run's rows as they may leave the machine. A column that is not named here leaves only if text is asked for."""

from ..run_view import RunView
from ..tables.rows import rows_of
from ..tables.schema import Row, Rows

# These are taken from the run as it would read with all its text erased, so they cannot contain any.
# That leaves a contract's goal but no prompt, a workspace's root but no client's folder, and a check's id as its label.
PERMANENT = {
    "runs": (
        "project",
        "started_at",
        "week",
        "format",
        "agent",
        "model",
        "suite",
        "task",
        "trial",
        "reward",
        "success",
        "input_tokens",
        "output_tokens",
        "cached_tokens",
        "output_tokens_at_least",
        "cost_usd",
        "state",
        "verdict",
        "partial",
        "standing",
        "stop_reason",
        "waiting",
        "workspace",
        "first_seq",
        "last_seq",
        "labels",
        "goal",
        "title",
        "held_seq",
        "stands",
    ),
    "checks": (
        "seq",
        "at",
        "workspace",
        "id",
        "result",
        "baseline",
        "actor",
        "tree",
        "passed",
        "failed",
        "skipped",
        "duration_ms",
        "label",
        "definition",
    ),
    "verdicts": ("seq", "at", "value", "partial", "actor", "tree", "standing", "invalidated_seq", "invalidated_paths"),
    "changes": ("seq", "at", "path", "change", "basis", "call", "kind", "made_by", "check_id", "workspace"),
    "artifacts": ("path", "kind", "change", "changes", "first_seq", "last_seq", "state", "made_by"),
    "gates": ("seq", "at", "call", "tool", "decision", "status", "decided_by", "why"),
    "labels": ("key", "value"),
}
# It takes the text to reach these rows, but each value is permanent, a number, or one of a few fixed words.
JUDGED = {
    "runs": (
        "tool_calls",
        "evidence",
        "certain",
        "claim",
        "all_claims",
        "problems",
        "gave_up",
        "headline",
        "answered_turns",
        "disputed_turns",
    ),
    "steps": (
        "step",
        "seq",
        "at",
        "subagent",
        "tool",
        "effect",
        "status",
        "exit_code",
        "call",
        "turn",
        "tests",
        "duration_ms",
    ),
    "turns": (
        "turn",
        "seq",
        "at",
        "tool_calls",
        "test_runs",
        "answer_seq",
        "gave_up",
        "disputed",
        "input_tokens",
        "output_tokens",
        "cached_tokens",
        "output_tokens_at_least",
    ),
    "messages": ("seq", "at", "turn", "speaker", "subagent"),
    "outputs": ("seq", "step", "call", "tool", "status", "exit_code"),
    "notes": ("seq", "at", "actor", "kind"),
    "claims": ("seq", "claim", "evidence"),
    "findings": ("kind", "events", "level", "subject", "proof", "turn", "at"),
    "all_claims": ("seq", "turn", "subject", "standing", "events", "at"),
}


def without_text(run: RunView) -> Rows:
    with_text = rows_of(run)
    erased = rows_of(run.without_text())
    rows: Rows = {view: [] for view in with_text}
    for view, columns in PERMANENT.items():
        rows[view] += [_only(columns, row) for row in erased[view]]
    for view, columns in JUDGED.items():
        rows[view] += [_only(columns, row) for row in with_text[view]]
    permanent, judged = rows["runs"]  # The one view that is in both lists.
    rows["runs"] = [permanent | judged]
    return rows


def _only(columns: tuple[str, ...], row: Row) -> Row:
    return {name: row.get(name) for name in columns}
