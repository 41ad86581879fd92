"""One kind of syntax tree for every language, from a whole file or from a piece of one."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib import import_module

import tree_sitter
from msgspec import Struct

from .tokens import CLOSERS, Tokens

_LANGUAGES = {
    "python": "py pyi", "javascript": "js jsx mjs cjs", "typescript": "ts mts cts", "tsx": "tsx", "go": "go",
    "rust": "rs", "java": "java", "kotlin": "kt kts",
}  # fmt: skip
# The grammars' own names for each role.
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
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names.split()}
_LANGUAGE_OF = {suffix: language for language, suffixes in _LANGUAGES.items() for suffix in suffixes.split()}
_SPELLINGS = {"True": "true", "False": "false", "None": "null", "nil": "null", "===": "==", "!==": "!="}
_LARGEST_SOURCE = 1_000_000  # Characters. Larger files are generated.
_DEEPEST = 150
# Comments that a compiler or a test runner acts on.
_DIRECTIVE = (
    rb"\A(?:#!|//go:|// ?\+build|// (?:Unordered o|O)utput:|/// <reference)|>>> |```|@(?:jest|vitest)-environment"
)


class Node(Struct, eq=False):
    type: str
    role: str | None
    field: str | None
    line: int
    last_line: int
    parent: Node | None
    previous: Node | None
    children: list[Node]
    start: int
    end: int
    _all: list[str]

    @property
    def tokens(self) -> Tokens:
        return tuple(self._all[self.start : self.end])

    @property
    def name(self) -> str:
        child = self.child("name")
        return "".join(child.tokens).strip("`") if child else ""

    def child(self, *fields: str) -> Node | None:
        return next((child for child in self.children if child.field in fields), None)

    def walk(self, *roles: str) -> Iterator[Node]:
        """Itself and all below it, in order: those with these roles, if any are given."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            if not roles or node.role in roles:
                yield node
            waiting += reversed(node.children)

    def ancestors(self, *roles: str) -> Iterator[Node]:
        node = self.parent
        while node:
            if not roles or node.role in roles:
                yield node
            node = node.parent

    def encloses(self, other: Node) -> bool:
        return self.start <= other.start and other.end <= self.end


def language_of(path: str) -> str | None:
    return _LANGUAGE_OF.get(path.rpartition(".")[2])


@cache
def _grammar(language: str) -> tree_sitter.Language:
    if language in ("typescript", "tsx"):
        return tree_sitter.Language(getattr(import_module("tree_sitter_typescript"), f"language_{language}")())
    return tree_sitter.Language(import_module(f"tree_sitter_{language}").language())


def raw_tree(language: str, text: str) -> tree_sitter.Node:
    return tree_sitter.Parser(_grammar(language)).parse(text.encode(errors="replace")).root_node


def parse(path: str, text: str, whole: bool) -> Node:
    """An empty tree if the language is not known."""
    language = language_of(path)
    if language is None or len(text) > _LARGEST_SOURCE:
        language, text = "python", ""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    return _convert(raw_tree(language, text), None, None, [], 0) if whole else _piece(language, text)


@lru_cache(maxsize=128)  # An audit compares a turn's edits in several groupings.
def _piece(language: str, text: str) -> Node:
    return _convert(_fragment_tree(language, text), None, None, [], 0)


def _fragment_tree(language: str, text: str) -> tree_sitter.Node:
    """The piece read as statements or, failing that, as rows or fields of a table."""
    text = _balanced(textwrap.dedent(text), "#" if language == "python" else "//")
    if language == "python" and re.search(r"^ *(?:async )?def [^:]*\Z", text[-500:], re.MULTILINE):
        text = text.rstrip() + (":" if text.rstrip().endswith(")") else "():")
    elif language == "go" and re.search(r"^func \w+\Z", text[-500:].rstrip(), re.MULTILINE):
        text = text.rstrip() + "() {}"
    statements = raw_tree(language, f"{text}\n")
    forms = ["_ = T{{{}\n}}\n"] if language == "go" else ["_ = [{}\n]\n", "_ = {{{}\n}}\n"]
    if statements.has_error or text.rstrip().endswith(","):
        tables = (raw_tree(language, form.format(text.rstrip(", \t\n") + ",")) for form in forms)
        return next((table for table in tables if not table.has_error), statements)
    return statements


def _balanced(text: str, comment: str) -> str:
    """Without the brackets that close what began earlier, and with those that close what it leaves open."""
    opened: list[str] = []

    def keep(found: re.Match[str]) -> str:
        if found[0] in CLOSERS:
            opened.append(CLOSERS[found[0]])
        elif found[0] in CLOSERS.values():
            return opened.pop() if opened else " "
        return found[0]

    quoted = r'''"""(?s:.*?)"""|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`[^`]*+`'''
    text = re.sub(rf"{quoted}|{comment}.*|[()\[\]{{}}]", keep, text)
    return text + ("\n" if comment in text.rpartition("\n")[2] else "") + "".join(reversed(opened))


