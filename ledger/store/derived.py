"""The tables that projections keep beside the log. Each comes back when it is next read."""

from __future__ import annotations

import sqlite3

# The search index goes before the tables that it is made of.
_PROJECTED = """SELECT type, name FROM sqlite_master
    WHERE (type = 'table' AND name GLOB 'projected_*' OR type = 'view' AND sql LIKE '%projected_' || name)
    AND name NOT GLOB '*[^a-z_]*' ORDER BY sql NOT LIKE 'CREATE VIRTUAL%'"""


def drop_projected(connection: sqlite3.Connection) -> None:
    for kind, name in connection.execute(_PROJECTED).fetchall():
        connection.execute(f"DROP {kind} IF EXISTS {name}")
