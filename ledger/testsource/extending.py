"""Whether a change to a test file only adds tests, so that its old tests do just what they did."""

import re

from .kinds import is_named_as_test, kind_of
from .suites import Suite, Unit, declaration_of, value_of
from .syntax import Node
from .tokens import Tokens, literals, names

# A runner calls these by their names alone.
_HOOK = re.compile(r"(?i)(?:async)?(?:set_?up|tear_?down).*|pytest_\w+|load_tests|TestMain|init|__\w+__")
_FOR_EVERY_TEST = {"autouse", "Before", "BeforeEach", "BeforeAll", "After", "AfterEach", "AfterAll"}
_KEYWORDS = {"import", "from", "as", "use", "static", "type"}


def only_gained_tests(old: Suite, new: Suite) -> bool:
    if not (new.language and new.text and is_named_as_test(new.path)):
        return False
    if not old.text:
        return not _acts_on_other_files(new)
    now = {(unit.name, unit.head, unit.node.tokens) for unit in (*new.tests, *new.helpers)}
    before = {(unit.name, unit.head, unit.node.tokens) for unit in (*old.tests, *old.helpers)}
    if not before <= now or old.rest.head != new.rest.head or old.directives != new.directives:
        return False
    added = [unit for unit in new.helpers if (unit.name, unit.head, unit.node.tokens) not in before]
    if any(reaches_old_tests(helper, old) for helper in added):
        return False
    used = names(old.root.tokens) | {"__test__"}
    return _bindings(old, used) == _bindings(new, used) and _effects(old) == _effects(new)


def reaches_old_tests(helper: Unit, old: Suite) -> bool:
    """Whether a new function could act on the tests that were there before it."""
    group = (helper.name or "").rpartition(old.separator)[0]
    if group and not any((test.name or "").startswith(group + old.separator) for test in old.tests):
        return False
    is_automatic = _HOOK.fullmatch(helper.short_name) or _FOR_EVERY_TEST.intersection(helper.head)
    overrides_a_fixture = kind_of(old.path) == "setup" and "fixture" in helper.head
    return bool(is_automatic) or overrides_a_fixture or helper.short_name in old.root.tokens


def _acts_on_other_files(suite: Suite) -> bool:
    """Python's test files share a process, and Go's a package."""
    if suite.language == "go":
        return any(helper.name in ("TestMain", "init") for helper in suite.helpers)
    is_for_the_session = any({"autouse", '"session'} <= set(helper.head) for helper in suite.helpers)
    targets = [assigned[0] for assigned in map(value_of, suite.rest.having("assign")) if assigned]
    patches_a_module = any("." in target for target in targets)
    return suite.language == "python" and (is_for_the_session or patches_a_module or bool(suite.rest.replaced))


def _bindings(suite: Suite, used: set[str]) -> set[tuple[str, Tokens]]:
    """Where each of these names comes from: an import, or an assignment outside any function."""
    found = set()
    for node in suite.rest.having("import"):
        source = _source_of(node.tokens)
        found |= {(name, source) for name in (names(node.tokens) & used) - set(source) - _KEYWORDS}
        if "*" in node.tokens:
            found.add(("*", source))
    for assigned in map(value_of, suite.rest.having("assign")):
        if assigned:
            target, value = assigned
            found |= {(name, value.tokens) for name in names(target) & used}
    return found


def _source_of(statement: Tokens) -> Tokens:
    if statement[:1] == ("from",) and "import" in statement:
        return statement[: statement.index("import")]
    return literals(statement) or statement[:3]


def _effects(suite: Suite) -> list[Tokens]:
    """What the file does as it loads, apart from defining names and tests."""
    found = []
    for node in suite.rest.having("call", "assign", "if", "group"):
        if node.role == "group":
            bases = node.child("superclasses")
            if bases and bases.tokens[-2:] != ("TestCase", ")"):
                found.append((node.name, *bases.tokens))
        elif node.role == "if":
            found.append((node.child("condition") or node).tokens)
        elif node.role == "assign":
            assigned = value_of(node)
            if assigned and {".", "["} & set(assigned[0]):
                found.append(node.tokens)
        elif not _only_defines(node):
            found.append(node.tokens)
    return found


def _only_defines(call: Node) -> bool:
    return declaration_of(call) is not None or any(call.ancestors("assign", "import"))
