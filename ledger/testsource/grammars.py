"""Runs tree-sitter on a whole file, or on a piece of one that is not valid code by itself."""

import re
import textwrap
from functools import cache
from importlib import import_module

import tree_sitter

from .tokens import CLOSER_OF, CLOSERS

LARGEST_SOURCE = 1_000_000  # Characters. Larger files are generated.

_LANGUAGE_OF_SUFFIX = {
    **dict.fromkeys(("py", "pyi"), "python"),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), "javascript"),
    **dict.fromkeys(("ts", "mts", "cts"), "typescript"),
    **dict.fromkeys(("kt", "kts"), "kotlin"),
    "tsx": "tsx",
    "go": "go",
    "rs": "rust",
    "java": "java",
}
# A string in triple quotes, double quotes, single quotes or backticks.
_STRING = r'''"""(?s:.*?)"""|"(?>(?:[^"\\\n]|\\.)*)"|'(?>(?:[^'\\\n]|\\.)*)'|`[^`]*+`'''
_BRACKET = r"[()\[\]{}]"
# The start of a definition at the very end of a text: `def test_a(x)` or `func TestA`.
_UNFINISHED_DEF = r"^ *(?:async )?def [^:]*\Z"
_UNFINISHED_FUNC = r"^func \w+\Z"


def language_of(path: str) -> str | None:
    return _LANGUAGE_OF_SUFFIX.get(path.rpartition(".")[2])


def normalized(text: str) -> str:
    """Without a byte order mark, and with Unix line endings."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def raw_tree(language: str, text: str) -> tree_sitter.Node:
    return tree_of_bytes(language, text.encode(errors="replace"))


def tree_of_bytes(language: str, data: bytes) -> tree_sitter.Node:
    return tree_sitter.Parser(_grammar(language)).parse(data).root_node


@cache
def _grammar(language: str) -> tree_sitter.Language:
    if language in ("typescript", "tsx"):  # One package holds both.
        load = getattr(import_module("tree_sitter_typescript"), f"language_{language}")
    else:
        load = import_module(f"tree_sitter_{language}").language
    return tree_sitter.Language(load())


def raw_tree_of_piece(language: str, text: str) -> tree_sitter.Node:
    """The piece read as statements or, failing that, as the entries of a list or a mapping."""
    text = _with_balanced_brackets(language, textwrap.dedent(text))
    text = _with_finished_definition(language, text)
    as_statements = raw_tree(language, f"{text}\n")
    if not as_statements.has_error and not text.rstrip().endswith(","):
        return as_statements

    entries = text.rstrip(", \t\n") + ",\n"
    if language == "go":
        tables = ["_ = T{" + entries + "}\n"]
    else:
        tables = ["_ = [" + entries + "]\n", "_ = {" + entries + "}\n"]
    for table in tables:
        as_table = raw_tree(language, table)
        if not as_table.has_error:
            return as_table
    return as_statements


def _with_balanced_brackets(language: str, text: str) -> str:
    """Drops the brackets that close something from before the piece, and closes those that it leaves open."""
    comment = "#" if language == "python" else "//"
    awaited: list[str] = []

    def balance(found: re.Match[str]) -> str:
        token = found[0]
        if token in CLOSER_OF:
            awaited.append(CLOSER_OF[token])
        elif token in CLOSERS:
            return awaited.pop() if awaited else " "
        return token

    # Strings and comments are matched only so that the brackets in them are passed over.
    text = re.sub(f"{_STRING}|{comment}.*|{_BRACKET}", balance, text)
    last_line = text.rpartition("\n")[2]
    if comment in last_line:
        text += "\n"
    return text + "".join(reversed(awaited))


def _with_finished_definition(language: str, text: str) -> str:
    """An edit often ends in the middle of the line that starts the next function."""
    ending = text[-500:]
    if language == "python" and re.search(_UNFINISHED_DEF, ending, re.MULTILINE):
        text = text.rstrip()
        if not text.endswith(")"):
            text += "()"
        return text + ":"
    if language == "go" and re.search(_UNFINISHED_FUNC, ending.rstrip(), re.MULTILINE):
        return text.rstrip() + "() {}"
    return text
