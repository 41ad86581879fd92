"""Expressions as tokens, which look much the same in every language.

A string is one token: a double quote, then its content. Numbers, `true`, `false` and `null` have one spelling each.
"""

from collections.abc import Container, Iterable, Iterator
from itertools import pairwise

Tokens = tuple[str, ...]

CLOSERS = {"(": ")", "[": "]", "{": "}"}
_CONSTANTS = ("true", "false", "null")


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


def outermost(tokens: Tokens) -> Iterator[tuple[int, str]]:
    """The tokens that no bracket encloses, with their places."""
    depth = 0
    for index, token in enumerate(tokens):
        depth -= token in (")", "]", "}")
        if depth <= 0:
            yield index, token
        depth += token in CLOSERS


def split(tokens: Tokens, separators: Container[str] = (",",)) -> list[Tokens]:
    cuts = [-1, *(index for index, token in outermost(tokens) if token in separators), len(tokens)]
    return [part for start, end in pairwise(cuts) if (part := unwrapped(tokens[start + 1 : end]))]


def unwrapped(tokens: Tokens) -> Tokens:
    """Without the parentheses around it all, if any."""
    return tokens[1:-1] if tokens[:1] == ("(",) and len(list(outermost(tokens))) == 2 else tokens


def chain(tokens: Tokens) -> list[tuple[str, list[Tokens] | None]]:
    """`a.b(x, y).c` as its names, each with its arguments if it is called."""
    links: list[tuple[str, list[Tokens] | None]] = []
    opened = 0
    for index, token in outermost(tokens):
        if is_name(token) or (index and tokens[index - 1] == "."):
            links.append((token, None))
        elif token == "(":
            opened = index
        elif token == ")" and links:
            links[-1] = (links[-1][0], split(tokens[opened + 1 : index]))
    return links


def called(tokens: Tokens) -> set[str]:
    return {name for name, following in pairwise(tokens) if following == "(" and is_name(name)}


def holds(tokens: Tokens, part: Tokens) -> bool:
    return "\0".join(("", *part, "")) in "\0".join(("", *tokens, ""))


def shown(tokens: Tokens) -> str:
    """Roughly as it was written, on one short line."""
    text = ""
    for token in tokens[:40]:
        is_tight = token in (".", ",", ":", "::", "(", "[", ")", "]", "}") or text.endswith((".", "::", *CLOSERS))
        text += ("" if is_tight else " ") + (repr(token[1:]) if token[0] == '"' else token)
    return text.strip() if len(text) < 70 else f"{text.strip()[:66]}..."
