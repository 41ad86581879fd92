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
_MOST_READINGS = 50  # How many times over the grammar may read a long text.

TextEdit = tuple[int, int, str]  # Start, end and replacement. A list of them is in order, and none overlap.
MARKER = "/runcard-heredoc/"

# The tokens that decide whether a `<<` starts a heredoc, and where its body begins.
_TOKEN_IN_CODE = re.compile(
    r"""\\.|\$'(?>(?:[^'\\]|\\.)*)'?|'[^']*+'?"""  # An escape or a single-quoted string, to be passed over.
    r"""|"|\$?\(\(|\$?\(|\)"""  # What opens or closes a nested part.
    r"""|(?<![^\s;&|(])\#[^\n]*|\n|<<<"""  # A comment, the end of a line, or a here-string.
    r"""|<<(?P<dash>-?)[ \t]*+(?P<word>(?>(?:'[^'\n]*+'|"[^"\n]*+"|\\.|[^\s;&|<>()'"\\])+))""",  # `<<EOF` or `<<-'EOF'`
    re.DOTALL,
)
_TOKEN_IN_DOUBLE_QUOTES = re.compile(r'\\.|"|\$\(\(?', re.DOTALL)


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
        if chunks_left <= 0:
            return b""
        return source[offset : offset + _CHUNK_BYTES]

    parser = Parser(_language())
    is_short = len(source) <= _ALWAYS_QUICK_BYTES
    tree = parser.parse(source) if is_short else parser.parse(read)
    root = tree.root_node
    if root.has_error or chunks_left <= 0:
        return None
    return root.children


def edited(text: str, edits: Sequence[TextEdit]) -> str:
    pieces = []
    copied_up_to = 0
    for start, end, replacement in edits:
        pieces += [text[copied_up_to:start], replacement]
        copied_up_to = end
    return "".join(pieces) + text[copied_up_to:]


def original_span(span: tuple[int, int], edits: Sequence[TextEdit]) -> tuple[int, int]:
    """Where a place in the edited text was. An end that lies in a replacement takes in all that it replaced."""
    first, last = span
    for start, end, replacement in edits:
        shift = end - start - len(replacement)
        if first >= start + len(replacement):
            first += shift
        if last > start:
            last = max(last + shift, end)
    return first, last


class Heredoc(Struct, frozen=True):
    body: str
    expands: bool  # False if its delimiter is quoted.


def lift_heredocs(text: str) -> tuple[list[TextEdit], list[Heredoc]]:
    """The edits that put a numbered marker in place of each heredoc, and their bodies."""
    if "<<" not in text:
        return [], []
    edits: list[TextEdit] = []
    heredocs: list[Heredoc] = []
    openers: list[re.Match[str]] = []  # Those of the current line, whose bodies start on the next.
    nesting: list[str] = []
    position = 0
    while token := _next_token(text, position, nesting):
        position = token.end()
        is_opener = token.lastgroup == "word" and nesting[-1:] != ["(("]  # In arithmetic, `<<` is a shift.
        if is_opener:
            number = len(heredocs) + len(openers)
            edits.append((token.start(), token.end(), f"< {MARKER}{number} "))
            openers.append(token)
        elif token[0] == "\n" and openers:
            for opener in openers:
                heredoc, position = _read_heredoc(text, position, opener)
                heredocs.append(heredoc)
            edits.append((token.end(), position, ""))
            openers = []
        else:
            _update_nesting(nesting, token[0])
    for _ in openers:  # The text ends before their bodies.
        heredocs.append(Heredoc("", expands=False))
    return edits, heredocs


def _next_token(text: str, position: int, nesting: list[str]) -> re.Match[str] | None:
    if nesting and nesting[-1] == '"':
        return _TOKEN_IN_DOUBLE_QUOTES.search(text, position)
    return _TOKEN_IN_CODE.search(text, position)


def _update_nesting(nesting: list[str], token: str) -> None:
    closes_quotes = token == '"' and nesting[-1:] == ['"']
    if token == ")" or closes_quotes:
        if nesting:
            nesting.pop()
    elif token in ('"', "(", "$("):
        nesting.append(token)
    elif token in ("((", "$(("):
        nesting += ["(", "(("]  # It takes two `)` to close.


def _read_heredoc(text: str, start: int, opener: re.Match[str]) -> tuple[Heredoc, int]:
    """The heredoc whose body starts here, and where the text goes on after it."""
    delimiter = re.sub(r"""['"\\]""", "", opener["word"])
    strips_tabs = bool(opener["dash"])
    indent = r"\t*+" if strips_tabs else ""
    # The delimiter is alone on its line, or comes just before the `)` of a substitution.
    closing_line = re.compile(rf"^{indent}{re.escape(delimiter)}(?:\r?\n|\Z|(?=\)))", re.MULTILINE)
    body_end = end = len(text)
    if closer := closing_line.search(text, start):
        body_end, end = closer.span()
    body = text[start:body_end]
    if strips_tabs:
        body = re.sub(r"(?m)^\t+", "", body)
    return Heredoc(body, expands=delimiter == opener["word"]), end
