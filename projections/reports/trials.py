"""Repeated trials of the same tasks: how reliably they succeed, and whether one set-up does better than another."""

from math import fsum

from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, count, listed

from ..render.document import Cell, Document, Section, abridged, joined, remarks, toned
from ..tables.schema import Row, named
from .model import ADD_RESULTS, MOST_ROWS, ReportTable, Scope, Shown, Sql, in_order, page, require_value, tally
from .statistics import SIGNIFICANT, paired_interval, pass_k, sign_test, wilson

_NO_TRIALS = f"No run has both a task and a result. {ADD_RESULTS}"
_MOST_GROUPS = 50
# Benchmarks number their tasks from 0 in each suite.
_TASK = "COALESCE(r.suite || '/', '') || r.task"
_GRADED = "r.task IS NOT NULL AND r.success IS NOT NULL"
_ESTIMATES = (
    "a_rate",
    "a_low",
    "a_high",
    "b_rate",
    "b_low",
    "b_high",
    "difference",
    "difference_low",
    "difference_high",
)


class _Trials(Struct, frozen=True):
    successes: int
    trials: int
    succeeded: str | None  # One run of each kind, to diff.
    failed: str | None

    @property
    def rate(self) -> float:
        return self.successes / self.trials


def reliability(sql: Sql, scope: Scope) -> ReportTable:
    """Trials of different agents, models or suites are never pooled."""
    where, values = scope.where()
    group, join, join_values = scope.split(sql)
    statement = f"""SELECT r.format, r.agent, r.model, r.suite, {group}, r.task, {tally("r.success = 1")}, COUNT(*)
        FROM runs AS r {join} WHERE {where} AND {_GRADED} GROUP BY 1, 2, 3, 4, 5, 6"""
    tasks_by_set_up: dict[tuple[str | None, ...], list[tuple[int, int]]] = {}
    runs_used = 0
    for *parts, _task, successes, trials in sql(statement, [*join_values, *values]):
        tasks_by_set_up.setdefault(tuple(parts), []).append((successes, trials))
        runs_used += trials

    results = []
    for set_up in sorted(tasks_by_set_up, key=lambda set_up: in_order(*set_up)):
        for k, (chance, tasks) in enumerate(pass_k(tasks_by_set_up[set_up]), 1):
            results.append((k, round(chance, 12), tasks, *set_up))
    columns = ("k", "pass_k", "tasks", "format", "agent", "model", "suite", "group")
    rows = named(columns, results)
    shown: Shown = {
        "set-up": _set_up_cell,
        "k": lambda row: str(row["k"]),
        "pass^k": lambda row: f"{row['pass_k']:.3f}",
        "tasks": lambda row: f"{row['tasks']:,}",
    }
    notes: list[str | None] = [_NO_TRIALS]
    if rows:
        notes = ["pass^k is the chance that k trials of a task all succeed.", _left_out(sql, scope, runs_used)]
    return ReportTable(columns, rows, page("Reliability", scope, rows, shown, *notes))


def _set_up_cell(row: Row) -> str:
    """A set-up is named only on its first row."""
    if row["k"] != 1:
        return ""
    return joined(", ", [row["agent"] or row["format"], row["model"], row["suite"], row["group"]])


def _left_out(sql: Sql, scope: Scope, used: int, lacking: str = "a task or a result") -> str | None:
    where, values = scope.where()
    ((runs,),) = sql(f"SELECT COUNT(*) FROM runs AS r WHERE {where}", values)
    if runs <= used:
        return None
    return f"Left out, for lack of {lacking}: {count(runs - used, 'run')}."


def compare(sql: Sql, scope: Scope) -> ReportTable:
    """Each value of `scope.by` against `scope.a`, or else the first, on the tasks that both tried."""
    scope = scope.with_sides(sql)
    if scope.by is None:
        raise BadInput("`report compare` needs to know what to compare. Give --by model, --by LABEL, or --a and --b.")
    groups, runs_used = _read_trials(sql, scope)
    baseline, *others = _values_to_compare(scope, scope.by, list(groups))
    rows = []
    sections = []
    for other in others:
        row = _compared(baseline, other, groups[baseline], groups[other])
        rows.append(row)
        sections += _sections(row, groups[baseline], groups[other])

    notes: list[str | None] = ["Each task counts once, by its share of successful trials. Intervals are 95%."]
    if len(rows) > 1:
        notes.append(f"The p-values do not allow for making {len(rows)} comparisons.")
    notes.append(_left_out(sql, scope, runs_used, f"a task, a result or a value of {scope.by}"))
    sections.append(remarks(*notes))
    return ReportTable(list(rows[0]), rows, Document(f"Comparison by {scope.by}", scope.described(), sections))


