"""Turns tree-sitter's tree into ours.

The grammar binds a redirection to a whole `&&` list, and a pipe after it to that list too. So every statement is
flattened to its stages and operators, and put together again with the shell's own precedence.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct

from . import syntax as sh
from .grammar import MARKER, Heredoc, edited, lift_heredocs, original_span, statements_of
from .plain import parse_plain
from .syntax import CLOSE_BRACE, LAST_STATUS, OPEN_BRACE, UNKNOWN, Script, Stage, Word, literal

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_DEPTH = 40

_FLATTENED = frozenset({"list", "pipeline", "redirected_statement", "negated_command"})
_STATEMENTS = _FLATTENED | {
    "command", "subshell", "compound_statement", "if_statement", "case_statement", "for_statement", "while_statement",
    "c_style_for_statement", "function_definition", "test_command", "variable_assignment", "variable_assignments",
    "declaration_command", "unset_command",
}  # fmt: skip
_WITH_SPANS = ("command", "test_command", "subshell", "compound_statement")
_BRACES = {"{": (OPEN_BRACE,), "}": (CLOSE_BRACE,)}
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r'\\(?:\n|([$`"\\]))')
_C_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|[0-7]{1,3}|.)", re.DOTALL)
_BEFORE_COMPOUND = re.compile(r"(?<![^\s;&|(])(?:(!)|time)[ \t]+(?=(?:\{|if|for|while|until|case)\s)")
_KEYWORDS = frozenset("{ } then elif else fi do done esac".split())
_SPLIT_WORD = re.compile(r"(?<=[^\s\\])\\\n(?=\S)")


class _Unreadable(Exception):
    pass


@lru_cache(maxsize=32)  # Agents rerun the same commands and scripts. Nothing changes a tree once it is built.
def parse(text: str) -> Script | None:
    """The text as a tree, or None if it is not shell that we can read."""
    try:
        return parse_plain(text) or _parse(text, 0)
    except (_Unreadable, RecursionError):
        return None


def parse_with_spans(text: str) -> Script | None:
    """The spans are used to rewrite the text, so a tree that takes a keyword for a program is refused."""
    for mended in (False, True):
        with suppress(_Unreadable, RecursionError):
            return _parse(text, 0, spans=True, mended=mended)
    return None


def _parse(text: str, depth: int, *, spans: bool = False, mended: bool = False) -> Script:
    lifts, heredocs = lift_heredocs(text)
    lifted = edited(text, lifts)
    joins = [(*each.span(), "") for each in _SPLIT_WORD.finditer(lifted)] if "\\\n" in lifted else []
    if mended:  # The grammar knows `!` and `time` only before a simple command. These mean the same to us.
        joins = sorted(joins + [(*m.span(), "! : | " if m[1] else "") for m in _BEFORE_COMPOUND.finditer(lifted)])
    source = edited(lifted, joins).encode("utf-8", "replace")
    if (statements := statements_of(source)) is None:
        raise _Unreadable

    def span_of(node: Node) -> tuple[int, int]:
        start, end = (len(source[:at].decode()) for at in node.byte_range)
        return original_span(original_span((start, end), joins), lifts)

    return _Builder(source, heredocs, depth, span_of if spans else None).script(statements)


def _unquoted(source: bytes) -> str:
    """What a stretch of a double-quoted string stands for."""
    text = source.decode("utf-8", "replace")
    return _QUOTED_ESCAPE.sub(r"\1", text) if "\\" in text else text


def _c_escape(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] in "xu" and len(code) > 1:
        return chr(int(code[1:], 16))
    return chr(int(code, 8)) if code[0] in "01234567" else {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)


class _Builder(Struct):
    source: bytes
    heredocs: list[Heredoc]
    depth: int
    span_of: Callable[[Node], tuple[int, int]] | None

    def _text(self, node: Node | None) -> str:
        return self.source[node.start_byte : node.end_byte].decode("utf-8", "replace") if node else ""

    def script(self, nodes: list[Node]) -> Script:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _Unreadable
        script: Script = []
        for node in nodes:
            kind = node.type
            if kind in _STATEMENTS:
                script.append(self._chain(node))
            elif kind == "do_group":
                script += self.script(node.children)
            elif kind == "&" and script:
                script[-1].background = True
            elif kind != "comment" and node.is_named and (inner := self._substitutions(node)):
                script.append(sh.Chain([sh.Pipeline([sh.Simple([(":",), inner])])]))
        self.depth -= 1
        return script

    def _chain(self, statement: Node) -> sh.Chain:
        pipelines = [sh.Pipeline([])]
        waiting = [statement]
        while waiting:
            node = waiting.pop()
            kind, current = node.type, pipelines[-1]
            if kind in _FLATTENED:
                if kind == "redirected_statement" and node.child_by_field_name("body") is None:
                    current.stages.append(sh.Simple([]))
                waiting += reversed(node.children)
            elif kind in ("&&", "||"):
                pipelines.append(sh.Pipeline([], "&&" if kind == "&&" else "||"))
            elif kind == "!":
                current.negated = True
            elif kind.endswith("_redirect") and current.stages:
                self._redirect(node, current.stages[-1])
            elif kind in _STATEMENTS:
                current.stages.append(stage := self._stage(node))
                if self.span_of and isinstance(stage, sh.Simple | sh.Group) and kind in _WITH_SPANS:
                    stage.span = self.span_of(node)
                    if self._text(node.child_by_field_name("name")) in _KEYWORDS:
                        raise _Unreadable
        if not all(pipeline.stages for pipeline in pipelines):
            raise _Unreadable
        return sh.Chain(pipelines)

    def _stage(self, node: Node) -> Stage:
        match node.type:
            case "command" | "declaration_command" | "unset_command" | "variable_assignments":
                return self._simple(node.children)
            case "variable_assignment":
                return self._simple([node])
            case "test_command":
                return self._test(node)
            case "subshell" | "compound_statement":
                return sh.Group(self.script(node.children), subshell=node.type == "subshell")
            case "if_statement" | "case_statement":
                children = node.children
                end = next(i for i, child in enumerate(children) if child.type in ("then", "in"))
                clauses = [c.children for c in children if c.type in ("elif_clause", "else_clause", "case_item")]
                first = [child for child in children[end:] if child.type in _STATEMENTS]
                return sh.Choice(self.script(children[:end]), [self.script(nodes) for nodes in (first, *clauses)])
            case "for_statement":
                body = self.script(node.children_by_field_name("body"))
                values = [self._word(value) for value in node.children_by_field_name("value")]
                return sh.Loop(body, self._text(node.child_by_field_name("variable")), values)
            case "function_definition":
                return sh.Function(self._text(node.child_by_field_name("name")), self.script(node.children))
            case "while_statement":
                condition, body = (self.script(node.children_by_field_name(name)) for name in ("condition", "body"))
                return sh.Loop(body, condition=condition)
            case _:
                return sh.Loop(self.script(node.children))

    def _simple(self, nodes: list[Node]) -> sh.Simple:
        simple = sh.Simple([])
        end = -1
        for node in nodes:
            kind = node.type
            if kind == "variable_assignment":
                value = node.child_by_field_name("value")
                word = self._word(value) if value else ()
                name = node.child_by_field_name("name")
                if name is None or name.type != "variable_name" or node.children[1].type != "=":
                    word = (UNKNOWN, *word, *(self._substitutions(name) if name else ()))
                simple.assignments.append((self._text(name), word))
            elif kind.endswith("_redirect"):
                self._redirect(node, simple)
            elif kind == "subshell":  # As in `time (a; b)`.
                simple.words.append((sh.Substitution(self.script(node.children), opaque=True),))
            elif kind != "comment":
                word = self._word(node.children[0] if kind == "command_name" else node)
                if node.start_byte == end:  # The grammar splits some words, such as a"b"\c.
                    word = simple.words.pop() + word
                simple.words.append(word)
                end = node.end_byte
        return simple

    def _test(self, node: Node) -> sh.Simple:
        """In single brackets `>` is a redirection, though the grammar reads it as a comparison."""
        status = LAST_STATUS * (2 if "PIPESTATUS" in self._text(node) else "$?" in self._text(node))
        simple = sh.Simple([("test",), (*filter(None, [status]), *self._substitutions(node))])
        for part in node.children if node.children[0].type == "[" else ():
            if part.type == "binary_expression" and self._text(part.child_by_field_name("operator")) == ">":
                simple.redirects.append(sh.Redirect("write", self._word(part.children[-1])))
        return simple

    def _redirect(self, node: Node, stage: Stage) -> None:
        if node.type == "heredoc_redirect":  # One that was not lifted, so we and the grammar disagree on the quoting.
            raise _Unreadable
        descriptor = self._text(node.child_by_field_name("descriptor"))
        operator = next((child.type for child in node.children if not child.is_named), "")
        words = [self._word(child) for child in node.named_children if child.type != "file_descriptor"]
        if self.span_of and isinstance(stage, sh.Simple | sh.Group) and stage.span:  # If it fails, nothing runs.
            stage.span = stage.span[0], self.span_of(node)[1]
        if not words:
            return
        if isinstance(stage, sh.Simple) and words[1:]:
            stage.words += words[1:]  # The grammar takes the arguments after a redirection as more targets.
        target = literal(words[0])
        number = target.removeprefix(MARKER)
        if operator == "<" and number != target and number.isdecimal() and int(number) < len(self.heredocs):
            stage.redirects.append(sh.Redirect("text", self._heredoc(self.heredocs[int(number)])))
        elif operator in ("<", "<<<"):
            stage.redirects.append(sh.Redirect("read" if operator == "<" else "text", words[0]))
        elif not (operator in (">&", "<&") and (target.isdigit() or target == "-")):
            stage.redirects.append(sh.Redirect("append" if ">>" in operator else "write", words[0], descriptor in "1"))

    def _heredoc(self, heredoc: Heredoc) -> Word:
        body = heredoc.body
        if not heredoc.expands or not ("$" in body or "`" in body):
            return (body,)
        # Its body expands as a double-quoted string does, except that quotes are plain characters.
        for quoted in (re.sub(r'\\.|"', lambda m: m[0] if m[0] != '"' else '\\"', body), body.replace('"', " ")):
            try:
                stage = _parse(f': "{quoted}"', self.depth)[0].pipelines[0].stages[0]
            except _Unreadable:
                continue
            if isinstance(stage, sh.Simple) and len(stage.words) == 2:
                return stage.words[1]
        if "$(" in body or "`" in body:
            raise _Unreadable
        return (body,)

    def _word(self, node: Node, quoted: bool = False) -> Word:
        match node.type:
            case "word" | "number" | "variable_name" | "extglob_pattern" | "regex" if not node.child_count:
                text = self._text(node)
                if text[:1] == "~" and text[1:2] in ("", "/"):
                    return (sh.Variable("HOME", quoted=True), _ESCAPE.sub(r"\1", text[1:]))
                return (_ESCAPE.sub(r"\1", text) if "\\" in text else text,)
            case "raw_string":
                return (self._text(node)[1:-1],)
            case "ansi_c_string":
                return (_C_ESCAPE.sub(_c_escape, self._text(node)[2:-1]),)
            case "string":
                return self._string(node)
            case "concatenation":
                words = (_BRACES.get(self._text(each)) or self._word(each) for each in node.children)
                return tuple(part for word in words for part in word)
            case "simple_expansion" | "expansion":
                return self._expansion(node, quoted)
            case "process_substitution":
                return ("/dev/fd/63", sh.Substitution(self.script(node.children), opaque=True))
            case "command_substitution":
                return (sh.Substitution(self._substituted(node)),)
            case _:
                return (UNKNOWN, *self._substitutions(node)) if node.is_named else (self._text(node),)

    def _substituted(self, node: Node) -> Script:
        source = self._text(node).strip()
        if source.startswith("`") and "\\`" in source:
            return _parse(source[1:-1].replace("\\`", "`"), self.depth + 1)
        return self.script(node.children)

    def _string(self, node: Node) -> Word:
        source, end = self.source, node.end_byte - 1
        at = source.index(b'"', node.start_byte) + 1
        if b"$" not in source[at:end] and b"`" not in source[at:end]:
            return (_unquoted(source[at:end]),)
        parts: list[str | sh.Variable | sh.Substitution] = []
        for child in node.named_children:
            if child.type != "string_content":
                # The grammar can give an expansion the blanks before it.
                start = child.end_byte - len(source[child.start_byte : child.end_byte].lstrip())
                parts += _unquoted(source[at:start]), *self._word(child, quoted=True)
                at = child.end_byte
        return (*parts, _unquoted(source[at:end]))

    def _expansion(self, node: Node, quoted: bool) -> Word:
        inside = [child for child in node.children[1:] if child.type != "}"]
        name = self._text(inside[0]) if inside else ""
        if name == "?" or self._text(node).strip().lower() in ("${pipestatus[0]}", "${pipestatus[1]}"):
            return (LAST_STATUS if name == "?" else LAST_STATUS * 2,)
        if len(inside) == 1 and inside[0].type != "subscript":
            return (sh.Variable(name, quoted),)
        if len(inside) == 3 and inside[1].type in (":-", "-", ":="):
            return (sh.Variable(name, quoted, self._word(inside[2])),)
        return (UNKNOWN, *self._substitutions(node))

    def _substitutions(self, node: Node) -> Word:
        """The commands anywhere inside an expression whose value we do not follow."""
        found: list[sh.Substitution] = []
        waiting = [node]
        while waiting:
            part = waiting.pop()
            if part.type in ("command_substitution", "process_substitution"):
                found.append(sh.Substitution(self._substituted(part), opaque=True))
            else:
                waiting += reversed(part.named_children)
        return tuple(found)
