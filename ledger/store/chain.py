"""The hash chain. It needs no database, so a copy of the rows can be checked anywhere."""

from __future__ import annotations

from hashlib import sha256

import msgspec

COLUMNS = "seq, run, workspace, kind, actor, role, occurred_us, recorded_us, critical, body, key, text_digest, hash"
Row = tuple[int, str | None, str | None, str, str, str, int | None, int, int, str, str | None, bytes | None, bytes]

_encode = msgspec.json.Encoder().encode


def genesis(ledger_id: str) -> bytes:
    return sha256(f"runcard ledger 1 {ledger_id}".encode()).digest()


def link(previous: bytes, header: tuple[object, ...], body_digest: bytes, text_digest: bytes | None) -> bytes:
    """`header` is the columns from `seq` to `critical`, then `key`."""
    return sha256(previous + _encode(header) + body_digest + (text_digest or b"")).digest()


def follows(previous: bytes, row: Row) -> bool:
    try:
        return link(previous, (*row[:9], row[10]), sha256(row[9].encode()).digest(), row[11]) == row[12]
    except (TypeError, AttributeError, UnicodeError):  # SQLite lets any column hold any type.
        return False


def text_digest(salt: bytes, text: bytes) -> bytes:
    return sha256(salt + text).digest()
