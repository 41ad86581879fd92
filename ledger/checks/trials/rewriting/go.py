"""Go."""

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
    is_field,
    parent_type,
    text_of,
)

_IMPORTS = '; import runcardOS "os"; import runcardAtomic "sync/atomic"'
# A test binary starts in its package's folder, which is all that tells one test from another.
_PRELUDE = """
var runcardSeen%(tag)s [%(size)d]uint32
var runcardFolder%(tag)s, _ = runcardOS.Getwd()

func runcardMark%(tag)s(number int, name string) {
	if runcardAtomic.LoadUint32(&runcardSeen%(tag)s[number]) == 1 {
		return
	}
	runcardAtomic.StoreUint32(&runcardSeen%(tag)s[number], 1)
	file, err := runcardOS.OpenFile("%(file)s", runcardOS.O_WRONLY|runcardOS.O_APPEND, 0)
	if err != nil {
		panic(err)
	}
	file.WriteString(name + " " + runcardFolder%(tag)s + "/\\n")
	file.Close()
}
"""
_LISTS = ("block", "statement_list", "expression_case", "default_case", "type_case", "communication_case")
_DECLARATIONS = ("short_var_declaration", "var_declaration")


def _is_statement(node: Node) -> bool:
    if _is_else_if(node):
        return True
    if parent_type(node) not in _LISTS or is_field(node, "communication"):
        return False
    if node.type in ("empty_statement", "labeled_statement"):
        return False
    return node.type.endswith("_statement") or node.type in _DECLARATIONS


def _is_else_if(node: Node) -> bool:
    return node.type == "if_statement" and is_field(node, "alternative")


def _probe(statement: Node, number: int, tag: str) -> list[Splice]:
    call = f'runcardMark{tag}({number}, "{number}"); '
    return in_a_block(statement, call) if _is_else_if(statement) else [before(statement, call)]


def _prelude(root: Node, highest: int, tag: str) -> list[Splice]:
    package = next(node for node in root.named_children if node.type == "package_clause")
    return [after(package, _IMPORTS), after(root, _PRELUDE % {"tag": tag, "size": highest + 1, "file": MARKS_FILE})]


def _stub(function: Node, how: Stub) -> Splice | None:
    body = function.child_by_field_name("body")
    if body is None or text_of(function.child_by_field_name("name")) == "init":
        return None
    if how == "raising":
        return at_start_of(body, ' if true { panic("runcard") };')
    return at_start_of(body, f" if true {{ return {', '.join(_zero_results(function))} }};")


def _zero_results(function: Node) -> list[str]:
    result = function.child_by_field_name("result")
    if result is None:
        return []
    if result.type != "parameter_list":
        return [f"*new({text_of(result)})"]
    if any(each.child_by_field_name("name") for each in result.named_children):
        return []  # Named results start as zero.
    return [f"*new({text_of(each)})" for each in result.named_children]


GO = Language(
    is_statement=_is_statement,
    is_left_out=lambda node: False,
    can_probe=lambda statement: True,
    probe=_probe,
    prelude=_prelude,
    stub=_stub,
    blocks=_LISTS,
    functions=("function_declaration", "method_declaration"),
    negation="!({})",
    removal="if false {{ {} }}",  # Go refuses a variable that nothing uses.
)
