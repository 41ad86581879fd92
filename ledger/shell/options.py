"""Splits a program's arguments into options and operands."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Literal


@cache
def names(spaced: str) -> frozenset[str]:
    """A table's row of words, as a set."""
    return frozenset(spaced.split())


def is_mode_on(mode: Literal["errexit", "pipefail"], arguments: Sequence[str], was_on: bool) -> bool:
    """After `set`, or a shell itself, is given these arguments."""
    for word, following in pairwise([*arguments, ""]):
        names_it = (word.endswith("o") and following == mode) or (mode == "errexit" and "e" in word)
        if names_it and word.startswith(("-", "+")) and word[1:].isalpha():
            was_on = word[0] == "-"
    return was_on


class Options:
    """`valued` lists the options that take a value. With `stop`, the first operand ends the options."""

    def __init__(self, arguments: Sequence[str], valued: str = "", *, stop: bool = False) -> None:
        self.given: dict[str, list[str]] = {}
        self.operands: list[str] = []
        takes_value = names(valued)
        rest = iter(arguments)
        for word in rest:
            if word[:1] != "-" or word == "-":
                self.operands.append(word)
                if stop:
                    self.operands += rest
            elif word == "--":
                self.operands += rest
            elif word in takes_value:
                self._add(word, next(rest, ""))
            elif word.startswith("--"):
                name, _, value = word.partition("=")
                self._add(name, value)
            else:
                for index, letter in enumerate(word[1:], start=2):
                    if f"-{letter}" in takes_value:
                        self._add(f"-{letter}", word[index:] or next(rest, ""))
                        break
                    self._add(f"-{letter}", "")

    def _add(self, name: str, value: str) -> None:
        self.given.setdefault(name, []).append(value)

    def has(self, spaced: str) -> bool:
        return not names(spaced).isdisjoint(self.given)

    def values(self, spaced: str) -> list[str]:
        if not self.has(spaced):
            return []
        return [value for name in spaced.split() for value in self.given.get(name, ())]

    def value(self, spaced: str) -> str | None:
        return self.values(spaced)[0] if self.has(spaced) else None
