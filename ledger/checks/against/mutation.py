"""A request to try mutants. It stands apart from `mutants.py`, which loads the parsers."""

from collections.abc import Callable

from msgspec import Struct


class Mutation(Struct, frozen=True):
    budget_s: float | None = None
    on_progress: Callable[[int, int], object] | None = None  # With the number of the next one, and how many there are.
