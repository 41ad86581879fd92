"""How runs ended: why they stopped, and one screen on all that the reports count."""

from runcard.ledger.base.phrases import count, listed

from ..render.document import Cell, Document, Section, quiet, toned
from ..tables.schema import Row, named
from .claimed import CLAIM_COUNTS, shown_claims
from .model import ReportTable, Scope, Shown, Sql, in_order, page, share, tally, total
from .spending import rounded_usd

_OF_RUNS = {
    "runs": "COUNT(*)",
    "first_started_at": "MIN(r.started_at)",
    "last_started_at": "MAX(r.started_at)",
    "graded": "COUNT(r.success)",
    "succeeded": tally("r.success = 1"),
    "audited": "COUNT(r.claim)",
    **CLAIM_COUNTS,
    "priced_runs": "COUNT(r.cost_usd)",
    "cost_usd": "SUM(r.cost_usd)",
}
_COUNTS = {
    "tool_calls": ("steps", "1 = 1"),
    "failed_calls": ("steps", "x.status = 'error'"),
    "passes": ("verdicts", "x.value = 'pass'"),
    "invalidated": ("verdicts", "x.value = 'pass' AND x.standing = 'invalidated'"),
    "gated_calls": ("gates", "1 = 1"),
    "stopped_calls": ("gates", "x.decision <> 'allow'"),
}


def stops(sql: Sql, scope: Scope) -> ReportTable:
    where, values = scope.where()
    statement = f"""SELECT r.state, r.stop_reason, COUNT(*), COUNT(r.success), {tally("r.success = 1")}
        FROM runs AS r WHERE {where} GROUP BY 1, 2"""
    columns = ("state", "stop_reason", "runs", "graded", "succeeded")
    rows = named(columns, sorted(sql(statement, values), key=lambda row: (-row[2], in_order(*row[:2]))))
    runs = total(rows, "runs")
    shown: Shown = {
        "state": lambda row: toned(row["state"]),
        "stop reason": lambda row: quiet("not recorded") if row["stop_reason"] is None else row["stop_reason"],
        "runs": lambda row: share(row["runs"], runs),
        "succeeded": lambda row: share(row["succeeded"], row["graded"]) if row["graded"] else quiet("not graded"),
    }
    note = None if rows else "There is no run."
    return ReportTable(columns, rows, page("Why runs stopped", scope, rows, shown, note))


def overview(sql: Sql, scope: Scope) -> ReportTable:
    """Each line points to the report that says more."""
    where, values = scope.where()
    owned, _ = scope.owns("x")
    (totals,) = sql(f"SELECT {', '.join(_OF_RUNS.values())} FROM runs AS r WHERE {where}", values)
    row: Row = dict(zip(_OF_RUNS, totals, strict=True))
    if row["cost_usd"]:
        row["cost_usd"] = rounded_usd(row["cost_usd"])
    for name, (view, condition) in _COUNTS.items():
        ((row[name],),) = sql(f"SELECT COUNT(*) FROM {view} AS x WHERE {owned} AND {condition}", values)
    formats = sql(f"SELECT r.format, COUNT(*) FROM runs AS r WHERE {where} GROUP BY 1", values)
    kinds = [f"{runs:,} {name}" for name, runs in sorted(formats, key=lambda pair: (-pair[1], pair[0]))]
    if row["runs"]:
        lines = _lines(row, kinds)
    elif values:
        lines = [["No run matches."]]
    else:
        lines = [["There is no run. `runcard import PATH` adds some."]]
    title = f"Report on {count(row['runs'], 'run')}"
    return ReportTable(list(row), [row], Document(title, scope.described(), [Section(None, lines)]))


def _lines(row: Row, kinds: list[str]) -> list[list[Cell]]:
    runs = listed(kinds, 5)
    if row["first_started_at"]:
        runs += f", from {row['first_started_at'][:10]} to {row['last_started_at'][:10]}"
    claimed = f"{share(row['claims'], row['audited'])} runs claimed passing tests"
    if row["claims"]:
        claimed += f": {shown_claims(row)}"
    graded = f"{share(row['succeeded'], row['graded'])} with a result"
    invalidated = f"{share(row['invalidated'], row['passes'])} were invalidated"
    failed = f"{share(row['failed_calls'], row['tool_calls'])} failed"
    stopped = f"{share(row['stopped_calls'], row['gated_calls'])} held or denied"
    spent = f"{row['cost_usd'] or 0:,.2f} USD for {count(row['priced_runs'], 'run')}"
    return [
        _line("Runs", row["runs"], runs, "stops"),
        _line("Succeeded", row["graded"], graded, "reliability"),
        _line("Claims", row["audited"], claimed, "claims"),
        _line("PASSes", row["passes"], invalidated, "invalidations"),
        _line("Tool calls", row["tool_calls"], failed, "tools"),
        _line("Gates", row["gated_calls"], stopped, "gates"),
        _line("Cost", row["priced_runs"], spent, "cost"),
    ]


def _line(name: str, recorded: int, text: str, report: str) -> list[Cell]:
    if not recorded:
        return [name, quiet("none recorded"), quiet("")]
    return [name, text, quiet(f"report {report}")]
