"""How the controls fared: verdicts that ended, flaky checks, tools that fail, and gates."""

import json
from collections import Counter

from runcard.ledger.base.phrases import SHORT_ID, count

from ..render.document import Cell, one_line, toned
from ..tables.schema import named
from .model import ReportTable, Scope, Sql, in_order, page, share, tally


def invalidations(sql: Sql, scope: Scope) -> ReportTable:
    """Only a PASS is counted: a change after `revise` is the revision that it asked for."""
    owned, values = scope.owns("v")
    found = sql(
        f"""SELECT v.standing, v.invalidated_paths, COUNT(*), MAX(v.invalidated_seq)
        FROM verdicts AS v WHERE {owned} AND v.value = 'pass' GROUP BY 1, 2""",
        values,
    )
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
    cells: list[list[Cell]] = [
        [row["path"] or "(the contract)", share(row["invalidated"], passes), f"{row['alone']:,}", f"#{row['last_seq']}"]
        for row in rows
    ]
    note = f"{share(invalidated, passes)} PASS verdicts were invalidated." if passes else "No PASS has been given."
    headings = ("what changed", "PASSes ended", "by it alone", "last")
    return ReportTable(columns, rows, page("What invalidated a PASS", scope, headings, cells, note))


def flaky(sql: Sql, scope: Scope) -> ReportTable:
    """Only passes and failures count, since `unknown` contradicts neither."""
    owned, values = scope.owns("c")
    found = sql(
        f"""SELECT c.id, MAX(c.label), c.tree, {tally("c.result = 'pass'")}, {tally("c.result = 'fail'")},
        MAX(CASE WHEN c.result = 'pass' THEN c.seq END), MAX(CASE WHEN c.result = 'fail' THEN c.seq END)
        FROM checks AS c JOIN runs AS w ON w.run = c.run
        WHERE {owned} AND c.result IN ('pass', 'fail') AND c.definition IS NOT NULL AND c.tree IS NOT NULL
        AND w.project IS NOT NULL GROUP BY c.workspace, c.id, c.definition, c.tree HAVING COUNT(*) > 1""",
        values,
    )
    columns = ("id", "label", "tree", "passed", "failed", "pass_seq", "fail_seq")
    rows = [row for row in named(columns, found) if row["passed"] and row["failed"]]
    rows.sort(key=lambda row: (-row["failed"], row["fail_seq"], in_order(*row.values())))
    cells: list[list[Cell]] = [
        [
            one_line(row["label"] or row["id"]),
            row["tree"].rpartition(":")[2][:SHORT_ID],
            toned("pass", f"{row['passed']:,}, last #{row['pass_seq']}"),
            toned("fail", f"{row['failed']:,}, last #{row['fail_seq']}"),
        ]
        for row in rows
    ]
    note = f"A check was repeated on the same files in {count(len(found), 'case')}, and varied in {len(rows):,}."
    note = note if found else "No check has been run twice on the same files."
    why = "Ignored files, the environment or the network may also have differed." if rows else None
    title, headings = "Checks that passed and failed on the same bytes", ("check", "files", "passed", "failed")
    return ReportTable(columns, rows, page(title, scope, headings, cells, note, why))


def tools(sql: Sql, scope: Scope) -> ReportTable:
    owned, values = scope.owns("s")
    endings: dict[str, Counter[str | None]] = {}
    found = sql(f"SELECT s.tool, s.status, COUNT(*) FROM steps AS s WHERE {owned} GROUP BY 1, 2", values)
    for tool, status, calls in found:
        endings.setdefault(tool, Counter())[status] = calls
    errors = sql(
        f"""SELECT s.tool, s.error, COUNT(*), MAX(s.seq) FROM steps AS s
        WHERE {owned} AND s.status = 'error' AND s.error IS NOT NULL GROUP BY 1, 2""",
        values,
    )
    errors.sort(key=lambda row: (*row[2:], row[1]))  # In a fleet, seqs can tie.
    commonest = {tool: (error, times, seq) for tool, error, times, seq in errors}
    columns = ("tool", "calls", "errors", "denied", "unfinished", "commonest_error", "commonest_count", "commonest_seq")
    rows = named(columns, [
        (tool, by.total(), by["error"], by["denied"], by.total() - by["ok"] - by["error"] - by["denied"],
         *commonest.get(tool, (None, None, None)))
        for tool, by in endings.items()
    ])  # fmt: skip
    rows.sort(key=lambda row: (-row["errors"], -row["calls"], row["tool"]))
    cells: list[list[Cell]] = [
        [
            row["tool"],
            share(row["errors"], row["calls"]),
            f"{row['commonest_count']:,}x, last #{row['commonest_seq']}: {one_line(row['commonest_error'], 70)}"
            if row["commonest_error"]
            else "",
        ]
        for row in rows
    ]
    calls, failed, denied, unfinished = (sum(row[name] for row in rows) for name in columns[1:5])
    note = f"{share(failed, calls)} calls failed, {denied:,} were denied, and {unfinished:,} have no final result."
    headings, note = ("tool", "failed", "commonest error"), note if rows else "No tool was called."
    return ReportTable(columns, rows, page("Failing tools", scope, headings, cells, note))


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
    cells: list[list[Cell]] = [
        [
            row["tool"],
            *(f"{row[name]:,}" for name in columns[1:5]),
            ", ".join(f"{row[name]:,} {name}" for name in columns[5:] if row[name]),
        ]
        for row in rows
    ]
    note = None if rows else "No call has met a gate. `runcard replay --contract FILE` tries some on past runs."
    return ReportTable(columns, rows, page("Gates", scope, (*columns[:5], "of those held"), cells, note))
