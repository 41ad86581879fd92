"""How the controls fared: verdicts that ended, tools that fail, and gates."""

import json
from collections import Counter

from ..render.document import one_line
from ..tables.schema import Row, named
from .model import ReportTable, Scope, Shown, Sql, in_order, nonzero_counts, page, share, tally, total


def invalidations(sql: Sql, scope: Scope) -> ReportTable:
    """Only a PASS is counted: a change after `revise` is the revision that it asked for."""
    owned, values = scope.owns("v")
    statement = f"""SELECT v.standing, v.invalidated_paths, COUNT(*), MAX(v.invalidated_seq)
        FROM verdicts AS v WHERE {owned} AND v.value = 'pass' GROUP BY 1, 2"""
    groups = named(("standing", "paths", "verdicts", "last_seq"), sql(statement, values))
    passes = total(groups, "verdicts")
    invalidated = [group for group in groups if group["standing"] == "invalidated"]
    rows = _rows_by_path(invalidated, passes)
    shown: Shown = {
        "what changed": lambda row: row["path"] or "(the contract)",
        "PASSes ended": lambda row: share(row["invalidated"], passes),
        "by it alone": lambda row: f"{row['alone']:,}",
        "last": lambda row: f"#{row['last_seq']}",
    }
    note = "No PASS has been given."
    if passes:
        note = f"{share(total(invalidated, 'verdicts'), passes)} PASS verdicts were invalidated."
    columns = ("cause", "path", "invalidated", "alone", "passes", "last_seq")
    return ReportTable(columns, rows, page("What invalidated a PASS", scope, rows, shown, note))


def _rows_by_path(invalidated: list[Row], passes: int) -> list[Row]:
    rows: dict[str | None, Row] = {}
    for group in invalidated:
        paths = json.loads(group["paths"]) or [None]  # With no path, it was the contract that changed.
        for path in paths:
            if path not in rows:
                cause = "contract" if path is None else "artifact"
                rows[path] = {
                    "cause": cause,
                    "path": path,
                    "invalidated": 0,
                    "alone": 0,
                    "passes": passes,
                    "last_seq": 0,
                }
            row = rows[path]
            row["invalidated"] += group["verdicts"]
            if len(paths) == 1:
                row["alone"] += group["verdicts"]
            row["last_seq"] = max(row["last_seq"], group["last_seq"])
    return sorted(rows.values(), key=lambda row: (-row["invalidated"], in_order(row["path"])))


def tools(sql: Sql, scope: Scope) -> ReportTable:
    owned, values = scope.owns("s")
    statuses: dict[str, Counter[str | None]] = {}
    found = sql(f"SELECT s.tool, s.status, COUNT(*) FROM steps AS s WHERE {owned} GROUP BY 1, 2", values)
    for tool, status, calls in found:
        statuses.setdefault(tool, Counter())[status] = calls
    commonest = _commonest_errors(sql, scope)
    rows: list[Row] = []
    for tool, by_status in statuses.items():
        error, times, seq = commonest.get(tool, (None, None, None))
        rows.append(
            {
                "tool": tool,
                "calls": by_status.total(),
                "errors": by_status["error"],
                "denied": by_status["denied"],
                "unfinished": by_status[None] + by_status["running"] + by_status["interrupted"],
                "commonest_error": error,
                "commonest_count": times,
                "commonest_seq": seq,
                "unknown": by_status["unknown"],
            }
        )
    rows.sort(key=lambda row: (-row["errors"], -row["calls"], row["tool"]))
    shown: Shown = {
        "tool": lambda row: row["tool"],
        "failed": lambda row: share(row["errors"], row["calls"]),
        "commonest error": _commonest_cell,
    }
    columns = (
        "tool",
        "calls",
        "errors",
        "denied",
        "unfinished",
        "commonest_error",
        "commonest_count",
        "commonest_seq",
        "unknown",
    )
    return ReportTable(columns, rows, page("Failing tools", scope, rows, shown, _tools_note(rows)))


def _commonest_errors(sql: Sql, scope: Scope) -> dict[str, tuple[str, int, int]]:
    """For each tool: its commonest error, how often that came, and its last seq."""
    owned, values = scope.owns("s")
    statement = f"""SELECT COUNT(*), MAX(s.seq), s.error, s.tool FROM steps AS s
        WHERE {owned} AND s.status = 'error' AND s.error IS NOT NULL GROUP BY s.tool, s.error"""
    commonest = {}
    # The last one wins. The error's text breaks ties, since in a fleet even seqs can be equal.
    for times, seq, error, tool in sorted(sql(statement, values)):
        commonest[tool] = (error, times, seq)
    return commonest


def _commonest_cell(row: Row) -> str:
    if not row["commonest_error"]:
        return ""
    return f"{row['commonest_count']:,}x, last #{row['commonest_seq']}: {one_line(row['commonest_error'], 70)}"


def _tools_note(rows: list[Row]) -> str:
    if not rows:
        return "No tool was called."
    failed = share(total(rows, "errors"), total(rows, "calls"))
    denied = total(rows, "denied")
    unfinished = total(rows, "unfinished")
    note = f"{failed} calls failed, {denied:,} were denied, and {unfinished:,} have no final result."
    if unknown := total(rows, "unknown"):
        note += f" Another {unknown:,} ended without saying whether they succeeded."
    return note


def gates(sql: Sql, scope: Scope) -> ReportTable:
    owned, values = scope.owns("g")
    counted = {
        "allowed": "g.decision = 'allow'",
        "denied": "g.decision = 'deny'",
        "held": "g.decision = 'hold'",
        "approved": "g.status IN ('approved', 'claimed', 'done')",
        "rejected": "g.status = 'rejected'",
        "undecided": "g.status = 'waiting'",
    }
    tallies = ", ".join(map(tally, counted.values()))
    found = sql(f"SELECT g.tool, COUNT(*), {tallies} FROM gates AS g WHERE {owned} GROUP BY 1", values)
    columns = ("tool", "calls", *counted)
    rows = sorted(named(columns, found), key=lambda row: (row["allowed"] - row["calls"], row["tool"]))
    shown: Shown = {
        "tool": lambda row: row["tool"],
        "calls": lambda row: f"{row['calls']:,}",
        "allowed": lambda row: f"{row['allowed']:,}",
        "denied": lambda row: f"{row['denied']:,}",
        "held": lambda row: f"{row['held']:,}",
        "of those held": lambda row: nonzero_counts(row, ("approved", "rejected", "undecided")),
    }
    note = None
    if not rows:
        note = "No call has met a gate. `runcard replay --contract FILE` tries some on past runs."
    return ReportTable(columns, rows, page("Gates", scope, rows, shown, note))
