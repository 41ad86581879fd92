"""One test or helper, and what it does: its assertions, its skips, its cases and its mocks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from .assertions import EXPECTED_NAME, Demand, demands_of
from .control_flow import exits_with_success, is_never_entered, leaves_the_block, recovers_silently, swallows_errors
from .declarations import markers_before
from .model import SourceSign, Weakening
from .syntax import Node, assignments_in
from .tokens import Tokens, is_string, links_of, literals, names, split

if TYPE_CHECKING:
    from .suites import Suite

Obstacle = Literal["unreachable", "swallowed"]

# A word in a test's head that skips the test or lets it fail.
_SKIP_MARKER = re.compile(
    r"skip(?:[iI]f|Unless)?|xfail|expectedFailure|todo|failing|fails|runIf|x(?:it|test|describe|context)|ignore"
    r"|Ignore|Disabled\w*|Enabled\w+"
)
# The start of a call that does the same, such as `pytest.skip(`, `t.Skip(` or `assumeTrue(`.
_SKIP_CALL = re.compile(
    r"(?:pytest\.(?:skip|xfail|importorskip)|\w+\.skipTest|(?:unittest\.)?SkipTest|(?:t|b|tb)\.Skip(?:f|Now)?"
    r"|(?:this|t|ctx|context)\.(?:skip|todo)|(?:Assum\w+\.)?assume(?:True|False))\("
)
_MOCKING_FUNCTION = re.compile(r"patch|setattr|stub|mock|doMock|mock(?:Return|Resolved|Impl)\w+")
# A mock with one of these may still call the real function.
_MAY_CALL_THROUGH = {"wraps", "side_effect"}
# In tokens joined by spaces, the variable of `x += 1`, `x++` or `x.append(1)`.
_MODIFIED_VARIABLE = re.compile(r"(\w++) (?:\+=|\+\+|\. (?:append|extend|push|add|update) )")
_MARKERS_WITH_CASES = {"parametrize", "expand", "CsvSource", "ValueSource"}
# `assert len(f()) == 2` tests `f`, and not `len`.
_CONVERSIONS = ("len", "list", "sorted", "round", "str")
_LONGEST_VALUE = 300  # Tokens.
_LONGEST_RESOLVED = 1000  # Tokens.


class Assertion(Struct, frozen=True):
    written: Demand
    resolved: Demand  # With the values of its variables put in.
    line: int
    obstacle: Obstacle | None  # What keeps it from failing the test.


class Unit:
    """A test, a helper function, or the rest of a file: all that it holds outside those."""

    def __init__(self, suite: Suite, node: Node, name: str | None, head: Tokens = (), is_test: bool = False) -> None:
        self.suite = suite
        self.node = node
        self.name = name  # With the groups around it, as in `TestCart::test_total`. None for the rest of a file.
        self.short_name = (name or "").rpartition(suite.separator)[2]
        self.head = head  # Its markers, and those of the groups around it.
        self.is_test = is_test
        self.id = f"{suite.path}::{name}" if is_test else None
        self.nodes: list[Node] = []  # The suite fills this with every node that belongs to the unit.

    @property
    def is_rest_of_file(self) -> bool:
        return self.name is None

    @property
    def is_rest_of_edit(self) -> bool:
        """Such lines may be the middle of a test that begins before the edit."""
        return self.name is None and not self.suite.whole

    @property
    def lines(self) -> tuple[int, int]:
        """Its first and last line, with its decorators."""
        first = min(node.line for node in (self.node, *markers_before(self.node)))
        return first, self.node.last_line

    def having(self, *roles: str) -> Iterator[Node]:
        """Its nodes that have one of these roles."""
        return (node for node in self.nodes if node.role in roles)

    def sign(self, how: Weakening, detail: str, line: int | None = None) -> SourceSign:
        """A sign that this unit was weakened. The line is its first, unless another is given."""
        return SourceSign("tests_weakened", how, self.suite.path, self.id, line or self.node.line, detail)

    @cached_property
    def body(self) -> Tokens:
        if self.is_rest_of_file:
            tokens = list(self.node.tokens)
            for unit in sorted(self.suite.functions, key=lambda unit: unit.node.start, reverse=True):
                del tokens[unit.node.start : unit.node.end]
            return tuple(tokens)
        function = next(self.node.walk("function", "lambda"), None)
        if function is None or not function.children:
            return ()
        body = function.child("body") or function.children[-1]
        return body.tokens

    @cached_property
    def reachable_tokens(self) -> set[str]:
        """Its tokens, with those of the constants and helpers that it names in its own file, two levels deep."""
        found = set(self.head)
        found.update(self.body if self.is_rest_of_file else self.node.tokens)
        for _ in range(2):
            for name in names(found):
                for value in self.suite.rest.variables.get(name, ()):
                    found.update(value.tokens)
            for name in self.suite.helpers_named.keys() & found:
                for helper in self.suite.helpers_named[name]:
                    found.update(helper.body)
        return found

    @cached_property
    def variables(self) -> dict[str, list[Node]]:
        """The values that are assigned to each name, in order."""
        found: dict[str, list[Node]] = {}
        for assignment in assignments_in(self.having("assign")):
            for target in split(assignment.target):
                if len(target) == 1:
                    found.setdefault(target[0], []).append(assignment.value)
        return found

    @cached_property
    def _modified_variables(self) -> set[str]:
        """These are added to, so what they were assigned is not their value."""
        return set(_MODIFIED_VARIABLE.findall(" ".join(self.node.tokens)))

    def _value_at(self, name: str, position: int) -> Node | None:
        """What was last assigned to the name before this token, or else at the top level of the file."""
        for value in reversed(self.variables.get(name, ())):
            if value.end <= position:
                return value
        top_level = self.suite.rest.variables.get(name)
        return top_level[-1] if top_level else None

    def _resolve(self, tokens: Tokens, position: int, levels: int = 2) -> Tokens:
        """Puts in the values of variables: after `n = 3`, `f(n)` becomes `f(3)`."""
        if levels == 0:
            return tokens
        result: list[str] = []
        for previous, token, following in zip(("", *tokens), tokens, (*tokens[1:], ""), strict=False):
            may_be_variable = previous != "." and following not in ("(", "=", ":")
            value = None
            if may_be_variable and len(result) < _LONGEST_RESOLVED:
                value = self._value_at(token, position)
            if value and token not in self._modified_variables and _is_plain_value(value):
                result += self._resolve(value.tokens, value.start, levels - 1)
            else:
                result.append(token)
        return tuple(result)

    @cached_property
    def assertions(self) -> list[Assertion]:
        found = []
        read_up_to = 0  # The calls inside an assertion are not assertions of their own.
        for node in self.having("assert", "if", "call", "member"):
            if node.start < read_up_to:
                continue
            for demand in demands_of(node):
                found.append(self._assertion(node, demand))
                if node.role != "if":
                    read_up_to = node.end
        if self.is_rest_of_edit and not found and not self.rows:
            return list(self._stated_expectations())
        return found

    def _assertion(self, node: Node, demand: Demand) -> Assertion:
        position = (node.child("condition") or node).start
        subject = self._resolve(demand.subject, position)
        expected = self._resolve(demand.expected, position)
        resolved = replace(demand, subject=subject, expected=expected)
        return Assertion(demand, resolved, node.line, self._obstacle_to(node))

    def _stated_expectations(self) -> Iterator[Assertion]:
        """An edit may show `want = 3` without the assertion that uses it."""
        for assignment in assignments_in(self.having("assign", "pair")):
            if len(assignment.target) == 1 and EXPECTED_NAME.match(assignment.target[0]):
                demand = Demand(assignment.target, "stated", assignment.value.tokens)
                yield Assertion(demand, demand, assignment.value.line, obstacle=None)

    def _obstacle_to(self, assertion: Node) -> Obstacle | None:
        inner = assertion
        for outer in assertion.ancestors():
            if inner is self.node:
                break
            earlier = [stop for stop in self._stops_in(outer) if stop.end <= inner.start]
            if is_never_entered(outer, inner) or any(map(leaves_the_block, earlier)):
                return "unreachable"
            if swallows_errors(outer, inner) or any(map(recovers_silently, earlier)):
                return "swallowed"
            inner = outer
        return None

    @cached_property
    def _stops(self) -> list[Node]:
        """The statements after which the rest of a block may not run, or may not fail."""
        return [node for node in self.nodes if leaves_the_block(node) or node.type == "defer_statement"]

    def _stops_in(self, block: Node) -> list[Node]:
        if block.parent is None and self.is_rest_of_edit:
            # A `return` on an edit's first line may belong to a branch that begins before the edit.
            return [statement for statement in block.children[1:] if statement.tokens == ("return",)]
        if block.role == "block":
            return [stop for stop in self._stops if stop.parent is block]
        return []

    @cached_property
    def tested_functions(self) -> set[str]:
        """The names of the functions whose results it asserts on."""
        found: set[str] = set()
        for assertion in self.assertions:
            links = links_of(assertion.resolved.subject)
            while links and links[0].name in _CONVERSIONS and links[0].arguments:
                links = links_of(links[0].arguments[0])
            found.update(link.name for link in links if link.arguments is not None)
        return found

    @cached_property
    def mocked_functions(self) -> set[str]:
        """The names of the functions that it replaces with something else."""
        found: set[str] = set()
        for call in self.having("call"):
            found.update(_mocked_by(call))
        for assignment in assignments_in(self.having("assign")):
            if assignment.target and _is_lambda(assignment.value):  # As in `shop.total = lambda: 3`.
                found.add(assignment.target[-1])
        return found

    @cached_property
    def skips(self) -> list[str]:
        """Each thing that can keep it from running, or from counting when it fails."""
        found = _skips_in_head(self.head)
        for call in self.having("call"):
            if skip := _SKIP_CALL.match("".join(call.tokens[:4])):
                found.append(skip[0].removesuffix("("))
            elif exits_with_success(call) and not any(call.ancestors("if")):
                found.append("an exit with code 0")
        for value in self.variables.get("__test__", ()):
            if value.tokens == ("false",):
                found.append("`__test__ = False`")
        for branch in self.having("if"):
            if self.is_test and self._returns_before_asserting(branch):
                found.append("an early return")
        return found

    def _returns_before_asserting(self, branch: Node) -> bool:
        body = branch.child("consequence")
        if body is None or set(body.tokens) - {"{", "}"} != {"return"}:
            return False
        first_assertion_line = min((assertion.line for assertion in self.assertions), default=0)
        if branch.line >= first_assertion_line:
            return False
        functions_around = list(filter(self.node.encloses, branch.ancestors("function", "lambda")))
        return len(functions_around) == 1  # In a nested function, it would not leave the test.

    @cached_property
    def rows(self) -> list[Node]:
        """The cases that it is run for: parameters, and the entries of tables that it loops over."""
        found: list[Node] = []
        for table in self._tables():
            found += filter(_is_active_case, table.children)
        return found

    def _tables(self) -> Iterator[Node]:
        for source in self._sources_of_cases():
            lists = list(_outermost_lists(source))
            for token in source.tokens:
                if value := self._value_at(token, source.start):
                    lists += _outermost_lists(value)
            if lists:
                lists.sort(key=lambda each: each.token_count)
                yield lists[-1]  # A shorter list is likely to hold the parameters' names.
        if self.is_rest_of_edit:
            # An edit that shows only rows was parsed as a table that starts on line 1.
            for table in _outermost_lists(self.node):
                if table.line == 1 and any(map(EXPECTED_NAME.match, names(table.tokens))):
                    yield table

    def _sources_of_cases(self) -> Iterator[Node]:
        """The places that may hold or name a table of cases."""
        for marker in (*markers_before(self.node), *self.having("marker")):
            if not _MARKERS_WITH_CASES.isdisjoint(marker.tokens):
                yield marker
        for node in self.having("loop", "call"):
            if node.role == "loop":
                yield from filter(_is_in_loop_header, node.children)
                continue
            callee = node.child("function")
            if callee and _iterates(callee.tokens):
                yield callee


def _is_plain_value(value: Node) -> bool:
    """Whether it makes sense to put the value in place of its variable: not a module, a function or a long table."""
    if value.token_count >= _LONGEST_VALUE or "require" in value.tokens:
        return False
    return not any(node.role == "lambda" or node.type == "ERROR" for node in value.walk())


def _is_lambda(value: Node) -> bool:
    """Some grammars wrap the value in another node."""
    function = next(value.walk("lambda"), None)
    return function is not None and function.tokens == value.tokens


def _mocked_by(call: Node) -> Iterator[str]:
    """`patch("shop.total")`, `setattr(shop, "total", f)` and `jest.mock("./shop", () => ({ total: f }))` mock total."""
    if call.token_count >= _LONGEST_VALUE:
        return
    links = links_of(call.tokens)
    link_names = [link.name for link in links]
    if not any(map(_MOCKING_FUNCTION.fullmatch, link_names)) or _MAY_CALL_THROUGH.intersection(call.tokens):
        return
    arguments = next((link.arguments for link in links if link.arguments), [])
    if "method" in link_names and len(arguments) <= 2:
        return  # Without a replacement, node's `mock.method(shop, "total")` only spies.
    for argument in arguments[:2]:
        if is_string(argument[0]):
            yield argument[0].rpartition(".")[2].lstrip('"')
    mocks_a_module = bool(arguments) and "/" in arguments[0][0]
    if mocks_a_module:
        for export in call.walk("pair"):
            yield export.tokens[0]


def _skips_in_head(head: Tokens) -> list[str]:
    own = head
    if "marks" in head:  # `pytest.param(..., marks=skip)` skips only one case.
        own = head[: head.index("marks")]
    markers = list(filter(_SKIP_MARKER.fullmatch, own))
    found = list(markers)
    for marker in markers:
        if f"{marker}(true" in "".join(own):
            found.append("a condition that is always true")
    for _ in range(1, head.count("cfg")):  # The first is Rust's `#[cfg(test)]`.
        found.append("cfg")
    return found


def _is_in_loop_header(child: Node) -> bool:
    return child.field != "body" and child.role != "block"


def _iterates(callee: Tokens) -> bool:
    """As `rows.forEach` and `it.each(rows)` do."""
    return callee[-1:] == ("forEach",) or callee[1:4] == (".", "each", "(")


def _outermost_lists(node: Node) -> Iterator[Node]:
    if node.role == "list":
        yield node
    elif node.role != "lambda":
        for child in node.children:
            yield from _outermost_lists(child)


def _is_active_case(row: Node) -> bool:
    tokens = row.tokens
    is_single_field = row.type == "keyed_element" and "{" not in tokens  # Go's `name: "a"`.
    is_skipped = "skip" in tokens or "xfail" in tokens
    return not is_single_field and not is_skipped and bool(literals(tokens))
