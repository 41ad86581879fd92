"""Lines up two sequences of calls, with as many equal pairs as there can be."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import count

from rapidfuzz.distance import Indel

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


def stretches(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[tuple[range, range, bool]]:
    """The stretches of a longest common subsequence, and the gaps between them, in order."""
    codes: dict[Hashable, int] = {}
    numbers = count()  # rapidfuzz compares hashes, and small distinct integers cannot collide.
    left, right = (list(map(codes.setdefault, items, numbers)) for items in (a, b))
    row = column = 0
    for block in Indel.editops(left, right).as_matching_blocks():
        if (row, column) != (block.a, block.b):
            yield range(row, block.a), range(column, block.b), False
        row, column = block.a + block.size, block.b + block.size
        if block.size:
            yield range(block.a, row), range(block.b, column), True


def _by_kind(a: Sequence[Key], b: Sequence[Key], rows: range, columns: range) -> Iterator[IndexPair]:
    for left, right, is_equal in stretches([a[row][0] for row in rows], [b[column][0] for column in columns]):
        if is_equal:
            yield from ((rows[i], columns[j]) for i, j in zip(left, right, strict=True))
        else:
            yield from ((rows[i], None) for i in left)
            yield from ((None, columns[j]) for j in right)


def _most_alike(a: Sequence[Key], b: Sequence[Key], rows: range, columns: range) -> Iterator[IndexPair]:
    best = [[0.0] * (len(columns) + 1) for _ in range(len(rows) + 1)]  # For what is left from each place on.
    paired = set()
    for i in reversed(range(len(rows))):
        for j in reversed(range(len(columns))):
            (kind, left), (other_kind, right) = a[rows[i]], b[columns[j]]
            best[i][j] = max(best[i + 1][j], best[i][j + 1])
            if kind == other_kind:
                likeness = Indel.normalized_similarity(left[:_WEIGHED_BYTES], right[:_WEIGHED_BYTES])
                # Cubed, so that one close pair outweighs several that share only their argument names.
                if (score := best[i + 1][j + 1] + likeness**3) >= best[i][j]:
                    best[i][j] = score
                    paired.add((i, j))
    i = j = 0
    while i < len(rows) or j < len(columns):
        if (i, j) in paired:
            yield rows[i], columns[j]
            i, j = i + 1, j + 1
        elif i < len(rows) and best[i][j] == best[i + 1][j]:
            yield rows[i], None
            i += 1
        else:
            yield None, columns[j]
            j += 1