def _read_trials(sql: Sql, scope: Scope) -> tuple[dict[str, dict[str, _Trials]], int]:
    """The trials by value of `scope.by`, oldest first, and then by task; and the number of runs in them."""
    where, values = scope.where()
    group, join, join_values = scope.split(sql)
    statement = f"""SELECT {group}, {_TASK}, {tally("r.success = 1")}, COUNT(*),
        MIN(CASE WHEN r.success = 1 THEN r.run END), MIN(CASE WHEN r.success = 0 THEN r.run END), MIN(r.first_seq)
        FROM runs AS r {join} WHERE {where} AND {_GRADED} AND {group} IS NOT NULL GROUP BY 1, 2"""
    found = sql(statement, [*join_values, *values])
    if not found and not sql(f"SELECT 1 FROM runs AS r WHERE {where} AND {_GRADED} LIMIT 1", values):
        raise BadInput(" ".join(scope.unmatched(sql)) or _NO_TRIALS)
    groups: dict[str, dict[str, _Trials]] = {}
    runs = 0
    for value, task, successes, trials, succeeded, failed, _ in sorted(found, key=lambda row: (row[-1], row[0])):
        groups.setdefault(value, {})[task] = _Trials(successes, trials, succeeded, failed)
        runs += trials
    return groups, runs


def _values_to_compare(scope: Scope, by: str, values: list[str]) -> list[str]:
    """The baseline comes first."""
    for side in (scope.a, scope.b):
        if side is not None:
            require_value(by, side, values)
    if scope.b is not None:
        baseline = scope.a or next((value for value in values if value != scope.b), scope.b)
        values = [baseline, scope.b]
    elif scope.a is not None:
        values = [scope.a, *values]
    values = list(dict.fromkeys(values))
    if 2 <= len(values) <= _MOST_GROUPS:
        return values
    has = f"{count(len(values), 'value')} of '{by}'"
    if values:
        has += f" ({listed(values)})"
    raise BadInput(
        f"Runs with a task and a result have {has}, and 2 to {_MOST_GROUPS} can be compared. "
        f"Choose two with --a and --b, or label each set of runs with `annotate --label {by}=VALUE`."
    )


def _compared(name_a: str, name_b: str, a: dict[str, _Trials], b: dict[str, _Trials]) -> Row:
    tasks = sorted(a.keys() & b.keys(), key=lambda task: (len(task), task))
    improved = [task for task in tasks if b[task].rate > a[task].rate]
    regressed = [task for task in tasks if b[task].rate < a[task].rate]
    row: Row = {
        "a": name_a,
        "b": name_b,
        "tasks": len(tasks),
        "unpaired_tasks": len(a.keys() ^ b.keys()),
        **dict.fromkeys(_ESTIMATES),
        "p_value": None,
        "finding": "unknown",
        "improved": improved,
        "regressed": regressed,
    }
    if not tasks:
        return row

    rate_a = fsum(a[task].rate for task in tasks) / len(tasks)
    rate_b = fsum(b[task].rate for task in tasks) / len(tasks)
    differences = [b[task].rate - a[task].rate for task in tasks]
    difference = fsum(differences) / len(tasks)
    low, high = paired_interval(differences)
    estimates = (rate_a, *wilson(rate_a, len(tasks)), rate_b, *wilson(rate_b, len(tasks)), difference, low, high)
    for name, estimate in zip(_ESTIMATES, estimates, strict=True):
        row[name] = round(estimate, 6)

    row["p_value"] = sign_test(len(improved), len(regressed))
    if row["p_value"] < SIGNIFICANT:
        if low > 0 and len(improved) > len(regressed):
            row["finding"] = "better"
        elif high < 0 and len(regressed) > len(improved):
            row["finding"] = "worse"
    return row


def _sections(row: Row, a: dict[str, _Trials], b: dict[str, _Trials]) -> list[Section]:
    title = f"{row['b']} (B) against {row['a']} (A)"
    if not row["tasks"]:
        return [Section(title, [["Finding", toned("unknown", "unknown: they have no task in common")]])]
    finding = {
        "better": toned("pass", "B is better"),
        "worse": toned("fail", "B is worse"),
        "unknown": toned("unknown", "unknown: this could be chance"),
    }[row["finding"]]
    difference = 100 * row["difference"]
    low = 100 * row["difference_low"]
    high = 100 * row["difference_high"]
    tasks = f"{row['tasks']:,} paired: {len(row['improved']):,} up, {len(row['regressed']):,} down"
    if row["unpaired_tasks"]:
        tasks += f"; {row['unpaired_tasks']:,} that only one tried are left out"
    summary: list[list[Cell]] = [
        ["Finding", finding],
        ["A", "{a_rate:.1%} succeed ({a_low:.1%} to {a_high:.1%})".format_map(row)],
        ["B", "{b_rate:.1%} succeed ({b_low:.1%} to {b_high:.1%})".format_map(row)],
        ["B less A", f"{difference:+.1f} points ({low:+.1f} to {high:+.1f}), p = {row['p_value']:.2g}"],
        ["Tasks", tasks],
    ]
    flips = [_flip(task, a[task], b[task]) for task in (*row["regressed"], *row["improved"])]
    return [Section(title, summary), abridged(None, flips, MOST_ROWS, ("", "task", "A", "B", "to see why"))]


def _flip(task: str, a: _Trials, b: _Trials) -> list[Cell]:
    if b.rate > a.rate:
        change = toned("pass", "up")
        runs = (a.failed, b.succeeded)
    else:
        change = toned("fail", "down")
        runs = (a.succeeded, b.failed)
    command = "runcard diff " + " ".join((run or "")[:SHORT_ID] for run in runs)
    return [change, task, f"{a.successes}/{a.trials}", f"{b.successes}/{b.trials}", command]
