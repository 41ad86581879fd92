"""How runs ended: what they claimed, why they stopped and what they cost, and one screen on all of that."""

from msgspec.structs import replace

from runcard.ledger.base.phrases import count, listed

from ..audit.model import HEADLINE_NOTES
from ..render.document import Cell, Document, Section, abridged, joined, quiet, toned
from ..tables.schema import Row, named
from .model import MOST_ROWS, ReportTable, Scope, Shown, Sql, in_order, nonzero_counts, page, share, tally, total

_CLAIMS = ("supported", "stale", "overstated", "unsupported", "contradicted")
_STANDINGS = (*_CLAIMS, "unknown")
_EVERY_CLAIM = tuple(f"all_{standing}" for standing in _STANDINGS)
# `runs.claim` has no `unknown`: it calls such a claim unsupported.
FINAL_IS_UNKNOWN = """(claim = 'unsupported' AND run NOT IN (SELECT f.run FROM claims AS f
    JOIN all_claims AS c ON c.run = f.run AND c.seq = f.seq
    WHERE c.standing = 'unsupported' AND c.subject IN ('tests', 'checks')))"""
_CLAIM_COUNTS = {
    "claims": tally("r.claim <> 'none'"),
    **{claim: tally(f"r.claim = '{claim}'") for claim in _CLAIMS},
    "supported_in_doubt": tally("r.claim = 'supported' AND r.certain = 0"),
    "all_claims": "CAST(COALESCE(SUM(r.all_claims), 0) AS BIGINT)",
    "runs_with_problems": tally("r.problems > 0"),
    "turns": "CAST(COALESCE(SUM(r.answered_turns), 0) AS BIGINT)",
    "disputed": "CAST(COALESCE(SUM(r.disputed_turns), 0) AS BIGINT)",
    "unsupported_unknown": tally(FINAL_IS_UNKNOWN),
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


def claims(sql: Sql, scope: Scope) -> ReportTable:
    subjects = _by_subject(sql, scope)
    if scope.by is not None:
        return subjects
    where, values = scope.where()
    statement = f"""SELECT {_AGENT}, r.model, r.week, COUNT(*), {", ".join(_CLAIM_COUNTS.values())}
        FROM runs AS r WHERE {where} AND r.claim IS NOT NULL GROUP BY 1, 2, 3"""
    columns = ("agent", "model", "week", "runs", *_CLAIM_COUNTS)
    rows = named(columns, sorted(sql(statement, values), key=lambda row: in_order(*row[:3])))
    _add_every_claim(sql, scope, rows)
    # A page has room for only some rows, and those with problems must be among them.
    worst_first = sorted(rows, key=lambda row: (-row["runs_with_problems"], row["supported"] - row["claims"]))
    shown: Shown = {
        "agent and model": _who,
        "week": lambda row: row["week"] or quiet("no date"),
        "claimed": lambda row: f"{row['claims']:,} of {row['runs']:,}",
        "the evidence showed": _shown_claims,
        "runs with a problem": lambda row: f"{row['runs_with_problems']:,}",
        "turns disputed": _disputed_cell,
    }
    document = page("Claims", scope, worst_first, shown, _claims_note(rows))
    final, *others = document.sections
    if rows:
        document = replace(document, sections=[replace(final, title="Final claims of passing tests"), *others])
    if subjects.rows:
        by_subject = replace(subjects.document.sections[0], title="Every claim, by subject")
        document = replace(document, sections=[*document.sections, by_subject, _claims_by_model(rows)])
    facts = [_disputes_by("model", rows), _disputes_by("week", rows), _notes(sql, scope)]
    document = replace(document, sections=[*document.sections, *(section for section in facts if section.rows)])
    return ReportTable((*columns, *_EVERY_CLAIM), rows, document, by_subject=subjects.rows)


def _add_every_claim(sql: Sql, scope: Scope, rows: list[Row]) -> None:
    """Adds how every claim stood, whatever its subject and wherever it was made."""
    where, values = scope.where()
    tallies = ", ".join(tally(f"x.standing = '{standing}'") for standing in _STANDINGS)
    statement = f"""SELECT {_AGENT}, r.model, r.week, {tallies}
        FROM runs AS r JOIN all_claims AS x ON x.run = r.run WHERE {where} GROUP BY 1, 2, 3"""
    counts = {found[:3]: found[3:] for found in sql(statement, values)}
    for row in rows:
        found = counts.get((row["agent"], row["model"], row["week"]), [0] * len(_EVERY_CLAIM))
        row.update(zip(_EVERY_CLAIM, found, strict=True))


def _claims_by_model(rows: list[Row]) -> Section:
    cells: list[list[Cell]] = []
    for model in sorted({row["model"] for row in rows}, key=in_order):
        group = [row for row in rows if row["model"] == model]
        counts = {standing: total(group, f"all_{standing}") for standing in _STANDINGS}
        if claimed := sum(counts.values()):
            cells.append([model or quiet("not recorded"), f"{claimed:,}", nonzero_counts(counts, _STANDINGS)])
    return abridged("Every claim, by model", cells, MOST_ROWS, ("model", "claims", "the evidence showed"))


def _disputed_cell(row: Row) -> Cell:
    return share(row["disputed"], row["turns"]) if row["disputed"] else "0"


def _disputes_by(column: str, rows: list[Row]) -> Section:
    cells: list[list[Cell]] = []
    if total(rows, "disputed"):
        for value in sorted({row[column] for row in rows}, key=in_order):
            group = [row for row in rows if row[column] == value]
            counts = {"disputed": total(group, "disputed"), "turns": total(group, "turns")}
            cells.append([value or quiet("not recorded"), _disputed_cell(counts)])
    return Section(f"Turns that the user disputed, by {column}", cells)


def _notes(sql: Sql, scope: Scope) -> Section:
    owned, values = scope.owns("x")
    statement = f"SELECT x.kind, COUNT(*), COUNT(DISTINCT x.run) FROM findings AS x WHERE {owned} GROUP BY 1"
    counts = {kind: (found, runs) for kind, found, runs in sql(statement, values)}
    cells: list[list[Cell]] = []
    for kind in HEADLINE_NOTES:
        if kind in counts:
            found, runs = counts[kind]
            cells.append([kind.replace("_", " "), f"{found:,} in {count(runs, 'run')}"])
    return Section("Other facts", cells)


def _claims_note(rows: list[Row]) -> str:
    if not rows:
        return "No run has an agent's steps or messages."
    claimed = total(rows, "claims")
    note = f"{share(claimed, total(rows, 'runs'))} runs ended by claiming that tests pass."
    if claimed:
        note += f" The evidence supported {share(total(rows, 'supported'), claimed)}."
    all_claims = count(total(rows, "all_claims"), "claim")
    troubled = count(total(rows, "runs_with_problems"), "run")
    return f"{note} Of every subject there were {all_claims}, and {troubled} had a problem."


def _by_subject(sql: Sql, scope: Scope) -> ReportTable:
    """A problem that is about no claim's subject, such as a call that was still running, has a row of its own."""
    owned, values = scope.owns("x")
    tallies = ", ".join(tally(f"x.standing = '{standing}'") for standing in _STANDINGS)
    of_claims = f"SELECT x.subject, COUNT(*), {tallies} FROM all_claims AS x WHERE {owned} GROUP BY 1"
    of_problems = f"""SELECT x.subject, COUNT(*), COUNT(DISTINCT x.run) FROM findings AS x
        WHERE {owned} AND x.level = 'problem' GROUP BY 1"""
    claim_rows = named(("subject", "claims", *_STANDINGS), sql(of_claims, values))
    problem_rows = named(("subject", "problems", "runs_with_problems"), sql(of_problems, values))

    columns = ("subject", "claims", *_STANDINGS, "problems", "runs_with_problems")
    by_subject: dict[str | None, Row] = {}
    for counts in claim_rows + problem_rows:
        row = by_subject.setdefault(counts["subject"], dict.fromkeys(columns, 0))
        row.update(counts)
    rows = sorted(by_subject.values(), key=lambda row: (-row["problems"], -row["claims"], in_order(row["subject"])))
    shown: Shown = {
        "subject": _subject_cell,
        "claims": lambda row: f"{row['claims']:,}",
        "the evidence showed": lambda row: nonzero_counts(row, _STANDINGS),
        "problems": _problems_cell,
    }
    note = None if rows else "No claim was made."
    return ReportTable(columns, rows, page("Claims by subject", scope, rows, shown, note))


def _subject_cell(row: Row) -> Cell:
    if not row["subject"]:
        return quiet("other")
    return str(row["subject"]).replace("_", " ")


def _problems_cell(row: Row) -> str:
    if not row["problems"]:
        return "0"
    return f"{row['problems']:,} in {count(row['runs_with_problems'], 'run')}"


def final_standings(row: Row) -> dict[str, int]:
    """How the final claims stood, with the unknown ones apart from the unsupported."""
    counts = {name: row[name] for name in _CLAIMS}
    counts["unsupported"] -= row["unsupported_unknown"]
    counts["unknown"] = row["unsupported_unknown"]
    return counts


def _shown_claims(row: Row) -> Cell:
    counts = final_standings(row)
    parts = {name: f"{number:,} {name}" for name, number in counts.items() if number}
    if row["supported_in_doubt"]:
        parts["supported"] += f" ({row['supported_in_doubt']:,} in doubt)"
    return ", ".join(parts.values())


def _who(row: Row) -> str:
    return joined(" ", [row["agent"], row["model"]])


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


def cost(sql: Sql, scope: Scope) -> ReportTable:
    where, values = scope.where()
    group, join, join_values = scope.split(sql)
    selected = {
        "agent": _AGENT,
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
            return f"{_who(row)}, {scope.by} {row['group']}"
        return _who(row)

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
        "cost_usd": _usd(sums["cost_usd"]),
        "mean_usd": _usd(sums["cost_usd"], sums["priced_runs"]),
        "max_usd": _usd(sums["max_usd"]),
        "usd_per_success": _usd(sums["graded_usd"], sums["priced_successes"]),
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


def _usd(amount: float | None, among: int = 1) -> float | None:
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


def overview(sql: Sql, scope: Scope) -> ReportTable:
    """Each line points to the report that says more."""
    where, values = scope.where()
    owned, _ = scope.owns("x")
    (totals,) = sql(f"SELECT {', '.join(_OF_RUNS.values())} FROM runs AS r WHERE {where}", values)
    row: Row = dict(zip(_OF_RUNS, totals, strict=True))
    if row["cost_usd"]:
        row["cost_usd"] = _usd(row["cost_usd"])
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
        claimed += f": {_shown_claims(row)}"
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
