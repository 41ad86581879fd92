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
        self._kept: set[bytes] = set()
        self._redacted: dict[bytes, contents.Prepared] = {}

    def keep(self, state: str, data: bytes) -> None:
        self._waiting[_digest(state)] = data
        self._waiting_bytes += len(data)
        if self._waiting_bytes > _BATCH_BYTES:
            self._flush()

    def finish(self, snapshot: Snapshot) -> None:
        """Stores the rest, and gives each file that had to be redacted its keyed digest."""
        self._flush()
        if not self._redacted:
            return
        for index, state in enumerate(snapshot.states):
            if state and _has_content(state) and (file := self._redacted.get(_digest(state))):
                snapshot.states[index] = f"{state.partition(':')[0]}:{file.name.hex()}"

    def _flush(self) -> None:
        if self._waiting:
            self._log.learn_erasures()
        prepared = {digest: contents.prepare(self._log, digest, data) for digest, data in self._waiting.items()}
        for digest, file in prepared.items():
            if file.redacted or file.name != digest:
                self._redacted[digest] = self._redacted[file.name] = file
        if not self._has_failed and self._kept_bytes <= MAX_KEPT_BYTES_PER_SCAN:
            try:
                contents.store(self._log, prepared.values())
                self._kept.update(file.name for file in prepared.values())
            except StorageError:  # The change itself matters more than a copy of it, and may still fit.
                self._has_failed = True
        self._kept_bytes += self._waiting_bytes
        self._waiting, self._waiting_bytes = {}, 0

    def change(self, path: str, before: str | None, after: str | None) -> Change:
        """With what became of the new content."""
        if after is None or not _has_content(after) or _digest(after) not in self._kept:
            return Change(path, before, after)
        file = self._redacted.get(_digest(after))
        return Change(path, before, after, kept=True, redacted=file.redacted.hex() if file and file.redacted else None)


def _has_content(state: str) -> bool:
    return state.startswith(("file:", "exec:", "link:"))


def _digest(state: str) -> bytes:
    return bytes.fromhex(state.partition(":")[2])
