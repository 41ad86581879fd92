"""How checks and their tests have fared over time: the flaky, the slowest and the newly failing."""

from runcard.ledger.base.phrases import SHORT_ID, count

from ..render.document import Cell, one_line, toned
from ..tables.schema import Row, named
from .model import ReportTable, Scope, Shown, Sql, in_order, own_id, page, tally

_FLAKY_COLUMNS = ("id", "label", "tree", "passed", "failed", "pass_seq", "fail_seq", "test", "retried")
# Where one event comes after another. An imported session has no workspace.
_PLACE = "COALESCE(w.workspace, t.run)"
_NO_TESTS = "No test is known by name. A check's `junit` report names them, and a push sends them only --with-text."


def flaky(sql: Sql, scope: Scope) -> ReportTable:
    """Only passes and failures count, since `unknown` contradicts neither."""
    repeated = _repeated_checks(sql, scope)
    checks = [row for row in repeated if row["passed"] and row["failed"]]
    tests = _flaky_tests(sql, scope)
    rows = sorted([*tests, *checks], key=lambda row: (not row["test"], -row["failed"], in_order(*row.values())))
    shown: Shown = {
        "test or check": lambda row: one_line(row["test"] or row["label"] or row["id"]),
        "files": lambda row: (row["tree"] or "").rpartition(":")[2][:SHORT_ID],
        "passed": lambda row: toned("pass", f"{row['passed']:,}, last #{row['pass_seq']}"),
        "failed": _failures_cell,
    }
    notes = []
    if tests:
        notes.append(f"{count(len({row['test'] for row in tests}), 'test')} both passed and failed on the same files.")
    if checks or (repeated and not tests):
        cases = count(len(repeated), "case")
        notes.append(f"A check was repeated on the same files in {cases}, and varied in {len(checks):,}.")
    if rows:
        notes.append("Ignored files, the environment or the network may also have differed.")
    elif not repeated:
        notes.append("No check has been run twice on the same files.")
    document = page("What passed and failed on the same bytes", scope, rows, shown, *notes)
    return ReportTable(_FLAKY_COLUMNS, rows, document)


def _repeated_checks(sql: Sql, scope: Scope) -> list[Row]:
    owned, values = scope.owns("c")
    statement = f"""SELECT c.id, MAX(c.label), c.tree, {tally("c.result = 'pass'")}, {tally("c.result = 'fail'")},
        MAX(CASE WHEN c.result = 'pass' THEN c.seq END), MAX(CASE WHEN c.result = 'fail' THEN c.seq END), NULL, 0
        FROM checks AS c JOIN runs AS w ON w.run = c.run
        WHERE {owned} AND c.result IN ('pass', 'fail') AND c.definition IS NOT NULL AND c.tree IS NOT NULL
        AND w.project IS NOT NULL GROUP BY c.workspace, c.id, c.definition, c.tree HAVING COUNT(*) > 1"""
    return named(_FLAKY_COLUMNS, sql(statement, values))


def _flaky_tests(sql: Sql, scope: Scope) -> list[Row]:
    """A test that its runner tried again has both failed and passed."""
    owned, values = scope.owns("t")
    passed = "t.result IN ('passed', 'flaky')"
    failed = "t.result IN ('failed', 'flaky')"
    statement = f"""SELECT t.check_id, NULL, t.tree, {tally(passed)}, {tally(failed)},
        MAX(CASE WHEN {passed} THEN t.seq END), MAX(CASE WHEN {failed} THEN t.seq END), t.test,
        {tally("t.result = 'flaky'")}
        FROM tests AS t JOIN runs AS w ON w.run = t.run WHERE {owned} AND (t.tree IS NOT NULL OR t.result = 'flaky')
        GROUP BY {_PLACE}, t.check_id, t.definition, t.tree, t.test
        HAVING {tally(passed)} > 0 AND {tally(failed)} > 0"""
    return named(_FLAKY_COLUMNS, sql(statement, values))


def _failures_cell(row: Row) -> Cell:
    retried = f" ({row['retried']:,} retried by the runner)" if row["retried"] else ""
    return toned("fail", f"{row['failed']:,}{retried}, last #{row['fail_seq']}")


