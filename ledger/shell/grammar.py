"""Runs tree-sitter's bash grammar, within limits that keep any text quick, and edits text so that it can be read.

The grammar fails on common forms of heredoc, such as two on a line or `<<EOF 2>&1 | tail`. Each becomes a plain
input redirection from a marker, which it reads well.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# The grammar takes quadratic time and memory over long pipelines and unbalanced brackets.
MAX_LENGTH = 100_000
MAX_PIPES = 1_000
MAX_BRACKETS = 4_000
_ALWAYS_QUICK_BYTES = 4_000
_CHUNK_BYTES = 256
_MOST_READINGS = 50

TextEdit = tuple[int, int, str]  # Start, end and replacement. A list of them is in order, and none overlap.
MARKER = "/runcard-heredoc/"

_IN_CODE = re.compile(
    r"""\\.|\$'(?:[^'\\]|\\.)*+'?|'[^']*+'?|"|\$?\(\(|\$?\(|\)|(?<![^\s;&|(])\#[^\n]*|\n|<<<"""
    r"""|<<(?P<dash>-?)[ \t]*+(?P<word>(?:'[^'\n]*+'|"[^"\n]*+"|\\.|[^\s;&|<>()'"\\])++)""",
    re.DOTALL,
)
_IN_QUOTES = re.compile(r'\\.|"|\$\(\(?', re.DOTALL)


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


def edited(text: str, edits: Sequence[TextEdit]) -> str:
    pieces, copied = [], 0
    for start, end, replacement in edits:
        pieces += [text[copied:start], replacement]
        copied = end
    return "".join(pieces) + text[copied:]


def original_span(span: tuple[int, int], edits: Sequence[TextEdit]) -> tuple[int, int]:
    """Where a place in the edited text was. An end that lies in a replacement takes in all that it replaced."""
    first, last = span
    for start, end, replacement in edits:
        growth = end - start - len(replacement)
        first += growth if first >= start + len(replacement) else 0
        last = max(last + growth, end) if last > start else last
    return first, last


class Heredoc(Struct, frozen=True):
    body: str
    expands: bool


def lift_heredocs(text: str) -> tuple[list[TextEdit], list[Heredoc]]:
    """The edits that put a numbered marker in place of each heredoc, and their bodies."""
    if "<<" not in text:
        return [], []
    edits: list[TextEdit] = []
    heredocs: list[Heredoc] = []
    pending: list[re.Match[str]] = []
    nesting: list[str] = []
    at = 0
    while token := (_IN_QUOTES if nesting and nesting[-1] == '"' else _IN_CODE).search(text, at):
        at, found = token.end(), token[0]
        if found == "\n" and pending:
            for opener in pending:
                heredoc, at = _body(text, at, opener)
                heredocs.append(heredoc)
            edits.append((token.end(), at, ""))
            pending = []
        elif token.lastgroup == "word" and nesting[-1:] != ["(("]:
            edits.append((token.start(), at, f"< {MARKER}{len(heredocs) + len(pending)} "))
            pending.append(token)
        else:
            _track(nesting, found)
    heredocs += [Heredoc("", expands=False)] * len(pending)
    return edits, heredocs


def _track(nesting: list[str], token: str) -> None:
    if token == ")" or (token == '"' and nesting[-1:] == ['"']):
        del nesting[-1:]
    elif token in ('"', "(", "$("):
        nesting.append(token)
    elif token in ("((", "$(("):
        nesting += "(", "(("


def _body(text: str, start: int, opener: re.Match[str]) -> tuple[Heredoc, int]:
    delimiter = re.sub(r"""['"\\]""", "", opener["word"])
    indent = r"\t*+" if opener["dash"] else ""
    closer = re.compile(rf"^{indent}{re.escape(delimiter)}(?:\r?\n|\Z|(?=\)))", re.MULTILINE).search(text, start)
    body = text[start : closer.start() if closer else len(text)]
    if opener["dash"]:
        body = re.sub(r"(?m)^\t+", "", body)
    return Heredoc(body, expands=delimiter == opener["word"]), closer.end() if closer else len(text)
