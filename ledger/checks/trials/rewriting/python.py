"""Python."""

from tree_sitter import Node

from ..model import MARKS_FILE
from .language import Language, Splice, Stub, after, before, is_field, parent_type, text_of

# It keeps the functions that it needs from the start, since tests replace `open` and `os`.
_PRELUDE = f"""\
def _runcard_(number, seen=set(), posix=__import__("posix"), variable=__import__("os").environ._data.get):
    mark = number, variable(b"PYTEST_CURRENT_TEST") or variable(b"RUNCARD_CURRENT_TEST") or b""
    if mark not in seen:
        seen.add(mark)
        file = posix.open("{MARKS_FILE}", posix.O_WRONLY | posix.O_APPEND)
        posix.write(file, b"%d %s\\n" % mark)
        posix.close(file)
"""
_DO_NOTHING = ("comment", "global_statement", "nonlocal_statement", "future_import_statement", "case_clause")
_COMPOUND = (
    "if_statement",
    "for_statement",
    "while_statement",
    "try_statement",
    "with_statement",
    "match_statement",
    "function_definition",
    "class_definition",
)


def _is_statement(node: Node) -> bool:
    if node.type == "elif_clause":
        return True
    if parent_type(node) == "decorated_definition":
        return is_field(node, "definition")
    if parent_type(node) not in ("module", "block") or node.type in (*_DO_NOTHING, "decorated_definition"):
        return False
    return node.type != "line_continuation" and not _is_inert(node)


def _is_inert(node: Node) -> bool:
    """A docstring, a lone `...`, or a name with only its type."""
    if node.type != "expression_statement":
        return False
    inner = node.named_children[0]
    if inner.type == "assignment":
        return inner.child_by_field_name("right") is None
    return inner.type in ("string", "concatenated_string", "ellipsis")


def _is_left_out(node: Node) -> bool:
    if node.type != "block" or node.parent is None or node.parent.type != "if_statement":
        return False
    return text_of(node.parent.child_by_field_name("condition")).endswith("TYPE_CHECKING")


def _probe(statement: Node, number: int, _tag: str) -> list[Splice]:
    call = f"_runcard_({number})"
    if statement.type == "elif_clause":
        condition = statement.child_by_field_name("condition")
        assert condition is not None
        return [before(condition, f" {call} or ("), after(condition, ")")]
    return [_line_before(statement, call)]


def _line_before(statement: Node, simple_statement: str) -> Splice:
    is_compound = statement.type in (*_COMPOUND, "decorated_definition")
    if statement.parent and statement.parent.type == "decorated_definition":
        statement = statement.parent
    if not is_compound:
        return before(statement, f"{simple_statement}; ")
    return before(statement, f"{simple_statement}\n{_indentation_of(statement)}")


def _indentation_of(statement: Node) -> str:
    top = statement
    while top.parent is not None:
        top = top.parent
    end = statement.start_byte - top.start_byte
    return (top.text or b"")[max(end - statement.start_point.column, 0) : end].decode()


def _prelude(root: Node, _highest: int, _tag: str) -> list[Splice]:
    """After the docstring and any `from __future__`, which have to come first."""
    first = next(node for node in root.named_children if node.type not in _DO_NOTHING and not _is_inert(node))
    return [before(first, _PRELUDE)]


def _stub(function: Node, how: Stub) -> Splice | None:
    body = function.child_by_field_name("body")
    statements = (
        [node for node in body.named_children if node.type != "comment" and not _is_inert(node)] if body else []
    )
    if not statements:
        return None
    return _line_before(statements[0], "return" if how == "empty" else "raise RuntimeError('runcard')")


PYTHON = Language(
    is_statement=_is_statement,
    is_left_out=_is_left_out,
    can_probe=lambda statement: True,
    probe=_probe,
    prelude=_prelude,
    stub=_stub,
    blocks=("block",),
    functions=("function_definition",),
    negation="not ({})",
    removal="pass",
    nothing="None",
)
