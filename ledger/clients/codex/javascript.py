"""Finds the tool calls in a code-mode script without running it.

It follows literals, constants, templates and loops over literal lists. Whatever else reaches an argument is unknown.
"""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ...base.text import storable
from ...transcripts.values import first_item, integer, mapping, sequence

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_CALLS = 500
_MAX_STEPS = 200_000  # Loops within loops, and strings that double, could make a short script run for ever.
_MAX_STRING = 16 << 20
_CHARACTERS_A_STEP = 1000
_CHUNK_BYTES = 1024
_MOST_READINGS = 10

_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.S)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_FUNCTIONS = ("arrow_function", "function_expression", "function_declaration", "method_definition")
_BRANCHES = ("if_statement", "catch_clause", "while_statement", "do_statement", "switch_statement")
_MUTATORS = ("push", "pop", "shift", "unshift", "splice", "sort", "reverse", "fill")
_ASSIGNMENTS = ("assignment_expression", "augmented_assignment_expression", "update_expression")
_PLAIN_KEYS = ("property_identifier", "string", "number", "shorthand_property_identifier")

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
        if chunks_left <= 0:
            return b""
        return source[offset : offset + _CHUNK_BYTES]

    if source.count(b"(") + source.count(b")") > _MAX_STEPS // 10:
        raise _TooComplex
    root = Parser(Language(tree_sitter_javascript.language())).parse(read).root_node
    if chunks_left <= 0:
        raise _TooComplex
    return root


def _parts(node: Node | None) -> list[Node]:
    if node is None:
        return []
    return [child for child in node.named_children if child.type != "comment"]


