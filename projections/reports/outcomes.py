"""How runs ended: what they claimed, why they stopped, and what they cost."""

from msgspec.structs import replace

from runcard.ledger.base.phrases import count

from ..render.document import Cell, quiet, toned
from ..tables.schema import Row, named
from .model import ReportTable, Scope, Sql, in_order, page, share, tally

_CLAIMS = ("supported", "stale", "overstated", "unsupported", "contradicted")
CLAIM_COUNTS = {
    "claims": tally("r.claim <> 'none'"),
    **{claim: tally(f"r.claim = '{claim}'") for claim in _CLAIMS},
    "supported_in_doubt": tally("r.claim = 'supported' AND r.certain = 0"),
    "all_claims": "CAST(COALESCE(SUM(r.all_claims), 0) AS BIGINT)",
    "runs_with_problems": tally("r.problems > 0"),
}
_AGENT = "COALESCE(r.agent, r.format)"


def claims(sql: Sql, scope: Scope) -> ReportTable:
    subjects = _by_subject(sql, scope)
    if scope.by is not None:
        return subjects
    where, values = scope.where()
    found = sql(
        f"""SELECT {_AGENT}, r.model, r.week, COUNT(*), {", ".join(CLAIM_COUNTS.values())}
        FROM runs AS r WHERE {where} AND r.claim IS NOT NULL GROUP BY 1, 2, 3""",
        values,
    )
    columns = ("agent", "model", "week", "runs", *CLAIM_COUNTS)
    rows = named(columns, sorted(found, key=lambda row: in_order(*row[:3])))
    # A page has room for only some rows, and those with problems must be among them.
    worst_first = sorted(rows, key=lambda row: (-row["runs_with_problems"], row["supported"] - row["claims"]))
    cells: list[list[Cell]] = [
        [
            _who(row),
            row["week"] or quiet("no date"),
            f"{row['claims']:,} of {row['runs']:,}",
            shown_claims(row),
            f"{row['runs_with_problems']:,}",
        ]
        for row in worst_first
    ]
    runs, claimed, supported = (sum(row[name] for row in rows) for name in ("runs", "claims", "supported"))
    note = "No run has an agent's steps or messages."
    if rows:
        note = f"{share(claimed, runs)} runs ended by claiming that tests pass."
        note += f" The evidence supported {share(supported, claimed)}." if claimed else ""
        every, troubled = (sum(row[name] for row in rows) for name in ("all_claims", "runs_with_problems"))
        note += f" Of every subject there were {count(every, 'claim')}, and {count(troubled, 'run')} had a problem."
    headings = ("agent and model", "week", "claimed", "the evidence showed", "runs with a problem")
    document = page("Claims of passing tests", scope, headings, cells, note)
    of_subjects = [replace(subjects.document.sections[0], title="Every claim, by subject")] if subjects.rows else []
    return ReportTable(columns, rows, replace(document, sections=[*document.sections, *of_subjects]))


def _by_subject(sql: Sql, scope: Scope) -> ReportTable:
    """A problem that is about no claim's subject, such as a call that was still running, has a row of its own."""
    (owned, values), standings = scope.owns("x"), (*_CLAIMS, "unknown")
    tallies = ", ".join(tally(f"x.standing = '{standing}'") for standing in standings)
    claimed = sql(f"SELECT x.subject, COUNT(*), {tallies} FROM all_claims AS x WHERE {owned} GROUP BY 1", values)
    troubled = sql(
        f"""SELECT x.subject, COUNT(*), COUNT(DISTINCT x.run) FROM findings AS x
        WHERE {owned} AND x.level = 'problem' GROUP BY 1""",
        values,
    )
    counts, problems = ({row[0]: row[1:] for row in found} for found in (claimed, troubled))
    columns = ("subject", "claims", *standings, "problems", "runs_with_problems")
    rows = named(columns, [
        (subject, *counts.get(subject, [0] * (len(standings) + 1)), *problems.get(subject, (0, 0)))
        for subject in counts | problems
    ])  # fmt: skip
    rows.sort(key=lambda row: (-row["problems"], -row["claims"], in_order(row["subject"])))
    cells: list[list[Cell]] = [
        [
            row["subject"].replace("_", " ") if row["subject"] else quiet("other"),
            f"{row['claims']:,}",
            ", ".join(f"{row[name]:,} {name}" for name in standings if row[name]),
            f"{row['problems']:,}" + (f" in {count(row['runs_with_problems'], 'run')}" if row["problems"] else ""),
        ]
        for row in rows
    ]
    headings, note = ("subject", "claims", "the evidence showed", "problems"), None if rows else "No claim was made."
    return ReportTable(columns, rows, page("Claims by subject", scope, headings, cells, note))


