"""Every way to search finds the same words. A word that is missed would let a secret into the ledger."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runcard.ledger.base import words
from runcard.ledger.store.redaction import _CLUES

WORDS = [b"ab", b"aba", b"b", b"kk", *(clue.encode() for clue in _CLUES)]
PIECES = st.sampled_from([*WORDS, b"a", b"k", b"\0", b"\xff", b" " * 61])


def every_match(text):
    starts = range(len(text))
    return [(n, at, at + len(word)) for n, word in enumerate(WORDS) for at in starts if text.startswith(word, at)]


@cache
def search_by(way):
    if way == "one by one":
        return partial(words.one_by_one, WORDS)
    pytest.importorskip("hyperscan")
    return words.compiled(WORDS)


@pytest.mark.parametrize("way", ["one by one", "compiled"])
@given(st.lists(PIECES, max_size=12).map(b"".join))
def test_each_search_finds_exactly_the_words_that_are_there(way, text):
    expected = every_match(text)

    found = search_by(way)(text)

    assert sorted(found) == expected
    assert found == sorted(found, key=lambda span: span[2])


@pytest.mark.parametrize("is_installed", [True, False])
def test_threads_get_their_own_answers_before_and_after_compiling(is_installed, monkeypatch):
    if not is_installed:
        monkeypatch.setitem(sys.modules, "hyperscan", None)
    find = words.finder([b"key"])

    def counts(number):
        return {len(find(b"key " * number + b"." * 3000)) for _ in range(100)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(counts, range(8))) == [{number} for number in range(8)]


@pytest.mark.parametrize(("size", "is_loaded"), [(2_000, False), (100_000, True)])
def test_hyperscan_is_loaded_only_for_much_text(size, is_loaded):
    pytest.importorskip("hyperscan")
    program = f"import sys, {words.__name__} as w; w.finder([b'a'])(b'.' * {size}); print('hyperscan' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == str(is_loaded)
