"""Finds the test files that only followed the code: their old tests differ in imports and in renamed names alone."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise

from .extending import may_affect_old_tests
from .matching import SuitePair, UnitPair
from .suites import Suite
from .surroundings import Surroundings
from .tokens import Tokens, is_name, names
from .units import Unit

# A string that holds a dotted name, as in `patch("shop.cart.total")`.
_DOTTED_STRING = re.compile(r'"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+')
# What is left of `const a = require("a"), b = require("b")` once the assignments are taken out.
_LEFT_OF_A_REQUIRE = ("const", "let", "var", ",")


def restated_files(files: list[SuitePair], pairs: list[UnitPair], around: Callable[[], Surroundings]) -> Iterator[str]:
    """The path of each such file, and then the path of the file that its tests are in now."""
    restating = _Restating(files, pairs, around)
    for old, new in files:
        successor = restating.successor_of(old, new)
        if successor:
            yield old.path
            yield successor.path


class _Restating:
    def __init__(self, files: list[SuitePair], pairs: list[UnitPair], around: Callable[[], Surroundings]) -> None:
        self._became = dict(pairs)
        self._around = around
        self._changed_modules: set[str] = set()  # `shop/cart.py` gives `shop` and `cart`.
        for old, _ in files:
            if not old.is_test_code:
                *modules, _suffix = re.split(r"[/.]", old.path)
                self._changed_modules.update(modules)

    def successor_of(self, old: Suite, at_same_path: Suite) -> Suite | None:
        """The file that restates the old one, if there is one."""
        if not (old.is_test_code and old.language and old.text):
            return None
        functions = old.functions
        if not all(function in self._became for function in functions):
            return None
        new = at_same_path
        if functions:
            new = self._became[functions[0]].suite

        added_helpers = set(new.helpers).difference(self._became.values())
        if any(may_affect_old_tests(helper, old) for helper in added_helpers):
            return None
        if not self._says_the_same(old.rest, new.rest):
            return None
        if not all(self._says_the_same(function, self._became[function]) for function in functions):
            return None
        return new

    def _says_the_same(self, old: Unit, new: Unit) -> bool:
        old_words = self._without_modules(_words_of(old))
        new_words = self._without_modules(_words_of(new))
        if len(old_words) != len(new_words):
            return False
        renames: dict[str, str] = {}
        for was, now in zip(old_words, new_words, strict=True):
            if was == now:
                continue
            if not is_name(was) or not is_name(now):
                return False
            if renames.setdefault(was, now) != now:
                return False  # One old name became two different ones.
        return all(self._is_gone_from_code(name, old_words) for name in renames)

    def _without_modules(self, words: Tokens) -> Tokens:
        """`cart.total` becomes `total` if the module `cart` changed, since the function may have moved."""
        result: list[str] = []
        for previous, word in pairwise(("", *words)):
            if word == "." and result and previous in self._changed_modules:
                result.pop()
            else:
                result.append(word)
        return tuple(result)

    def _is_gone_from_code(self, name: str, old_words: Tokens) -> bool:
        if name in self._around().gone_from_code:
            return True
        is_keyword_argument = (name, "=") in pairwise(old_words)
        return is_keyword_argument and name in self._names_that_functions_lost

    @cached_property
    def _names_that_functions_lost(self) -> set[str]:
        """Among them are the old names of parameters."""
        lost: set[str] = set()
        for old, new in self._became.items():
            if not old.suite.is_test_code:
                lost |= names(old.node.tokens) - names(new.node.tokens)
        return lost


def _words_of(unit: Unit) -> Tokens:
    """Its tokens, with each dotted string taken apart as if it were code."""
    tokens = _top_level_tokens(unit.suite) if unit.is_rest_of_file else unit.head + unit.body
    words = []
    for token in tokens:
        if _DOTTED_STRING.fullmatch(token):
            words += re.split(r"(\.)", token[1:])
        else:
            words.append(token)
    return tuple(words)


def _top_level_tokens(suite: Suite) -> Tokens:
    """The file without its functions, its imports and its `package` line."""
    left_out = suite.imports
    left_out += [node for node in suite.rest.nodes if node.type == "package_clause"]
    left_out += [function.node for function in suite.functions]
    positions_left_out: set[int] = set()
    for node in left_out:
        positions_left_out.update(range(node.start, node.end))
    tokens = []
    for position, token in enumerate(suite.root.tokens):
        if position not in positions_left_out and token not in _LEFT_OF_A_REQUIRE:
            tokens.append(token)
    return tuple(tokens)
