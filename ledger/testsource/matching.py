"""Works out which new test or helper each old one became."""

from collections.abc import Callable, Hashable

from msgspec import Struct
from rapidfuzz.distance import Indel

from .suites import Suite
from .tokens import names
from .units import Unit

SuitePair = tuple[Suite, Suite]  # A file before and after the change.
UnitPair = tuple[Unit, Unit]  # An old unit, and what it became.

_LEAST_SIMILARITY = 0.8  # How much of its body a test must keep, to count as renamed although it was also edited.
_MOST_COMPARISONS = 250_000


class Matching(Struct, frozen=True):
    pairs: list[UnitPair]
    removed: list[Unit]  # Only tests, not helpers.
    added: list[Unit]  # Only tests, not helpers.


def is_edited(old: Unit, new: Unit) -> bool:
    return old.head != new.head or old.body != new.body


def match_units(files: list[SuitePair]) -> Matching:
    pairs = []
    olds: list[Unit] = []
    news: list[Unit] = []
    for old, new in files:
        pairs.append((old.rest, new.rest))
        olds += old.functions
        news += new.functions

    # The surest likeness comes first. Each round leaves what it cannot match to the next.
    for key in (_key_if_unchanged, _key_if_edited, _key_if_moved, _key_if_renamed, _key_if_moved_and_edited):
        pairs += _take_pairs_with_equal_keys(olds, news, key)
    old_tests = [unit for unit in olds if unit.is_test]
    new_tests = [unit for unit in news if unit.is_test]
    pairs += _take_similar_pairs(old_tests, new_tests)
    return Matching(pairs, removed=old_tests, added=new_tests)


def _key_if_unchanged(unit: Unit) -> Hashable:
    return unit.suite.path, unit.name, unit.body


def _key_if_edited(unit: Unit) -> Hashable:
    return unit.suite.path, unit.name


def _key_if_moved(unit: Unit) -> Hashable:
    return unit.short_name, unit.body


def _key_if_renamed(unit: Unit) -> Hashable:
    if not unit.is_test:
        return None
    if unit.suite.whole and not names(unit.body):
        return None  # An empty body says nothing about which test this is.
    return unit.body


def _key_if_moved_and_edited(unit: Unit) -> Hashable:
    return unit.short_name if unit.is_test else None


def _take_pairs_with_equal_keys(
    olds: list[Unit], news: list[Unit], key_of: Callable[[Unit], Hashable]
) -> list[UnitPair]:
    """Removes the paired units from both lists. A key of None matches nothing, and a test never matches a helper."""
    waiting: dict[Hashable, list[Unit]] = {}
    for new in reversed(news):  # So that `pop` gives the earliest.
        key = key_of(new)
        if key is not None:
            waiting.setdefault((new.is_test, key), []).append(new)
    pairs = []
    taken: set[Unit] = set()
    for old in olds:
        candidates = waiting.get((old.is_test, key_of(old)))
        if candidates:
            new = candidates.pop()
            pairs.append((old, new))
            taken.update((old, new))
    olds[:] = [unit for unit in olds if unit not in taken]
    news[:] = [unit for unit in news if unit not in taken]
    return pairs


def _take_similar_pairs(olds: list[Unit], news: list[Unit]) -> list[UnitPair]:
    """Pairs tests that were both renamed and edited, the most similar first, and removes them from both lists."""
    if len(olds) * len(news) >= _MOST_COMPARISONS:
        return []
    similarities: dict[UnitPair, float] = {}
    for old in olds:
        for new in news:
            similarity = Indel.normalized_similarity(old.body, new.body)
            if similarity >= _LEAST_SIMILARITY:
                similarities[old, new] = similarity
    pairs = []
    for old, new in sorted(similarities, key=lambda pair: similarities[pair], reverse=True):
        if old not in olds or new not in news:
            continue
        if new.rows and not old.rows:
            continue  # Several old tests may have been merged into this one table.
        pairs.append((old, new))
        olds.remove(old)
        news.remove(new)
    return pairs
