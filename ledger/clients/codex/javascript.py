"""Finds the tool calls in a code-mode script without running it.

It follows literals, constants, templates and loops over literal lists. Whatever else reaches an argument is unknown.
"""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ...base.text import storable
from ...transcripts.values import integer, mapping, sequence

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_CALLS = 500
_MAX_STEPS = 200_000  # Loops within loops, and strings that double, must not make a short script cost without end.
_MAX_STRING = 16 << 20
_CHARACTERS_A_STEP = 1000
_CHUNK_BYTES = 1024
_MOST_READINGS = 10

_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.S)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_FUNCTIONS = ("arrow_function", "function_expression", "function_declaration", "method_definition")
_BRANCHES = ("if_statement", "catch_clause", "while_statement", "do_statement", "switch_statement")
_MUTATORS = ("push", "pop", "shift", "unshift", "splice", "sort", "reverse", "fill")

Bindings = ChainMap[str, Any]  # None stands for a value that is not known.


class ToolCall(NamedTuple):
    tool: str  # Empty where the script reaches a tool in a way that cannot be followed.
    argument: Any


class CodeScript(NamedTuple):
    calls: list[ToolCall]
    is_parallel: bool
    is_conditional: bool  # Some of its calls may never have been made.


_UNFOLLOWED = ToolCall("", None)


class _TooComplex(Exception):
    pass


def read_script(source: str) -> CodeScript:
    reader = _ScriptReader(source.encode(errors="replace"))
    try:
        root = _parse(reader.source)
        reader.value(root, ChainMap())
        if root.has_error and len(re.findall(r"\btools\b", source)) > len(reader.calls):
            reader.calls.append(_UNFOLLOWED)
    except (_TooComplex, RecursionError):
        reader.calls.append(_UNFOLLOWED)
    return CodeScript(reader.calls, reader.is_parallel, reader.is_conditional)


def _parse(source: bytes) -> Node:
    import tree_sitter_javascript
    from tree_sitter import Language, Parser

    # After a comment or a string that never ends, the grammar scans to the end from each position.
    chunks_left = _MOST_READINGS * len(source) // _CHUNK_BYTES + 1000

    def read(offset: int, _point: object) -> bytes:
        nonlocal chunks_left
        chunks_left -= 1
        return source[offset : offset + _CHUNK_BYTES] if chunks_left > 0 else b""

    if source.count(b"(") + source.count(b")") <= _MAX_STEPS // 10:
        root = Parser(Language(tree_sitter_javascript.language())).parse(read).root_node
        if chunks_left > 0:
            return root
    raise _TooComplex


def _parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


