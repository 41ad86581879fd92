"""The yes-or-no things that can be said of a run, which `contrast` tries."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median_low
from typing import NamedTuple, TypeVar

from ..tables.schema import Row
from .errors import error_pattern
from .model import Scope, Sql

Value = TypeVar("Value")
SET_UP = ("format", "suite", "agent", "model")
_WORDS = {
    "evidence": "evidence", "claim": "claims", "gave_up": "ending", "stop_reason": "ending", "success": "ending",
    "project": "labels", **dict.fromkeys(SET_UP, "set-up"),
}  # fmt: skip
_AMOUNTS = ("tool_calls", "input_tokens", "output_tokens", "cost_usd")
COLUMNS = (*_WORDS, *_AMOUNTS)
# For each family: a view, a condition on it, the wording of a trait, and the columns that fill that in.
_OF_VIEWS = (
    ("tools", "steps", "1 = 1", "called {}", "x.tool"),
    ("tools", "steps", "x.status = 'error'", "a call of {} failed", "x.tool"),
    ("tools", "steps", "x.status IN ('denied', 'interrupted')", "a call was {}", "x.status"),
    ("files", "changes", "x.kind IS NOT NULL", "changed a file of kind {}", "x.kind"),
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
    """`runs` have `COLUMNS`, and each is numbered by its place."""
    for column, family in _WORDS.items():
        known = frozenset(at for at, run in enumerate(runs) if run[column] is not None)
        for value, having in by_value((at, run[column]) for at, run in enumerate(runs)):
            yield Trait(family, f"{column} = {value}", column, having, known)
    for column in _AMOUNTS:
        if amounts := {at: run[column] for at, run in enumerate(runs) if run[column] is not None}:
            middle = median_low(amounts.values())
            above = frozenset(at for at, amount in amounts.items() if amount > middle)
            yield Trait("size", f"{column} > {amount_of(middle)}", column, above, frozenset(amounts))
    places, (owned, values) = {run["run"]: at for at, run in enumerate(runs)}, scope.owns("x")

    def read(view: str, condition: str, columns: str) -> Iterator[tuple[int, tuple[str, ...]]]:
        found = sql(f"SELECT DISTINCT x.run, {columns} FROM {view} AS x WHERE {owned} AND {condition}", values)
        return ((places[row[0]], row[1:]) for row in found if row[0] in places)

    for family, view, condition, wording, columns in _OF_VIEWS:
        for parts, having in by_value(read(view, condition, columns)):
            yield Trait(family, wording.format(*parts), None, having)
    for (key, value), having in by_value(read("labels", "1 = 1", "x.key, x.value")):
        yield Trait("labels", f"label {key} = {value}", key, having)
    lines = read("steps", "x.error_line IS NOT NULL", "x.error_line")
    for pattern, having in by_value((at, error_pattern(line)) for at, (line,) in lines):
        yield Trait("errors", f"met the error: {pattern}", None, having)


def amount_of(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def by_value(pairs: Iterable[tuple[int, Value | None]]) -> list[tuple[Value, frozenset[int]]]:
    found: dict[Value, set[int]] = {}
    for at, value in pairs:
        if value is not None:
            found.setdefault(value, set()).add(at)
    return [(value, frozenset(found[value])) for value in sorted(found, key=str)]
