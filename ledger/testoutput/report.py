"""What a test runner's output shows."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

# `empty`: it finished without executing a test (none found, or all skipped).
# `unfinished`: it began, but its result is not in the text.
Outcome = Literal["passed", "failed", "empty", "unfinished"]


class Report(Struct, frozen=True, kw_only=True):
    """A count is None where the text does not give it."""

    runner: str
    outcome: Outcome
    passed: int | None = None
    failed: int | None = None  # Errors included.
    skipped: int | None = None
    deselected: int | None = None
    failures: tuple[str, ...] = ()  # Names of failing tests, as far as they are shown.
    # False where the outcome rests on part of the output, such as progress lines or the last of several packages.
    complete: bool = True
