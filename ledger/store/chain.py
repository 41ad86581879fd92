"""The hash chain. It needs no database, so a copy of the rows can be checked anywhere."""

from hashlib import sha256

import msgspec
from msgspec import Struct

COLUMNS = "seq, run, workspace, kind, actor, role, occurred_us, recorded_us, critical, body, key, text_digest, hash"
EventRow = tuple[int, str | None, str | None, str, str, str, int | None, int, int, str, str | None, bytes | None, bytes]
Header = tuple[int, str | None, str | None, str, str, str, int | None, int, int, str | None]

_encode = msgspec.json.Encoder().encode


class Stored(Struct, gc=False):
    """A row of `events`, in the order of COLUMNS, and then its row of `texts`."""

    seq: int
    run: str | None
    workspace: str | None
    kind: str
    actor: str
    role: str
    occurred_us: int | None
    recorded_us: int
    critical: int
    body: str
    key: str | None
    text_digest: bytes | None
    hash: bytes
    salt: bytes | None = None
    packed_text: bytes | None = None

    @property
    def header(self) -> Header:
        return (
            self.seq,
            self.run,
            self.workspace,
            self.kind,
            self.actor,
            self.role,
            self.occurred_us,
            self.recorded_us,
            self.critical,
            self.key,
        )

    def follows(self, previous: bytes) -> bool:
        try:
            return link(previous, self.header, body_digest(self.body), self.text_digest) == self.hash
        except (TypeError, AttributeError, UnicodeError):  # SQLite lets any column hold any type.
            return False


def genesis(ledger_id: str) -> bytes:
    return sha256(f"runcard ledger 1 {ledger_id}".encode()).digest()


def link(previous: bytes, header: Header, body_digest: bytes, text_digest: bytes | None) -> bytes:
    return sha256(previous + _encode(header) + body_digest + (text_digest or b"")).digest()


def body_digest(body: str) -> bytes:
    return sha256(body.encode()).digest()


def text_digest(salt: bytes, text: bytes) -> bytes:
    return sha256(salt + text).digest()
