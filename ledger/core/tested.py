"""Which files are a project's tests."""

from collections.abc import Iterable

from ..testsource.kinds import kind_of
from .paths import matches


def is_test_file(path: str, corrections: Iterable[tuple[str, ...]]) -> bool:
    """A test, its data or its set-up. `corrections` are each contract's `test_files`, and one saying so is enough."""
    by_convention = ("**",) if kind_of(path) in ("test", "setup") else ()
    return any(matches((*by_convention, *patterns), path) for patterns in corrections)
