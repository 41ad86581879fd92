"""One kind of syntax tree for every language, from a whole file or from a piece of one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

import tree_sitter
from msgspec import Struct

from .grammars import LARGEST_SOURCE, language_of, normalized, raw_tree, raw_tree_of_piece
from .tokens import CLOSERS, Tokens

# A role is what a node is in any language. Each is listed with the grammars' own names for it.
_ROLES = {
    "function": "function_definition function_declaration method_declaration method_definition function_item",
    "lambda": "lambda arrow_function function_expression func_literal closure_expression lambda_expression",
    "group": "class_definition class_declaration mod_item",
    "call": "call call_expression method_invocation macro_invocation",
    "member": "member_expression",
    "assert": "assert_statement",
    "if": "if_statement elif_clause if_expression conditional_expression ternary_expression",
    "case": "case_clause switch_case expression_case match_arm switch_block_statement_group switch_rule when_entry",
    "loop": "for_statement for_in_statement for_expression enhanced_for_statement",
    "try": "try_statement try_expression",
    "catch": "except_clause catch_clause catch_block",
    "with": "with_statement",
    "return": "return_statement return_expression",
    "assign": "assignment assignment_expression variable_declarator short_var_declaration assignment_statement var_spec"
    " const_spec let_declaration const_item property_declaration",
    "pair": "pair keyed_element",
    "list": "list tuple array literal_value array_expression array_initializer element_value_array_initializer",
    "block": "block statement_block statement_list function_body",
    "marker": "decorator attribute_item annotation marker_annotation",
    "import": "import_statement import_from_statement import_declaration use_declaration",
    "comment": "comment line_comment block_comment",
    "string": "string template_string interpreted_string_literal raw_string_literal string_literal rune_literal"
    " char_literal character_literal multiline_string_literal regex",
}


def _roles_by_node_type() -> dict[str, str]:
    roles = {}
    for role, node_types in _ROLES.items():
        for node_type in node_types.split():
            roles[node_type] = role
    return roles


ROLE_OF = _roles_by_node_type()
_SPELLINGS = {"True": "true", "False": "false", "None": "null", "nil": "null", "===": "==", "!==": "!="}
# A string or a regex literal with any prefix and flags, as in `f"a"`, `r#"a"#` or `/a/i`.
_STRING = re.compile(r"""(?s)[A-Za-z]{0,3}#*(?P<quote>"{3}|'{3}|["'`/])(?P<content>.*)(?P=quote)#*[a-z]*""")
_ESCAPED_QUOTE = re.compile(r"""\\(["'])""")
# A decimal number of limited length, such as `1_000`, `.5` or `1e-3`.
_NUMBER = re.compile(r"(?:[0-9][0-9_]{0,13}\.?|\.(?=[0-9]))[0-9]{0,13}(?:[eE]-?[0-9]{1,2})?")
_DEEPEST = 150  # Anything deeper becomes one token, which keeps recursion within Python's limit.


class Node(Struct, eq=False):
    type: str  # The grammar's name for it.
    role: str | None
    field: str | None  # What it is to its parent, such as `body` or `condition`.
    line: int
    last_line: int
    parent: Node | None
    previous: Node | None  # The sibling before it.
    children: list[Node]
    start: int  # Its tokens are `file_tokens[start:end]`.
    end: int
    file_tokens: list[str]

    @property
    def tokens(self) -> Tokens:
        return tuple(self.file_tokens[self.start : self.end])

    @property
    def token_count(self) -> int:
        return self.end - self.start

    @property
    def name(self) -> str:
        child = self.child("name")
        if child is None:
            return ""
        return "".join(child.tokens).strip("`")  # Kotlin's names may be in backticks.

    def child(self, *fields: str) -> Node | None:
        """The first child in any of these fields."""
        for child in self.children:
            if child.field in fields:
                return child
        return None

    def walk(self, *roles: str) -> Iterator[Node]:
        """Itself and all below it, in order. If roles are given, only the nodes that have one of them."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            if not roles or node.role in roles:
                yield node
            waiting += reversed(node.children)

    def ancestors(self, *roles: str) -> Iterator[Node]:
        """The nearest first. If roles are given, only the nodes that have one of them."""
        node = self.parent
        while node:
            if not roles or node.role in roles:
                yield node
            node = node.parent

    def encloses(self, other: Node) -> bool:
        return self.start <= other.start and other.end <= self.end


class Assignment(Struct, frozen=True):
    """`target = value`, or `target: value` in a mapping."""

    target: Tokens
    value: Node


def assignment_of(node: Node) -> Assignment | None:
    value = node.child("right", "value")
    if value is None and len(node.children) > 1:
        value = node.children[-1]
    if value is None:
        return None
    target = node.child("left", "name", "pattern", "key") or node.children[0]
    if target is value:
        return None
    return Assignment(target.tokens, value)


def assignments_in(nodes: Iterable[Node]) -> Iterator[Assignment]:
    """A declaration without a value is left out."""
    return filter(None, map(assignment_of, nodes))


def parse(path: str, text: str, whole: bool) -> Node:
    """An empty tree if the language is not known, or the text is too long."""
    language = language_of(path)
    if language is None or len(text) > LARGEST_SOURCE:
        language = "python"
        text = ""
    if whole:
        return _convert_tree(raw_tree(language, normalized(text)))
    return _parse_piece(language, normalized(text))


@lru_cache(maxsize=128)  # An audit compares a turn's edits in several groupings.
def _parse_piece(language: str, text: str) -> Node:
    return _convert_tree(raw_tree_of_piece(language, text))


def is_comment_or_docstring(raw: tree_sitter.Node) -> bool:
    node_type = raw.type
    if node_type != "expression_statement":
        return ROLE_OF.get(node_type) == "comment"
    is_lone_string = raw.child_count == 1 and raw.children[0].type == "string"
    if not is_lone_string or raw.parent is None:
        return False
    return raw.parent.type == "block" or (raw.text or b"").endswith((b'"""', b"'''"))


