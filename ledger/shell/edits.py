"""Text is edited before the grammar reads it. This finds a place in the edited text again in the original."""

from __future__ import annotations

from collections.abc import Sequence

TextEdit = tuple[int, int, str]  # Start, end and replacement. A list of them is in order, and none overlap.


def edited(text: str, edits: Sequence[TextEdit]) -> str:
    pieces, copied = [], 0
    for start, end, replacement in edits:
        pieces += [text[copied:start], replacement]
        copied = end
    return "".join(pieces) + text[copied:]


def original_span(span: tuple[int, int], edits: Sequence[TextEdit]) -> tuple[int, int]:
    """An end that lies in a replacement takes in all that it replaced."""
    first, last = span
    for start, end, replacement in edits:
        growth = end - start - len(replacement)
        first += growth if first >= start + len(replacement) else 0
        last = max(last + growth, end) if last > start else last
    return first, last
