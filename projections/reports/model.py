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
    by_subject: list[Row] = []  # For `claims`: the rows that `--by subject` gives.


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
        terms = []
        values: list[object] = []
        for term, value in (
            ("r.started_at >= ?", self.since),
            ("r.model = ?", self.model),
            ("r.format = ?", self.format),
        ):
            if value is not None:
                terms.append(term)
                values.append(value)
        for key, value in self.labels.items():
            terms.append("r.run IN (SELECT l.run FROM labels AS l WHERE l.key = ? AND l.value = ?)")
            values += [key, value]
        return " AND ".join(terms) or "1 = 1", values

    def owns(self, alias: str) -> tuple[str, list[object]]:
        """A condition on another view's rows, and its parameters."""
        where, values = self.where()
        if not values:
            return where, values
        return f"{alias}.run IN (SELECT r.run FROM runs AS r WHERE {where})", values

    def split(self, sql: Sql) -> tuple[str, str, list[object]]:
        """The expression for `by`, the join that it needs, and that join's parameters."""
        if self.by is None:
            return "CAST(NULL AS TEXT)", "", []
        column = None
        if self.by in VIEWS["runs"]:
            column = f"CAST(r.{self.by} AS TEXT)"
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
            group, join, join_values = replace(self, by=by).split(sql)
            values = {value for (value,) in sql(f"SELECT DISTINCT {group} FROM runs AS r {join}", join_values) if value}
            if values.issuperset(sides):
                return replace(self, by=by)
            seen |= values
        for side in sides:
            require_value("model, agent, format or label", side, sorted(seen))
        raise BadInput(f"{listed(sides)} are not values of one column or label. Name that with --by.")

    def unmatched(self, sql: Sql) -> Iterator[str]:
        """A sentence for each name that no run has, with the names that may have been meant."""
        asked = [("model", self.model, "model FROM runs"), ("format", self.format, "format FROM runs")]
        for key, label in self.labels.items():
            asked.append(("label", f"{key}={label}", "l.key || '=' || l.value FROM labels AS l"))
        for name, value, source in asked:
            if not value:
                continue
            known = [found for (found,) in sql(f"SELECT DISTINCT {source}", []) if found]
            if value not in known:
                yield f"No run has the {name} '{value}'. {_meant(value, sorted(known))}"

    def described(self) -> str | None:
        parts = []
        for name, value in (("since", self.since), ("model", self.model), ("format", self.format)):
            if value:
                parts.append(f"{name} {value}")
        for key, value in self.labels.items():
            parts.append(f"{key}={value}")
        if not parts:
            return None
        return f"Only runs with: {', '.join(parts)}"


def _label_keys(sql: Sql) -> list[str]:
    return sorted(key for (key,) in sql("SELECT DISTINCT l.key FROM labels AS l", []))


def require_value(by: str, value: str, values: Collection[str]) -> str:
    if value not in values:
        raise BadInput(f"No run that can be compared has the {by} '{value}'. {_meant(value, values)}")
    return value


def _meant(value: str, values: Collection[str]) -> str:
    """A sentence on the values that a mistyped one may have meant."""
    containing = [known for known in values if value.lower() in known.lower()]
    if len(containing) > 1:
        return f"It is part of {listed(containing, 10)}."
    choices = containing or values
    if len(choices) <= MOST_ROWS:
        return nearest(value, choices)
    return f"There are {listed(values, 10)}."


def total(rows: Sequence[Row], column: str) -> int:
    return sum(row[column] for row in rows)


def nonzero_counts(row: Row, columns: Sequence[str]) -> str:
    """As in "3 approved, 1 rejected"."""
    return ", ".join(f"{row[name]:,} {name}" for name in columns if row[name])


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
    cells = []
    for row in rows:
        cells.append([cell_of(row) for cell_of in shown.values()])
    table = Section(None, cells[:MOST_ROWS], tuple(shown), cells[MOST_ROWS:])
    more = None
    if len(rows) > MOST_ROWS:
        more = aside(f"There are {len(rows) - MOST_ROWS:,} more rows in --json and --csv.")
    return Document(title, scope.described(), [table, remarks(more, *notes)])
