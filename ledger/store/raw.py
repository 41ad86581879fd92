"""Rows just as they are stored, for what keys, erasure, bundles and pushes need beyond appending and reading events."""

import sqlite3
import zlib
from collections.abc import Iterator
from typing import Any

from ..base.errors import StorageError
from ..core.events import TextErased
from . import chain, pool
from .codec import name_digest
from .log import Log
from .query import END
from .schema import NOT_A_STEP

_KEY_DIGEST, _HAS_DIGESTS = "substr(salt, 17, 16)", "length(salt) > 16"
_IS_AN_EFFECT = "substr(key, 1, 7) = 'effect:'"
_LAST = "\U0010ffff"


def index_keys(log: Log) -> None:
    """A ledger gains this index with its first key, so that it is optional in the format."""
    with log.database as connection:
        connection.execute(f"CREATE INDEX IF NOT EXISTS texts_by_key ON texts ({_KEY_DIGEST}) WHERE {_HAS_DIGESTS}")


def index_strays(log: Log) -> None:
    """Every fold looks for events of no run and no workspace, and would otherwise read all of shared artifacts'."""
    with log.database as connection:
        connection.execute("CREATE INDEX IF NOT EXISTS strays ON events (run) WHERE run IS NULL AND workspace IS NULL")


def index_effects(log: Log) -> None:
    """A ledger gains this index with its first call under `once`."""
    with log.database as connection:
        connection.execute(f"CREATE INDEX IF NOT EXISTS effects ON events (key) WHERE {_IS_AN_EFFECT}")


def effects(log: Log, prefix: str, apart_from: str | None = None) -> list[tuple[int, str, str]]:
    """The seq, the run and the tool of each call whose key begins so. It needs `index_effects`."""
    stretches = [(prefix, prefix + _LAST)]
    if apart_from:
        stretches = [(prefix, apart_from), (apart_from + _LAST, prefix + _LAST)]
    sql = f"""SELECT seq, run, json_extract(body, '$.tool') FROM events INDEXED BY effects
        WHERE key >= ? AND key < ? AND {_IS_AN_EFFECT}"""
    return [row for stretch in stretches for row in log.database.rows(sql, stretch)]


def runs_by_key_digest(log: Log, key: str) -> list[str]:
    """Oldest first, with the copies of other ledgers' runs before this ledger's own."""
    is_indexed = log.database.rows("SELECT 1 FROM sqlite_master WHERE name = 'texts_by_key'")
    source = "texts CROSS JOIN events" if is_indexed else "events CROSS JOIN texts"  # SQLite keeps this order.
    sql = f"""SELECT run FROM {source} USING (seq) WHERE kind = 'run.started' AND {NOT_A_STEP}
        AND {_HAS_DIGESTS} AND {_KEY_DIGEST} = ? ORDER BY json_extract(body, '$.copied_from') IS NULL, seq"""
    return [run for (run,) in log.database.rows(sql, (name_digest(key),))]


def text_pages(log: Log, after: int = 0, until: int = END, size: int = 500) -> Iterator[list[Any]]:
    """Each row is an event's seq, its salt and its packed text."""
    return _pages(log, "texts", "salt, data", after, until, size)


def all_contents(log: Log) -> Iterator[tuple[bytes, bytes | None]]:
    """Each file's digest and its compressed copy."""
    for page in _pages(log, "contents", "digest, redacted, data", 0, END, 500):
        for _, digest, redacted, data in page:
            yield digest, _unpooled(log, redacted or digest, data)


def _unpooled(log: Log, name: bytes, data: bytes | None) -> bytes | None:
    if data != pool.POOLED:
        return data
    try:
        return pool.read(log.database.path, name)
    except sqlite3.Error as error:
        raise StorageError(f"Cannot read {pool.path_beside(log.database.path)} ({error}).") from error


def _pages(log: Log, table: str, columns: str, after: int, until: int, size: int) -> Iterator[list[Any]]:
    sql = f"SELECT rowid, {columns} FROM {table} WHERE rowid > ? AND rowid <= ? ORDER BY rowid LIMIT {size}"
    while page := log.database.rows(sql, (after, until)):
        yield page
        after = page[-1][0]


def content(log: Log, digest: bytes) -> tuple[bytes | None, bytes | None] | None:
    """The digest of the redacted copy, if there is one, and the compressed copy, unless it was erased."""
    for redacted, data in log.database.rows("SELECT redacted, data FROM contents WHERE digest = ?", (digest,)):
        return redacted, _unpooled(log, redacted or digest, data)
    return None


def erase(connection: sqlite3.Connection, erased: TextErased) -> None:
    """Within a transaction."""
    connection.execute("PRAGMA secure_delete = ON")
    connection.executemany("DELETE FROM texts WHERE seq BETWEEN ? AND ?", erased.texts)
    connection.executemany(
        "INSERT INTO contents VALUES (?, NULL, NULL) ON CONFLICT DO UPDATE SET data = NULL",
        [(bytes.fromhex(digest),) for digest in erased.contents],
    )


def restore_id(log: Log, ledger_id: str) -> None:
    with log.database as connection:
        connection.execute("UPDATE ledger SET id = ?", (ledger_id,))


def restore_event(log: Log, row: chain.EventRow, salt: bytes | None, text: str | None) -> None:
    """Another ledger's event, with the seq and hash that it has there."""
    with log.database as connection:
        connection.execute(f"INSERT INTO events ({chain.COLUMNS}) VALUES ({', '.join('?' * len(row))})", row)
        if text is not None:
            packed = zlib.compress(text.encode(), 1)
            connection.execute("INSERT INTO texts VALUES (?, ?, ?)", (row[0], salt or b"", packed))


def restore_content(log: Log, digest: bytes, redacted: bytes | None, data: bytes | None) -> None:
    with log.database as connection:
        connection.execute("INSERT OR REPLACE INTO contents VALUES (?, ?, ?)", (digest, redacted, data))
