"""One screen on all the runs, which points to the report on each line."""

from runcard.ledger.base.phrases import count, listed

from ..render.document import Cell, Document, Section, quiet
from ..tables.schema import Row
from .model import ReportTable, Scope, Sql, share, tally
from .outcomes import CLAIM_COUNTS, shown_claims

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


def overview(sql: Sql, scope: Scope) -> ReportTable:
    (where, values), (owned, _) = scope.where(), scope.owns("x")
    (totals,) = sql(f"SELECT {', '.join(_OF_RUNS.values())} FROM runs AS r WHERE {where}", values)
    row: Row = dict(zip(_OF_RUNS, totals, strict=True))
    row["cost_usd"] = row["cost_usd"] and round(float(row["cost_usd"]), 6)
    for name, (view, condition) in _COUNTS.items():
        ((row[name],),) = sql(f"SELECT COUNT(*) FROM {view} AS x WHERE {owned} AND {condition}", values)
    formats = sql(f"SELECT r.format, COUNT(*) FROM runs AS r WHERE {where} GROUP BY 1", values)
    kinds = [f"{runs:,} {name}" for name, runs in sorted(formats, key=lambda pair: (-pair[1], pair[0]))]
    lines = _lines(row, kinds) if row["runs"] else [["There is no run. `runcard import PATH` adds some."]]
    title = f"Report on {count(row['runs'], 'run')}"
    return ReportTable(list(row), [row], Document(title, scope.described(), [Section(None, lines)]))


def _lines(row: Row, kinds: list[str]) -> list[list[Cell]]:
    first, last = ((row[name] or "")[:10] for name in ("first_started_at", "last_started_at"))
    claimed = share(row["claims"], row["audited"]) + " runs claimed passing tests"
    lines = [
        ("Runs", listed(kinds, 5) + (f", from {first} to {last}" if first else ""), "stops"),
        ("Succeeded", row["graded"] and f"{share(row['succeeded'], row['graded'])} with a result", "reliability"),
        ("Claims", row["audited"] and claimed + (f": {shown_claims(row)}" if row["claims"] else ""), "claims"),
        ("PASSes", row["passes"] and f"{share(row['invalidated'], row['passes'])} were invalidated", "invalidations"),
        ("Tool calls", row["tool_calls"] and f"{share(row['failed_calls'], row['tool_calls'])} failed", "tools"),
        ("Gates", row["gated_calls"] and f"{share(row['stopped_calls'], row['gated_calls'])} held or denied", "gates"),
        ("Cost", row["priced_runs"] and f"{row['cost_usd']:,.2f} USD for {count(row['priced_runs'], 'run')}", "cost"),
    ]
    return [[name, text or quiet("none recorded"), quiet(f"report {to}" if text else "")] for name, text, to in lines]
