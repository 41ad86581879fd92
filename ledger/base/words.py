"""Finds many fixed words in a text at once."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

WordSpans = list[tuple[int, int, int]]  # Each word's index, start and end, in the order of their ends.
_Search = Callable[[bytes], WordSpans]

# Hyperscan takes 5 ms to start, which a hook with little to search would not win back.
_BYTES_BEFORE_COMPILING = 12_000
_BYTES_FOR_A_CALL = 200  # A call without it costs as much as searching this much.


def finder(words: Sequence[bytes]) -> Callable[..., WordSpans]:
    """A function of a text. It finds every match, even those that overlap."""
    searched_bytes = 0
    of_thread = threading.local()  # Two threads cannot search with one Hyperscan database.

    def search_at_first(text: bytes) -> WordSpans:
        nonlocal searched_bytes
        searched_bytes += len(text) + _BYTES_FOR_A_CALL
        if searched_bytes < _BYTES_BEFORE_COMPILING:
            return one_by_one(words, text)
        search = compiled(words) or partial(one_by_one, words)
        of_thread.search = search
        return search(text)

    def find(text: bytes, _overlapping: bool = True) -> WordSpans:
        search: _Search = getattr(of_thread, "search", search_at_first)
        return search(text)

    return find


def one_by_one(words: Sequence[bytes], text: bytes) -> WordSpans:
    found = []
    for index, word in enumerate(words):
        start = -1
        while (start := text.find(word, start + 1)) >= 0:
            found.append((index, start, start + len(word)))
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
    scan = database.scan
    found: WordSpans = []

    def note(index: int, _start: int, end: int, _flags: int, _context: object) -> None:
        found.append((index, end - len(words[index]), end))

    def search(text: bytes) -> WordSpans:
        nonlocal found
        found = []
        scan(text, note)
        return found

    return search