def _is_remark(raw: tree_sitter.Node) -> bool:
    """A comment or a docstring."""
    if (kind := raw.type) != "expression_statement":
        return _ROLE_OF.get(kind) == "comment"
    is_lone = raw.child_count == 1 and raw.children[0].type == "string"
    return bool(is_lone and raw.parent and (raw.parent.type == "block" or (raw.text or b"")[-3:] in (b'"""', b"'''")))


def _convert(raw: tree_sitter.Node, field: str | None, parent: Node | None, tokens: list[str], depth: int) -> Node:
    kind, previous = raw.type, parent.children[-1] if parent and parent.children else None
    line, last_line = raw.start_point[0] + 1, raw.end_point[0] + 1
    node = Node(kind, _ROLE_OF.get(kind), field, line, last_line, parent, previous, [], len(tokens), 0, tokens)
    if raw.child_count and node.role != "string" and depth < _DEEPEST:
        ends_in_comma = False
        for index, child in enumerate(raw.children):
            if child.is_named:
                if not _is_remark(child):
                    ends_in_comma = False
                    node.children.append(_convert(child, raw.field_name_for_child(index), node, tokens, depth + 1))
            elif (word := child.type).strip("\n\0; ") and not child.is_missing:
                if ends_in_comma and word in CLOSERS.values():
                    tokens.pop()
                tokens.append(_SPELLINGS.get(word, word))
                ends_in_comma = word == ","
        if node.type == "concatenated_string":
            tokens[node.start :] = ['"' + "".join(token[1:] for token in tokens[node.start :])]
            node.children = []
        if len(tokens) == node.start + 2 and tokens[-2] == "-" and tokens[-1][0].isdigit():
            tokens[-2:] = [f"-{tokens[-1]}"]
            node.children = []
    elif parent and (text := (raw.text or b"").decode(errors="replace").strip()):
        tokens.append(_string(text) if node.role == "string" else _number(text) or _SPELLINGS.get(text, text))
    node.end = len(tokens)
    return node


def _string(text: str) -> str:
    content = re.fullmatch(r"""(?s)[A-Za-z]{0,3}#*("{3}|'{3}|["'`/])(.*)\1#*[a-z]*""", text)
    return '"' + (re.sub(r"""\\(["'])""", r"\1", content[2]) if content else text)


def _number(text: str) -> str | None:
    if text[0] > "9" or not re.fullmatch(r"(?:[0-9][0-9_]{0,13}\.?|\.(?=[0-9]))[0-9]{0,13}(?:[eE]-?[0-9]{1,2})?", text):
        return None
    return repr(float(text.replace("_", ""))).removesuffix(".0")


@lru_cache(maxsize=2048)  # Each later claim of a session asks about the same edits.
def only_comments_changed(path: str, before: str, after: str) -> bool:
    """Whether two texts, whole or pieces, differ only in comments, docstrings and layout. False if it is not known."""
    language = language_of(path)
    if language is None or max(len(before), len(after)) > _LARGEST_SOURCE:
        return before == after
    return _meaning(language, before) == _meaning(language, after)


def _meaning(language: str, text: str) -> list[tuple[int, str, str]]:
    """Every node but the remarks, with its depth, which is how indentation and line breaks count where they matter."""
    root = raw_tree(language, text.removeprefix("\ufeff").replace("\r\n", "\n"))
    parts: list[tuple[int, str, str]] = []
    waiting = [(child, 0) for child in reversed(root.children)]
    while waiting:
        raw, depth = waiting.pop()
        is_leaf = not raw.child_count or _ROLE_OF.get(raw.type) == "string"
        if _is_remark(raw):
            if re.search(_DIRECTIVE, raw.text or b"") or (parts and "utput:" in parts[-1][2] and not parts[-1][1]):
                parts.append((0, "", (raw.text or b"").decode(errors="replace")))
            continue
        if language == "python" and (depth == 0 or (root.has_error and raw.type.endswith("statement"))):
            parts.append((raw.start_point[1], "indent", ""))
        follows_comma = raw.type in CLOSERS.values() and parts and parts[-1][1] == ","
        if follows_comma and raw.parent and raw.parent.type != "subscript":
            parts.pop()
        own = (raw.text or b"").decode(errors="replace") if is_leaf else ""
        if not is_leaf:
            waiting += [(child, depth + 1) for child in reversed(raw.children)]
        if own.strip() or not is_leaf:
            parts.append((depth, raw.type, own))
    return parts


def directives_in(language: str, text: str) -> list[str]:
    if not re.search(_DIRECTIVE.replace(rb"\A", b""), text.encode(errors="replace")):
        return []
    return [own for depth, kind, own in _meaning(language, text) if not kind]
