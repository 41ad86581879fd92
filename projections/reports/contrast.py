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
_RESULT = {"success", "reward", "verdict", "standing"}  # One of these would only restate another.
_COLUMNS = (
    "trait", "family", "a", "b", "runs_with", "b_with", "runs_without", "b_without", "difference", "difference_low",
    "difference_high", "p_value", "p_adjusted", "stands_out", "example_with", "example_without",
)  # fmt: skip


class _Sides(NamedTuple):
    a: str
    b: str
    in_a: frozenset[int]
    in_b: frozenset[int]


def contrast(sql: Sql, scope: Scope) -> ReportTable:
    scope = scope.with_sides(sql)
    scope = replace(scope, by=scope.by or "success")
    (where, values), (group, join, joined) = scope.where(), scope.split(sql)
    names = ("first_seq", "run", "task", *COLUMNS)
    selected = ", ".join(f"r.{name}" for name in names)
    found = sql(f"SELECT {selected}, {group} FROM runs AS r {join} WHERE {where}", [*joined, *values])
    runs = named((*names, "group"), sorted(found, key=lambda row: row[:2]))
    pairs = _sides(scope, [run["group"] for run in runs])
    restating = _RESULT if scope.by in _RESULT else {scope.by}
    traits = [trait for trait in traits_of(sql, scope, runs) if trait.source not in restating] if pairs else []
    tasks = [run["run"] if run["task"] is None else (run["suite"], run["task"]) for run in runs]
    repeated = tasks if len(set(tasks)) < len(tasks) else []
    rows = [row for sides in pairs for row in _tried(sides, traits, runs, repeated)]
    chances = adjusted([row["p_value"] for row in rows], [row["family"] for row in rows], favoured="evidence")
    for row, chance in zip(rows, chances, strict=True):
        row |= {"p_adjusted": chance, "stands_out": chance < SIGNIFICANT}
    rows.sort(key=lambda row: (row["p_adjusted"], row["p_value"], row["trait"], row["b"]))
    members = {f"{row['trait']}; {row['b']}": row["members"] for row in rows}
    rows = [{name: row[name] for name in _COLUMNS} for row in rows]

    def runs_counted(name: str, column: str) -> list[str]:
        return [runs[at]["run"] for at in members.get(name, {}).get(column, ())]

    return ReportTable(_COLUMNS, rows, _document(scope, pairs, rows, len(runs)), runs_counted)


def _sides(scope: Scope, values: list[str | None]) -> list[_Sides]:
    by, groups = scope.by or "", dict(by_value(enumerate(values)))
    kind, everyone = VIEWS["runs"].get(by), frozenset(range(len(values)))
    valued = frozenset().union(*groups.values())
    # A label that only some runs have marks them out from the rest. A column that is null is not known.
    others = everyone if len(groups) == 1 and kind is None else valued

    def against_the_rest(value: str) -> _Sides:
        return _Sides("the rest", f"{by} = {value}", others - groups[value], groups[value])

    def against(a: str, b: str) -> _Sides:
        words = ("failed", "succeeded") if by == "success" and (a, b) == ("0", "1") else (f"{by} = {a}", f"{by} = {b}")
        return _Sides(*words, groups[a], groups[b])

    if chosen := [require_value(by, side, groups) for side in (scope.a, scope.b) if side is not None]:
        return [against(*chosen) if len(chosen) == 2 else against_the_rest(chosen[0])]
    if len(groups) == 2:
        return [against(*groups)]
    if kind in (int, float) and len(groups) > 2 and all(_is_number(value) for value in groups):
        amounts = {at: float(value) for at, value in enumerate(values) if value is not None}
        middle = min(median_low(amounts.values()), sorted(set(amounts.values()))[-2:][0])
        above = frozenset(at for at, amount in amounts.items() if amount > middle)
        return [_Sides("the rest", f"{by} > {amount_of(middle)}", valued - above, above)]
    if len(groups) > _MOST_GROUPS:
        raise BadInput(f"'{by}' has {len(groups):,} values, such as {listed(groups)}. Choose with --b, or --a and --b.")
    return [sides for value in groups if (sides := against_the_rest(value)).in_a]


def _is_number(value: str) -> bool:
    """A label can stand in for a column, with any text."""
    try:
        float(value)
    except ValueError:
        return False
    return True


def _tried(sides: _Sides, traits: list[Trait], runs: Sequence[Row], tasks: Sequence[Hashable]) -> Iterator[Row]:
    within, finest = _strata(sides, runs)
    seen: set[frozenset[Set[int]]] = set()
    for trait in traits:
        strata = within.get(trait.source or "", finest) if trait.family == "set-up" else finest
        known = strata if trait.known is None else [stratum & trait.known for stratum in strata]
        if (found := associate(trait.runs, sides.in_b, known, tasks)) is None:
            continue
        having, lacking = found.runs & trait.runs, found.runs - trait.runs
        if (parting := frozenset((having, lacking))) not in seen:  # One that parts the same runs is the same test.
            seen.add(parting)
            members = {"runs_with": having, "runs_without": lacking}
            members |= {"b_with": having & sides.in_b, "b_without": lacking & sides.in_b}
            examples = _examples(having, lacking, sides, found.difference > 0, runs)
            yield _row(trait, sides, found) | examples | {"members": members}


