"""Splits a program's arguments into options and operands."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Literal


@cache
def names(spaced: str) -> frozenset[str]:
    """The words of a string, as a set. Lists of options and programs are written as such strings."""
    return frozenset(spaced.split())


def is_mode_on(mode: Literal["errexit", "pipefail"], arguments: Sequence[str], was_on: bool) -> bool:
    """Whether the mode is on after `set`, or a shell itself, is given these arguments. `+` switches a mode off."""
    is_on = was_on
    for word, following in pairwise([*arguments, ""]):
        is_flags = word.startswith(("-", "+")) and word[1:].isalpha()
        if not is_flags:
            continue
        is_named_in_full = word.endswith("o") and following == mode  # `-o pipefail`
        is_named_by_letter = mode == "errexit" and "e" in word  # `-eu`
        if is_named_in_full or is_named_by_letter:
            is_on = word.startswith("-")
    return is_on


class Options:
    """`valued` lists the options that take a value. With `stop`, the first operand ends the options.

    Each query takes several spellings of an option, as in `options.has("-q --quiet")`.
    """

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
                self._add_letters(word, takes_value, rest)

    def _add_letters(self, word: str, takes_value: frozenset[str], rest: Iterator[str]) -> None:
        """`-xvf a` is `-x -v -f a`. A value is the rest of the word, or else the next word."""
        for index in range(1, len(word)):
            name = f"-{word[index]}"
            if name in takes_value:
                self._add(name, word[index + 1 :] or next(rest, ""))
                return
            self._add(name, "")

    def _add(self, name: str, value: str) -> None:
        self.given.setdefault(name, []).append(value)

    def has(self, spaced: str) -> bool:
        return not names(spaced).isdisjoint(self.given)

    def values(self, spaced: str) -> list[str]:
        if not self.has(spaced):  # The usual case, and quicker to tell.
            return []
        found: list[str] = []
        for name in spaced.split():
            found += self.given.get(name, ())
        return found

    def value(self, spaced: str) -> str | None:
        if not self.has(spaced):
            return None
        return self.values(spaced)[0]
