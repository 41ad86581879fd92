"""What runs cost, in dollars and tokens."""

from runcard.ledger.base.phrases import count

from ..render.document import Cell, quiet
from ..tables.schema import Row, named
from .claimed import AGENT, agent_and_model
from .model import ReportTable, Scope, Shown, Sql, in_order, page, tally, total

_COST_COLUMNS = (
    "agent",
    "model",
    "group",
    "runs",
    "tool_calls",
    "priced_runs",
    "cost_usd",
    "mean_usd",
    "max_usd",
    "usd_per_success",
    "metered_runs",
    "input_tokens",
    "output_tokens",
    "cached_tokens",
    "output_tokens_at_least",
)
_METERED = "COALESCE(r.input_tokens, r.output_tokens_at_least, r.output_tokens)"


def cost(sql: Sql, scope: Scope) -> ReportTable:
    where, values = scope.where()
    group, join, join_values = scope.split(sql)
    selected = {
        "agent": AGENT,
        "model": "r.model",
        "group": group,
        "runs": "COUNT(*)",
        "tool_calls": "SUM(r.tool_calls)",
        "priced_runs": "COUNT(r.cost_usd)",
        "cost_usd": "SUM(r.cost_usd)",
        "max_usd": "MAX(r.cost_usd)",
        "graded_usd": "SUM(CASE WHEN r.success IS NOT NULL THEN r.cost_usd END)",
        "priced_successes": tally("r.success = 1 AND r.cost_usd IS NOT NULL"),
        "metered_runs": f"COUNT({_METERED})",
        # Tokens are summed as floats, since SQLite refuses a sum of integers that overflows.
        "input_tokens": _complete_sum("r.input_tokens"),
        "output_tokens": _complete_sum("r.output_tokens"),
        "cached_tokens": _complete_sum("r.cached_tokens"),
        "output_tokens_at_least": "SUM(COALESCE(r.output_tokens, r.output_tokens_at_least) * 1.0)",
    }
    statement = f"SELECT {', '.join(selected.values())} FROM runs AS r {join} WHERE {where} GROUP BY 1, 2, 3"
    found = named(list(selected), sql(statement, [*join_values, *values]))
    rows = [_cost_row(sums) for sums in found]
    rows.sort(key=lambda row: (-(row["cost_usd"] or 0), in_order(row["agent"], row["model"], row["group"])))

    def who_and_group(row: Row) -> str:
        if row["group"]:
            return f"{agent_and_model(row)}, {scope.by} {row['group']}"
        return agent_and_model(row)

    in_dollars: Shown = {
        "priced": lambda row: f"{row['priced_runs']:,} of {row['runs']:,}",
        "USD": lambda row: _dollars(row["cost_usd"]),
        "a run": lambda row: _dollars(row["mean_usd"]),
        "a success": lambda row: _dollars(row["usd_per_success"]),
    }
    in_tokens: Shown = {
        "metered": lambda row: f"{row['metered_runs']:,} of {row['runs']:,}",
        "tokens in": lambda row: _tokens_cell(row, "input_tokens"),
        "cached": lambda row: _tokens_cell(row, "cached_tokens"),
        "tokens out": _output_cell,
    }
    shown: Shown = {
        "agent and model": who_and_group,
        **(in_tokens if _has_only_tokens(rows) else in_dollars),
        "calls a run": lambda row: f"{row['tool_calls'] / row['runs']:,.1f}",
    }
    return ReportTable(_COST_COLUMNS, rows, page("Cost", scope, rows, shown, *_cost_notes(rows)))


def _complete_sum(column: str) -> str:
    """Over the metered runs, and null if any of them lacks the count."""
    return f"CASE WHEN COUNT({column}) = COUNT({_METERED}) THEN SUM({column} * 1.0) END"


def _has_only_tokens(rows: list[Row]) -> bool:
    """Under a subscription, a client may give every run a cost of 0."""
    has_a_price = any(row["cost_usd"] for row in rows)
    return total(rows, "metered_runs") > 0 and not has_a_price


def _tokens_cell(row: Row, column: str) -> Cell:
    if not row["metered_runs"]:
        return quiet("-")
    if row[column] is None:
        return quiet("unknown")
    return f"{row[column]:,}"


def _output_cell(row: Row) -> Cell:
    if row["output_tokens"] is None and row["output_tokens_at_least"]:
        return f"at least {row['output_tokens_at_least']:,}"
    return _tokens_cell(row, "output_tokens")


def _cost_row(sums: Row) -> Row:
    row = sums | {
        "tool_calls": int(sums["tool_calls"] or 0),
        "cost_usd": rounded_usd(sums["cost_usd"]),
        "mean_usd": rounded_usd(sums["cost_usd"], sums["priced_runs"]),
        "max_usd": rounded_usd(sums["max_usd"]),
        "usd_per_success": rounded_usd(sums["graded_usd"], sums["priced_successes"]),
        "input_tokens": _whole(sums["input_tokens"]),
        "output_tokens": _whole(sums["output_tokens"]),
        "cached_tokens": _whole(sums["cached_tokens"]),
        "output_tokens_at_least": _whole(sums["output_tokens_at_least"]),
    }
    return {name: row[name] for name in _COST_COLUMNS}


def _cost_notes(rows: list[Row]) -> list[str]:
    if not rows:
        return ["There is no run."]
    if _has_only_tokens(rows):
        return ["No run has a cost above 0, so these are the metered runs' tokens. Tokens in include cached ones."]
    notes = []
    if unpriced := total(rows, "runs") - total(rows, "priced_runs"):
        notes.append(f"No cost was recorded for {count(unpriced, 'run')}, which no sum includes.")
    if total(rows, "metered_runs"):
        notes.append("Tokens are in --json and --csv.")
    return notes


def rounded_usd(amount: float | None, among: int = 1) -> float | None:
    if amount is None or not among:
        return None
    return round(float(amount) / among, 6)


def _whole(amount: float | None) -> int | None:
    if amount is None:
        return None
    return int(amount)


def _dollars(amount: float | None) -> Cell:
    if amount is None:
        return quiet("-")
    if amount >= 0.1 or amount == 0:
        return f"{amount:,.2f}"
    return f"{amount:.2g}"
