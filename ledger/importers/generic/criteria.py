"""What a grader said beside the reward, as named pieces of text."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from ...transcripts.values import as_text

_MOST_CRITERIA = 500
_LONGEST_TEXT = 20_000  # A grader's record can hold a whole transcript.
_DEEPEST = 4


def criteria_in(said: object) -> dict[str, str] | None:
    """A name is the path to its value, as `tests_status.FAIL_TO_PASS.failure`. A list of words has one on each line."""
    return dict(islice(_flattened("", said, _DEEPEST), _MOST_CRITERIA)) or None if isinstance(said, dict) else None


def _flattened(name: str, value: object, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        value = "\n".join(value)
    if depth and isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{name}.{key}" if name else str(key), inner, depth - 1)
    elif value not in (None, ""):
        yield name, as_text(value)[:_LONGEST_TEXT]
