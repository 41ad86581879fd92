"""Creates the empty tables, views and indexes. It is imported only when they are missing or out of date."""

import sqlite3

import sqlite_utils

from runcard.ledger.store.memo import code_version

from .schema import CURSOR_TABLE, VIEWS, table_of

# sqlite-utils cannot create an index that has a WHERE clause.
_PARTIAL_INDEXES = (
    "CREATE INDEX projected_valid ON projected_runs (workspace) WHERE standing <> 'invalidated'",
    "CREATE INDEX projected_errors ON projected_steps (tool) WHERE status = 'error'",
)


def create_tables(connection: sqlite3.Connection) -> None:
    """Replaces any that exist. The caller holds a transaction, and sqlite-utils leaves an open one uncommitted."""
    database = sqlite_utils.Database(connection, execute_plugins=False, recursive_triggers=False)
    for view, columns in VIEWS.items():
        table = database.create_table(table_of(view), columns, replace=True)
        table.create_index(["run"], f"{table.name}_by_run")
        database.create_view(view, f"SELECT * FROM {table.name}", replace=True)

    database.table(table_of("steps")).create_index(["tool", "status"], "projected_endings")
    for statement in _PARTIAL_INDEXES:
        database.execute(statement)

    cursor = database.create_table(CURSOR_TABLE, {"seq": int, "hash": bytes, "version": int}, replace=True)
    cursor.insert({"seq": 0, "hash": None, "version": code_version()})
