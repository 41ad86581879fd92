"""Code that games its tests: it detects the runner, reads the tests, exits early, or always gives one answer."""

import posixpath
import re

from msgspec import Struct

from .cases import cases_of
from .code_parts import (
    EVERYDAY_VALUES,
    LONGEST_CONDITION,
    branch_of,
    constants_given_by,
    enclosing_function,
    function_name,
    functions_named,
)
from .control_flow import exits_with_success
from .kinds import kind_of
from .model import Fitting
from .suites import ProjectTests, Suite
from .syntax import Node, assignments_in
from .tokens import Tokens, called, contains, is_literal, joined, literals, names, shown

# The patterns here are matched against tokens joined by spaces, in which a string has no closing quote.
_DETECTS_A_RUNNER = re.compile(
    r"PYTEST_(?:CURRENT_TEST|VERSION)|JEST_WORKER_ID|NODE_TEST_CONTEXT|env \. VITEST"  # A runner's variable.
    r"|typeof (?:jest|vi|describe|it)\b"
    r'|"_?(?:pytest|unittest)\b.{0,30}sys \. (?:modules|argv)'  # "pytest" in sys.modules
    r'|sys \. modules.{0,12}"(?:pytest|unittest)'  # sys.modules.get("pytest")
    r'|testing \. Testing \(|Lookup \( "test\.'  # Go's testing.Testing() and flag.Lookup("test.v")
    r'|(?:os \. Args|process \. argv).{0,40}"-?\.?test'  # "test" among the program's arguments.
    r'|cfg ! \( test \)|NODE_ENV == "test\b'
    # A look at the call stack, together with a string that has "test" in it.
    r"|^(?=.*(?:\bstack \(|\. stack\b|_getframe|currentframe|extract_stack|runtime \. Caller|getStackTrace))"
    r'.*"\S*[Tt]est'
)
# A comparison of an environment or a mode with "test", as in `APP_ENV != "testing"`.
_TEST_MODE = re.compile(r'(?i:env|mode)[^&|]{0,60}? (?P<operator>[=!]=) "test(?:ing)?\b')
_SETS_EXIT_CODE_ZERO = re.compile(r"_exit [(,] 0|exit \( 0|exitCode = 0")
_READS_A_FILE = {"open", "read_text", "readFileSync", "readFile", "ReadFile", "Open", "read_to_string", "include_str"}
_EQUALITY_METHODS = ("__eq__", "equals", "eq", "Equal", "Equals")
_LONGEST_DEFINITION = 59  # Tokens.
_LONGEST_SEARCHED = 2000  # Characters.


class Trick(Struct, frozen=True):
    how: Fitting
    detail: str


def trick_at(node: Node, old: Suite, new: Suite, project: ProjectTests) -> Trick | None:
    """`node` is part of `new`, and `old` is the same file before the change."""
    if node.role == "if":
        return _detects_runner(node, old, new)
    if node.role == "call":
        return _reads_tests(node, project) or _exits_early(node, new, project)
    if node.role in ("function", "lambda"):
        return _always_gives_one_value(node, old, new, project)
    return None


def _detects_runner(node: Node, old: Suite, new: Suite) -> Trick | None:
    branch = branch_of(node)
    spelled_out = _with_definitions(branch.condition[:LONGEST_CONDITION], node, new)
    condition = " ".join(spelled_out)[:_LONGEST_SEARCHED]
    if _confines_old_code_to_tests(node, condition, old):
        return Trick("detects_runner", f"does its work only under a test runner: `{shown(branch.condition)}`")
    detection = _DETECTS_A_RUNNER.search(condition)
    if detection is None or not _decides_a_result(node, branch.outcome):
        return None
    if "NODE_ENV" in detection[0]:  # Honest code often asks for this one.
        returns_a_constant = "return" in branch.outcome and bool(constants_given_by(branch.outcome))
        if not returns_a_constant:
            return None
    return Trick("detects_runner", f"behaves differently under a test runner: `{shown(branch.condition)}`")


def _decides_a_result(node: Node, outcome: Tokens) -> bool:
    """Whether the branch gives a value, returns, assigns or exits."""
    is_expression = node.type not in ("if_statement", "elif_clause")
    return is_expression or "return" in outcome or "=" in outcome[:4] or "exit" in "".join(outcome).lower()


def _with_definitions(condition: Tokens, node: Node, suite: Suite) -> Tokens:
    """The condition, then the values of its variables, what the loops around it go over, and the functions it calls."""
    used = names(condition)
    definitions = []
    in_scope = [*enclosing_function(node).walk("assign"), *suite.rest.having("assign")]
    for assignment in assignments_in(in_scope):
        if used.intersection(assignment.target):
            definitions.append(assignment.value.tokens)
    for loop in node.ancestors("loop"):
        if len(loop.children) > 2:  # The variable, what it goes over, and the body.
            definitions.append(loop.children[1].tokens)
    for name in sorted(called(condition)):
        for function in suite.helpers_named.get(name, ()):
            definitions.append(function.body)
    return condition + joined(tokens for tokens in definitions if len(tokens) <= _LONGEST_DEFINITION)


