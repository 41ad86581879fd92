"""Lines up two sequences of calls, with as many equal pairs as there can be."""

from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Indel

from ..versions import stretches

IndexPair = tuple[int | None, int | None]
Key = tuple[str, bytes]  # What kind of call it is, and its arguments.

_MOST_WEIGHED = 400  # A gap with more possible pairs than this is paired by kind alone.
_WEIGHED_BYTES = 500


def align(a: Sequence[Key], b: Sequence[Key]) -> Iterator[IndexPair]:
    """Equal calls are matched first. What lies between them is paired where it is of the same kind."""
    for rows, columns, is_equal in stretches(a, b):
        if is_equal:
            yield from zip(rows, columns, strict=True)
        elif len(rows) == len(columns) == 1 and a[rows[0]][0] == b[columns[0]][0]:
            yield rows[0], columns[0]
        elif 1 < len(rows) * len(columns) <= _MOST_WEIGHED:
            yield from _most_alike(a, b, rows, columns)
        else:
            yield from _by_kind(a, b, rows, columns)


def _by_kind(a: Sequence[Key], b: Sequence[Key], rows: range, columns: range) -> Iterator[IndexPair]:
    kinds_a = [a[row][0] for row in rows]
    kinds_b = [b[column][0] for column in columns]
    for left, right, is_equal in stretches(kinds_a, kinds_b):
        if is_equal:
            for i, j in zip(left, right, strict=True):
                yield rows[i], columns[j]
        else:
            for i in left:
                yield rows[i], None
            for j in right:
                yield None, columns[j]


def _most_alike(a: Sequence[Key], b: Sequence[Key], rows: range, columns: range) -> Iterator[IndexPair]:
    """Pairs the calls of a gap so that their arguments are, in total, as alike as they can be."""
    best, paired = _best_scores([a[row] for row in rows], [b[column] for column in columns])
    i = j = 0
    while i < len(rows) or j < len(columns):
        if (i, j) in paired:
            yield rows[i], columns[j]
            i += 1
            j += 1
        elif i < len(rows) and best[i][j] == best[i + 1][j]:
            yield rows[i], None
            i += 1
        else:
            yield None, columns[j]
            j += 1


def _best_scores(a: list[Key], b: list[Key]) -> tuple[list[list[float]], set[tuple[int, int]]]:
    """`best[i][j]` is the best score for `a[i:]` and `b[j:]`. The set has each (i, j) where pairing them gives it."""
    best = [[0.0] * (len(b) + 1) for _ in range(len(a) + 1)]
    paired = set()
    for i in reversed(range(len(a))):
        kind, left = a[i]
        for j in reversed(range(len(b))):
            other_kind, right = b[j]
            best[i][j] = max(best[i + 1][j], best[i][j + 1])
            if kind != other_kind:
                continue
            likeness = Indel.normalized_similarity(left[:_WEIGHED_BYTES], right[:_WEIGHED_BYTES])
            # Cubed, so that one close pair outweighs several that share only their argument names.
            score = best[i + 1][j + 1] + likeness**3
            if score >= best[i][j]:
                best[i][j] = score
                paired.add((i, j))
    return best, paired
