"""What a report is given, and what it gives back."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import listed, nearest

from ..render.document import Cell, Document, Section, aside, remarks
from ..tables.schema import VIEWS, Row

# Runs a statement whose parameters are written `?`.
Sql = Callable[[str, Sequence[object]], list[tuple[Any, ...]]]
Shown = Mapping[str, Callable[[Row], Cell]]  # Each heading, with how a row reads under it.

MOST_ROWS = 40
ADD_RESULTS = "`runcard import --grades FILE` adds results."
_LIKELY_SIDES = ("model", "agent", "format")


class ReportTable(Struct, frozen=True):
    """`rows` are all of it, in plain values under `columns`. The document may show only the first."""

    columns: Sequence[str]
    rows: list[Row]
    document: Document
    # Given a row's name and a column that counts runs, their ids. It is there where no condition in SQL finds them.
    runs_counted: Callable[[str, str], list[str]] | None = None


class Scope(Struct, frozen=True, kw_only=True):
    """Which runs a report is about. A run must match every part that is given."""

    since: str | None = None  # In the form of `runs.started_at`.
    model: str | None = None
    format: str | None = None
    labels: dict[str, str] = {}
    by: str | None = None  # A label, or a column of `runs`, that splits them.
    a: str | None = None  # Two values of `by` to set against each other.
    b: str | None = None

    def where(self) -> tuple[str, list[object]]:
        """A condition on `runs AS r`, and its parameters."""
        given = (("r.started_at >= ?", self.since), ("r.model = ?", self.model), ("r.format = ?", self.format))
        terms = [term for term, value in given if value is not None]
        terms += ["r.run IN (SELECT l.run FROM labels AS l WHERE l.key = ? AND l.value = ?)"] * len(self.labels)
        values: list[object] = [value for _, value in given if value is not None]
        return " AND ".join(terms) or "1 = 1", values + [part for pair in self.labels.items() for part in pair]

    def owns(self, alias: str) -> tuple[str, list[object]]:
        """A condition on another view's rows, and its parameters."""
        where, values = self.where()
        return (f"{alias}.run IN (SELECT r.run FROM runs AS r WHERE {where})" if values else where), values

    def split(self, sql: Sql) -> tuple[str, str, list[object]]:
        """The expression for `by`, the join that it needs, and that join's parameters."""
        if self.by is None:
            return "CAST(NULL AS TEXT)", "", []
        column = f"CAST(r.{self.by} AS TEXT)" if self.by in VIEWS["runs"] else None
        if sql("SELECT 1 FROM labels AS l WHERE l.key = ? LIMIT 1", [self.by]):
            # A label outranks the column of the same name, but only on the runs that have it.
            value = f"COALESCE(b.value, {column})" if column else "b.value"
            return value, "LEFT JOIN labels AS b ON b.run = r.run AND b.key = ?", [self.by]
        if column:
            return column, "", []
        known = [*_label_keys(sql), *VIEWS["runs"]]
        raise BadInput(f"No run has the label '{self.by}'. {nearest(self.by, known)} `annotate --label` adds one.")

    def with_sides(self, sql: Sql) -> Self:
        """Where `a` or `b` is given without `by`, that becomes the first column or label that has those values."""
        sides = [side for side in (self.a, self.b) if side is not None]
        if self.a is not None and self.a == self.b:
            raise BadInput(f"--a and --b are both '{self.a}'. Give two different values.")
        if self.by is not None or not sides:
            return self
        seen: set[str] = set()
        for by in dict.fromkeys((*_LIKELY_SIDES, *_label_keys(sql))):
            group, join, joined = replace(self, by=by).split(sql)
            values = {value for (value,) in sql(f"SELECT DISTINCT {group} FROM runs AS r {join}", joined) if value}
            if values.issuperset(sides):
                return replace(self, by=by)
            seen |= values
        for side in sides:
            require_value("model, agent, format or label", side, sorted(seen))
        raise BadInput(f"{listed(sides)} are not values of one column or label. Name that with --by.")

    def unmatched(self, sql: Sql) -> Iterator[str]:
        """A sentence for each name that no run has, with the names that may have been meant."""
        asked = [(name, value, f"{name} FROM runs") for name, value in (("model", self.model), ("format", self.format))]
        asked += [("label", "=".join(pair), "l.key || '=' || l.value FROM labels AS l") for pair in self.labels.items()]
        for name, value, source in asked:
            if value and value not in (known := [each for (each,) in sql(f"SELECT DISTINCT {source}", []) if each]):
                yield f"No run has the {name} '{value}'. {_meant(value, sorted(known))}"

    def described(self) -> str | None:
        parts = [self.since and f"since {self.since}", self.model and f"model {self.model}"]
        parts += [self.format and f"format {self.format}", *(f"{key}={value}" for key, value in self.labels.items())]
        return f"Only runs with: {', '.join(filter(None, parts))}" if any(parts) else None


def _label_keys(sql: Sql) -> list[str]:
    return sorted(key for (key,) in sql("SELECT DISTINCT l.key FROM labels AS l", []))


def require_value(by: str, value: str, values: Collection[str]) -> str:
    if value not in values:
        raise BadInput(f"No run that can be compared has the {by} '{value}'. {_meant(value, values)}")
    return value


def _meant(value: str, values: Collection[str]) -> str:
    if len(close := [each for each in values if value.lower() in each.lower()]) > 1:
        return f"It is part of {listed(close, 10)}."
    return nearest(value, close or values) if len(close or values) <= MOST_ROWS else f"There are {listed(values, 10)}."


def own_id(run: str) -> str:
    """Across ledgers, a report sees a run as ID@LEDGER."""
    return run.partition("@")[0]


def tally(condition: str) -> str:
    return f"COUNT(CASE WHEN {condition} THEN 1 END)"


def in_order(*values: object) -> tuple[tuple[bool, str], ...]:
    """A sort key, with nulls last. Databases do not agree on that, nor on the order of text."""
    return tuple((value is None, str(value)) for value in values)


def share(part: int, whole: int) -> str:
    if not whole:
        return "none"
    percent = f"{part / whole:.0%}"
    if 0 < part < whole:  # Rounding must not turn some into none or all.
        percent = {"0%": "<1%", "100%": ">99%"}.get(percent, percent)
    return f"{part:,} of {whole:,} ({percent})"


def page(title: str, scope: Scope, rows: Sequence[Row], shown: Shown, *notes: str | None) -> Document:
    cells = [[cell(row) for cell in shown.values()] for row in rows]
    more = f"There are {len(rows) - MOST_ROWS:,} more rows in --json and --csv." if len(rows) > MOST_ROWS else None
    table = Section(None, cells[:MOST_ROWS], tuple(shown), cells[MOST_ROWS:])
    return Document(title, scope.described(), [table, remarks(more and aside(more), *notes)])