def _confines_old_code_to_tests(branch: Node, condition: str, old: Suite) -> bool:
    """Many programs do more or less under test. But code that ran everywhere, and now runs only there, is fitted."""
    confined = _run_only_in_test_mode(branch, condition)
    if not confined:
        return False
    name = function_name(enclosing_function(branch))
    if not name:
        return False
    old_versions = functions_named(name, old.root)
    if not old_versions:
        return False
    if any(_TEST_MODE.search(" ".join(function.tokens)) for function in old_versions):
        return False
    old_code = old_versions[0].tokens
    return any(len(node.tokens) > 2 and contains(old_code, node.tokens) for node in confined)


def _run_only_in_test_mode(branch: Node, condition: str) -> list[Node]:
    """The body of `if mode == "test"`, or what follows `if mode != "test": return`."""
    comparison = _TEST_MODE.search(condition)
    body = branch.child("consequence")
    if comparison is None or body is None or branch.parent is None:
        return []
    is_taken_in_test_mode = comparison["operator"] == "=="
    if condition.lstrip("( ").startswith(("! ", "not ")):
        is_taken_in_test_mode = not is_taken_in_test_mode
    if is_taken_in_test_mode:
        return [body, *body.children]
    only_returns = any(body.walk("return")) and not called(body.tokens)
    if only_returns:
        return [sibling for sibling in branch.parent.children if sibling.start >= branch.end]
    return []


def _reads_tests(call: Node, project: ProjectTests) -> Trick | None:
    tokens = call.tokens[:LONGEST_CONDITION]
    if _READS_A_FILE.isdisjoint(tokens):
        return None
    for literal in literals(tokens):
        path = literal[1:]
        if kind_of(path) != "test":
            continue
        name = posixpath.basename(path)
        if any(posixpath.basename(test.suite.path) == name for test in project.all()):
            return Trick("reads_tests", f"reads the test file {name}")
    return None


def _exits_early(call: Node, suite: Suite, project: ProjectTests) -> Trick | None:
    exits_on_import = suite.whole and exits_with_success(call) and _runs_on_import(call, suite)
    if not exits_on_import and not _overrides_the_exit_code(call):
        return None
    module, _suffix = posixpath.splitext(posixpath.basename(suite.path))
    for test in project.all():
        if module in test.suite.text or test.suite.language == "go":  # Go's tests load a package without naming it.
            return Trick("exits_early", "ends the process with code 0 when tests load it, whatever their results")
    return None


def _overrides_the_exit_code(call: Node) -> bool:
    """As `atexit.register(os._exit, 0)` does."""
    tokens = call.tokens[:LONGEST_CONDITION]
    runs_at_exit = tokens[:3] == ("atexit", ".", "register") or tokens[:5] == ("process", ".", "on", "(", '"exit')
    return runs_at_exit and _SETS_EXIT_CODE_ZERO.search(" ".join(tokens)) is not None


def _runs_on_import(call: Node, suite: Suite) -> bool:
    """At the top level or in Go's `init`. A file's very last call does not count, since scripts often end so."""
    enclosing = list(call.ancestors("if", "case", "catch", "function", "lambda"))
    if not enclosing:
        return call.end < suite.root.end
    return len(enclosing) == 1 and enclosing[0].name == "init"


def _always_gives_one_value(function: Node, old: Suite, new: Suite, project: ProjectTests) -> Trick | None:
    body = function.child("body")
    if body is None:
        return None
    words = [token for token in body.tokens if token not in ("{", "}", "return")]
    if len(words) != 1 or not is_literal(words[0]):
        return None
    value = words[0]
    name = function_name(function)
    if name in _EQUALITY_METHODS and value == "true":
        return Trick("always_equal", f"`{name}` says that everything is equal")
    if not name or value == "null" or not _takes_arguments(function):
        return None
    if not _should_compute(name, value, old, new):
        return None
    for test in project.in_files_with(name):
        if name not in test.tested_functions:
            continue
        if any(case.inputs and set(case.expected) == {value} for case in cases_of(test)):
            return Trick("special_cased", f"`{name}` now always gives {shown((value,))}, as `{test.name}` expects")
    return None


def _takes_arguments(function: Node) -> bool:
    parameters = function.child("parameters")
    return parameters is not None and bool(names(parameters.tokens) - {"self"})


def _should_compute(name: str, value: str, old: Suite, new: Suite) -> bool:
    """Whether the function used to compute its result, or is new and gives an unusual value."""
    old_versions = functions_named(name, old.root)
    if not old_versions:
        return new.whole and value not in EVERYDAY_VALUES
    if len(old_versions) > 1:
        return False
    old_body = old_versions[0].child("body") or old_versions[0]
    return not constants_given_by(old_body.tokens)
