"""File contents, stored once under the digest of their real bytes. That digest is keyed if they had to be redacted."""

import zlib
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import Literal

from msgspec import Struct

from ..core.events import ArtifactChanged, Event
from . import raw
from .log import Log

MAX_FILE_BYTES = 1 << 20  # A larger file is hashed and watched, but not kept.


class Content(Struct, frozen=True):
    """`missing` was never stored, or is damaged."""

    state: Literal["whole", "redacted", "erased", "missing"]
    data: bytes | None = None


class Prepared(Struct, frozen=True):
    name: bytes  # The digest that the ledger knows the file by.
    redacted: bytes | None  # The digest of the stored copy, where that differs.
    packed: bytes | None = None  # The copy, if it is new.


def prepare(log: Log, digest: bytes, data: bytes) -> Prepared:
    """It only reads. `data` may already be a redacted copy, from another ledger."""
    if known := _stored_under(log, digest):
        return known
    copy = log.redactor.content(data)
    copy_digest = sha256(copy).digest()
    if copy_digest == digest:
        return Prepared(digest, None, zlib.compress(copy, 3))
    name = digest
    if sha256(data).digest() == digest:
        name = bytes.fromhex(log.key.in_place_of(digest.hex()))
    return _stored_under(log, name) or Prepared(name, copy_digest, zlib.compress(copy, 3))


def _stored_under(log: Log, name: bytes) -> Prepared | None:
    for (redacted,) in log.database.rows("SELECT redacted FROM contents WHERE digest = ?", (name,)):
        return Prepared(name, redacted)
    return None


def store(log: Log, files: Iterable[Prepared]) -> None:
    if rows := [(each.name, each.redacted, each.packed) for each in files if each.packed is not None]:
        with log.database as connection:
            connection.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?, ?)", rows)


def state_of(log: Log, kind: str, data: bytes) -> str:
    """As a scan would record a file with these bytes."""
    digest = sha256(data).digest()
    if len(data) > MAX_FILE_BYTES:
        return f"{kind}:{digest.hex()}"
    log.learn_erasures()
    return f"{kind}:{prepare(log, digest, data).name.hex()}"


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
    if stored := raw.content(log, digest):
        redacted, packed = stored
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
