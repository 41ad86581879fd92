"""A run's rows as they may leave the machine. A column that is not named here leaves only if text is asked for."""

from ..run_view import RunView
from ..tables.rows import rows_of
from ..tables.schema import Rows

# These are taken from the run as it would read with all its text erased, so they cannot contain any.
# That leaves a contract's goal but no prompt, a workspace's root but no client's folder, and a check's id as its label.
PERMANENT = {
    "runs": (
        "project", "started_at", "week", "format", "agent", "model", "suite", "task", "trial", "reward", "success",
        "input_tokens", "output_tokens", "cost_usd", "state", "verdict", "partial", "standing", "stop_reason",
        "waiting", "workspace", "first_seq", "last_seq", "labels", "goal", "title", "held_seq", "stands",
    ),
    "checks": (
        "seq", "at", "workspace", "id", "result", "baseline", "actor", "tree", "passed", "failed", "skipped",
        "duration_ms", "label", "definition",
    ),
    "verdicts": ("seq", "at", "value", "partial", "actor", "tree", "standing", "invalidated_seq", "invalidated_paths"),
    "changes": ("seq", "at", "path", "change", "basis", "call", "kind"),
    "artifacts": ("path", "kind", "change", "changes", "first_seq", "last_seq", "state"),
    "gates": ("seq", "at", "call", "tool", "decision", "status", "decided_by", "why"),
    "labels": ("key", "value"),
}  # fmt: skip
# It takes the text to reach these rows, but each value is permanent, a number, or one of a few fixed words.
JUDGED = {
    "runs": ("tool_calls", "evidence", "certain", "claim", "all_claims", "problems", "gave_up"),
    "steps": ("step", "seq", "at", "subagent", "tool", "effect", "status", "exit_code", "call", "turn", "tests"),
    "turns": ("turn", "seq", "at", "tool_calls", "test_runs", "answer_seq", "gave_up"),
    "messages": ("seq", "at", "turn", "speaker", "subagent"),
    "outputs": ("seq", "step", "call", "tool", "status", "exit_code"),
    "notes": ("seq", "at", "actor", "kind"),
    "claims": ("seq", "claim", "evidence"),
    "findings": ("kind", "events", "level", "subject"),
    "all_claims": ("seq", "turn", "subject", "standing", "events"),
}


def without_text(run: RunView) -> Rows:
    whole, bare = rows_of(run), rows_of(run.without_text())
    rows: Rows = {view: [] for view in whole}
    for source, columns_of in ((bare, PERMANENT), (whole, JUDGED)):
        for view, columns in columns_of.items():
            rows[view] += ({name: row.get(name) for name in columns} for row in source[view])
    permanent, judged = rows["runs"]
    return rows | {"runs": [permanent | judged]}
