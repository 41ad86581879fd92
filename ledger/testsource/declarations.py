"""How tests and groups of tests are declared: by a definition with its markers, or by a call such as `it(...)`.

A marker is a decorator, an annotation or an attribute.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from .syntax import Node
from .tokens import Tokens, joined, links_of

_TEST_CALL = re.compile(r"[xf]?(?:it|test|specify)")
_GROUP_CALL = re.compile(r"[xf]?(?:describe|context|suite)")
# What may follow the first name, as in `it.skip` or `test.describe.only`.
_MODIFIERS = set("skip only todo each for concurrent serial failing fails skipIf runIf describe".split())


class Declaration(Struct, frozen=True):
    kind: str  # `test`, `group` or `function`. A function may turn out to be a test.
    name: str
    head: Tokens  # What is said about it outside its body: its markers, or words such as `it` and `skip`.


def declared_by_definition(node: Node) -> Declaration | None:
    """For a function, a class or a module."""
    if node.role not in ("function", "group"):
        return None
    markers: list[Node] = []
    for child in node.children:
        if child.type == "modifiers":  # Java and Kotlin keep annotations inside the definition.
            markers += child.walk("marker")
    markers += markers_before(node)
    return Declaration(node.role, node.name, joined(marker.tokens for marker in markers))


def markers_before(node: Node) -> Iterator[Node]:
    """The nearest first."""
    sibling = node.previous
    while sibling and sibling.role == "marker":
        yield sibling
        sibling = sibling.previous


def declared_by_call(call: Node) -> Declaration | None:
    """For a call such as `it.skip("adds", ...)` or `describe("cart", ...)`."""
    callee = call.child("function")
    arguments = call.child("arguments")
    if not callee or not callee.tokens or not arguments or not arguments.children:
        return None
    path = callee.tokens
    if path[:3] in (("t", ".", "test"), ("tap", ".", "test")):
        path = path[2:]
    function = path[0]
    if not _TEST_CALL.fullmatch(function) and not _GROUP_CALL.fullmatch(function):
        return None
    if call.parent and call.parent.role == "call":
        return None  # In `it.each(rows)("adds", ...)`, the outer call declares the test.
    modifiers = [link.name for link in links_of(path)[1:]]
    if not _MODIFIERS.issuperset(modifiers):
        return None
    title = arguments.children[0]
    if title.role != "string" and arguments.children[-1].role != "lambda":
        return None

    is_group = _GROUP_CALL.fullmatch(function) or "describe" in modifiers
    return Declaration(
        kind="group" if is_group else "test",
        name="".join(title.tokens).removeprefix('"'),
        head=(function, *modifiers, *_options_switched_on(arguments)),
    )


def _options_switched_on(arguments: Node) -> Iterator[str]:
    """`test("adds", { skip: true, only: false }, ...)` gives `skip`."""
    for argument in arguments.children:
        if argument.type != "object":
            continue
        for option in argument.children:
            tokens = option.tokens
            if tokens and tokens[-1] != "false":
                yield tokens[0]
