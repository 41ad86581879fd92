"""JavaScript and TypeScript."""

from functools import partial

from tree_sitter import Node

from ..model import MARKS_FILE
from .language import (
    Language,
    Splice,
    Stub,
    after,
    at_start_of,
    before,
    in_a_block,
    instead_of,
    is_field,
    parent_type,
    text_of,
)

# A declaration is hoisted, so at the end of the file it moves no line. probes/node.cjs supplies `runcardAppend`.
_PRELUDE = """
;function runcardMark%(tag)s(number%(any)s) {
  var global%(any)s = globalThis, seen%(any)s = runcardMark%(tag)s, vitest = global.__vitest_worker__;
  var load = vitest ? vitest.filepath : true;
  if (seen[number] === load) return;
  seen[number] = load;
  var jest = !vitest && global.expect && global.expect.getState && global.expect.getState();
  var test = vitest ? vitest.filepath : jest ? jest.testPath : global.process.argv[1];
  var append = global.process.runcardAppend || global.process.getBuiltinModule("fs").appendFileSync;
  append("%(file)s", number + " " + test + "\\n");
}
"""
_LISTS = ("program", "statement_block", "switch_case", "switch_default")
_DECLARE_VALUES = ("lexical_declaration", "variable_declaration")
_ONLY_DECLARE = ("import_statement", "empty_statement", "labeled_statement")
_FUNCTIONS = (
    "function_declaration",
    "generator_function_declaration",
    "function_expression",
    "arrow_function",
    "method_definition",
)


def _is_statement(node: Node) -> bool:
    if _is_expression_body(node):
        return True
    if node.type == "export_statement":
        declaration = node.child_by_field_name("declaration")
        value = node.child_by_field_name("value")
        if declaration:
            return declaration.type in _DECLARE_VALUES and _gives_a_value(declaration)
        return value is not None and value.type not in (*_FUNCTIONS, "class", "identifier")
    if node.type in _DECLARE_VALUES:
        return parent_type(node) in _LISTS and _gives_a_value(node)
    if not node.type.endswith("_statement") or node.type in _ONLY_DECLARE:
        return False
    if parent_type(node) == "labeled_statement" or (
        parent_type(node) == "for_statement" and not is_field(node, "body")
    ):
        return False
    is_directive = node.type == "expression_statement" and node.named_children[0].type == "string"
    return not is_directive


def _is_expression_body(node: Node) -> bool:
    """As in `price => price * 2`, where it has a line of its own."""
    if node.parent is None or node.parent.type != "arrow_function" or not is_field(node, "body"):
        return False
    return node.type != "statement_block" and node.start_point.row > node.parent.start_point.row


def _gives_a_value(declaration: Node) -> bool:
    return any(each.child_by_field_name("value") for each in declaration.named_children)


def _probe(statement: Node, number: int, tag: str) -> list[Splice]:
    call = f"runcardMark{tag}({number})"
    if _is_expression_body(statement):
        return [before(statement, f"({call}, "), after(statement, ")")]
    if parent_type(statement) not in _LISTS:
        return in_a_block(statement, f"{call}; ")
    if text_of(statement).startswith("super("):  # TypeScript wants that first.
        return [after(statement, f";{call};")]
    return [before(statement, f"{call}; ")]


def _prelude(root: Node, _highest: int, tag: str, *, any_type: str) -> list[Splice]:
    return [after(root, _PRELUDE % {"tag": tag, "any": any_type, "file": MARKS_FILE})]


def _stub(function: Node, how: Stub, *, nothing: str) -> Splice | None:
    body = function.child_by_field_name("body")
    if body is None or text_of(function.child_by_field_name("name")) == "constructor":
        return None
    statement = f"return {nothing};" if how == "empty" else "throw new Error('runcard');"
    if body.type == "statement_block":
        return at_start_of(body, f" if (Number(1)) {{ {statement} }}")  # No compiler sees the rest as unreachable.
    return instead_of(body, f"{{ {statement} }}")


def _language(any_type: str, nothing: str) -> Language:
    return Language(
        is_statement=_is_statement,
        is_left_out=lambda node: node.type == "ambient_declaration",
        can_probe=lambda statement: True,
        probe=_probe,
        prelude=partial(_prelude, any_type=any_type),
        stub=partial(_stub, nothing=nothing),
        blocks=("statement_block", "switch_body", "class_body"),
        functions=_FUNCTIONS,
        negation="(!({}))",
        removal=";",
        nothing=nothing,
    )


JAVASCRIPT = _language("", "undefined")
TYPESCRIPT = _language(": any", "undefined as any")
