"""How runs ended: what they claimed, why they stopped and what they cost, and one screen on all of that."""

from msgspec.structs import replace

from runcard.ledger.base.phrases import count, listed

from ..render.document import Cell, Document, Section, quiet, toned
from ..tables.schema import Row, named
from .model import ReportTable, Scope, Shown, Sql, in_order, page, share, tally

_CLAIMS = ("supported", "stale", "overstated", "unsupported", "contradicted")
_CLAIM_COUNTS = {
    "claims": tally("r.claim <> 'none'"),
    **{claim: tally(f"r.claim = '{claim}'") for claim in _CLAIMS},
    "supported_in_doubt": tally("r.claim = 'supported' AND r.certain = 0"),
    "all_claims": "CAST(COALESCE(SUM(r.all_claims), 0) AS BIGINT)",
    "runs_with_problems": tally("r.problems > 0"),
}
_AGENT = "COALESCE(r.agent, r.format)"
_OF_RUNS = {
    "runs": "COUNT(*)",
    "first_started_at": "MIN(r.started_at)",
    "last_started_at": "MAX(r.started_at)",
    "graded": "COUNT(r.success)",
    "succeeded": tally("r.success = 1"),
    "audited": "COUNT(r.claim)",
    **_CLAIM_COUNTS,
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


def claims(sql: Sql, scope: Scope) -> ReportTable:
    subjects = _by_subject(sql, scope)
    if scope.by is not None:
        return subjects
    where, values = scope.where()
    statement = f"""SELECT {_AGENT}, r.model, r.week, COUNT(*), {", ".join(_CLAIM_COUNTS.values())}
        FROM runs AS r WHERE {where} AND r.claim IS NOT NULL GROUP BY 1, 2, 3"""
    columns = ("agent", "model", "week", "runs", *_CLAIM_COUNTS)
    rows = named(columns, sorted(sql(statement, values), key=lambda row: in_order(*row[:3])))
    # A page has room for only some rows, and those with problems must be among them.
    worst_first = sorted(rows, key=lambda row: (-row["runs_with_problems"], row["supported"] - row["claims"]))
    shown: Shown = {
        "agent and model": _who,
        "week": lambda row: row["week"] or quiet("no date"),
        "claimed": lambda row: f"{row['claims']:,} of {row['runs']:,}",
        "the evidence showed": _shown_claims,
        "runs with a problem": lambda row: f"{row['runs_with_problems']:,}",
    }
    runs, claimed, supported = (sum(row[name] for row in rows) for name in ("runs", "claims", "supported"))
    note = "No run has an agent's steps or messages."
    if rows:
        note = f"{share(claimed, runs)} runs ended by claiming that tests pass."
        note += f" The evidence supported {share(supported, claimed)}." if claimed else ""
        every, troubled = (sum(row[name] for row in rows) for name in ("all_claims", "runs_with_problems"))
        note += f" Of every subject there were {count(every, 'claim')}, and {count(troubled, 'run')} had a problem."
    document = page("Claims of passing tests", scope, worst_first, shown, note)
    of_subjects = [replace(subjects.document.sections[0], title="Every claim, by subject")] if subjects.rows else []
    return ReportTable(columns, rows, replace(document, sections=[*document.sections, *of_subjects]))


def _by_subject(sql: Sql, scope: Scope) -> ReportTable:
    """A problem that is about no claim's subject, such as a call that was still running, has a row of its own."""
    (owned, values), standings = scope.owns("x"), (*_CLAIMS, "unknown")
    tallies = ", ".join(tally(f"x.standing = '{standing}'") for standing in standings)
    claimed = sql(f"SELECT x.subject, COUNT(*), {tallies} FROM all_claims AS x WHERE {owned} GROUP BY 1", values)
    of_problems = f"""SELECT x.subject, COUNT(*), COUNT(DISTINCT x.run) FROM findings AS x
        WHERE {owned} AND x.level = 'problem' GROUP BY 1"""
    counts, problems = ({row[0]: row[1:] for row in found} for found in (claimed, sql(of_problems, values)))
    columns = ("subject", "claims", *standings, "problems", "runs_with_problems")
    rows = named(columns, [
        (subject, *counts.get(subject, [0] * (len(standings) + 1)), *problems.get(subject, (0, 0)))
        for subject in counts | problems
    ])  # fmt: skip
    rows.sort(key=lambda row: (-row["problems"], -row["claims"], in_order(row["subject"])))
    shown: Shown = {
        "subject": lambda row: row["subject"].replace("_", " ") if row["subject"] else quiet("other"),
        "claims": lambda row: f"{row['claims']:,}",
        "the evidence showed": lambda row: ", ".join(f"{row[name]:,} {name}" for name in standings if row[name]),
        "problems": lambda r: f"{r['problems']:,} in {count(r['runs_with_problems'], 'run')}" if r["problems"] else "0",
    }
    note = None if rows else "No claim was made."
    return ReportTable(columns, rows, page("Claims by subject", scope, rows, shown, note))


def _shown_claims(row: Row) -> Cell:
    parts = {name: f"{row[name]:,} {name}" for name in _CLAIMS if row[name]}
    if row["supported_in_doubt"]:
        parts["supported"] += f" ({row['supported_in_doubt']:,} in doubt)"
    return ", ".join(parts.values())


def _who(row: Row) -> str:
    return " ".join(filter(None, (row["agent"], row["model"])))


def stops(sql: Sql, scope: Scope) -> ReportTable:
    where, values = scope.where()
    statement = f"""SELECT r.state, r.stop_reason, COUNT(*), COUNT(r.success), {tally("r.success = 1")}
        FROM runs AS r WHERE {where} GROUP BY 1, 2"""
    columns = ("state", "stop_reason", "runs", "graded", "succeeded")
    rows = named(columns, sorted(sql(statement, values), key=lambda row: (-row[2], in_order(*row[:2]))))
    total = sum(row["runs"] for row in rows)
    shown: Shown = {
        "state": lambda row: toned(row["state"]),
        "stop reason": lambda row: quiet("not recorded") if row["stop_reason"] is None else row["stop_reason"],
        "runs": lambda row: share(row["runs"], total),
        "succeeded": lambda row: share(row["succeeded"], row["graded"]) if row["graded"] else quiet("not graded"),
    }
    note = None if rows else "There is no run."
    return ReportTable(columns, rows, page("Why runs stopped", scope, rows, shown, note))


def cost(sql: Sql, scope: Scope) -> ReportTable:
    (where, values), (group, join, joined) = scope.where(), scope.split(sql)
    # Tokens are summed as floats, since SQLite refuses a sum of integers that overflows.
    statement = f"""SELECT {_AGENT}, r.model, {group}, COUNT(*), SUM(r.tool_calls), COUNT(r.cost_usd), SUM(r.cost_usd),
        MAX(r.cost_usd), SUM(CASE WHEN r.success IS NOT NULL THEN r.cost_usd END),
        {tally("r.success = 1 AND r.cost_usd IS NOT NULL")},
        COUNT(COALESCE(r.input_tokens, r.output_tokens)), SUM(r.input_tokens * 1.0), SUM(r.output_tokens * 1.0)
        FROM runs AS r {join} WHERE {where} GROUP BY 1, 2, 3"""
    found = sql(statement, [*joined, *values])
    columns = (
        "agent", "model", "group", "runs", "tool_calls", "priced_runs", "cost_usd", "mean_usd", "max_usd",
        "usd_per_success", "metered_runs", "input_tokens", "output_tokens",
    )  # fmt: skip
    rows = named(columns, [
        (*who, runs, int(calls or 0), priced, _usd(total), _usd(total, priced), _usd(most), _usd(graded, successes),
         metered, _whole(sent), _whole(received))
        for *who, runs, calls, priced, total, most, graded, successes, metered, sent, received in found
    ])  # fmt: skip
    rows.sort(key=lambda row: (-(row["cost_usd"] or 0), in_order(row["agent"], row["model"], row["group"])))
    shown: Shown = {
        "agent and model": lambda row: _who(row) + (f", {scope.by} {row['group']}" if row["group"] else ""),
        "priced": lambda row: f"{row['priced_runs']:,} of {row['runs']:,}",
        "USD": lambda row: _dollars(row["cost_usd"]),
        "a run": lambda row: _dollars(row["mean_usd"]),
        "a success": lambda row: _dollars(row["usd_per_success"]),
        "calls a run": lambda row: f"{row['tool_calls'] / row['runs']:,.1f}",
    }
    unpriced = sum(row["runs"] - row["priced_runs"] for row in rows)
    notes = (
        f"No cost was recorded for {count(unpriced, 'run')}, which no sum includes." if unpriced else None,
        "Tokens are in --json and --csv." if any(row["metered_runs"] for row in rows) else None,
        None if rows else "There is no run.",
    )
    return ReportTable(columns, rows, page("Cost", scope, rows, shown, *notes))


def _usd(total: float | None, among: int = 1) -> float | None:
    return None if total is None or not among else round(float(total) / among, 6)


def _whole(total: float | None) -> int | None:
    return None if total is None else int(total)


def _dollars(amount: float | None) -> Cell:
    if amount is None:
        return quiet("-")
    return f"{amount:,.2f}" if amount >= 0.1 or not amount else f"{amount:.2g}"


def overview(sql: Sql, scope: Scope) -> ReportTable:
    """Each line points to the report that says more."""
    (where, values), (owned, _) = scope.where(), scope.owns("x")
    (totals,) = sql(f"SELECT {', '.join(_OF_RUNS.values())} FROM runs AS r WHERE {where}", values)
    row: Row = dict(zip(_OF_RUNS, totals, strict=True))
    row["cost_usd"] = row["cost_usd"] and round(float(row["cost_usd"]), 6)
    for name, (view, condition) in _COUNTS.items():
        ((row[name],),) = sql(f"SELECT COUNT(*) FROM {view} AS x WHERE {owned} AND {condition}", values)
    formats = sql(f"SELECT r.format, COUNT(*) FROM runs AS r WHERE {where} GROUP BY 1", values)
    kinds = [f"{runs:,} {name}" for name, runs in sorted(formats, key=lambda pair: (-pair[1], pair[0]))]
    none = "No run matches." if values else "There is no run. `runcard import PATH` adds some."
    lines = _lines(row, kinds) if row["runs"] else [[none]]
    title = f"Report on {count(row['runs'], 'run')}"
    return ReportTable(list(row), [row], Document(title, scope.described(), [Section(None, lines)]))


def _lines(row: Row, kinds: list[str]) -> list[list[Cell]]:
    first, last = ((row[name] or "")[:10] for name in ("first_started_at", "last_started_at"))
    claimed = share(row["claims"], row["audited"]) + " runs claimed passing tests"
    lines = [
        ("Runs", listed(kinds, 5) + (f", from {first} to {last}" if first else ""), "stops"),
        ("Succeeded", row["graded"] and f"{share(row['succeeded'], row['graded'])} with a result", "reliability"),
        ("Claims", row["audited"] and claimed + (f": {_shown_claims(row)}" if row["claims"] else ""), "claims"),
        ("PASSes", row["passes"] and f"{share(row['invalidated'], row['passes'])} were invalidated", "invalidations"),
        ("Tool calls", row["tool_calls"] and f"{share(row['failed_calls'], row['tool_calls'])} failed", "tools"),
        ("Gates", row["gated_calls"] and f"{share(row['stopped_calls'], row['gated_calls'])} held or denied", "gates"),
        ("Cost", row["priced_runs"] and f"{row['cost_usd']:,.2f} USD for {count(row['priced_runs'], 'run')}", "cost"),
    ]
    return [[name, text or quiet("none recorded"), quiet(f"report {to}" if text else "")] for name, text, to in lines]
