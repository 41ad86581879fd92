"""The one small break that is tried in a statement.

As in Petrović and Ivanković, "State of Mutation Testing at Google" (2018): at most one for a changed statement, and
none in code where nobody would want a test for it.
"""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct
from tree_sitter import Node

from .language import Splice, ancestors, instead_of, is_field, text_of
from .source import ChangedSource, Statement

_WIDTH = 60
_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_CONNECTIVES = {"and": "or", "or": "and", "&&": "||", "||": "&&"}
_ARITHMETIC = {"+": "-", "-": "+", "*": "+", "/": "*", "//": "*", "%": "*"}
_TRUTHS = {"true": "false", "false": "true", "True": "False", "False": "True"}
_OPERATIONS = ("comparison_operator", "boolean_operator", "binary_operator", "binary_expression")
_CALLS = ("call", "call_expression", "new_expression", "macro_invocation", "method_invocation")
_CHANGE_STATE = (
    "augmented_assignment",
    "augmented_assignment_expression",
    "compound_assignment_expr",
    "update_expression",
    "inc_statement",
    "dec_statement",
)
_ASSIGNMENTS = ("assignment", "assignment_expression", "assignment_statement")
_CONDITIONALS = ("if_statement", "elif_clause", "if_expression")
_RAISES = ("raise_statement", "throw_statement", "assert_statement", "defer_statement")

# Calls that only report, wait, tidy up or tune. What they are given is as dull as they are.
_DULL_CALL = re.compile(
    r"(?i:(?:^|[._:])(?:log(?:ger|ging)?|console|print\w*|e?println|fprint\w*|warn(?:ings?|f|ln)?|debug\w*|trac(?:e|ing)"
    r"|info[f]?|metrics?|span|sleep|close|flush|(?:r?un)?lock|reserve|grow|make|with_capacity|assert\w*|panic|errorf?"
    r"|unreachable|cache\w*|set_?timeout)(?:$|[._:!]))|(?:Error|Exception|Warning)$|^errors\.New$"
)
_DULL_FUNCTION = re.compile(r"(?i)__(?:repr|hash|del)__|^(?:string|error|fmt|tostring|size_hint)$|log|debug|usage")
_DULL_CONDITION = re.compile(r"\berr != nil|TYPE_CHECKING|__name__|(?i:verbose|debug|cache)")
# One machine can only ever take one side of such a choice.
_ASKS_THE_PLATFORM = re.compile(r"sys\.(?:version|platform)|os\.name|process\.platform|runtime\.GO(?:OS|ARCH)|cfg!")


class Mutant(Struct, frozen=True):
    splice: Splice
    change: str  # As in "days <= 30 to days < 30".


def mutant_of(source: ChangedSource, statement: Statement) -> Mutant | None:
    if statement.function is None or _DULL_FUNCTION.search(statement.function) or _is_dull(statement.node):
        return None
    nodes = [node for node in source.own_nodes(statement.node) if _is_worth_breaking(source, node, statement.node)]
    for kind in _KINDS:
        for mutant in kind(source, statement.node, nodes):
            if source.parses(source.spliced([mutant.splice])):
                return mutant
    return None


def _is_dull(statement: Node) -> bool:
    core = _core_of(statement)
    if core.type in _RAISES or _is_dull_call(core):
        return True
    if core.type not in _CONDITIONALS:
        return _ASKS_THE_PLATFORM.search(text_of(core)) is not None
    condition = text_of(core.child_by_field_name("condition"))
    if _DULL_CONDITION.search(condition) or _ASKS_THE_PLATFORM.search(condition):
        return True
    has_else = core.child_by_field_name("alternative") is not None
    body = _statements_in(core.child_by_field_name("consequence"))
    return not has_else and all(_is_dull_call(_core_of(each)) and "panic" not in text_of(each) for each in body)


def _core_of(statement: Node) -> Node:
    """Without the nodes that only make an expression a statement."""
    while statement.type in ("expression_statement", "await", "await_expression") and statement.named_children:
        statement = statement.named_children[0]
    return statement


def _statements_in(body: Node | None) -> list[Node]:
    if body is None:
        return []
    if "block" not in body.type and body.type != "statement_list":
        return [body]
    return [each for child in body.named_children if "comment" not in child.type for each in _statements_in(child)]


def _is_dull_call(node: Node) -> bool:
    if node.type not in _CALLS or not node.named_children:
        return False
    return _DULL_CALL.search(text_of(node.named_children[0])) is not None


def _is_worth_breaking(source: ChangedSource, node: Node, statement: Node) -> bool:
    if not node.is_named or not source.is_changed(node):
        return False
    for outer in (node, *ancestors(node)):
        is_text_or_type = "string" in outer.type or outer.type in ("type", "type_annotation", "parameters")
        if is_text_or_type or _is_dull_call(outer):
            return False
        if outer == statement:
            break
    return True


