"""Tells what a text means apart from its comments, docstrings and layout."""

import re
from functools import lru_cache

import tree_sitter
from msgspec import Struct

from .grammars import LARGEST_SOURCE, language_of, normalized, raw_tree
from .syntax import ROLE_OF, is_comment_or_docstring, text_of
from .tokens import CLOSERS

# A directive is a comment that a compiler or a test runner acts on.
_DIRECTIVE = (
    rb"\A(?:#!|//go:|// ?\+build|// (?:Unordered o|O)utput:|/// <reference)"  # It starts like one of these,
    rb"|>>> |```|@(?:jest|vitest)-environment"  # or it holds a doctest or names a test environment.
)
_DIRECTIVE_ANYWHERE = _DIRECTIVE.replace(rb"\A", b"")


class _Part(Struct, frozen=True, gc=False):
    """A node, a directive, or the indentation of a statement."""

    depth: int  # For indentation, the column.
    type: str  # The node's type, or `directive` or `indent`.
    text: str = ""  # Empty for a node that has children.


@lru_cache(maxsize=2048)  # Each later claim of a session asks about the same edits.
def only_comments_changed(path: str, before: str, after: str) -> bool:
    """Whether two texts, whole or pieces, differ only in comments, docstrings and layout. False if it is not known."""
    language = language_of(path)
    if language is None or max(len(before), len(after)) > LARGEST_SOURCE:
        return before == after
    return _meaningful_parts(language, before) == _meaningful_parts(language, after)


def directives_in(language: str, text: str) -> list[str]:
    if not re.search(_DIRECTIVE_ANYWHERE, text.encode(errors="replace")):
        return []
    return [part.text for part in _meaningful_parts(language, text) if part.type == "directive"]


def _meaningful_parts(language: str, text: str) -> list[_Part]:
    """Each node comes with its depth, so indentation and line breaks count only where they change the tree."""
    root = raw_tree(language, normalized(text))
    parts: list[_Part] = []
    waiting = [(child, 0) for child in reversed(root.children)]
    while waiting:
        raw, depth = waiting.pop()
        node_type = raw.type
        if is_comment_or_docstring(raw):
            if re.search(_DIRECTIVE, raw.text or b"") or _ends_in_output_directive(parts):
                parts.append(_Part(0, "directive", text_of(raw)))
            continue
        # The tree of a piece, or of text with errors, does not show how far a statement is indented.
        is_indent_hidden = depth == 0 or (root.has_error and node_type.endswith("statement"))
        if language == "python" and is_indent_hidden:
            parts.append(_Part(raw.start_point[1], "indent"))
        if node_type in CLOSERS and _ends_in_optional_comma(parts, raw):
            parts.pop()
        if raw.child_count and ROLE_OF.get(node_type) != "string":
            parts.append(_Part(depth, node_type))
            waiting += [(child, depth + 1) for child in reversed(raw.children)]
            continue
        own_text = text_of(raw)
        if own_text.strip():
            parts.append(_Part(depth, node_type, own_text))
    return parts


def _ends_in_output_directive(parts: list[_Part]) -> bool:
    """In a Go example, the comment after `// Output:` is what the example must print."""
    return bool(parts) and parts[-1].type == "directive" and "utput:" in parts[-1].text


def _ends_in_optional_comma(parts: list[_Part], closer: tree_sitter.Node) -> bool:
    """`f(a,)` means `f(a)`, but `x[a,]` does not mean `x[a]`."""
    if not parts or parts[-1].type != ",":
        return False
    return closer.parent is not None and closer.parent.type != "subscript"
