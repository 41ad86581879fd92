"""Finds many fixed words in a text at once."""

from collections.abc import Callable, Sequence

WordSpans = list[tuple[int, int, int]]  # Each word's index, start and end.


def finder(words: Sequence[bytes]) -> Callable[..., WordSpans]:
    """A function of a text, and of whether words that overlap are all wanted."""
    try:
        from ahocorasick_rs import BytesAhoCorasick, Implementation
    except ImportError:  # It is not installed on Windows.
        return lambda text, _overlapping=False: one_by_one(words, text)
    return BytesAhoCorasick(words, implementation=Implementation.DFA).find_matches_as_indexes


def one_by_one(words: Sequence[bytes], text: bytes) -> WordSpans:
    found = []
    for index, word in enumerate(words):
        start = -1
        while (start := text.find(word, start + 1)) >= 0:
            found.append((index, start, start + len(word)))
    return sorted(found, key=lambda each: (each[2], each[1]))
