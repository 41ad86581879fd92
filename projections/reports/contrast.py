"""What tells one group of runs from another, allowing for the number of things that were tried."""

from collections.abc import Hashable, Iterator, Sequence, Set
from statistics import median_low
from typing import NamedTuple

from msgspec.structs import replace

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, count, listed

from ..render.document import Cell, Document, Section, one_line, quiet, remarks
from ..tables.schema import VIEWS, Row, named
from .model import ADD_RESULTS, ReportTable, Scope, Sql, own_id, require_value, share
from .statistics import SIGNIFICANT, Association, adjusted, associate
from .traits import COLUMNS, SET_UP, Trait, amount_of, by_value, traits_of

_MOST_GROUPS = 12
_MOST_LEADS = 5
_RESULT = {"success", "reward", "verdict", "standing"}  # They restate each other, so none is tried against another.
_COLUMNS = (
    "trait",
    "family",
    "a",
    "b",
    "runs_with",
    "b_with",
    "runs_without",
    "b_without",
    "difference",
    "difference_low",
    "difference_high",
    "p_value",
    "p_adjusted",
    "stands_out",
    "example_with",
    "example_without",
)


class _Sides(NamedTuple):
    a: str
    b: str
    in_a: frozenset[int]
    in_b: frozenset[int]


def contrast(sql: Sql, scope: Scope) -> ReportTable:
    scope = scope.with_sides(sql)
    scope = replace(scope, by=scope.by or "success")
    runs = _read_runs(sql, scope)
    pairs = _sides(scope, [run["group"] for run in runs])
    rows: list[Row] = []
    if pairs:
        restating = _RESULT if scope.by in _RESULT else {scope.by}
        traits = [trait for trait in traits_of(sql, scope, runs) if trait.source not in restating]
        tasks = _tasks_if_repeated(runs)
        for sides in pairs:
            rows += _test_traits(sides, traits, runs, tasks)
    _adjust_p_values(rows)
    rows.sort(key=lambda row: (row["p_adjusted"], row["p_value"], row["trait"], row["b"]))
    members = {f"{row['trait']}; {row['b']}": row["members"] for row in rows}
    rows = [_public_columns(row) for row in rows]

    def runs_counted(name: str, column: str) -> list[str]:
        return [runs[index]["run"] for index in members.get(name, {}).get(column, ())]

    return ReportTable(_COLUMNS, rows, _document(scope, pairs, rows, len(runs)), runs_counted)


def _read_runs(sql: Sql, scope: Scope) -> list[Row]:
    where, values = scope.where()
    group, join, join_values = scope.split(sql)
    names = ("first_seq", "run", "task", *COLUMNS)
    selected = ", ".join(f"r.{name}" for name in names)
    found = sql(f"SELECT {selected}, {group} FROM runs AS r {join} WHERE {where}", [*join_values, *values])
    return named((*names, "group"), sorted(found, key=lambda row: row[:2]))


def _tasks_if_repeated(runs: Sequence[Row]) -> list[Hashable]:
    """Each run's task, or nothing if no task was tried twice."""
    tasks: list[Hashable] = []
    for run in runs:
        if run["task"] is None:
            tasks.append(run["run"])
        else:
            tasks.append((run["suite"], run["task"]))
    if len(set(tasks)) == len(tasks):
        return []
    return tasks


def _adjust_p_values(rows: list[Row]) -> None:
    p_values = [row["p_value"] for row in rows]
    families = [row["family"] for row in rows]
    for row, p_adjusted in zip(rows, adjusted(p_values, families, favoured="evidence"), strict=True):
        row["p_adjusted"] = p_adjusted
        row["stands_out"] = p_adjusted < SIGNIFICANT


def _public_columns(row: Row) -> Row:
    return {name: row[name] for name in _COLUMNS}


