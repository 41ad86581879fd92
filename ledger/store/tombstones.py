"""Enough to know an erased text again, without keeping it. Without the key, it gives away only the text's length."""

import os
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256

import msgspec

from ..base.files import read_small
from ..core.events import Tombstone
from .key import Key

_COMMONEST_FIRST = " etaoinsrhldcumfpgwybvk\n_.,-/x0j1q2z"


def tombstone_for(text: str, key: Key) -> Tombstone:
    width = 2 if len(text) >= 8 else 1

    def rarity(offset: int) -> int:
        return sum(_COMMONEST_FIRST.find(character) % 64 for character in text[offset : offset + width])

    offset = max(range(len(text) - width + 1), key=rarity)
    salt = os.urandom(16).hex()
    anchor = text[offset : offset + width].encode("utf-32-le", "surrogatepass")
    return Tombstone(len(text), offset, _masked(anchor, salt, key).hex(), salt, key.digest(salt + text), key.id)


def _masked(anchor: bytes, salt: str, key: Key) -> bytes:
    """Masking it again gives it back."""
    pad = bytes.fromhex(key.digest(f"anchor {salt}"))
    return bytes(byte ^ mask for byte, mask in zip(anchor, pad, strict=False))


class ErasedText:
    """A tombstone that can be read."""

    def __init__(self, tombstone: Tombstone, key: Key | None) -> None:
        self._tombstone = tombstone
        self._key = key
        self._anchor = tombstone.anchor
        if key:
            self._anchor = _masked(bytes.fromhex(tombstone.anchor), tombstone.salt, key).decode(
                "utf-32-le", "surrogatepass"
            )

    def spans_in(self, text: str) -> Iterator[tuple[int, int]]:
        tombstone = self._tombstone
        at = text.find(self._anchor, tombstone.offset)
        while at >= 0:
            start = at - tombstone.offset
            if self._digest(tombstone.salt + text[start : start + tombstone.length]) == tombstone.digest:
                yield start, start + tombstone.length
            at = text.find(self._anchor, at + 1)

    def _digest(self, salted: str) -> str:
        if self._key is None:
            return sha256(salted.encode(errors="surrogatepass")).hexdigest()
        return self._key.digest(salted)


def share(path: str, tombstone: Tombstone) -> None:
    """With the repository's later worktrees, whose ledgers will not have the erasure."""
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
        file.write(b"\n" + msgspec.json.encode(tombstone))


def shared_in(path: str) -> list[Tombstone]:
    found = []
    for line in read_small(path).splitlines():
        with suppress(msgspec.DecodeError):  # A blank line, or one that was cut short.
            found.append(msgspec.json.decode(line, type=Tombstone))
    return found
