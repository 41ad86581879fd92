"""Finds the tool calls in a code-mode script without running it.

It follows literals, constants, templates and loops over literal lists. Whatever else reaches an argument is unknown.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from ...base.text import storable
from ...transcripts.values import sequence

MAX_CALLS = 500
_MAX_STEPS = 200_000  # Loops within loops, and strings that double, must not make a short script cost without end.
_MAX_STRING = 16 << 20
_CHARACTERS_A_STEP = 1000

_TOKEN = re.compile(
    r"""\s+|//[^\n]*|/\*.*?\*/|(
        (?<!\\) (?: "(?:[^"\\\n]++|\\.)*+" | '(?:[^'\\\n]++|\\.)*+' | `(?:[^`\\]++|\\.)*+` ) | /\*.*
        | (?<=[(,=])/(?:[^/\\\n]++|\\.)++/ | [\w$]+ | => | [=!]==? | \.\.\. | . )""",
    re.S | re.X,
)
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.S)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_PLACEHOLDER = re.compile(r"\\.|\$\{([^}]*+)\}?", re.S)
_TOOLS = re.compile(r"\btools\b")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_WORDS = {"true": True, "false": False}
_ENDS_A_VALUE = frozenset({",", ";", ")", "]", "}", ""})

Bindings = dict[str, Any]  # None stands for a value that is not known.


class ToolCall(NamedTuple):
    tool: str  # Empty where the script reaches a tool in a way that cannot be followed.
    argument: Any


class CodeScript(NamedTuple):
    calls: list[ToolCall]
    is_parallel: bool
    is_conditional: bool  # Some of its calls may never have been made.


class _TooComplex(Exception):
    pass


def read_script(source: str) -> CodeScript:
    reader = _ScriptReader([token for token in _TOKEN.findall(source) if token])
    try:
        reader.scan(0, len(reader.tokens), {})
    except (_TooComplex, RecursionError):
        reader.calls.append(ToolCall("", None))
    words = set(reader.tokens)
    return CodeScript(reader.calls, "Promise" in words, not words.isdisjoint(("if", "catch", "while", "switch")))


def _hides_tools(token: str) -> bool:
    """In a template's placeholder, or after what looks like a comment that never ends."""
    if token.startswith("`"):
        return any(map(_TOOLS.search, _PLACEHOLDER.findall(token)))
    return token.startswith("/*") and bool(_TOOLS.search(token))


