"""Repeated trials of the same tasks: how reliably they succeed, and whether one set-up does better than another."""

from math import fsum

from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, count, listed

from ..render.document import Cell, Document, Section, abridged, remarks, toned
from ..tables.schema import Row, named
from .model import ADD_RESULTS, MOST_ROWS, ReportTable, Scope, Shown, Sql, in_order, page, require_value, tally
from .statistics import SIGNIFICANT, paired_interval, pass_k, sign_test, wilson

_NO_TRIALS = f"No run has both a task and a result. {ADD_RESULTS}"
_MOST_GROUPS = 50
# Benchmarks number their tasks from 0 in each suite.
_TASK = "COALESCE(r.suite || '/', '') || r.task"
_GRADED = "r.task IS NOT NULL AND r.success IS NOT NULL"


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
    (where, values), (group, join, joined) = scope.where(), scope.split(sql)
    statement = f"""SELECT r.format, r.agent, r.model, r.suite, {group}, r.task, {tally("r.success = 1")}, COUNT(*)
        FROM runs AS r {join} WHERE {where} AND {_GRADED} GROUP BY 1, 2, 3, 4, 5, 6"""
    found = sql(statement, [*joined, *values])
    set_ups: dict[tuple[str | None, ...], list[tuple[int, int]]] = {}
    for row in found:
        set_ups.setdefault(tuple(row[:5]), []).append(row[6:])
    columns = ("k", "pass_k", "tasks", "format", "agent", "model", "suite", "group")
    rows = named(columns, [
        (k, round(chance, 12), tasks, *set_up)
        for set_up in sorted(set_ups, key=lambda set_up: in_order(*set_up))
        for k, (chance, tasks) in enumerate(pass_k(set_ups[set_up]), 1)
    ])  # fmt: skip
    shown: Shown = {
        "set-up": lambda row: _set_up(row) if row["k"] == 1 else "",
        "k": lambda row: str(row["k"]),
        "pass^k": lambda row: f"{row['pass_k']:.3f}",
        "tasks": lambda row: f"{row['tasks']:,}",
    }
    meaning = "pass^k is the chance that k trials of a task all succeed." if rows else _NO_TRIALS
    notes = (meaning, _left_out(sql, scope, sum(row[-1] for row in found)) if rows else None)
    return ReportTable(columns, rows, page("Reliability", scope, rows, shown, *notes))


def _set_up(row: Row) -> str:
    return ", ".join(filter(None, (row["agent"] or row["format"], row["model"], row["suite"], row["group"])))


def _left_out(sql: Sql, scope: Scope, used: int, lacking: str = "a task or a result") -> str | None:
    where, values = scope.where()
    ((runs,),) = sql(f"SELECT COUNT(*) FROM runs AS r WHERE {where}", values)
    return f"Left out, for lack of {lacking}: {count(runs - used, 'run')}." if runs > used else None


def compare(sql: Sql, scope: Scope) -> ReportTable:
    """Each value of `scope.by` against `scope.a`, or else the first, on the tasks that both tried."""
    scope = scope.with_sides(sql)
    if scope.by is None:
        raise BadInput("`report compare` needs to know what to compare. Give --by model, --by LABEL, or --a and --b.")
    (where, values), (group, join, joined) = scope.where(), scope.split(sql)
    statement = f"""SELECT {group}, {_TASK}, {tally("r.success = 1")}, COUNT(*),
        MIN(CASE WHEN r.success = 1 THEN r.run END), MIN(CASE WHEN r.success = 0 THEN r.run END), MIN(r.first_seq)
        FROM runs AS r {join} WHERE {where} AND {_GRADED} AND {group} IS NOT NULL GROUP BY 1, 2"""
    found = sql(statement, [*joined, *values])
    if not found and not sql(f"SELECT 1 FROM runs AS r WHERE {where} AND {_GRADED} LIMIT 1", values):
        raise BadInput(" ".join(scope.unmatched(sql)) or _NO_TRIALS)
    groups: dict[str, dict[str, _Trials]] = {}
    for value, task, *trials, _ in sorted(found, key=lambda row: (row[-1], row[0])):
        groups.setdefault(value, {})[task] = _Trials(*trials)
    a, b = (side if side is None else require_value(scope.by, side, groups) for side in (scope.a, scope.b))
    if b is not None:
        a = a or next((value for value in groups if value != b), b)
        groups = {a: groups[a], b: groups[b]}
    elif a is not None:
        groups = {a: groups[a]} | groups
    if not 2 <= len(groups) <= _MOST_GROUPS:
        has = f"{count(len(groups), 'value')} of '{scope.by}'" + (f" ({listed(groups)})" if groups else "")
        raise BadInput(
            f"Runs with a task and a result have {has}, and 2 to {_MOST_GROUPS} can be compared. "
            f"Choose two with --a and --b, or label each set of runs with `annotate --label {scope.by}=VALUE`."
        )
    baseline, *others = groups
    rows = [_compared(baseline, other, groups[baseline], groups[other]) for other in others]
    sections = [section for row in rows for section in _sections(row, groups[row["a"]], groups[row["b"]])]
    method = "Each task counts once, by its share of successful trials. Intervals are 95%."
    caution = f"The p-values do not allow for making {len(rows)} comparisons." if len(rows) > 1 else None
    left_out = _left_out(sql, scope, sum(row[3] for row in found), f"a task, a result or a value of {scope.by}")
    sections.append(remarks(method, caution, left_out))
    return ReportTable(list(rows[0]), rows, Document(f"Comparison by {scope.by}", scope.described(), sections))