def _sides(scope: Scope, values: list[str | None]) -> list[_Sides]:
    """The pairs of groups to contrast. `values` has each run's value of `scope.by`."""
    by = scope.by or ""
    groups = dict(by_value(enumerate(values)))
    column_type = VIEWS["runs"].get(by)
    # A run whose value is null is in neither group, unless `by` is a label that only marks some runs out.
    compared = frozenset().union(*groups.values())
    if len(groups) == 1 and column_type is None:
        compared = frozenset(range(len(values)))

    def against_the_rest(value: str) -> _Sides:
        return _Sides("the rest", f"{by} = {value}", compared - groups[value], groups[value])

    def against(a: str, b: str) -> _Sides:
        if by == "success" and (a, b) == ("0", "1"):
            return _Sides("failed", "succeeded", groups[a], groups[b])
        return _Sides(f"{by} = {a}", f"{by} = {b}", groups[a], groups[b])

    chosen = [require_value(by, side, groups) for side in (scope.a, scope.b) if side is not None]
    if len(chosen) == 2:
        return [against(*chosen)]
    if chosen:
        return [against_the_rest(chosen[0])]
    if len(groups) == 2:
        return [against(*groups)]
    if column_type in (int, float) and len(groups) > 2 and all(map(_is_number, groups)):
        return [_split_at_median(by, values)]
    if len(groups) > _MOST_GROUPS:
        raise BadInput(f"'{by}' has {len(groups):,} values, such as {listed(groups)}. Choose with --b, or --a and --b.")
    return [sides for sides in map(against_the_rest, groups) if sides.in_a]


def _split_at_median(by: str, values: list[str | None]) -> _Sides:
    amounts = {index: float(value) for index, value in enumerate(values) if value is not None}
    two_largest = sorted(set(amounts.values()))[-2:]
    middle = min(median_low(amounts.values()), two_largest[0])  # So that some runs are above it.
    above = frozenset(index for index, amount in amounts.items() if amount > middle)
    return _Sides("the rest", f"{by} > {amount_of(middle)}", frozenset(amounts) - above, above)


def _test_traits(sides: _Sides, traits: list[Trait], runs: Sequence[Row], tasks: Sequence[Hashable]) -> Iterator[Row]:
    strata_of_part, finest = _strata(sides, runs)
    splits: set[frozenset[Set[int]]] = set()
    for trait in traits:
        strata = finest
        if trait.family == "set-up":
            strata = strata_of_part.get(trait.source or "", finest)
        if trait.known is not None:
            strata = [stratum & trait.known for stratum in strata]
        found = associate(trait.runs, sides.in_b, strata, tasks)
        if found is None:
            continue
        having = found.runs & trait.runs
        lacking = found.runs - trait.runs
        split = frozenset((having, lacking))
        if split in splits:  # A trait that splits the runs as an earlier one did is the same test.
            continue
        splits.add(split)
        row = _row(trait, sides, found) | _examples(having, lacking, sides, found.difference > 0, runs)
        row["members"] = {
            "runs_with": having,
            "runs_without": lacking,
            "b_with": having & sides.in_b,
            "b_without": lacking & sides.in_b,
        }
        yield row


def _is_number(value: str) -> bool:
    """A label can stand in for a column, with any text."""
    try:
        float(value)
    except ValueError:
        return False
    return True


def _strata(sides: _Sides, runs: Sequence[Row]) -> tuple[dict[str, list[frozenset[int]]], list[frozenset[int]]]:
    """Runs of one set-up; and for each part of the set-up, runs that agree on the parts before it.

    A part is passed over if it all but decides the group, which would leave nothing to compare.
    """

    def comparable(strata: list[frozenset[int]]) -> int:
        return sum(min(len(each & sides.in_a), len(each & sides.in_b)) for each in strata)

    strata = [sides.in_a | sides.in_b]
    within = {}
    for part in SET_UP:
        within[part] = strata
        finer = []
        for stratum in strata:
            # Each value is in a tuple, so that runs with a null form a stratum too.
            values = [(index, (runs[index][part],)) for index in stratum]
            finer += [members for _, members in by_value(values)]
        if 2 * comparable(finer) >= comparable(strata):
            strata = finer
    return within, strata


def _row(trait: Trait, sides: _Sides, found: Association) -> Row:
    return {
        "trait": trait.name,
        "family": trait.family,
        "a": sides.a,
        "b": sides.b,
        "runs_with": found.total.having,
        "b_with": found.total.having_in,
        "runs_without": found.total.lacking,
        "b_without": found.total.lacking_in,
        "difference": round(found.difference, 6),
        "difference_low": round(found.low, 6),
        "difference_high": round(found.high, 6),
        "p_value": found.p_value,
    }


