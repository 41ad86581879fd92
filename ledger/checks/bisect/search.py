"""The two searches, apart from how their questions are answered."""

from collections.abc import Callable, Iterator, Sequence


def boundary(good: int, bad: int, fails_at: Callable[[int], bool | None]) -> tuple[int, int]:
    """A place that is good and a later one that is bad, with nothing between them but those that cannot tell."""
    skipped: set[int] = set()
    while between := [place for place in range(good + 1, bad) if place not in skipped]:
        middle = between[len(between) // 2]
        fails = fails_at(middle)
        if fails is None:
            skipped.add(middle)
        elif fails:
            bad = middle
        else:
            good = middle
    return good, bad


def ever_further_back(last: int) -> Iterator[int]:
    """The places 1, 2, 4 and so on before `last`, as far as place 1."""
    distance = 1
    while distance < last:
        yield last - distance
        distance *= 2


def fewest(items: Sequence[str], is_enough: Callable[[list[str]], bool]) -> list[str]:
    """Some of the items that are enough, of which none can be left out. All of them together must be enough."""

    def needed(taken: list[str], rest: list[str]) -> list[str]:
        if len(rest) == 1:
            return rest
        first, second = rest[: len(rest) // 2], rest[len(rest) // 2 :]
        for half in (first, second):
            if is_enough([*taken, *half]):
                return needed(taken, half)
        of_second = needed([*taken, *first], second)
        return [*needed([*taken, *of_second], first), *of_second]

    return sorted(needed([], list(items))) if items else []