def _short(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= _WIDTH else f"{words[: _WIDTH - 3]}..."


def _swapped_operators(nodes: list[Node], swaps: dict[str, str]) -> Iterator[tuple[Node, Mutant]]:
    for node in nodes:
        if node.type not in _OPERATIONS or node.child_count != 3:
            continue
        left, operator, right = node.children
        if new := swaps.get(operator.type):
            first, second = _short(text_of(left)), _short(text_of(right))
            change = f"{first} {operator.type} {second} to {first} {new} {second}"
            yield node, Mutant(instead_of(operator, new), change)


def _boundaries(_source: ChangedSource, statement: Node, nodes: list[Node]) -> Iterator[Mutant]:
    for comparison, mutant in _swapped_operators(nodes, _BOUNDARIES):
        if not _is_the_same_when_equal(comparison, statement):
            yield mutant


def _is_the_same_when_equal(comparison: Node, statement: Node) -> bool:
    """As in `if a > most: most = a`, or `a if a < b else b`."""
    left, _, right = (re.escape(text_of(child)) for child in comparison.children)
    rest = text_of(statement).replace(text_of(comparison), "", 1)[:200]
    picks_one = rf"{left} :?= {right}(?!\w)|{right} :?= {left}(?!\w)|return (?:{left}|{right})\s*(?:$|[;}}\n])"
    chooses = rf"\? ?(?:{left}|{right}) ?:|(?:{left}|{right}) if +else"
    return re.search(f"{picks_one}|{chooses}", rest) is not None


def _connectives(_source: ChangedSource, _statement: Node, nodes: list[Node]) -> Iterator[Mutant]:
    for _, mutant in _swapped_operators(nodes, _CONNECTIVES):
        yield mutant


def _arithmetic(_source: ChangedSource, _statement: Node, nodes: list[Node]) -> Iterator[Mutant]:
    for operation, mutant in _swapped_operators(nodes, _ARITHMETIC):
        if not re.search(r"[\"'`\[]$|^\w?[\"'`\[]|[\"'`] [+%]|\+ \w?[\"'`\[]", text_of(operation)):  # Text, or a list.
            yield mutant


def _negations(source: ChangedSource, _statement: Node, nodes: list[Node]) -> Iterator[Mutant]:
    for node in nodes:
        is_condition = is_field(node, "condition") and node.parent is not None and node.parent.type in _CONDITIONALS
        if is_condition and not node.type.startswith("let_"):
            condition = text_of(node)
            negated = source.language.negation.format(condition)
            yield Mutant(instead_of(node, negated), f"{_short(condition)} to its opposite")


def _truths(_source: ChangedSource, statement: Node, nodes: list[Node]) -> Iterator[Mutant]:
    """Only a value that is returned. One that is passed on is often a setting."""
    text = text_of(statement).removeprefix("return").strip(" ;")
    for node in nodes:
        if text in _TRUTHS and text_of(node) == text:
            yield Mutant(instead_of(node, _TRUTHS[text]), f"{text} to {_TRUTHS[text]}")


def _removals(source: ChangedSource, statement: Node, _nodes: list[Node]) -> Iterator[Mutant]:
    """Of a statement that is there for its effect."""
    core = _core_of(statement)
    text = text_of(statement)
    if core.type in _ASSIGNMENTS:
        target = text_of(core.child_by_field_name("left"))
        has_effect = "." in target or "[" in target or re.match(rf"{re.escape(target)} ?[-+*|]=", text) is not None
    else:
        has_effect = core.type in _CHANGE_STATE or (core.type in _CALLS and statement.type == "expression_statement")
    only_declares = text_of(core.child_by_field_name("right")) == "undefined"  # It would be that in any case.
    if has_effect and not only_declares and not text.startswith("super"):
        yield Mutant(instead_of(statement, source.language.removal.format(text)), f"{_short(text)} removed")


def _returns(source: ChangedSource, statement: Node, _nodes: list[Node]) -> Iterator[Mutant]:
    nothing = source.language.nothing
    if nothing is None or statement.type != "return_statement" or not statement.named_children:
        return
    value = statement.named_children[0]
    if text_of(value) not in ("None", "null", "undefined", "NotImplemented"):
        change = f"return {_short(text_of(value))} to return {nothing.partition(' ')[0]}"
        yield Mutant(instead_of(value, nothing), change)


# The subtlest first, since a test that notices that would notice the others too.
_KINDS: tuple[Callable[[ChangedSource, Node, list[Node]], Iterator[Mutant]], ...] = (
    _boundaries,
    _connectives,
    _arithmetic,
    _negations,
    _truths,
    _removals,
    _returns,
)