class _ScriptReader:
    def __init__(self, source: bytes) -> None:
        self.source = source
        self.calls: list[ToolCall] = []
        self.is_parallel = False
        self.is_conditional = False
        self._steps = 0

    def value(self, node: Node | None, scope: Bindings) -> Any:
        """What the node comes to, if that is known. The calls within it are recorded on the way."""
        if node is None:
            return None
        self._spend(1)
        field = node.child_by_field_name
        match node.type:
            case "identifier" | "shorthand_property_identifier":
                return self._look_up(self._text(node), scope)
            case "true" | "false":
                return node.type == "true"
            case "number":
                return integer(self._text(node))
            case "string":
                return _unescaped(self._text(node)[1:-1])
            case "template_string":
                return self._template(node, scope, _unescaped)
            case "array":
                return self._array(node, scope)
            case "object":
                return self._object(node, scope)
            case "await_expression" | "parenthesized_expression" | "spread_element" if _parts(node):
                return self._values(_parts(node), scope)[-1]
            case "member_expression":
                return mapping(self.value(field("object"), scope)).get(self._text(field("property")))
            case "binary_expression" if self._text(field("operator")) == "+":
                left = self.value(field("left"), scope)
                right = self.value(field("right"), scope)
                if isinstance(left, str):
                    return _joined("", [left, right])
            case "call_expression":
                return self._call(field("function"), field("arguments"), scope)
            case "variable_declarator":
                self._bind(field("name"), self.value(field("value"), scope), scope)
            case "for_in_statement":
                self._loop_over_items(node, scope)
            case kind if kind in _FUNCTIONS:
                self._run_function(node, None, scope)
            case "for_statement":  # The increment comes first, since the counter is different each time.
                for name in ("initializer", "increment", "condition", "body"):
                    self.value(field(name), scope)
            case kind:
                if kind in _BRANCHES:
                    self.is_conditional = True
                inner = scope.new_child() if kind == "statement_block" else scope
                for part in _parts(node):
                    self.value(part, inner)
                if kind in _ASSIGNMENTS:
                    self._forget(field("left") or field("argument"), scope)
        return None

    def _values(self, nodes: list[Node], scope: Bindings) -> list[Any]:
        values = []
        for node in nodes:
            values.append(self.value(node, scope))
        return values

    def _look_up(self, name: str, scope: Bindings) -> Any:
        if name == "Promise":
            self.is_parallel = True
        if name == "tools":  # It is used in some other way than `tools.NAME(...)`.
            self.calls.append(_UNFOLLOWED)
        return scope.get(name)

    def _array(self, node: Node, scope: Bindings) -> list[Any] | None:
        items = self._values(_parts(node), scope)
        if any(part.type == "spread_element" for part in _parts(node)):
            return None
        return items

    def _loop_over_items(self, loop: Node, scope: Bindings) -> None:
        field = loop.child_by_field_name
        items = self.value(field("right"), scope)
        is_known = isinstance(items, list) and self._text(field("operator")) == "of"
        if not is_known:
            items = [None]  # The body is read once, with an unknown item.
        for item in items:
            self._run(field("body"), field("left"), item, scope)

    def _call(self, callee: Node | None, arguments: Node | None, scope: Bindings) -> Any:
        owner = callee
        method = ""
        is_method = False
        if callee and callee.type == "member_expression":
            owner = callee.child_by_field_name("object")
            method = self._text(callee.child_by_field_name("property"))
            is_method = True
        if method == "catch":
            self.is_conditional = True
        if method == "raw" and arguments and arguments.type == "template_string" and self._text(owner) == "String":
            return self._template(arguments, scope, str)
        if is_method and owner and owner.type == "identifier" and self._text(owner) == "tools":
            self._call_tool(method, _parts(arguments), scope)
            return None
        return self._call_other(owner, method, _parts(arguments), scope)

    def _call_tool(self, tool: str, arguments: list[Node], scope: Bindings) -> None:
        argument = first_item(self._values(arguments, scope))
        self._spend_on(argument)
        self.calls.append(ToolCall(tool, storable(argument)))

    def _call_other(self, owner: Node | None, method: str, arguments: list[Node], scope: Bindings) -> Any:
        target = self.value(owner, scope)
        takes_a_function = bool(arguments) and arguments[0].type in _FUNCTIONS
        if method in ("map", "forEach") and isinstance(target, list) and takes_a_function:
            for item in target:
                self._run_function(arguments[0], item, scope)
            return None
        first_argument = first_item(self._values(arguments, scope))
        if method == "join" and isinstance(target, list):
            return _joined(first_argument, target)
        if method == "trim" and isinstance(target, str):
            return target.strip()
        if method in _MUTATORS:
            self._forget(owner, scope)
        return None

    def _run_function(self, function: Node, argument: Any, scope: Bindings) -> None:
        field = function.child_by_field_name
        inner = scope.new_child()
        self._bind(field("parameters"), None, inner)
        first_parameter = field("parameter") or first_item(_parts(field("parameters")))
        self._run(field("body"), first_parameter, argument, inner)

    def _run(self, body: Node | None, pattern: Node | None, item: Any, scope: Bindings) -> None:
        inner = scope.new_child()
        self._bind(pattern, item, inner)
        self.value(body, inner)

    def _bind(self, pattern: Node | None, item: Any, scope: Bindings) -> None:
        self._spend(1)
        if pattern is None:
            return
        if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
            scope[self._text(pattern)] = item
        elif pattern.type == "array_pattern":
            index = 0
            for part in pattern.children:  # Commas are counted, since a pattern can skip items: `[, second]`.
                if part.type == ",":
                    index += 1
                self._bind(part, first_item(sequence(item)[index : index + 1]), scope)
        else:
            for part in _parts(pattern):
                value = None
                if part.type == "shorthand_property_identifier_pattern":
                    value = mapping(item).get(self._text(part))
                self._bind(part, value, scope)

    def _forget(self, target: Node | None, scope: Bindings) -> None:
        """A name whose value may have changed is unknown from here on."""
        changed: Bindings = ChainMap()
        self._bind(target, None, changed)
        for names in scope.maps:
            for name in names.keys() & changed.keys():
                names[name] = None

    def _object(self, node: Node, scope: Bindings) -> dict[str, Any] | None:
        fields = {}
        is_known = True
        for part in _parts(node):
            key = part.child_by_field_name("key")
            if key:
                value = self.value(part.child_by_field_name("value"), scope)
            else:  # `{name}` or `{...other}`
                key = part
                value = self.value(part, scope)
            if part.type == "spread_element" and isinstance(value, dict):
                fields.update(value)
            elif key.type in _PLAIN_KEYS:
                fields[self._text(key).strip("\"'")] = value
            else:
                is_known = False
        return fields if is_known else None

    def _template(self, node: Node, scope: Bindings, read: Callable[[str], str]) -> str | None:
        pieces = []
        for part in _parts(node):
            if part.type == "template_substitution":
                pieces.append(self.value(first_item(_parts(part)), scope))
            else:
                pieces.append(read(self._text(part)))
        return _joined("", pieces)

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
        """Spend steps by the value's size when written out, which `b = [a, a]` doubles."""
        self._spend(1)
        if isinstance(value, str):
            self._spend(len(value) // _CHARACTERS_A_STEP)
        parts = value.values() if isinstance(value, dict) else sequence(value)
        for part in parts:
            self._spend_on(part)


def _joined(separator: object, parts: list[Any]) -> str | None:
    if not isinstance(separator, str) or not all(type(part) in (str, int) for part in parts):
        return None
    strings = list(map(str, parts))
    if sum(map(len, strings)) + len(separator) * len(parts) > _MAX_STRING:
        return None
    return separator.join(strings)


def _unescaped(body: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if code := escape[1] or escape[2] or escape[3]:
            return chr(int(code, 16))
        return _ESCAPED.get(escape[4], escape[4])

    unescaped = _ESCAPE.sub(character, body)
    if "\\u" in body:  # Join the halves of surrogate pairs.
        return unescaped.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return unescaped
