"""The tables that projections keep beside the log. Each comes back when it is next read."""

import sqlite3
from collections.abc import Callable

import msgspec

from .codec import fields

# The search index goes before the tables that it is made of.
_PROJECTED = """SELECT type, name FROM sqlite_master
    WHERE (type = 'table' AND name GLOB 'projected_*' OR type = 'view' AND sql LIKE '%projected_' || name)
    AND name NOT GLOB '*[^a-z_]*' ORDER BY sql NOT LIKE 'CREATE VIRTUAL%'"""


def drop_projected(connection: sqlite3.Connection) -> None:
    for kind, name in connection.execute(_PROJECTED).fetchall():
        connection.execute(f"DROP {kind} IF EXISTS {name}")


def text_in_sql(connection: sqlite3.Connection, most_bytes: int) -> Callable[[str, str], str]:
    """Returns a function that gives the SQL for an event's erasable field, from the SQL for its seq."""

    def read(packed: bytes, field: str) -> str | None:
        text = fields('{"":0}', packed).get(field)
        if not isinstance(text, str):
            return None
        text = text.replace("\0", "\u2400")  # LIKE would stop at a NUL.
        return text if len(text) * 4 <= most_bytes else text.encode()[: most_bytes - 1].decode(errors="ignore")

    connection.create_function("event_text", 2, read, deterministic=True)
    return lambda seq, field: f"(SELECT event_text(t.data, '{field}') FROM texts AS t WHERE t.seq = {seq})"


def json_in_sql(connection: sqlite3.Connection, most_bytes: int) -> Callable[[str, str], str]:
    """As `text_in_sql`, for a field of any shape. One that is too long is null, since a part of it would not be"
    " JSON."""

    def read(packed: bytes, field: str) -> str | None:
        value = fields('{"":0}', packed).get(field)
        if value is None:
            return None
        encoded = msgspec.json.encode(value)
        if len(encoded) >= most_bytes:
            return None
        return encoded.decode()

    connection.create_function("event_json", 2, read, deterministic=True)
    return lambda seq, field: f"(SELECT event_json(t.data, '{field}') FROM texts AS t WHERE t.seq = {seq})"
