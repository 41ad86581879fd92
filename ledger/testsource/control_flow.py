"""The code around an assertion that keeps it from being reached, or hides its failure."""

import re

from .assertions import demands_of, fails_the_test
from .syntax import Node
from .tokens import called, split

# `sys.exit(0)` or `process.exit()`, in each language.
_EXIT_WITH_SUCCESS = re.compile(r"(?:os\._exit|sys\.exit|(?:std::)?process(?:\.|::)exit|os\.Exit|System\.exit)\(0?\)")
_LONGEST_EXIT = 11  # Tokens.
_FALSE_VALUES = (("false",), ("0",), ("null",))
_PASSES_AN_ERROR_ON = {"raise", "throw", "panic", "reject", "done"}


def exits_with_success(call: Node) -> bool:
    return call.token_count <= _LONGEST_EXIT and _EXIT_WITH_SUCCESS.fullmatch("".join(call.tokens)) is not None


def leaves_the_block(statement: Node) -> bool:
    if statement.type == "expression_statement" and statement.children:
        statement = statement.children[0]
    return statement.role == "return" or statement.type == "continue_statement"


def is_never_entered(outer: Node, inner: Node) -> bool:
    """Whether `inner` is the body of `if False:`, `while (0 && x)` or the like."""
    if inner.field not in ("consequence", "body"):
        return False
    condition = outer.child("condition")
    if condition is None:
        return False
    operands = split(condition.tokens, ("and", "&&", "(", ")"))
    return bool(operands) and operands[0] in _FALSE_VALUES


def swallows_errors(outer: Node, inner: Node) -> bool:
    """Whether `outer` catches the errors of its child `inner`, and lets the test go on."""
    if outer.role == "try" and inner is outer.children[0]:
        handlers = [child for child in outer.children if child.role == "catch"]
        return not all(map(_may_still_fail, handlers))
    if outer.role == "with" and inner.field == "body":
        managers = outer.children[0].tokens
        return "suppress" in managers or ("raises" in managers and "AssertionError" in managers)
    if outer.role == "call" and inner.field == "function" and inner.tokens[-1:] == ("catch",):
        return not _may_still_fail(outer.children[-1])  # As in `promise.catch(handler)`.
    return False


def recovers_silently(statement: Node) -> bool:
    """Go's `defer func() { recover() }()`, which swallows any later panic."""
    if statement.type != "defer_statement" or "recover" not in called(statement.tokens):
        return False
    return not _may_still_fail(statement)


def _may_still_fail(handler: Node) -> bool:
    """Whether an error handler passes the error on, asserts something, or fails the test."""
    if not _PASSES_AN_ERROR_ON.isdisjoint(handler.tokens):
        return True
    return any(map(demands_of, handler.walk())) or any(map(fails_the_test, handler.walk("call")))
