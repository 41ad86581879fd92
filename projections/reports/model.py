"""What a report is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import nearest

from ..render.document import Cell, Document, Section, aside, quiet
from ..tables.schema import Row

# Runs a statement whose parameters are written `?`.
Sql = Callable[[str, Sequence[object]], list[tuple[Any, ...]]]

MOST_ROWS = 40
_COLUMNS = ("agent", "model", "format", "week", "project", "trial")


class ReportTable(Struct, frozen=True):
    """`rows` are all of it, in plain values under `columns`. The document may show only the first."""

    columns: Sequence[str]
    rows: list[Row]
    document: Document


class Scope(Struct, frozen=True, kw_only=True):
    """Which runs a report is about. A run must match every part that is given."""

    since: str | None = None  # In the form of `runs.started_at`.
    model: str | None = None
    format: str | None = None
    labels: dict[str, str] = {}
    by: str | None = None  # A label, or a column of `runs`, that splits them.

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
        if sql("SELECT 1 FROM labels AS l WHERE l.key = ? LIMIT 1", [self.by]):
            return "b.value", "LEFT JOIN labels AS b ON b.run = r.run AND b.key = ?", [self.by]
        if self.by in _COLUMNS:
            return f"CAST(r.{self.by} AS TEXT)", "", []
        known = [*sorted(key for (key,) in sql("SELECT DISTINCT l.key FROM labels AS l", [])), *_COLUMNS]
        raise BadInput(f"No run has the label '{self.by}'. {nearest(self.by, known)} `import --label` adds one.")

    def described(self) -> str | None:
        parts = [self.since and f"since {self.since}", self.model and f"model {self.model}"]
        parts += [self.format and f"format {self.format}", *(f"{key}={value}" for key, value in self.labels.items())]
        return f"Only runs with: {', '.join(filter(None, parts))}" if any(parts) else None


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


def known(value: object) -> Cell:
    return quiet("not recorded") if value is None else str(value)


def page(
    title: str, scope: Scope, headings: Sequence[str], rows: Sequence[Sequence[Cell]], *notes: str | None
) -> Document:
    more = f"There are {len(rows) - MOST_ROWS:,} more rows in --json and --csv." if len(rows) > MOST_ROWS else None
    remarks = Section(None, [[note] for note in (more and aside(more), *notes) if note])
    return Document(title, scope.described(), [Section(None, rows[:MOST_ROWS], headings, rows[MOST_ROWS:]), remarks])