def shown_claims(row: Row) -> Cell:
    parts = {name: f"{row[name]:,} {name}" for name in _CLAIMS if row[name]}
    if row["supported_in_doubt"]:
        parts["supported"] += f" ({row['supported_in_doubt']:,} in doubt)"
    return ", ".join(parts.values())


def _who(row: Row) -> str:
    return " ".join(filter(None, (row["agent"], row["model"])))


def stops(sql: Sql, scope: Scope) -> ReportTable:
    where, values = scope.where()
    found = sql(
        f"""SELECT r.state, r.stop_reason, COUNT(*), COUNT(r.success), {tally("r.success = 1")}
        FROM runs AS r WHERE {where} GROUP BY 1, 2""",
        values,
    )
    columns = ("state", "stop_reason", "runs", "graded", "succeeded")
    rows = named(columns, sorted(found, key=lambda row: (-row[2], in_order(*row[:2]))))
    total = sum(row["runs"] for row in rows)
    cells: list[list[Cell]] = [
        [
            toned(row["state"]),
            quiet("not recorded") if row["stop_reason"] is None else row["stop_reason"],
            share(row["runs"], total),
            share(row["succeeded"], row["graded"]) if row["graded"] else quiet("not graded"),
        ]
        for row in rows
    ]
    headings, note = ("state", "stop reason", "runs", "succeeded"), None if rows else "There is no run."
    return ReportTable(columns, rows, page("Why runs stopped", scope, headings, cells, note))


def cost(sql: Sql, scope: Scope) -> ReportTable:
    (where, values), (group, join, joined) = scope.where(), scope.split(sql)
    # Tokens are summed as floats, since SQLite refuses a sum of integers that overflows.
    found = sql(
        f"""SELECT {_AGENT}, r.model, {group}, COUNT(*), SUM(r.tool_calls), COUNT(r.cost_usd), SUM(r.cost_usd),
        MAX(r.cost_usd), SUM(CASE WHEN r.success IS NOT NULL THEN r.cost_usd END),
        {tally("r.success = 1 AND r.cost_usd IS NOT NULL")},
        COUNT(COALESCE(r.input_tokens, r.output_tokens)), SUM(r.input_tokens * 1.0), SUM(r.output_tokens * 1.0)
        FROM runs AS r {join} WHERE {where} GROUP BY 1, 2, 3""",
        [*joined, *values],
    )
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
    cells: list[list[Cell]] = [
        [
            _who(row) + (f", {scope.by} {row['group']}" if row["group"] else ""),
            f"{row['priced_runs']:,} of {row['runs']:,}",
            *(_dollars(row[name]) for name in ("cost_usd", "mean_usd", "usd_per_success")),
            f"{row['tool_calls'] / row['runs']:,.1f}",
        ]
        for row in rows
    ]
    unpriced = sum(row["runs"] - row["priced_runs"] for row in rows)
    notes = (
        f"No cost was recorded for {count(unpriced, 'run')}, which no sum includes." if unpriced else None,
        "Tokens are in --json and --csv." if any(row["metered_runs"] for row in rows) else None,
        None if rows else "There is no run.",
    )
    headings = ("agent and model", "priced", "USD", "a run", "a success", "calls a run")
    return ReportTable(columns, rows, page("Cost", scope, headings, cells, *notes))


def _usd(total: float | None, among: int = 1) -> float | None:
    return None if total is None or not among else round(float(total) / among, 6)


def _whole(total: float | None) -> int | None:
    return None if total is None else int(total)


def _dollars(amount: float | None) -> Cell:
    if amount is None:
        return quiet("-")
    return f"{amount:,.2f}" if amount >= 0.1 or not amount else f"{amount:.2g}"