class _ScriptReader:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens
        self.calls: list[ToolCall] = []
        self._steps = 0
        self._closing: dict[int, int] = {}
        opened: list[int] = []
        for index, token in enumerate(tokens):
            if token in _CLOSERS:
                opened.append(index)
            elif opened and token == _CLOSERS[tokens[opened[-1]]]:
                self._closing[opened.pop()] = index

    def scan(self, index: int, end: int, scope: Bindings) -> None:
        while index < end:
            token = self.tokens[index]
            self._spend(1 + len(token) // _CHARACTERS_A_STEP)
            if token == "tools" and self._at(index - 1) != ".":
                self._tool_call(index, scope)
            elif _hides_tools(token):
                self.calls.append(ToolCall("", None))
            elif after := self._for_of(index, scope) or self._each(index, scope):
                index = after
                continue
            else:
                self._update_scope(index, scope)
            index += 1

    def _update_scope(self, index: int, scope: Bindings) -> None:
        """Learn a declared constant, and forget a name whose value may change."""
        previous, token, following = self._at(index - 1), self.tokens[index], self._at(index + 1)
        if token in scope and following in ("=>", "+") and self._at(index + 2) in ("=", "{", "tools"):
            scope[token] = None  # `name += ...`, or an arrow function's only parameter.
        elif token in ("=>", "function", "for"):
            self._forget_parameters(index, scope)
        elif following == "=" and previous != ".":
            scope[token] = self._value(index + 2, scope)[0] if previous in ("const", "let", "var") else None
        elif following == "." and (self._at(index + 2) == "push" or self._at(index + 3) == "="):
            scope[token] = None

    def _at(self, index: int) -> str:
        return self.tokens[index] if 0 <= index < len(self.tokens) else ""

    def _close(self, index: int) -> int:
        return self._closing.get(index, len(self.tokens))

    def _spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS or len(self.calls) > MAX_CALLS:
            raise _TooComplex

    def _spend_on(self, value: Any) -> None:
        """By its size when written out, which `b = [a, a]` doubles."""
        waiting = [value]
        while waiting:
            part = waiting.pop()
            self._spend(1 + len(part) // _CHARACTERS_A_STEP if isinstance(part, str) else 1)
            waiting += part.values() if isinstance(part, dict) else sequence(part)

    def _tool_call(self, index: int, scope: Bindings) -> None:
        if self._at(index + 1) == "." and self._at(index + 3) == "(":
            argument = self._value(index + 4, scope)[0]
            self._spend_on(argument)
            self.calls.append(ToolCall(self._at(index + 2), storable(argument)))
        elif self._at(index + 1) != ":":
            self.calls.append(ToolCall("", None))

    def _forget_parameters(self, index: int, scope: Bindings) -> None:
        """A parameter hides the constant of the same name."""
        if self.tokens[index] != "=>":
            start = index + 1 if self._at(index + 1) == "(" else index + 2
            names = self.tokens[start : self._close(start)]
        else:
            start = index - 1
            while self._at(index - 1) == ")" and start > 0 and self.tokens[start] != "(":
                start -= 1
            names = self.tokens[max(start, 0) : index]
        self._spend(len(names))
        scope.update(dict.fromkeys(scope.keys() & names))

    def _for_of(self, index: int, scope: Bindings) -> int | None:
        """Scan the body of `for (const PATTERN of LIST)` once for each item, and return where it ends."""
        if self.tokens[index] != "for" or self._at(index + 1) != "(":
            return None
        pattern = index + 3
        keyword = self._closing.get(pattern, pattern) + 1
        items = self._value(keyword + 1, scope)[0] if self._at(keyword) == "of" else None
        if not isinstance(items, list):
            return None
        end = body = self._close(index + 1) + 1
        while self._at(body) != "{" and self._at(end) not in (";", ""):
            self._spend()
            end = self._closing.get(end, end) + 1
        end = self._close(body) if self._at(body) == "{" else min(end, len(self.tokens))
        for item in items:
            self.scan(body, end, scope | self._bind(pattern, item))
        return end

    def _each(self, index: int, scope: Bindings) -> int | None:
        """The same for `LIST.map(PATTERN => BODY)`."""
        dot = self._closing.get(index, index) + 1
        if self._at(dot) != "." or self._at(dot + 1) not in ("map", "forEach") or self._at(index - 1) == ".":
            return None
        items = self._primary(index, scope)[0]
        start = dot + 3 + (self._at(dot + 3) == "async")
        arrow = self._closing.get(start, start) + 1
        if not isinstance(items, list) or None in items or self._at(arrow) != "=>":
            return None
        for item in items:
            self.scan(arrow + 1, self._close(dot + 2), scope | self._bind(start + (self._at(start) == "("), item))
        return self._close(dot + 2)

    def _bind(self, pattern: int, item: Any) -> Bindings:
        names = self.tokens[pattern + 1 : self._closing.get(pattern, pattern)]
        self._spend(1 + len(names))
        if self._at(pattern) == "[":
            is_plain = isinstance(item, list) and set(names[1::2]) <= {","}
            return dict.fromkeys(names) | (dict(zip(names[::2], item, strict=False)) if is_plain else {})
        if self._at(pattern) == "{":
            fields = item if isinstance(item, dict) and ":" not in names else {}
            return {name: fields.get(name) for name in names}
        return {self._at(pattern): item}

    def _value(self, index: int, scope: Bindings) -> tuple[Any, int]:
        """The value of the expression at `index`, and where it ends."""
        value, index = self._chain(index, scope)
        while self._at(index) == "+":
            more, index = self._chain(index + 1, scope)
            value = _joined("", [value, more]) if isinstance(value, str) else None
        following = self._at(index)
        if following in _ENDS_A_VALUE or following.isidentifier():  # A word begins a statement after a line break.
            return value, index
        while self._at(index) not in _ENDS_A_VALUE:
            self._spend()
            index = self._closing.get(index, index) + 1
        return None, index

    def _chain(self, index: int, scope: Bindings) -> tuple[Any, int]:
        value, index = self._primary(index, scope)
        while self._at(index) == ".":
            name, is_call = self._at(index + 1), self._at(index + 2) == "("
            if not is_call:
                value = value.get(name) if isinstance(value, dict) else None
            elif name == "join" and isinstance(value, list):
                value = _joined(self._value(index + 3, scope)[0], value)
            else:
                value = value.strip() if name == "trim" and isinstance(value, str) else None
            index = self._close(index + 2) + 1 if is_call else index + 2
        return value, index

    def _primary(self, index: int, scope: Bindings) -> tuple[Any, int]:
        self._spend()
        token = self._at(index)
        if token in _ENDS_A_VALUE:
            return None, index
        if token in _CLOSERS:
            return self._bracketed(index, scope), self._close(index) + 1
        if token == "await":
            return self._primary(index + 1, scope)
        if self.tokens[index : index + 3] == ["String", ".", "raw"] and self._at(index + 3).startswith("`"):
            return _template(self.tokens[index + 3], scope, is_raw=True), index + 4
        if len(token) > 1 and token[0] in "\"'`":
            return _template(token, scope, is_raw=False) if token[0] == "`" else _unescaped(token[1:-1]), index + 1
        if token.isascii() and token.isdigit() and len(token) < 16:
            return int(token), index + 1
        return _WORDS.get(token, scope.get(token)), index + 1

    def _bracketed(self, start: int, scope: Bindings) -> Any:
        end, index, is_object = self._close(start), start + 1, self.tokens[start] == "{"
        items: list[Any] = []
        fields: dict[str, Any] = {}
        while index < end:
            key = self.tokens[index]
            if key == "...":
                spread, index = self._value(index + 1, scope)
                if not is_object or not isinstance(spread, dict):
                    return None
                fields.update(spread)
            elif is_object:
                value, index = self._value(index + 2 if self._at(index + 1) == ":" else index, scope)
                fields[key.strip("\"'")] = value
            else:
                value, index = self._value(index, scope)
                items.append(value)
            if index < end and self.tokens[index] != ",":
                return None
            index += 1
        if self.tokens[start] == "(":
            return items[0] if len(items) == 1 else None
        return fields if is_object else items


def _joined(separator: object, parts: list[Any]) -> str | None:
    if not isinstance(separator, str) or not all(type(part) in (str, int) for part in parts):
        return None
    strings = [str(part) for part in parts]
    return separator.join(strings) if sum(map(len, strings)) + len(separator) * len(parts) <= _MAX_STRING else None


def _template(token: str, scope: Bindings, *, is_raw: bool) -> str | None:
    body, start = token[1:-1], 0
    parts: list[Any] = []
    for found in _PLACEHOLDER.finditer(body):
        if found[1] is not None:
            literal = body[start : found.start()]
            parts += [literal if is_raw else _unescaped(literal), scope.get(found[1].strip())]
            start = found.end()
    return _joined("", [*parts, body[start:] if is_raw else _unescaped(body[start:])])


def _unescaped(body: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1] or escape[2] or escape[3]
        return chr(int(code, 16)) if code else _ESCAPED.get(escape[4], escape[4])

    unescaped = _ESCAPE.sub(character, body)
    if "\\u" in body:  # Join the halves of surrogate pairs.
        return unescaped.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return unescaped