class _ScriptReader:
    def __init__(self, source: bytes) -> None:
        self.source = source
        self.calls: list[ToolCall] = []
        self.is_parallel = self.is_conditional = False
        self._steps = 0

    def value(self, node: Node | None, scope: Bindings) -> Any:
        """What the node comes to, if that is known. The calls within it are recorded on the way."""
        if node is None:
            return None
        self._spend(1)
        field = node.child_by_field_name
        match node.type:
            case "identifier" | "shorthand_property_identifier":
                self.is_parallel |= (name := self._text(node)) == "Promise"
                self.calls += [_UNFOLLOWED] if name == "tools" else []
                return scope.get(name)
            case "true" | "false":
                return node.type == "true"
            case "number":
                return integer(self._text(node))
            case "string":
                return _unescaped(self._text(node)[1:-1])
            case "template_string":
                return self._template(node, scope, _unescaped)
            case "array":
                items = [self.value(part, scope) for part in _parts(node)]
                return None if any(part.type == "spread_element" for part in _parts(node)) else items
            case "object":
                return self._object(node, scope)
            case "await_expression" | "parenthesized_expression" | "spread_element" if _parts(node):
                return [self.value(part, scope) for part in _parts(node)][-1]
            case "member_expression":
                return mapping(self.value(field("object"), scope)).get(self._text(field("property")))
            case "binary_expression" if self._text(field("operator")) == "+":
                left, right = self.value(field("left"), scope), self.value(field("right"), scope)
                return _joined("", [left, right]) if isinstance(left, str) else None
            case "call_expression":
                return self._call(field("function"), field("arguments"), scope)
            case "variable_declarator":
                self._bind(field("name"), self.value(field("value"), scope), scope)
            case "for_in_statement":
                listed = self.value(field("right"), scope)
                for item in listed if isinstance(listed, list) and self._text(field("operator")) == "of" else [None]:
                    self._run(field("body"), field("left"), item, scope)
            case kind if kind in _FUNCTIONS:
                self._run_function(node, None, scope)
            case "for_statement":  # The increment comes first, since the counter is different each time.
                for name in ("initializer", "increment", "condition", "body"):
                    self.value(field(name), scope)
            case kind:
                self.is_conditional |= kind in _BRANCHES
                inner = scope.new_child() if kind == "statement_block" else scope
                for part in _parts(node):
                    self.value(part, inner)
                if kind in ("assignment_expression", "augmented_assignment_expression", "update_expression"):
                    self._forget(field("left") or field("argument"), scope)
        return None

    def _call(self, callee: Node | None, arguments: Node | None, scope: Bindings) -> Any:
        is_method = callee is not None and callee.type == "member_expression"
        owner = callee.child_by_field_name("object") if callee and is_method else callee
        method = self._text(callee.child_by_field_name("property")) if callee and is_method else ""
        given = _parts(arguments)
        self.is_conditional |= method == "catch"
        if method == "raw" and arguments and arguments.type == "template_string" and self._text(owner) == "String":
            return self._template(arguments, scope, str)
        is_tool = is_method and owner is not None and owner.type == "identifier" and self._text(owner) == "tools"
        target = None if is_tool else self.value(owner, scope)
        if method in ("map", "forEach") and isinstance(target, list) and given and given[0].type in _FUNCTIONS:
            for item in target:
                self._run_function(given[0], item, scope)
            return None
        first = next(iter([self.value(part, scope) for part in given]), None)
        if is_tool:
            self._spend_on(first)
            self.calls.append(ToolCall(method, storable(first)))
        elif method in _MUTATORS:
            self._forget(owner, scope)
        elif method == "join" and isinstance(target, list):
            return _joined(first, target)
        return target.strip() if method == "trim" and isinstance(target, str) else None

    def _run_function(self, function: Node, argument: Any, scope: Bindings) -> None:
        field, inner = function.child_by_field_name, scope.new_child()
        self._bind(field("parameters"), None, inner)
        self._run(field("body"), field("parameter") or next(iter(_parts(field("parameters"))), None), argument, inner)

    def _run(self, body: Node | None, pattern: Node | None, item: Any, scope: Bindings) -> None:
        self._bind(pattern, item, inner := scope.new_child())
        self.value(body, inner)

    def _bind(self, pattern: Node | None, item: Any, scope: Bindings) -> None:
        self._spend(1)
        if pattern and pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
            scope[self._text(pattern)] = item
        elif pattern and pattern.type == "array_pattern":
            index = 0
            for part in pattern.children:
                index += part.type == ","
                self._bind(part, next(iter(sequence(item)[index : index + 1]), None), scope)
        else:
            for part in _parts(pattern):
                is_field = part.type == "shorthand_property_identifier_pattern"
                self._bind(part, mapping(item).get(self._text(part)) if is_field else None, scope)

    def _forget(self, target: Node | None, scope: Bindings) -> None:
        """A name whose value may have changed is unknown from here on."""
        self._bind(target, None, changed := ChainMap[str, Any]())
        for names in scope.maps:
            names.update(dict.fromkeys(names.keys() & changed.keys()))

    def _object(self, node: Node, scope: Bindings) -> dict[str, Any] | None:
        fields, is_known = {}, True
        for part in _parts(node):
            key = part.child_by_field_name("key")
            value = self.value(part.child_by_field_name("value") if key else part, scope)
            if part.type == "spread_element" and isinstance(value, dict):
                fields.update(value)
            elif (key or part).type in ("property_identifier", "string", "number", "shorthand_property_identifier"):
                fields[self._text(key or part).strip("\"'")] = value
            else:
                is_known = False
        return fields if is_known else None

    def _template(self, node: Node, scope: Bindings, read: Callable[[str], str]) -> str | None:
        def piece(part: Node) -> Any:
            is_code = part.type == "template_substitution"
            return self.value(next(iter(_parts(part)), None), scope) if is_code else read(self._text(part))

        return _joined("", [piece(part) for part in _parts(node)])

    def _text(self, node: Node | None) -> str:
        if node is None:
            return ""
        self._spend((node.end_byte - node.start_byte) // _CHARACTERS_A_STEP)
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS or len(self.calls) > MAX_CALLS:
            raise _TooComplex

    def _spend_on(self, value: Any) -> None:
        """By its size when written out, which `b = [a, a]` doubles."""
        self._spend(1 + len(value) // _CHARACTERS_A_STEP if isinstance(value, str) else 1)
        for part in value.values() if isinstance(value, dict) else sequence(value):
            self._spend_on(part)


def _joined(separator: object, parts: list[Any]) -> str | None:
    if not isinstance(separator, str) or not all(type(part) in (str, int) for part in parts):
        return None
    strings = [str(part) for part in parts]
    return separator.join(strings) if sum(map(len, strings)) + len(separator) * len(parts) <= _MAX_STRING else None


def _unescaped(body: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1] or escape[2] or escape[3]
        return chr(int(code, 16)) if code else _ESCAPED.get(escape[4], escape[4])

    unescaped = _ESCAPE.sub(character, body)
    if "\\u" in body:  # Join the halves of surrogate pairs.
        return unescaped.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return unescaped
