"""Finds many fixed words in a text at once."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

WordSpans = list[tuple[int, int, int]]  # Each word's index, start and end, in the order of their ends.
_Search = Callable[[bytes, bool], WordSpans]

# Hyperscan takes 5 ms to start, which a hook with little to search would not win back.
_BYTES_BEFORE_COMPILING = 12_000
_BYTES_FOR_A_CALL = 200  # A call without it costs as much as searching this much.


class _Finder(threading.local):
    """Each thread has its own state, since two cannot search with one Hyperscan database."""

    def __init__(self, words: Sequence[bytes]) -> None:
        self._words = words
        self._searched_bytes = 0
        self._compiled: _Search | None = None

    def find(self, text: bytes, wants_all: bool = False) -> WordSpans:
        if self._compiled is None:
            self._searched_bytes += len(text) + _BYTES_FOR_A_CALL
            if self._searched_bytes < _BYTES_BEFORE_COMPILING:
                return one_by_one(self._words, text, wants_all)
            self._compiled = compiled(self._words) or partial(one_by_one, self._words)
        return self._compiled(text, wants_all)


def finder(words: Sequence[bytes]) -> Callable[..., WordSpans]:
    """A function of a text, and of whether every match is wanted. If not, any one match will do."""
    return _Finder(words).find


def one_by_one(words: Sequence[bytes], text: bytes, wants_all: bool) -> WordSpans:
    found = []
    for index, word in enumerate(words):
        start = text.find(word)
        while start >= 0:
            found.append((index, start, start + len(word)))
            if not wants_all:
                return found
            start = text.find(word, start + 1)
    return sorted(found, key=lambda span: span[2])


def compiled(words: Sequence[bytes]) -> _Search | None:
    """None where Hyperscan is not installed, as on Windows, or does not support the processor."""
    try:
        import hyperscan
    except ImportError:
        return None
    try:
        database = hyperscan.Database()
        database.compile(expressions=list(words), ids=list(range(len(words))), flags=0, literal=True)
    except hyperscan.error:
        return None
    found: WordSpans = []

    def note(index: int, _start: int, end: int, _flags: int, stops: object) -> bool:
        found.append((index, end - len(words[index]), end))
        return bool(stops)

    def search(text: bytes, wants_all: bool) -> WordSpans:
        found.clear()
        try:  # noqa: SIM105  `suppress` would cost as much as most searches.
            database.scan(text, note, context=not wants_all)
        except hyperscan.ScanTerminated:
            pass
        return found.copy()

    return search
