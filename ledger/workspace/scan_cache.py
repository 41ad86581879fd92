"""What a scan keeps: what it saw, so that the next reads only the files that changed, and those files' contents."""

import os
from contextlib import suppress
from hashlib import sha256

import msgspec
from msgspec import Struct

from ..base.errors import StorageError
from ..core.events import Change
from ..store import contents
from ..store.log import Log
from .snapshot import Snapshot

MAX_KEPT_BYTES_PER_SCAN = 512 << 20
_BATCH_BYTES = 16 << 20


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


class Keeper:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._has_failed = False
        self._waiting: dict[bytes, bytes] = {}
        self._waiting_bytes = self._kept_bytes = 0
        self._kept: set[str] = set()
        self._redacted: dict[bytes, str] = {}

    def keep(self, state: str, data: bytes) -> None:
        if self._has_failed or self._kept_bytes > MAX_KEPT_BYTES_PER_SCAN:
            return
        self._kept.add(state)
        self._waiting[_digest(state)] = data
        self._waiting_bytes += len(data)
        self._kept_bytes += len(data)
        if self._waiting_bytes > _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        try:
            self._redacted |= contents.keep(self._log, self._waiting)
        except StorageError:  # The change itself matters more than a copy of it, and may still fit.
            self._has_failed = True
            self._kept = {state for state in self._kept if _digest(state) not in self._waiting}
        self._waiting, self._waiting_bytes = {}, 0

    def change(self, path: str, before: str | None, after: str | None) -> Change:
        """With what became of the new content."""
        if after is None or after not in self._kept:
            return Change(path, before, after)
        return Change(path, before, after, kept=True, redacted=self._redacted.get(_digest(after)))


def _digest(state: str) -> bytes:
    return bytes.fromhex(state.partition(":")[2])
