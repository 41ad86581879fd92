"""What the last scan saw, so that the next one reads only the files whose marks have moved."""

import os
from contextlib import suppress
from hashlib import sha256

import msgspec
from msgspec import Struct

from ..base.errors import StorageError
from ..store.log import Log
from .snapshot import Snapshot


class Known(Struct):
    tree: str
    snapshot: Snapshot


class Cache:
    """`last_hash` is that of the last event that a scan appended."""

    def __init__(self, log: Log, workspace: str, include: tuple[str, ...]) -> None:
        self._database = log.database
        self._workspace = workspace
        self._include = include

    def load(self, last_hash: bytes | None) -> Known | None:
        sql = "SELECT seal, data FROM scan_cache WHERE workspace = ?"
        with suppress(StorageError, msgspec.DecodeError, TypeError):
            for seal, data in self._database.rows(sql, (self._workspace,)):
                if seal == self._seal(last_hash, data):
                    return msgspec.msgpack.decode(data, type=Known)
        return None

    def save(self, last_hash: bytes | None, known: Known) -> None:
        data = msgspec.msgpack.encode(known)
        with self._database as connection:
            connection.execute("CREATE TABLE IF NOT EXISTS scan_cache (workspace TEXT PRIMARY KEY, seal, data)")
            row = (self._workspace, self._seal(last_hash, data), data)
            connection.execute("INSERT OR REPLACE INTO scan_cache VALUES (?, ?, ?)", row)

    def _seal(self, last_hash: bytes | None, data: bytes) -> bytes:
        """Ties the cache to the last scan and to whatever else shapes a listing. If any differs, all is read anew."""
        settings = [os.environ.get(name) for name in ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")]
        seal = sha256(ascii((last_hash, self._include, self._database.path, settings)).encode())
        seal.update(data)
        return seal.digest()
