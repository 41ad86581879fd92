"""What the views gain while runcard itself reads them: whole texts, and the project's own findings.

Neither is stored. Temporary views of the same names stand before those in the file.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from runcard.ledger.store.derived import text_in_sql
from runcard.ledger.store.log import Log

from .result import MAX_VALUE_BYTES
from .schema import VIEWS, WHOLE_TEXTS, Row, as_json, table_of


@contextmanager
def overlaid(log: Log, findings: Sequence[Row] = ()) -> Iterator[sqlite3.Connection]:
    with log.database.mutex:
        connection = log.database.connection()
        assert connection is not None
        text_of, views = text_in_sql(connection, MAX_VALUE_BYTES), {}
        for view, texts in WHOLE_TEXTS.items():
            added = ", ".join(f"{text_of(f'p.{seq}', field)} AS {name}" for name, (seq, field) in texts.items())
            views[view] = f"SELECT p.*, {added} FROM {table_of(view)} AS p"
        if findings:
            encoded = as_json(findings)
            connection.create_function("own_findings", 0, lambda: encoded)
            columns = ", ".join(f"json_extract(value, '$.{name}')" for name in VIEWS["findings"])
            own = f"SELECT {columns} FROM json_each(own_findings())"
            views["findings"] = f"SELECT * FROM {table_of('findings')} UNION ALL {own}"
        try:
            for view, select in views.items():
                log.database.rows(f"CREATE TEMP VIEW {view} AS {select}")
            yield connection
        finally:
            for view in views:
                connection.execute(f"DROP VIEW IF EXISTS temp.{view}")
