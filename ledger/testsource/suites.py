"""The tests in a file, and what each of them checks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from .assertions import EXPECTED_NAME, Demand, demands_of, is_failure
from .kinds import kind_of
from .syntax import Node, directives_in, language_of, parse
from .tokens import Tokens, called, chain, is_name, literals, names, split

_TEST_CALL = re.compile(r"[xf]?(?:it|test|specify)")
_GROUP_CALL = re.compile(r"[xf]?(?:describe|context|suite)")
_MODIFIERS = {"skip", "only", "todo", "each", "for", "concurrent", "serial", "failing", "fails", "skipIf", "runIf"}
_TEST_NAME = {"python": r"test", "go": r"(?!TestMain$)(?:Test|Fuzz|Example)(?![a-z])"}
_TEST_MARKERS = {"test", "rstest", "test_case", "Test", "ParameterizedTest", "RepeatedTest", "TestFactory"}
_SKIP_MARKER = re.compile(
    r"skip(?:[iI]f|Unless)?|xfail|expectedFailure|todo|failing|fails|runIf|x(?:it|test|describe|context)|ignore"
    r"|Ignore|Disabled\w*|Enabled\w+"
)
_SKIP_CALL = re.compile(
    r"(?:pytest\.(?:skip|xfail|importorskip)|\w+\.skipTest|(?:unittest\.)?SkipTest|(?:t|b|tb)\.Skip(?:f|Now)?"
    r"|(?:this|t|ctx|context)\.(?:skip|todo)|(?:Assum\w+\.)?assume(?:True|False))\("
)
_EXIT = re.compile(r"(?:os\._exit|sys\.exit|(?:std::)?process(?:\.|::)exit|os\.Exit|System\.exit)\(0?\)")
_MOCKS = re.compile(r"patch|setattr|stub|mock|doMock|mock(?:Return|Resolved|Impl)\w+")
_FALSE = ([("false",)], [("0",)], [("null",)])
_LONGEST_VALUE = 300  # Tokens.


class Assertion(Struct, frozen=True):
    written: Demand
    meant: Demand  # With the values of its variables put in.
    line: int
    unable_to_fail: str | None  # `unreachable` or `swallowed`.


def value_of(assignment: Node) -> tuple[Tokens, Node] | None:
    """What is assigned to, and the value."""
    value = assignment.child("right", "value") or (assignment.children[-1] if assignment.children[1:] else None)
    target = assignment.child("left", "name", "pattern", "key") or (assignment.children[0] if value else None)
    return (target.tokens, value) if target and value and target is not value else None


def exits_with_success(call: Node) -> bool:
    return call.end - call.start < 12 and _EXIT.fullmatch("".join(call.tokens)) is not None


def _markers(node: Node) -> Tokens:
    """The decorators, annotations or attributes of a definition."""
    found = [each for child in node.children if child.type == "modifiers" for each in child.walk("marker")]
    return sum((marker.tokens for marker in [*found, *_markers_before(node)]), ())


def _markers_before(node: Node) -> Iterator[Node]:
    while node.previous and node.previous.role == "marker":
        yield (node := node.previous)


def declaration_of(call: Node) -> tuple[str, str, Tokens] | None:
    """For a call such as `it.skip("adds", ...)`: `test` or `group`, its title, and its words apart from its body."""
    callee, arguments = call.child("function"), call.child("arguments")
    if not callee or not arguments or not arguments.children or not callee.tokens:
        return None
    path = callee.tokens[2:] if callee.tokens[:3] in (("t", ".", "test"), ("tap", ".", "test")) else callee.tokens
    first = path[0]
    kind = "test" if _TEST_CALL.fullmatch(first) else "group" if _GROUP_CALL.fullmatch(first) else None
    words = [name for name, _ in chain(path)[1:]] if kind else []
    is_inner = call.parent is not None and call.parent.role == "call"  # As `it.each(rows)` is.
    if not kind or is_inner or not set(words) <= {*_MODIFIERS, "describe"}:
        return None
    title = arguments.children[0]
    if title.role != "string" and arguments.children[-1].role != "lambda":
        return None
    options = [pair.tokens for each in arguments.children if each.type == "object" for pair in each.children]
    head = (first, *words, *(option[0] for option in options if option and option[-1] != "false"))
    return "group" if "describe" in words else kind, "".join(title.tokens).removeprefix('"'), head


class Unit:
    """A test, a helper function, or all that a file holds outside those."""

    def __init__(self, suite: Suite, node: Node, name: str | None, head: Tokens = (), is_test: bool = False) -> None:
        self.suite, self.node, self.name, self.is_test = suite, node, name, is_test
        self.head = head  # Its markers, and those of the groups around it.
        self.nodes: list[Node] = []
        self.id = f"{suite.path}::{name}" if is_test else None
        self.short_name = (name or "").rpartition(suite.separator)[2]

    @property
    def lines(self) -> tuple[int, int]:
        """Its first and last line, with its decorators."""
        first = min(node.line for node in (self.node, *_markers_before(self.node)))
        return first, self.node.last_line

    def having(self, *roles: str) -> Iterator[Node]:
        return (node for node in self.nodes if node.role in roles)

    @cached_property
    def body(self) -> Tokens:
        if self.name is None:
            tokens = list(self.node.tokens)
            for unit in sorted([*self.suite.tests, *self.suite.helpers], key=lambda unit: -unit.node.start):
                del tokens[unit.node.start : unit.node.end]
            return tuple(tokens)
        function = next(self.node.walk("function", "lambda"), None)
        return (function.child("body") or function.children[-1]).tokens if function and function.children else ()

    @cached_property
    def values(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for target, value in filter(None, map(value_of, self.having("assign"))):
            for name in [part[0] for part in split(target) if len(part) == 1]:
                found.setdefault(name, []).append(value)
        return found

    @cached_property
    def _growing(self) -> set[str]:
        """The variables that are added to, so that what they were assigned is not their value."""
        return set(re.findall(r"(\w++) (?:\+=|\+\+|\. (?:append|extend|push|add|update) )", " ".join(self.node.tokens)))

    def _value(self, name: str, before: int) -> Node | None:
        earlier = [value for value in self.values.get(name, ()) if value.end <= before]
        return next(reversed(earlier or self.suite.rest.values.get(name, [])), None)

    def _resolved(self, tokens: Tokens, before: int, steps: int = 2) -> Tokens:
        result: list[str] = []
        for previous, token, following in zip(("", *tokens), tokens, (*tokens[1:], ""), strict=False):
            is_variable = steps and previous != "." and following not in ("(", "=", ":") and len(result) < 1000
            value = self._value(token, before) if is_variable else None
            is_plain = value and token not in self._growing and _is_plain(value)
            result += self._resolved(value.tokens, value.start, steps - 1) if value and is_plain else [token]
        return tuple(result)

    @cached_property
    def assertions(self) -> list[Assertion]:
        found, covered = [], 0
        for node in self.having("assert", "if", "call", "member"):
            for demand in demands_of(node) if node.start >= covered else ():
                covered = covered if node.role == "if" else node.end
                at = (node.child("condition") or node).start
                subject, expected = self._resolved(demand.subject, at), self._resolved(demand.expected, at)
                meant = replace(demand, subject=subject, expected=expected)
                found.append(Assertion(demand, meant, node.line, self._obstacle(node)))
        if self.name is None and not self.suite.whole and not found and not self.rows:
            # An edit may show an expected value, but not its use.
            for target, value in filter(None, map(value_of, self.having("assign", "pair"))):
                if len(target) == 1 and EXPECTED_NAME.match(target[0]):
                    demand = Demand(target, "stated", value.tokens)
                    found.append(Assertion(demand, demand, value.line, None))
        return found

    @cached_property
    def _stops(self) -> list[Node]:
        """The statements after which the rest of a block may not run, or not fail."""
        return [node for node in self.nodes if _leaves(node) or node.type == "defer_statement"]

    def _obstacle(self, node: Node) -> str | None:
        inner = node
        for outer in node.ancestors():
            if inner is self.node:
                break
            earlier = [each for each in self._stops if each.parent is outer] if outer.role == "block" else []
            if self.name is None and outer.parent is None and not self.suite.whole:
                earlier = [each for each in outer.children[1:] if each.tokens == ("return",)]
            earlier = [each for each in earlier if each.end <= inner.start]
            condition = outer.child("condition") if inner.field in ("consequence", "body") else None
            is_never = condition and split(condition.tokens, ("and", "&&", "(", ")"))[:1] in _FALSE
            if is_never or any(map(_leaves, earlier)):
                return "unreachable"
            deferred = (each for each in earlier if each.type == "defer_statement" and "recover" in called(each.tokens))
            if _swallows(outer, inner) or not all(map(_objects, deferred)):
                return "swallowed"
            inner = outer
        return None

    @cached_property
    def skips(self) -> list[str]:
        """Each thing that can keep it from running, or from counting when it fails."""
        head = self.head[: self.head.index("marks")] if "marks" in self.head else self.head
        found = [word for word in head if _SKIP_MARKER.fullmatch(word)]
        found += ["a condition that is always true" for word in found if f"{word}(true" in "".join(head)]
        found += ["cfg" for word in self.head if word == "cfg"][1:]  # The first is `#[cfg(test)]`.
        for call in self.having("call"):
            if skip := _SKIP_CALL.match("".join(call.tokens[:4])):
                found.append(skip[0][:-1])
            elif exits_with_success(call) and not any(call.ancestors("if")):
                found.append("an exit with code 0")
        found += ["`__test__ = False`" for value in self.values.get("__test__", ()) if value.tokens == ("false",)]
        for branch in self.having("if") if self.is_test else ():
            body = branch.child("consequence")
            returns = body and set(body.tokens) - {"{", "}"} == {"return"}
            if returns and branch.line < min((each.line for each in self.assertions), default=0):
                functions = branch.ancestors("function", "lambda")
                found += ["an early return"] * (sum(map(self.node.encloses, functions)) == 1)
        return found

    @cached_property
    def rows(self) -> list[Node]:
        """The cases that it is run for: parameters, and the entries of tables that it loops over."""
        sources = [*_markers_before(self.node), *self.having("marker")]
        sources = [each for each in sources if {"parametrize", "expand", "CsvSource", "ValueSource"} & set(each.tokens)]
        for node in self.having("loop", "call"):
            callee = node.child("function")
            if node.role == "loop":
                sources += [each for each in node.children if each.field != "body" and each.role != "block"]
            elif callee and (callee.tokens[-1:] == ("forEach",) or callee.tokens[1:4] == (".", "each", "(")):
                sources.append(callee)
        tables = []
        for source in sources:
            values = [value for name in source.tokens if (value := self._value(name, source.start))]
            lists = [each for place in (source, *values) for each in _outer_lists(place)]
            tables += sorted(lists, key=lambda each: each.end - each.start)[-1:]
        if self.name is None and not self.suite.whole:
            lists = list(_outer_lists(self.node))
            tables += [each for each in lists if any(map(EXPECTED_NAME.match, names(each.tokens))) and each.line == 1]
        rows = [row for table in tables for row in table.children if row.type != "keyed_element" or "{" in row.tokens]
        return [row for row in rows if literals(row.tokens) and not {"skip", "xfail"} & set(row.tokens)]

    @cached_property
    def replaced(self) -> set[str]:
        """The names of functions that it puts something else in place of."""
        found = set()
        for call in self.having("call"):
            links = chain(call.tokens) if call.end - call.start < _LONGEST_VALUE else []
            if any(_MOCKS.fullmatch(name) for name, _ in links) and not {"wraps", "side_effect"} & set(call.tokens):
                arguments = next((each for _, each in links if each), [])
                # Without a body, node's `mock.method` only spies.
                if len(arguments) > 2 or "method" not in dict(links):
                    found |= {each[0].rpartition(".")[2].lstrip('"') for each in arguments[:2] if each[0][0] == '"'}
                    found |= {pair.tokens[0] for pair in call.walk("pair") if arguments and "/" in arguments[0][0]}
        for target, value in filter(None, map(value_of, self.having("assign"))):
            if target and next(value.walk("lambda"), value).tokens == value.tokens and any(value.walk("lambda")):
                found.add(target[-1])
        return found

    @cached_property
    def reach(self) -> set[str]:
        """Its tokens, with those of the helpers and constants that it names in its own file."""
        own = {*self.head, *(self.node.tokens if self.name is not None else self.body)}
        for _ in range(2):
            own.update(*(value.tokens for name in names(own) for value in self.suite.rest.values.get(name, ())))
            own.update(*(unit.body for name in own for unit in self.suite.helpers_named.get(name, ())))
        return own

    @cached_property
    def tested(self) -> set[str]:
        """The functions whose results it asserts on."""
        found = set()
        for assertion in self.assertions:
            links = chain(assertion.meant.subject)
            while links and links[0][0] in ("len", "list", "sorted", "round", "str") and links[0][1]:
                links = chain(links[0][1][0])
            found |= {name for name, arguments in links if arguments is not None}
        return found


def _is_plain(value: Node) -> bool:
    is_short = value.end - value.start < _LONGEST_VALUE and "require" not in value.tokens
    return is_short and not any(each.role == "lambda" or each.type == "ERROR" for each in value.walk())


def _outer_lists(node: Node) -> Iterator[Node]:
    if node.role == "list":
        yield node
    elif node.role != "lambda":
        yield from (each for child in node.children for each in _outer_lists(child))


def _leaves(statement: Node) -> bool:
    if statement.type == "expression_statement" and statement.children:
        statement = statement.children[0]
    return statement.role == "return" or statement.type == "continue_statement"


def _objects(handler: Node) -> bool:
    """Whether a handler passes the error on, or has anything to say against it."""
    raises = bool({"raise", "throw", "panic", "reject", "done"} & set(handler.tokens))
    return raises or any(demands_of(each) or (each.role == "call" and is_failure(each)) for each in handler.walk())


def _swallows(outer: Node, inner: Node) -> bool:
    if outer.role == "try" and inner is outer.children[0]:
        return any(each.role == "catch" and not _objects(each) for each in outer.children)
    if outer.role == "with" and inner.field == "body":
        head = outer.children[0].tokens
        return "suppress" in head or ("raises" in head and "AssertionError" in head)
    is_caught = outer.role == "call" and inner.field == "function" and inner.tokens[-1:] == ("catch",)
    return is_caught and not _objects(outer.children[-1])


class Suite:
    """One text of one file. A language that is not known gives no units."""

    def __init__(self, path: str, text: str | None, whole: bool = True) -> None:
        self.path, self.text, self.whole = path, text or "", whole
        self.language = language_of(path) or ""
        self.separator = " > " if self.language in ("javascript", "typescript", "tsx") else "::"
        self.holds_tests = kind_of(path) in ("test", "setup")
        self.root = root = parse(path, self.text, whole)
        self.rest = Unit(self, root, None)
        self.tests: list[Unit] = []
        self.helpers: list[Unit] = []
        self._open_groups: list[tuple[Node, Tokens]] = []
        self._collect(root, self.rest, (), ())
        self.helpers_named: dict[str, list[Unit]] = {}
        for helper in self.helpers:
            self.helpers_named.setdefault(helper.short_name, []).append(helper)
        if self.language == "python":  # A later test of the same name takes the place of an earlier one.
            self.tests = list({unit.name: unit for unit in self.tests}.values())
        marks = [token for value in self.rest.values.get("pytestmark", ()) for token in value.tokens]
        self.rest.head = (*marks, *("ignore" for _ in re.findall(r"(?m)^//(?:go:| \+)build ", self.text)[:1]))
        if not whole:  # The definition that these belong to may lie beyond the edit.
            last = root.children[-1].walk() if root.children else iter(())
            loose = [each for each in last if each.role == "marker" and each.end == root.end]
            self.rest.head += sum((each.tokens for each in loose), ())
            for group, head in self._open_groups:
                self.rest.head += () if any(group.encloses(test.node) for test in self.tests) else head

    @property
    def directives(self) -> list[str]:
        """The comments and docstrings that a compiler or a runner acts on, which are no part of any unit's tokens."""
        return directives_in(self.language, self.text)

    def _collect(self, node: Node, owner: Unit, groups: tuple[str, ...], head: Tokens) -> None:
        declared = (
            declaration_of(node) if node.role == "call" and self.separator == " > " and self.holds_tests else None
        )
        if owner is self.rest and (declared or node.role in ("function", "group")):
            kind, name, own = declared or (node.role, node.name, _markers(node))
            head += own
            if kind == "group":
                groups += (name,)
                if not self.whole:
                    self._open_groups.append((node, own))
            else:
                is_test = kind == "test" or self._is_test(node, name, own, groups)
                owner = Unit(self, node, self.separator.join((*groups, name)), head, is_test)
                (self.tests if is_test else self.helpers).append(owner)
                owner.nodes += [each for marker in _markers_before(node) for each in marker.walk("call")]
        if node.role != "marker" or owner is not self.rest:
            owner.nodes.append(node)
            for child in node.children:
                self._collect(child, owner, groups, head)

    def _is_test(self, node: Node, name: str, markers: Tokens, groups: tuple[str, ...]) -> bool:
        if self.language not in _TEST_NAME:
            bare = {word for before, word in pairwise(markers) if before != "(" and is_name(word)}
            return bool(_TEST_MARKERS & bare)
        owner = next(node.ancestors("group"), None)
        is_collected = owner is None or "Test" in groups[-1] or owner.child("superclasses") is not None
        is_named = re.match(_TEST_NAME[self.language], name) is not None
        return self.holds_tests and is_named and is_collected and "fixture" not in markers
