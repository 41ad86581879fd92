"""Expressions as tokens, which look much the same in every language.

A string is one token: a double quote, then its content. Numbers, `true`, `false` and `null` have one spelling each.
So Python's `f('a', None)` is the tokens `f`, `(`, `"a`, `,`, `null` and `)`.
"""

from collections.abc import Container, Iterable, Iterator
from itertools import chain, pairwise

from msgspec import Struct

Tokens = tuple[str, ...]

CLOSER_OF = {"(": ")", "[": "]", "{": "}"}
CLOSERS = frozenset(CLOSER_OF.values())
_CONSTANTS = ("true", "false", "null")
_NO_SPACE_BEFORE = (".", ",", ":", "::", "(", "[", ")", "]", "}")
_NO_SPACE_AFTER = (".", "::", "(", "[", "{")
_MOST_SHOWN = 40


class Link(Struct, frozen=True):
    """One name in a chain such as `a.b(x, y).c`."""

    name: str
    arguments: list[Tokens] | None = None  # None if it is not called.


def is_string(token: str) -> bool:
    return token[0] == '"'


def is_number(token: str) -> bool:
    return token.removeprefix("-")[:1].isdigit()


def is_literal(token: str) -> bool:
    return token[0] == '"' or is_number(token) or token in _CONSTANTS


def is_name(token: str) -> bool:
    return (token[0].isalpha() or token[0] in "_$") and token not in _CONSTANTS


def literals(tokens: Iterable[str]) -> Tokens:
    return tuple(filter(is_literal, tokens))


def names(tokens: Iterable[str]) -> set[str]:
    return set(filter(is_name, tokens))


def joined(parts: Iterable[Tokens]) -> Tokens:
    return tuple(chain.from_iterable(parts))


def outermost(tokens: Tokens) -> Iterator[tuple[int, str]]:
    """The tokens that no bracket encloses, each with its index."""
    depth = 0
    for index, token in enumerate(tokens):
        if token in CLOSERS:
            depth -= 1
        if depth <= 0:
            yield index, token
        if token in CLOSER_OF:
            depth += 1


def split(tokens: Tokens, separators: Container[str] = (",",)) -> list[Tokens]:
    """The parts between the separators that no bracket encloses. Empty parts are left out."""
    cuts = [index for index, token in outermost(tokens) if token in separators]
    parts = []
    start = 0
    for end in (*cuts, len(tokens)):
        part = unwrapped(tokens[start:end])
        if part:
            parts.append(part)
        start = end + 1
    return parts


def unwrapped(tokens: Tokens) -> Tokens:
    """`(a + b)` becomes `a + b`, while `(a) + (b)` stays as it is."""
    if tokens[:1] == ("(",) and len(list(outermost(tokens))) == 2:
        return tokens[1:-1]
    return tokens


def links_of(tokens: Tokens) -> list[Link]:
    """`a.b(x, y).c` as its names, each with its arguments if it is called."""
    links: list[Link] = []
    opened_at = 0
    for index, token in outermost(tokens):
        follows_a_dot = index > 0 and tokens[index - 1] == "."
        if follows_a_dot or is_name(token):
            links.append(Link(token))
        elif token == "(":
            opened_at = index
        elif token == ")" and links:
            arguments = split(tokens[opened_at + 1 : index])
            links[-1] = Link(links[-1].name, arguments)
    return links


def called(tokens: Tokens) -> set[str]:
    """The names of the functions that are called."""
    return {name for name, following in pairwise(tokens) if following == "(" and is_name(name)}


def contains(tokens: Tokens, part: Tokens) -> bool:
    """Whether the tokens of `part` occur one after another. Searching text is quicker than comparing slices."""
    return "\0".join(("", *part, "")) in "\0".join(("", *tokens, ""))


def shown(tokens: Tokens) -> str:
    """Roughly as it was written, on one short line."""
    text = ""
    for token in tokens[:_MOST_SHOWN]:
        if token not in _NO_SPACE_BEFORE and not text.endswith(_NO_SPACE_AFTER):
            text += " "
        if is_string(token):
            text += repr(token[1:])
        else:
            text += token
    if len(text) < 70:
        return text.strip()
    return f"{text.strip()[:66]}..."
