"""Runs tree-sitter's bash grammar, within limits that keep any text quick."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# The grammar takes quadratic time and memory over long pipelines and unbalanced brackets.
MAX_LENGTH = 100_000
MAX_PIPES = 1_000
MAX_BRACKETS = 4_000
_ALWAYS_QUICK_BYTES = 4_000
_CHUNK_BYTES = 256
_MOST_READINGS = 50


@cache
def _language() -> Language:
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def statements_of(source: bytes) -> list[Node] | None:
    """The top-level nodes, or None if the source has a syntax error or is beyond the limits."""
    from tree_sitter import Parser

    brackets = source.count(b"(") + source.count(b")")
    if len(source) > MAX_LENGTH or source.count(b"|") > MAX_PIPES or brackets > MAX_BRACKETS:
        return None
    # On text such as `<<<<...` the grammar scans to the end from each position, so its reading is rationed.
    chunks_left = _MOST_READINGS * len(source) // _CHUNK_BYTES + 1

    def read(offset: int, _point: object) -> bytes:
        nonlocal chunks_left
        chunks_left -= 1
        return source[offset : offset + _CHUNK_BYTES] if chunks_left > 0 else b""

    parser = Parser(_language())
    root = (parser.parse(source) if len(source) <= _ALWAYS_QUICK_BYTES else parser.parse(read)).root_node
    return None if root.has_error or chunks_left <= 0 else root.children
