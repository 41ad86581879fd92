"""How the controls fared: verdicts that ended, flaky checks, tools that fail, and gates."""

import json
from collections import Counter

from runcard.ledger.base.phrases import SHORT_ID, count

from ..render.document import one_line, toned
from ..tables.schema import named
from .model import ReportTable, Scope, Shown, Sql, in_order, page, share, tally


def invalidations(sql: Sql, scope: Scope) -> ReportTable:
    """Only a PASS is counted: a change after `revise` is the revision that it asked for."""
    owned, values = scope.owns("v")
    statement = f"""SELECT v.standing, v.invalidated_paths, COUNT(*), MAX(v.invalidated_seq)
        FROM verdicts AS v WHERE {owned} AND v.value = 'pass' GROUP BY 1, 2"""
    found = sql(statement, values)
    ended: Counter[str | None] = Counter()
    alone: Counter[str | None] = Counter()
    latest: dict[str | None, int] = {}
    passes, invalidated = sum(row[2] for row in found), 0
    for _, paths, verdicts, seq in (row for row in found if row[0] == "invalidated"):
        invalidated += verdicts
        causes = json.loads(paths) or [None]  # With no path, it was the contract that changed.
        for path in causes:
            ended[path] += verdicts
            alone[path] += verdicts if len(causes) == 1 else 0
            latest[path] = max(seq, latest.get(path, 0))
    columns = ("cause", "path", "invalidated", "alone", "passes", "last_seq")
    rows = named(columns, [
        ("contract" if path is None else "artifact", path, ended[path], alone[path], passes, latest[path])
        for path in sorted(ended, key=lambda path: (-ended[path], in_order(path)))
    ])  # fmt: skip
    shown: Shown = {
        "what changed": lambda row: row["path"] or "(the contract)",
        "PASSes ended": lambda row: share(row["invalidated"], passes),
        "by it alone": lambda row: f"{row['alone']:,}",
        "last": lambda row: f"#{row['last_seq']}",
    }
    note = f"{share(invalidated, passes)} PASS verdicts were invalidated." if passes else "No PASS has been given."
    return ReportTable(columns, rows, page("What invalidated a PASS", scope, rows, shown, note))


def flaky(sql: Sql, scope: Scope) -> ReportTable:
    """Only passes and failures count, since `unknown` contradicts neither."""
    owned, values = scope.owns("c")
    statement = f"""SELECT c.id, MAX(c.label), c.tree, {tally("c.result = 'pass'")}, {tally("c.result = 'fail'")},
        MAX(CASE WHEN c.result = 'pass' THEN c.seq END), MAX(CASE WHEN c.result = 'fail' THEN c.seq END)
        FROM checks AS c JOIN runs AS w ON w.run = c.run
        WHERE {owned} AND c.result IN ('pass', 'fail') AND c.definition IS NOT NULL AND c.tree IS NOT NULL
        AND w.project IS NOT NULL GROUP BY c.workspace, c.id, c.definition, c.tree HAVING COUNT(*) > 1"""
    found = sql(statement, values)
    columns = ("id", "label", "tree", "passed", "failed", "pass_seq", "fail_seq")
    rows = [row for row in named(columns, found) if row["passed"] and row["failed"]]
    rows.sort(key=lambda row: (-row["failed"], row["fail_seq"], in_order(*row.values())))
    shown: Shown = {
        "check": lambda row: one_line(row["label"] or row["id"]),
        "files": lambda row: row["tree"].rpartition(":")[2][:SHORT_ID],
        "passed": lambda row: toned("pass", f"{row['passed']:,}, last #{row['pass_seq']}"),
        "failed": lambda row: toned("fail", f"{row['failed']:,}, last #{row['fail_seq']}"),
    }
    note = f"A check was repeated on the same files in {count(len(found), 'case')}, and varied in {len(rows):,}."
    note = note if found else "No check has been run twice on the same files."
    why = "Ignored files, the environment or the network may also have differed." if rows else None
    document = page("Checks that passed and failed on the same bytes", scope, rows, shown, note, why)
    return ReportTable(columns, rows, document)


def tools(sql: Sql, scope: Scope) -> ReportTable:
    owned, values = scope.owns("s")
    endings: dict[str, Counter[str | None]] = {}
    found = sql(f"SELECT s.tool, s.status, COUNT(*) FROM steps AS s WHERE {owned} GROUP BY 1, 2", values)
    for tool, status, calls in found:
        endings.setdefault(tool, Counter())[status] = calls
    failures = f"""SELECT s.tool, s.error, COUNT(*), MAX(s.seq) FROM steps AS s
        WHERE {owned} AND s.status = 'error' AND s.error IS NOT NULL GROUP BY 1, 2"""
    errors = sorted(sql(failures, values), key=lambda row: (*row[2:], row[1]))  # In a fleet, seqs can tie.
    commonest = {tool: (error, times, seq) for tool, error, times, seq in errors}
    counts = ("calls", "errors", "denied", "unfinished")
    columns = ("tool", *counts, "commonest_error", "commonest_count", "commonest_seq", "unknown")
    rows = named(columns, [
        (tool, by.total(), by["error"], by["denied"], by[None] + by["running"] + by["interrupted"],
         *commonest.get(tool, (None, None, None)), by["unknown"])
        for tool, by in endings.items()
    ])  # fmt: skip
    rows.sort(key=lambda row: (-row["errors"], -row["calls"], row["tool"]))
    shown: Shown = {
        "tool": lambda row: row["tool"],
        "failed": lambda row: share(row["errors"], row["calls"]),
        "commonest error": lambda row: _commonest(*commonest[row["tool"]]) if row["commonest_error"] else "",
    }
    calls, failed, denied, unfinished, unknown = (sum(row[name] for row in rows) for name in (*counts, "unknown"))
    note = f"{share(failed, calls)} calls failed, {denied:,} were denied, and {unfinished:,} have no final result."
    note += f" Another {unknown:,} ended without saying whether they succeeded." if unknown else ""
    note = note if rows else "No tool was called."
    return ReportTable(columns, rows, page("Failing tools", scope, rows, shown, note))


def _commonest(error: str, times: int, seq: int) -> str:
    return f"{times:,}x, last #{seq}: {one_line(error, 70)}"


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
        "of those held": lambda row: ", ".join(f"{row[name]:,} {name}" for name in columns[5:] if row[name]),
    }
    note = None if rows else "No call has met a gate. `runcard replay --contract FILE` tries some on past runs."
    return ReportTable(columns, rows, page("Gates", scope, rows, shown, note))
