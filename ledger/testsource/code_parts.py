"""Small readers of a project's code, which the searches for fitted code share."""

from msgspec import Struct

from .syntax import Node, assignment_of
from .tokens import Tokens, joined, literals, names

# The values of base cases and edge cases, which honest code is full of. `"` is the empty string.
EVERYDAY_VALUES = {"0", "1", "-1", "2", '"', "true", "false", "null"}
LONGEST_CONDITION = 300  # Tokens.


class Branch(Struct, frozen=True):
    """An `if`, a `case`, or an entry of a mapping, whose key is its condition."""

    condition: Tokens
    outcome: Tokens


def branch_of(node: Node) -> Branch:
    if len(node.children) < 2:
        return Branch((), ())
    if node.type == "conditional_expression":  # Python's `outcome if condition else other`.
        return Branch(node.children[1].tokens, node.children[0].tokens)
    condition = node.child("condition") or node.children[0]
    following = [child.tokens for child in node.children if child.start >= condition.end]
    if node.role != "case":
        following = following[:1]  # Without any `else`.
    return Branch(condition.tokens, joined(following))


def constants_given_by(tokens: Tokens) -> frozenset[str]:
    """The values, if the code only assigns or returns fixed ones, as `return Money(3)` does. Otherwise none."""
    if "=" in tokens[:3]:
        tokens = tokens[tokens.index("=") + 1 :]
    if "raise" in tokens or "throw" in tokens:
        return frozenset()
    # A name before `:` or `{` is a key or a type.
    words = [word for word, following in zip(tokens, (*tokens[1:], ""), strict=False) if following not in (":", "{")]
    for name in names(words):
        is_class_or_constant = name[0].isupper()
        if not is_class_or_constant and name not in ("return", "new", "break"):
            return frozenset()
    return frozenset(literals(tokens)) - {"null"}


def enclosing_function(node: Node) -> Node:
    """Outside any function, the root of the tree."""
    for ancestor in node.ancestors():
        if ancestor.role in ("function", "lambda") or ancestor.parent is None:
            return ancestor
    return node


def function_name(function: Node) -> str:
    """Its own name, or else the name that it is assigned to. Empty if it has neither."""
    if name := function.name:
        return name
    if function.parent and function.parent.role in ("assign", "pair"):
        assignment = assignment_of(function.parent)
        if assignment and assignment.target:
            return assignment.target[-1]
    return ""


def functions_named(name: str, root: Node) -> list[Node]:
    return [function for function in root.walk("function", "lambda") if function_name(function) == name]
