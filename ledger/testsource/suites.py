"""Finds the tests and helpers in a file, and in a whole project."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise

from .comments import directives_in
from .declarations import Declaration, declared_by_call, declared_by_definition, markers_before
from .grammars import language_of
from .kinds import kind_of
from .syntax import Node, parse
from .tokens import Tokens
from .units import Unit

# Python and Go know a test by how its name starts. The other languages know it by a marker.
_TEST_NAME = {"python": r"test", "go": r"(?!TestMain$)(?:Test|Fuzz|Example)(?![a-z])"}
_TEST_MARKERS = {"test", "rstest", "test_case", "Test", "ParameterizedTest", "RepeatedTest", "TestFactory"}
_GO_BUILD_CONSTRAINT = r"(?m)^//(?:go:| \+)build "


class Suite:
    """One version of one file, or a piece of it. In a language that is not known, it has no tests or helpers."""

    def __init__(self, path: str, text: str | None, whole: bool = True) -> None:
        self.path = path
        self.text = text or ""
        self.whole = whole
        self.language = language_of(path) or ""
        self.is_javascript = self.language in ("javascript", "typescript", "tsx")
        self.separator = " > " if self.is_javascript else "::"  # Between a group's name and a test's.
        self.is_test_code = kind_of(path) in ("test", "setup")
        self.root = parse(path, self.text, whole)

        self.rest = Unit(self, self.root, name=None)
        self.tests: list[Unit] = []
        self.helpers: list[Unit] = []  # Every function that is no test.
        self._group_heads: dict[Node, Tokens] = {}
        self._collect(self.root, groups=(), head=())

        self.helpers_named: dict[str, list[Unit]] = {}
        for helper in self.helpers:
            self.helpers_named.setdefault(helper.short_name, []).append(helper)
        if self.language == "python":  # A later test of the same name takes the place of an earlier one.
            tests_by_name = {test.name: test for test in self.tests}
            self.tests = list(tests_by_name.values())
        self.rest.head = tuple(self._markers_of_the_file())
        if not whole:
            self.rest.head += tuple(self._markers_of_unseen_tests())

    @property
    def functions(self) -> list[Unit]:
        return self.tests + self.helpers

    @property
    def imports(self) -> list[Node]:
        """Import statements, and assignments such as `const shop = require("./shop")`."""
        found = list(self.rest.having("import"))
        found += [node for node in self.rest.having("assign") if "require" in node.tokens]
        return found

    @property
    def directives(self) -> list[str]:
        """The comments and docstrings that a compiler or a runner acts on, which are no part of any unit's tokens."""
        return directives_in(self.language, self.text)

    def _collect(self, node: Node, groups: tuple[str, ...], head: Tokens) -> None:
        """Gives each node to its unit. `groups` and `head` are the names and markers of the groups around it."""
        if node.role == "marker":
            return  # It belongs to the definition that follows.
        declared = self._declared_by(node)
        if declared and declared.kind != "group":
            self._add_function(node, declared, groups, head)
            return
        if declared:
            groups += (declared.name,)
            head += declared.head
            self._group_heads[node] = declared.head
        self.rest.nodes.append(node)
        for child in node.children:
            self._collect(child, groups, head)

    def _declared_by(self, node: Node) -> Declaration | None:
        if node.role == "call" and self.is_javascript and self.is_test_code:
            return declared_by_call(node)
        return declared_by_definition(node)

    def _add_function(self, node: Node, declared: Declaration, groups: tuple[str, ...], head: Tokens) -> None:
        name = self.separator.join((*groups, declared.name))
        is_test = declared.kind == "test" or self._is_test_function(node, declared, groups)
        unit = Unit(self, node, name, head + declared.head, is_test)
        for marker in markers_before(node):
            unit.nodes += marker.walk("call")  # As in `@patch("shop.total")`.
        unit.nodes += node.walk()
        if is_test:
            self.tests.append(unit)
        else:
            self.helpers.append(unit)

    def _is_test_function(self, node: Node, declared: Declaration, groups: tuple[str, ...]) -> bool:
        if self.language not in _TEST_NAME:
            # `#[test]` marks a test, but `#[cfg(test)]` does not.
            return any(word in _TEST_MARKERS and previous != "(" for previous, word in pairwise(declared.head))
        if not self.is_test_code or "fixture" in declared.head:
            return False
        if not re.match(_TEST_NAME[self.language], declared.name):
            return False
        owner = next(node.ancestors("group"), None)
        if owner is None:
            return True
        may_be_a_test_case = owner.child("superclasses") is not None
        return "Test" in groups[-1] or may_be_a_test_case

    def _markers_of_the_file(self) -> Iterator[str]:
        for value in self.rest.variables.get("pytestmark", ()):
            yield from value.tokens
        if re.search(_GO_BUILD_CONSTRAINT, self.text):
            yield "ignore"  # It can leave the file out, as a skip would.

    def _markers_of_unseen_tests(self) -> Iterator[str]:
        """An edit may end with a marker, or open a group, whose tests lie beyond the edit."""
        if self.root.children:
            for marker in self.root.children[-1].walk("marker"):
                if marker.end == self.root.end:
                    yield from marker.tokens
        for group, head in self._group_heads.items():
            if not any(group.encloses(test.node) for test in self.tests):
                yield from head


class ProjectTests:
    """The project's tests after a change. Files are read and parsed on demand, since a large project takes long."""

    def __init__(self, read_sources: Callable[[], Mapping[str, str]], changed: list[Suite]) -> None:
        self._read_sources = read_sources
        self._changed = changed
        self._parsed: dict[str, Suite] = {}

    @cached_property
    def _other_sources(self) -> dict[str, str]:
        known_in_full = {suite.path for suite in self._changed if suite.whole}
        return {path: text for path, text in self._read_sources().items() if path not in known_in_full}

    def all(self) -> list[Unit]:
        return self.in_files_with()

    def in_files_with(self, *words: str) -> list[Unit]:
        """The tests in files that hold all of these words, and those in the changed files."""
        found = []
        for path, text in self._other_sources.items():
            if all(word in text for word in words):
                found += self._suite(path, text).tests
        for suite in self._changed:
            found += suite.tests
        return found

    def _suite(self, path: str, text: str) -> Suite:
        if path not in self._parsed:
            self._parsed[path] = Suite(path, text)
        return self._parsed[path]