def _examples(having: Set[int], lacking: Set[int], sides: _Sides, favours_b: bool, runs: Sequence[Row]) -> Row:
    """A run with the trait and one without, each in the group that this points to, and as alike as they can be."""
    toward, away = sides.in_a, sides.in_b
    if favours_b:
        toward, away = away, toward
    with_it = sorted((having & toward) or having)
    without_it = sorted((lacking & away) or lacking)
    one, other = (
        _alike_pair(with_it, without_it, runs, (*SET_UP, "task"))
        or _alike_pair(with_it, without_it, runs, ("suite", "task"))
        or _alike_pair(with_it, without_it, runs, SET_UP)
        or (with_it[0], without_it[0])
    )
    return {"example_with": own_id(runs[one]["run"]), "example_without": own_id(runs[other]["run"])}


def _alike_pair(
    ones: list[int], others: list[int], runs: Sequence[Row], columns: Sequence[str]
) -> tuple[int, int] | None:
    """The first pair, one from each list, that agrees on the columns."""
    first_with: dict[tuple[object, ...], int] = {}
    for other in others:
        first_with.setdefault(tuple(runs[other][column] for column in columns), other)
    for one in ones:
        if "task" in columns and not runs[one]["task"]:
            continue
        values = tuple(runs[one][column] for column in columns)
        if values in first_with:
            return one, first_with[values]
    return None


def _document(scope: Scope, pairs: list[_Sides], rows: list[Row], runs: int) -> Document:
    title = f"Contrast by {scope.by}"
    if not pairs:
        remedy = ADD_RESULTS if scope.by in _RESULT else "Change --by or the filters."
        note = f"Nothing stands out: the runs do not fall into two groups by {scope.by}. {remedy}"
        return Document(title, scope.described(), [remarks(note)])

    clear = [row for row in rows if row["stands_out"]]
    leads = leads_in(rows)
    sizes = []
    grouped: set[int] = set()
    for sides in pairs:
        sizes.append(f"{sides.b}: {count(len(sides.in_b), 'run')}; {sides.a}: {len(sides.in_a):,}.")
        grouped |= sides.in_a | sides.in_b
    notes = []
    if left_out := runs - len(grouped):
        notes.append(f"Left out, since they are in neither group: {count(left_out, 'run')}.")
    if leads:
        notes.append(f"By chance alone, up to {len(rows) * SIGNIFICANT:.1f} traits would look like leads.")
    if clear or leads:
        notes.append("Intervals are 95%. What agents did is compared within each set-up. None shows a cause.")
    sections = [
        remarks(*sizes, _finding(len(rows), len(clear))),
        Section("Stands out", _lines(clear)),
        Section("Leads, which could be chance", _lines(leads)),
        remarks(*notes),
    ]
    return Document(title, scope.described(), [section for section in sections if section.rows])


def _finding(tried: int, standing_out: int) -> str:
    if not tried:
        return "Nothing stands out: there are too few runs."
    traits = f"{count(tried, 'trait')} tried"
    if not standing_out:
        return f"Nothing stands out among the {traits}."
    verb = "stands" if standing_out == 1 else "stand"
    return f"{standing_out:,} of the {traits} {verb} out."


def leads_in(rows: Sequence[Row]) -> list[Row]:
    """The traits that are significant alone, but not once the number of traits tried is allowed for."""
    significant = [row for row in rows if row["p_value"] < SIGNIFICANT]
    return [row for row in significant if not row["stands_out"]][:_MOST_LEADS]


def worded(row: Row) -> tuple[str, str, str]:
    """A trait's difference, its interval, and what it rests on."""
    difference = f"{100 * row['difference']:+.0f} points"
    interval = f"{100 * row['difference_low']:+.0f} to {100 * row['difference_high']:+.0f}"
    examples = f"{row['example_with'][:SHORT_ID]} {row['example_without'][:SHORT_ID]}"
    return difference, interval, f"adjusted p = {row['p_adjusted']:.2g}; runcard diff {examples}"


def _lines(rows: list[Row]) -> list[list[Cell]]:
    lines: list[list[Cell]] = []
    for row in rows:
        difference, interval, support = worded(row)
        having = share(row["b_with"], row["runs_with"])
        lacking = share(row["b_without"], row["runs_without"])
        lines.append([difference, one_line(row["trait"], 120)])
        lines.append([quiet(interval), f"{row['b']}: {having} with it, {lacking} without"])
        lines.append(["", quiet(support)])
    return lines
