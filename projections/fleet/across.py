"""Lets a report that was written for one ledger run over many, in PostgreSQL or DuckDB."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..reports.model import Sql
from ..tables.schema import VIEWS

# Two ledgers can have the same key, transcript or folder, so these ids are unique only within one.
_LOCAL_IDS = ("run", "workspace")
_LEDGER_AS_LABEL = """UNION ALL SELECT run || '@' || ledger, 'ledger', ledger FROM {schema}.runs AS r WHERE NOT EXISTS
    (SELECT 1 FROM {schema}.labels AS l WHERE l.ledger = r.ledger AND l.run = r.run AND l.key = 'ledger')"""


def across_ledgers(sql: Sql, schema: str, columns: Mapping[str, Iterable[str]] = VIEWS) -> Sql:
    """`schema` has the views with their `ledger` column. The report sees ids as ID@LEDGER, and a label `ledger`."""
    views = ", ".join(_qualified(view, names, schema) for view, names in columns.items())
    return lambda statement, values: sql(f"WITH {views} SELECT * FROM ({statement}) AS report", values)


def _qualified(view: str, names: Iterable[str], schema: str) -> str:
    columns = (f"{name} || '@' || ledger AS {name}" if name in _LOCAL_IDS else f'"{name}"' for name in names)
    more = _LEDGER_AS_LABEL.format(schema=schema) if view == "labels" else ""
    return f"{view} AS NOT MATERIALIZED (SELECT {', '.join(columns)} FROM {schema}.{view} {more})"
