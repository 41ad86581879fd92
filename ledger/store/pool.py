"""The stored files that a repository's replicas have in common, kept once beside them.

Its law: the pool has a file for as long as some replica points to it. A live ledger never does.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ..base.lock import FileLock

POOLED = b""  # In place of a file's data.
WORTH_POOLING_BYTES = 64 << 10
_WAIT_S = 2.0
_NAME = "coalesce(redacted, digest)"  # The digest of the stored copy itself.


def path_beside(replica_path: str) -> str:
    return os.path.join(os.path.dirname(replica_path), "files.pool")


@contextmanager
def _locked(pool_path: str) -> Iterator[sqlite3.Connection]:
    with closing(FileLock(pool_path + ".lock", _WAIT_S)) as lock, lock:
        if not os.path.exists(pool_path):
            os.close(os.open(pool_path, os.O_CREAT | os.O_WRONLY, 0o600))
        with closing(sqlite3.connect(pool_path, _WAIT_S)) as pool:
            pool.execute("CREATE TABLE IF NOT EXISTS files (name BLOB PRIMARY KEY, data BLOB NOT NULL)")
            yield pool


def move_in(replica_path: str) -> None:
    """The pool commits first, so that a crash leaves a file in both places and never in neither."""
    with _locked(path_beside(replica_path)) as pool, closing(sqlite3.connect(replica_path, _WAIT_S)) as replica:
        with pool:
            files = replica.execute(f"SELECT {_NAME}, data FROM contents WHERE length(data) > 0")
            pool.executemany("INSERT OR IGNORE INTO files VALUES (?, ?)", files)
        with replica:
            replica.execute("UPDATE contents SET data = ? WHERE length(data) > 0", (POOLED,))
        free, pages = replica.execute("SELECT * FROM pragma_freelist_count, pragma_page_count").fetchone()
        if free > pages / 4:
            replica.execute("VACUUM")


@contextmanager
def _reading(replica_path: str) -> Iterator[sqlite3.Connection]:
    from pathlib import Path

    with closing(sqlite3.connect(f"{Path(path_beside(replica_path)).as_uri()}?mode=ro", _WAIT_S, uri=True)) as pool:
        yield pool


def _data_in(pool: sqlite3.Connection, name: bytes) -> bytes:
    """A file that the pool lacks stays POOLED, which reads as a damaged one."""
    data: bytes = (pool.execute("SELECT data FROM files WHERE name = ?", (name,)).fetchone() or (POOLED,))[0]
    return data


def read(replica_path: str, name: bytes) -> bytes:
    if not os.path.exists(path_beside(replica_path)):
        return POOLED
    with _reading(replica_path) as pool:
        return _data_in(pool, name)


def fill_in(copy: sqlite3.Connection, original_path: str) -> None:
    """Makes a copy of a replica whole, so that it can be taken elsewhere."""
    if not os.path.exists(path_beside(original_path)):
        return
    with _reading(original_path) as pool, copy:
        copy.create_function("pooled", 1, lambda name: _data_in(pool, name))
        copy.execute(f"UPDATE contents SET data = pooled({_NAME}) WHERE length(data) = 0")


def drop_unused(pool_path: str) -> None:
    """After an erasure. It leaves none of their bytes."""
    folder = os.path.dirname(pool_path)
    with _locked(pool_path) as pool:
        pool.execute("CREATE TEMP TABLE used (name BLOB PRIMARY KEY)")
        with pool:
            for name in os.listdir(folder):
                if name.endswith(".db"):
                    pool.executemany("INSERT OR IGNORE INTO used VALUES (?)", _pointers_in(os.path.join(folder, name)))
            pool.execute("DELETE FROM files WHERE name NOT IN used")
        pool.execute("VACUUM")


def _pointers_in(replica_path: str) -> list[tuple[bytes]]:
    with closing(sqlite3.connect(replica_path, _WAIT_S)) as replica:
        try:
            return replica.execute(f"SELECT {_NAME} FROM contents WHERE length(data) = 0").fetchall()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                return []  # It can no longer be read, so it needs none.
            raise