def _strata(sides: _Sides, runs: Sequence[Row]) -> tuple[dict[str, list[frozenset[int]]], list[frozenset[int]]]:
    """Runs of one set-up; and for each part of the set-up, runs that agree on the parts before it.

    A part is passed over if it all but decides the group, which would leave nothing to compare.
    """

    def comparable(strata: list[frozenset[int]]) -> int:
        return sum(min(len(each & sides.in_a), len(each & sides.in_b)) for each in strata)

    strata, within = [sides.in_a | sides.in_b], {}
    for part in SET_UP:
        within[part] = strata
        finer = [each for stratum in strata for _, each in by_value((at, (runs[at][part],)) for at in stratum)]
        if 2 * comparable(finer) >= comparable(strata):
            strata = finer
    return within, strata


def _row(trait: Trait, sides: _Sides, found: Association) -> Row:
    estimates = (round(each, 6) for each in (found.difference, found.low, found.high))
    values = (trait.name, trait.family, sides.a, sides.b, *found.total, *estimates, found.p_value)
    return dict(zip(_COLUMNS, values, strict=False))


def _examples(having: Set[int], lacking: Set[int], sides: _Sides, favours_b: bool, runs: Sequence[Row]) -> Row:
    """A run with the trait and one without, each in the group that this points to, and as alike as they can be."""
    toward, away = (sides.in_b, sides.in_a) if favours_b else (sides.in_a, sides.in_b)
    ones, others = sorted(having & toward or having), sorted(lacking & away or lacking)
    pair = ones[0], others[0]
    for alike in (SET_UP, ("suite", "task"), (*SET_UP, "task")):
        first = {tuple(runs[at][part] for part in alike): at for at in reversed(others)}
        keys = ((at, tuple(runs[at][part] for part in alike)) for at in ones if "task" not in alike or runs[at]["task"])
        pair = next(((at, first[key]) for at, key in keys if key in first), pair)
    return {"example_with": own_id(runs[pair[0]]["run"]), "example_without": own_id(runs[pair[1]]["run"])}


def _document(scope: Scope, pairs: list[_Sides], rows: list[Row], runs: int) -> Document:
    title = f"Contrast by {scope.by}"
    if not pairs:
        remedy = ADD_RESULTS if scope.by in _RESULT else "Change --by or the filters."
        note = f"Nothing stands out: the runs do not fall into two groups by {scope.by}. {remedy}"
        return Document(title, scope.described(), [remarks(note)])
    clear = [row for row in rows if row["stands_out"]]
    leads, tried = leads_in(rows), f"{count(len(rows), 'trait')} tried"
    finding = f"{len(clear):,} of the {tried} {'stands' if len(clear) == 1 else 'stand'} out."
    if not clear:
        finding = f"Nothing stands out among the {tried}." if rows else "Nothing stands out: there are too few runs."
    sizes = [f"{each.b}: {count(len(each.in_b), 'run')}; {each.a}: {len(each.in_a):,}." for each in pairs]
    left_out = runs - len(frozenset().union(*(each.in_a | each.in_b for each in pairs)))
    notes = [
        left_out and f"Left out, since they are in neither group: {count(left_out, 'run')}.",
        leads and f"By chance alone, up to {len(rows) * SIGNIFICANT:.1f} traits would look like leads.",
        (clear or leads) and "Intervals are 95%. What agents did is compared within each set-up. None shows a cause.",
    ]
    sections = [
        remarks(*sizes, finding),
        Section("Stands out", [line for row in clear for line in _lines(row)]),
        Section("Leads, which could be chance", [line for row in leads for line in _lines(row)]),
        Section(None, [[note] for note in notes if note]),
    ]
    return Document(title, scope.described(), [section for section in sections if section.rows])


def leads_in(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if not row["stands_out"] and row["p_value"] < SIGNIFICANT][:_MOST_LEADS]


def worded(row: Row) -> tuple[str, str, str]:
    """A trait's difference, its interval, and what it rests on."""
    difference, low, high = (100 * row[name] for name in ("difference", "difference_low", "difference_high"))
    examples = " ".join(row[name][:SHORT_ID] for name in ("example_with", "example_without"))
    support = f"adjusted p = {row['p_adjusted']:.2g}; runcard diff {examples}"
    return f"{difference:+.0f} points", f"{low:+.0f} to {high:+.0f}", support


def _lines(row: Row) -> list[list[Cell]]:
    difference, interval, support = worded(row)
    having, lacking = share(row["b_with"], row["runs_with"]), share(row["b_without"], row["runs_without"])
    shares = f"{row['b']}: {having} with it, {lacking} without"
    return [[difference, one_line(row["trait"], 120)], [quiet(interval), shares], ["", quiet(support)]]
