"""File contents, stored once under the digest of their real bytes."""

import zlib
from collections.abc import Callable
from hashlib import sha256
from typing import Literal

from msgspec import Struct

from ..core.events import ArtifactChanged, Event
from .log import Log

MAX_FILE_BYTES = 1 << 20  # A larger file is hashed and watched, but not kept.


class Content(Struct, frozen=True):
    """`missing` was never stored, or is damaged."""

    state: Literal["whole", "redacted", "erased", "missing"]
    data: bytes | None = None


def keep(log: Log, files: dict[bytes, bytes]) -> dict[bytes, str]:
    """Stores what is new. Returns the digest of the stored copy for each file that had to be redacted."""
    redacted, rows = {}, []
    if files:
        log.learn_erasures()
    for digest, data in files.items():
        if known := log.database.rows("SELECT redacted FROM contents WHERE digest = ?", (digest,)):
            copy_digest = known[0][0]
        else:
            copy = log.redactor.content(data)
            copy_digest = None if (made := sha256(copy).digest()) == digest else made
            rows.append((digest, copy_digest, zlib.compress(copy, 3)))
        if copy_digest:
            redacted[digest] = copy_digest.hex()
    if rows:
        with log.database as connection:
            connection.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?, ?)", rows)
    return redacted


def kept_by(event: Event) -> list[str]:
    """The digests of the contents that were stored with an event."""
    changes = event.changes if isinstance(event, ArtifactChanged) else ()
    return [change.after.partition(":")[2] for change in changes if change.kept and change.after]


def fetch(log: Log, state: str) -> Content:
    """The content behind an artifact's `TYPE:DIGEST`, checked against that digest."""
    kind, _, name = state.partition(":")
    if kind in ("named", "special") or len(name) != 64:
        return Content("missing")
    digest = bytes.fromhex(name)
    for redacted, packed in log.database.rows("SELECT redacted, data FROM contents WHERE digest = ?", (digest,)):
        if packed is None:
            return Content("erased")
        if (data := unpacked(packed, redacted or digest)) is not None:
            return Content("redacted" if redacted else "whole", data)
    return Content("missing")


def unpacked(packed: bytes, digest: bytes) -> bytes | None:
    try:
        data = zlib.decompressobj().decompress(packed, MAX_FILE_BYTES * 16)
    except (zlib.error, TypeError):
        return None
    return data if sha256(data).digest() == digest else None


def text_reader(log: Log) -> Callable[[str], str | None]:
    """Gives the text of a kept file, by its state."""

    def read(state: str) -> str | None:
        data = fetch(log, state).data
        return None if data is None or b"\0" in data[:1000] else data.decode(errors="replace")

    return read
