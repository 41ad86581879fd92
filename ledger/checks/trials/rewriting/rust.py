"""Rust."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from ..model import MARKS_FILE
from .language import (
    Language,
    Splice,
    Stub,
    ancestors,
    at_start_of,
    before,
    in_a_block,
    is_field,
    parent_type,
    text_of,
)

# Each probe stands alone, so it works in any module, and in a crate that does without `std`.
_PROBE = (
    "#[allow(warnings, unused_extern_crates, unused_qualifications)] { extern crate std as runcard_std; "
    "static SEEN: runcard_std::sync::Once = runcard_std::sync::Once::new(); SEEN.call_once(|| { "
    'let mut file = runcard_std::fs::OpenOptions::new().append(true).open("%(file)s").unwrap(); '
    'runcard_std::io::Write::write_all(&mut file, b"%(number)d \\n").unwrap(); }); }; '
)
_NO_STATEMENTS = ("line_comment", "block_comment", "label", "empty_statement", "macro_definition")
_EVALUATED_BY_THE_COMPILER = ("const_item", "static_item", "const_block", "enum_variant", "array_type")
_ONLY_FOR_TESTS = re.compile(r"#\[(?:\w+::)*(?:test|bench|rstest)\b|#\[cfg\((?:all\()?test\b")


def _is_statement(node: Node) -> bool:
    if _stands_alone(node):
        return True
    is_declaration = node.type.endswith(("_item", "_declaration")) and node.type != "let_declaration"
    return parent_type(node) == "block" and not is_declaration and node.type not in _NO_STATEMENTS


def _stands_alone(node: Node) -> bool:
    """The `if` of an `else if`, or a match arm's value with no braces."""
    if parent_type(node) == "match_arm":
        return is_field(node, "value") and node.type != "block"
    return parent_type(node) == "else_clause" and node.type == "if_expression"


def _attributes_of(node: Node) -> Iterator[Node]:
    """The nearest first."""
    previous = node.prev_named_sibling
    while previous is not None and previous.type in ("attribute_item", "line_comment"):
        if previous.type == "attribute_item":
            yield previous
        previous = previous.prev_named_sibling


def _is_left_out(node: Node) -> bool:
    if node.type not in ("mod_item", "function_item", "impl_item"):
        return False
    return any(_ONLY_FOR_TESTS.match(text_of(each)) for each in _attributes_of(node))


def _can_probe(statement: Node) -> bool:
    if any("cfg" in text_of(each) for each in _attributes_of(statement)):
        return False  # The probe would run even where the statement is compiled out.
    return not any(node.type in _EVALUATED_BY_THE_COMPILER or _is_const_function(node) for node in ancestors(statement))


def _is_const_function(node: Node) -> bool:
    modifiers = (child for child in node.children if child.type == "function_modifiers")
    return node.type == "function_item" and any("const" in text_of(each) for each in modifiers)


def _probe(statement: Node, number: int, _tag: str) -> list[Splice]:
    probe = _PROBE % {"file": MARKS_FILE, "number": number}
    if _stands_alone(statement):
        return in_a_block(statement, probe)
    first = [statement, *_attributes_of(statement)][-1]
    return [before(first, probe)]


def _stub(function: Node, how: Stub) -> Splice | None:
    body = function.child_by_field_name("body")
    if body is None or _is_const_function(function):
        return None
    statement = "return Default::default();" if how == "empty" else 'panic!("runcard");'
    return at_start_of(body, f" if true {{ {statement} }}")


RUST = Language(
    is_statement=_is_statement,
    is_left_out=_is_left_out,
    can_probe=_can_probe,
    probe=_probe,
    prelude=lambda root, highest, tag: [],
    stub=_stub,
    blocks=("block", "match_block"),
    functions=("function_item",),
    negation="!({})",
    removal="if false {{ {} }}",
)
