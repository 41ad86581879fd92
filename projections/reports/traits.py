"""The yes-or-no things that can be said of a run, which `contrast` tries."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median_low
from typing import Any, NamedTuple, TypeVar

from ..tables.schema import Row
from .errors import error_pattern
from .model import Scope, Sql

Value = TypeVar("Value")
SET_UP = ("format", "suite", "agent", "model")
_FAMILY_OF_COLUMN = {
    "evidence": "evidence",
    "claim": "claims",
    "gave_up": "ending",
    "stop_reason": "ending",
    "success": "ending",
    "project": "labels",
    **dict.fromkeys(SET_UP, "set-up"),
}
_AMOUNTS = ("tool_calls", "input_tokens", "output_tokens", "cost_usd")
COLUMNS = (*_FAMILY_OF_COLUMN, *_AMOUNTS)
# For each family: a view, a condition on it, the wording of a trait, and the columns that fill that in.
_OF_VIEWS = (
    ("tools", "steps", "1 = 1", "called {}", "x.tool"),
    ("tools", "steps", "x.status = 'error'", "a call of {} failed", "x.tool"),
    ("tools", "steps", "x.status IN ('denied', 'interrupted')", "a call was {}", "x.status"),
    ("files", "artifacts", "x.kind IS NOT NULL", "changed a file of kind {}", "x.kind"),
    ("findings", "findings", "1 = 1", "finding {}", "x.kind"),
    ("claims", "all_claims", "1 = 1", "a claim about {} was {}", "x.subject, x.standing"),
)


class Trait(NamedTuple):
    family: str
    name: str
    source: str | None  # The column or label that it is read from.
    runs: frozenset[int]
    known: frozenset[int] | None = None  # The runs of which it can be said either way, if that is not all of them.


def traits_of(sql: Sql, scope: Scope, runs: Sequence[Row]) -> Iterator[Trait]:
    """`runs` have `COLUMNS`. A trait names each run by its index in `runs`."""
    yield from _traits_of_columns(runs)
    yield from _traits_of_amounts(runs)
    yield from _traits_of_views(sql, scope, runs)


def _known_values(runs: Sequence[Row], column: str) -> dict[int, Any]:
    return {index: run[column] for index, run in enumerate(runs) if run[column] is not None}


def _traits_of_columns(runs: Sequence[Row]) -> Iterator[Trait]:
    for column, family in _FAMILY_OF_COLUMN.items():
        values = _known_values(runs, column)
        known = frozenset(values)
        for value, having in by_value(values.items()):
            yield Trait(family, f"{column} = {value}", column, having, known)


def _traits_of_amounts(runs: Sequence[Row]) -> Iterator[Trait]:
    for column in _AMOUNTS:
        amounts = _known_values(runs, column)
        if not amounts:
            continue
        middle = median_low(amounts.values())
        above = frozenset(index for index, amount in amounts.items() if amount > middle)
        yield Trait("size", f"{column} > {amount_of(middle)}", column, above, frozenset(amounts))


def _traits_of_views(sql: Sql, scope: Scope, runs: Sequence[Row]) -> Iterator[Trait]:
    indexes = {run["run"]: index for index, run in enumerate(runs)}
    owned, values = scope.owns("x")

    def read(view: str, condition: str, columns: str) -> Iterator[tuple[int, tuple[str, ...]]]:
        for row in sql(f"SELECT DISTINCT x.run, {columns} FROM {view} AS x WHERE {owned} AND {condition}", values):
            if row[0] in indexes:
                yield indexes[row[0]], row[1:]

    for family, view, condition, wording, columns in _OF_VIEWS:
        for parts, having in by_value(read(view, condition, columns)):
            yield Trait(family, wording.format(*parts), None, having)
    for (key, value), having in by_value(read("labels", "1 = 1", "x.key, x.value")):
        yield Trait("labels", f"label {key} = {value}", key, having)
    lines = read("steps", "x.error_line IS NOT NULL", "x.error_line")
    patterns = [(index, error_pattern(line)) for index, (line,) in lines]
    for pattern, having in by_value(patterns):
        yield Trait("errors", f"met the error: {pattern}", None, having)


def amount_of(value: float) -> str:
    if value >= 1000:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def by_value(pairs: Iterable[tuple[int, Value | None]]) -> list[tuple[Value, frozenset[int]]]:
    """Groups runs, given as pairs of an index and a value. Those whose value is None are left out."""
    found: dict[Value, set[int]] = {}
    for at, value in pairs:
        if value is not None:
            found.setdefault(value, set()).add(at)
    return [(value, frozenset(found[value])) for value in sorted(found, key=str)]
