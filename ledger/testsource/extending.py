"""Whether a change to a test file only adds tests, so that its old tests do just what they did."""

import re
from collections.abc import Hashable

from .declarations import declared_by_call
from .kinds import is_named_as_test, kind_of
from .suites import Suite
from .syntax import Node, assignment_of, assignments_in
from .tokens import Tokens, literals, names
from .units import Unit

# A runner calls these by their names alone.
_HOOK = re.compile(r"(?i)(?:async)?(?:set_?up|tear_?down).*|pytest_\w+|load_tests|TestMain|init|__\w+__")
_MARKERS_FOR_EVERY_TEST = {"autouse", "Before", "BeforeEach", "BeforeAll", "After", "AfterEach", "AfterAll"}
_IMPORT_KEYWORDS = {"import", "from", "as", "use", "static", "type"}


def only_gained_tests(old: Suite, new: Suite) -> bool:
    """False for a piece of a file, since what lies around it is not known."""
    if not (new.whole and new.language and new.text and is_named_as_test(new.path)):
        return False
    if not old.text:
        return not _acts_on_other_files(new)

    old_definitions = set(map(_definition_of, old.functions))
    new_definitions = set(map(_definition_of, new.functions))
    if not old_definitions <= new_definitions:
        return False
    if old.rest.head != new.rest.head or old.directives != new.directives:
        return False
    for helper in new.helpers:
        if _definition_of(helper) not in old_definitions and may_affect_old_tests(helper, old):
            return False
    used = names(old.root.tokens) | {"__test__"}
    if _bindings(old, used) != _bindings(new, used):
        return False
    return _effects_of_loading(old) == _effects_of_loading(new)


def _definition_of(function: Unit) -> Hashable:
    return function.name, function.head, function.node.tokens


def may_affect_old_tests(helper: Unit, old: Suite) -> bool:
    """Whether a new function could act on the tests that were there before it."""
    group = (helper.name or "").rpartition(old.separator)[0]
    if group and not _has_tests_in_group(old, group):
        return False
    if _HOOK.fullmatch(helper.short_name) or _MARKERS_FOR_EVERY_TEST.intersection(helper.head):
        return True
    may_override_a_fixture = kind_of(old.path) == "setup" and "fixture" in helper.head
    return may_override_a_fixture or helper.short_name in old.root.tokens


def _has_tests_in_group(suite: Suite, group: str) -> bool:
    prefix = group + suite.separator
    return any(test.name and test.name.startswith(prefix) for test in suite.tests)


def _acts_on_other_files(suite: Suite) -> bool:
    """Python's test files share a process, and Go's a package."""
    if suite.language == "go":
        return any(helper.name in ("TestMain", "init") for helper in suite.helpers)
    if suite.language != "python":
        return False
    for helper in suite.helpers:
        if "autouse" in helper.head and '"session' in helper.head:
            return True
    for assignment in assignments_in(suite.rest.having("assign")):
        if "." in assignment.target:  # As in `shop.RATE = 0`.
            return True
    return bool(suite.rest.mocked_functions)


def _bindings(suite: Suite, used: set[str]) -> set[tuple[str, Tokens]]:
    """Each of the used names, with where it comes from: an import, or an assignment outside any function."""
    found = set()
    for statement in suite.rest.having("import"):
        source = _source_of_import(statement.tokens)
        imported = names(statement.tokens) - set(source) - _IMPORT_KEYWORDS
        for name in imported & used:
            found.add((name, source))
        if "*" in statement.tokens:
            found.add(("*", source))
    for assignment in assignments_in(suite.rest.having("assign")):
        for name in names(assignment.target) & used:
            found.add((name, assignment.value.tokens))
    return found


def _source_of_import(statement: Tokens) -> Tokens:
    """The `from shop` of Python, the `"./shop"` of JavaScript and Go, or else how the statement starts."""
    if statement[:1] == ("from",) and "import" in statement:
        return statement[: statement.index("import")]
    return literals(statement) or statement[:3]


def _effects_of_loading(suite: Suite) -> list[Tokens]:
    """What the file does as it loads, apart from defining names and tests."""
    found = []
    for node in suite.rest.having("call", "assign", "if", "group"):
        if node.role == "group":
            bases = node.child("superclasses")
            if bases and bases.tokens[-2:] != ("TestCase", ")"):
                found.append((node.name, *bases.tokens))
        elif node.role == "if":
            condition = node.child("condition") or node
            found.append(condition.tokens)
        elif not _only_defines(node):
            found.append(node.tokens)
    return found


def _only_defines(node: Node) -> bool:
    """Whether an assignment or a call only defines a name or a test. `x.y = 1` and `x[0] = 1` change an object."""
    if node.role == "assign":
        assignment = assignment_of(node)
        return assignment is None or {".", "["}.isdisjoint(assignment.target)
    return declared_by_call(node) is not None or any(node.ancestors("assign", "import"))