def slowest(sql: Sql, scope: Scope) -> ReportTable:
    owned, values = scope.owns("t")
    statement = f"""SELECT t.test, COUNT(*), AVG(t.seconds), MAX(t.seconds), MAX(t.seq) FROM tests AS t
        WHERE {owned} AND t.seconds IS NOT NULL AND t.result <> 'skipped' GROUP BY t.test"""
    columns = ("test", "executions", "mean_seconds", "max_seconds", "last_seq")
    rows = named(columns, sql(statement, values))
    for row in rows:
        row["mean_seconds"] = round(row["mean_seconds"], 3)
    rows.sort(key=lambda row: (-row["mean_seconds"], row["test"]))
    shown: Shown = {
        "test": lambda row: one_line(row["test"]),
        "mean": lambda row: f"{row['mean_seconds']:,.2f} s",
        "longest": lambda row: f"{row['max_seconds']:,.2f} s",
        "executions": lambda row: f"{row['executions']:,}, last #{row['last_seq']}",
    }
    note = None if rows else "No runner has said how long a test took. A check's `junit` report does."
    if not rows and not sql("SELECT 1 FROM tests AS t LIMIT 1", []):
        note = _NO_TESTS
    return ReportTable(columns, rows, page("The slowest tests", scope, rows, shown, note))


def failing(sql: Sql, scope: Scope) -> ReportTable:
    """Tests that once passed, and that failed when last run."""
    rows = []
    for (_, test), history in _histories_with_a_failure(sql, scope).items():
        passes = [each["seq"] for each in history if each["result"] != "failed"]
        last = history[-1]
        if not passes or last["result"] != "failed" or last["was_run_again"]:
            continue
        failures = [each["seq"] for each in history if each["seq"] > passes[-1]]
        if failures:
            seqs = {"pass_seq": passes[-1], "first_fail_seq": failures[0], "fail_seq": failures[-1]}
            rows.append({"test": test, "run": own_id(last["run"]), "failed": len(failures), **seqs})
    rows.sort(key=lambda row: (-row["first_fail_seq"], row["test"]))
    shown: Shown = {
        "test": lambda row: one_line(row["test"]),
        "last passed": lambda row: toned("pass", f"#{row['pass_seq']}"),
        "fails since": lambda row: toned("fail", f"#{row['first_fail_seq']}"),
        "failures": lambda row: f"{row['failed']:,}",
    }
    note = "`runcard bisect` finds the change behind one." if rows else "No test that was seen to pass fails now."
    if not rows and not sql("SELECT 1 FROM tests AS t LIMIT 1", []):
        note = _NO_TESTS
    columns = ("test", "run", "failed", "pass_seq", "first_fail_seq", "fail_seq")
    return ReportTable(columns, rows, page("Newly failing tests", scope, rows, shown, note))


def _histories_with_a_failure(sql: Sql, scope: Scope) -> dict[tuple[str, str], list[Row]]:
    """By place and test, in order. Many runners name no pass, so a later run that is silent ends a failure too."""
    owned, values = scope.owns("t")
    was_run_again = """CASE WHEN t.result <> 'failed' THEN 0
        WHEN EXISTS (SELECT 1 FROM checks AS c WHERE c.workspace = w.workspace AND c.definition = t.definition
            AND c.seq > t.seq AND c.result <> 'unknown') THEN 1
        WHEN t.check_id IS NULL AND EXISTS (SELECT 1 FROM steps AS s WHERE s.run = t.run AND s.seq > t.seq
            AND s.tests = 'passed') THEN 1 ELSE 0 END"""
    statement = f"""SELECT {_PLACE}, t.test, t.run, t.seq, t.result, {was_run_again}
        FROM tests AS t JOIN runs AS w ON w.run = t.run WHERE {owned} AND t.result <> 'skipped'
        AND t.test IN (SELECT f.test FROM tests AS f WHERE f.result = 'failed') ORDER BY t.seq"""
    histories: dict[tuple[str, str], list[Row]] = {}
    for row in named(("place", "test", "run", "seq", "result", "was_run_again"), sql(statement, values)):
        histories.setdefault((row["place"], row["test"]), []).append(row)
    return histories