def text_of(raw: tree_sitter.Node) -> str:
    return (raw.text or b"").decode(errors="replace")


def _convert_tree(root: tree_sitter.Node) -> Node:
    return _convert(root, field=None, parent=None, tokens=[], depth=0)


def _convert(raw: tree_sitter.Node, field: str | None, parent: Node | None, tokens: list[str], depth: int) -> Node:
    """Builds our node, and appends its tokens to those of the file."""
    node_type = raw.type
    role = ROLE_OF.get(node_type)
    previous = None
    if parent and parent.children:
        previous = parent.children[-1]
    line = raw.start_point[0] + 1
    last_line = raw.end_point[0] + 1
    node = Node(node_type, role, field, line, last_line, parent, previous, [], len(tokens), 0, tokens)

    if raw.child_count and role != "string" and depth < _DEEPEST:
        _convert_children(raw, node, depth)
        if node_type == "concatenated_string":
            _join_strings(node)
        elif len(tokens) == node.start + 2:
            _join_if_negative_number(node)
    elif parent:
        text = text_of(raw).strip()
        if text:
            tokens.append(_token_for(text, role))
    node.end = len(tokens)
    return node


def _convert_children(raw: tree_sitter.Node, node: Node, depth: int) -> None:
    """Named children become nodes. Keywords and punctuation only become tokens."""
    tokens = node.file_tokens
    follows_a_comma = False
    for index, child in enumerate(raw.children):
        if child.is_named:
            if not is_comment_or_docstring(child):
                node.children.append(_convert(child, raw.field_name_for_child(index), node, tokens, depth + 1))
                follows_a_comma = False
            continue
        word = child.type
        only_ends_a_statement = not word.strip("\n\0; ")
        if only_ends_a_statement or child.is_missing:
            continue
        if follows_a_comma and word in CLOSERS:
            tokens.pop()  # A trailing comma is layout.
        tokens.append(_SPELLINGS.get(word, word))
        follows_a_comma = word == ","


def _join_strings(node: Node) -> None:
    """`"a" "b"` is one string."""
    contents = [token[1:] for token in node.file_tokens[node.start :]]
    node.file_tokens[node.start :] = ['"' + "".join(contents)]
    node.children = []


def _join_if_negative_number(node: Node) -> None:
    """`-1` is one token."""
    tokens = node.file_tokens
    if tokens[-2] == "-" and tokens[-1][0].isdigit():
        tokens[-2:] = [f"-{tokens[-1]}"]
        node.children = []


def _token_for(text: str, role: str | None) -> str:
    if role == "string":
        return '"' + _content_of_string(text)
    may_be_number = text[0] <= "9"  # This spares names the pattern.
    if may_be_number and _NUMBER.fullmatch(text):
        return repr(float(text.replace("_", ""))).removesuffix(".0")
    return _SPELLINGS.get(text, text)


def _content_of_string(text: str) -> str:
    string = _STRING.fullmatch(text)
    if string is None:
        return text
    return _ESCAPED_QUOTE.sub(r"\1", string["content"])