def _compared(name_a: str, name_b: str, a: dict[str, _Trials], b: dict[str, _Trials]) -> Row:
    tasks = sorted(a.keys() & b.keys(), key=lambda task: (len(task), task))
    differences = [b[task].rate - a[task].rate for task in tasks]
    improved = [task for task in tasks if b[task].rate > a[task].rate]
    regressed = [task for task in tasks if b[task].rate < a[task].rate]
    row: Row = {"a": name_a, "b": name_b, "tasks": len(tasks), "unpaired_tasks": len(a.keys() ^ b.keys())}
    for side, trials in (("a", a), ("b", b)):
        rate = fsum(trials[task].rate for task in tasks) / len(tasks) if tasks else None
        row |= _estimate(f"{side}_rate", side, None if rate is None else (rate, *wilson(rate, len(tasks))))
    mean = (fsum(differences) / len(tasks), *paired_interval(differences)) if tasks else None
    row |= _estimate("difference", "difference", mean)
    p_value = sign_test(len(improved), len(regressed)) if tasks else None
    finding = "unknown"
    if mean and p_value is not None and p_value < SIGNIFICANT:
        if mean[1] > 0 and len(improved) > len(regressed):
            finding = "better"
        elif mean[2] < 0 and len(regressed) > len(improved):
            finding = "worse"
    return row | {"p_value": p_value, "finding": finding, "improved": improved, "regressed": regressed}


def _estimate(name: str, prefix: str, values: tuple[float, float, float] | None) -> Row:
    names = (name, f"{prefix}_low", f"{prefix}_high")
    return dict(zip(names, [round(value, 6) for value in values], strict=True)) if values else dict.fromkeys(names)


def _sections(row: Row, a: dict[str, _Trials], b: dict[str, _Trials]) -> list[Section]:
    title = f"{row['b']} (B) against {row['a']} (A)"
    if not row["tasks"]:
        return [Section(title, [["Finding", toned("unknown", "unknown: they have no task in common")]])]
    finding = {
        "better": toned("pass", "B is better"),
        "worse": toned("fail", "B is worse"),
        "unknown": toned("unknown", "unknown: this could be chance"),
    }[row["finding"]]
    low, high, difference = (100 * row[name] for name in ("difference_low", "difference_high", "difference"))
    unpaired = f"; {row['unpaired_tasks']:,} that only one tried are left out" if row["unpaired_tasks"] else ""
    summary: list[list[Cell]] = [
        ["Finding", finding],
        ["A", "{a_rate:.1%} succeed ({a_low:.1%} to {a_high:.1%})".format_map(row)],
        ["B", "{b_rate:.1%} succeed ({b_low:.1%} to {b_high:.1%})".format_map(row)],
        ["B less A", f"{difference:+.1f} points ({low:+.1f} to {high:+.1f}), p = {row['p_value']:.2g}"],
        ["Tasks", f"{row['tasks']:,} paired: {len(row['improved']):,} up, {len(row['regressed']):,} down{unpaired}"],
    ]
    flips = [_flip(task, a[task], b[task]) for task in (*row["regressed"], *row["improved"])]
    return [Section(title, summary), abridged(None, flips, MOST_ROWS, ("", "task", "A", "B", "to see why"))]


def _flip(task: str, a: _Trials, b: _Trials) -> list[Cell]:
    is_up = b.rate > a.rate
    runs = (a.failed, b.succeeded) if is_up else (a.succeeded, b.failed)
    change = toned("pass", "up") if is_up else toned("fail", "down")
    command = "runcard diff " + " ".join((run or "")[:SHORT_ID] for run in runs)
    return [change, task, f"{a.successes}/{a.trials}", f"{b.successes}/{b.trials}", command]
