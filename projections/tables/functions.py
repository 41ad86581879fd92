"""The functions that a query has beside SQLite's own: `median` and `regexp`."""

import re
import sqlite3
import statistics
import time
from functools import lru_cache, partial
from typing import Any

from runcard.ledger.base.errors import BadInput

_COUNTED_REPEAT = re.compile(r"([)}\n]?)\s*\{\s*(\d{1,18})")
_MOST_COPIES = 200_000


class Functions:
    """Those of one statement. sqlite3 swallows whatever a function raises, so that is kept as `failure`."""

    def __init__(self, deadline: float, too_slow: BadInput) -> None:
        self._deadline = deadline
        self._too_slow = too_slow
        self.failure: BaseException | None = None

    def add_to(self, connection: sqlite3.Connection) -> None:
        median: Any = partial(_Median, self)  # The stubs allow only aggregates of integers.
        connection.create_aggregate("median", 1, median)
        connection.create_function("regexp", 2, self._regexp, deterministic=True)

    def _regexp(self, pattern: object, value: object) -> bool | None:
        if pattern is None or value is None:
            return None
        try:
            return self._search(_as_text(pattern), _as_text(value))
        except (BadInput, KeyboardInterrupt) as error:
            self.failure = error
            raise

    def _search(self, pattern: str, text: str) -> bool:
        """SQLite cannot interrupt a function, so the search itself is given the time that is left."""
        compiled = _compiled(pattern)
        left_s = self._deadline - time.monotonic()
        if left_s <= 0:
            raise self._too_slow
        try:
            return compiled.search(text, timeout=left_s) is not None
        except TimeoutError:
            raise self._too_slow from None
        except MemoryError:
            raise BadInput("That regular expression ran out of memory. Simplify it.") from None


class _Median:
    def __init__(self, functions: Functions) -> None:
        self._functions = functions
        self._values: list[float] = []

    def step(self, value: object) -> None:
        if isinstance(value, int | float):
            self._values.append(value)
        elif value is not None:
            self._functions.failure = BadInput("median takes numbers, and was given text. Use CAST(... AS REAL).")
            raise self._functions.failure

    def finalize(self) -> float | None:
        if not self._values:
            return None
        return statistics.median(self._values)


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value)


@lru_cache(8)
def _compiled(pattern: str) -> Any:
    import regex  # Unlike `re`, it can give up on a search.

    if _copies_in(pattern) > _MOST_COPIES:
        raise BadInput("The counts in that regular expression are too large. Use smaller ones, or + or *.")
    try:
        return regex.compile(pattern, cache_pattern=False)
    except (regex.error, RecursionError, ValueError) as error:
        raise BadInput(f"That regular expression cannot be read: {error}. Put \\ before a literal sign.") from None


def _copies_in(pattern: str) -> int:
    """At most. Compiling writes out each counted repeat, with no time limit, and repeats of groups multiply."""
    of_items = 1
    of_groups = 1
    for before, count in _COUNTED_REPEAT.findall(pattern):
        if before:
            of_groups *= max(int(count), 1)
        else:
            of_items += int(count)
    return of_items * of_groups
