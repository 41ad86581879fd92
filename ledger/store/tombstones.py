"""Knows an erased text when it comes again, so that no later scan or import brings it back."""

import os
from collections.abc import Iterator
from hashlib import sha256

from ..core.events import Tombstone

_COMMONEST_FIRST = " etaoinsrhldcumfpgwybvk\n_.,-/x0j1q2z"


def _digest(salt: str, text: str) -> str:
    return sha256((salt + text).encode(errors="surrogatepass")).hexdigest()


def tombstone_for(text: str) -> Tombstone:
    width = 2 if len(text) >= 8 else 1

    def rarity(offset: int) -> int:
        return sum(_COMMONEST_FIRST.find(character) % 64 for character in text[offset : offset + width])

    offset, salt = max(range(len(text) - width + 1), key=rarity), os.urandom(16).hex()
    return Tombstone(len(text), offset, text[offset : offset + width], salt, _digest(salt, text))


def spans_of(tombstone: Tombstone, text: str) -> Iterator[tuple[int, int]]:
    at = text.find(tombstone.anchor, tombstone.offset)
    while at >= 0:
        start = at - tombstone.offset
        if _digest(tombstone.salt, text[start : start + tombstone.length]) == tombstone.digest:
            yield start, start + tombstone.length
        at = text.find(tombstone.anchor, at + 1)
