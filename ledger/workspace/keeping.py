"""Stores the contents of the files that a scan reads, in batches and up to a limit."""

from ..base.errors import StorageError
from ..core.events import Change
from ..store import contents
from ..store.log import Log

MAX_KEPT_BYTES_PER_SCAN = 512 << 20
_BATCH_BYTES = 16 << 20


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
