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
from .escapes import escape_double_quotes, unescape_ansi_c, unescape_bare, unescape_double_quoted
from .grammar import MARKER, Heredoc, TextEdit, edited, lift_heredocs, original_span, statements_of
from .options import names
from .plain import parse_plain
from .syntax import CLOSE_BRACE, LAST_STATUS, OPEN_BRACE, UNKNOWN, Script, Stage, Word, literal

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_DEPTH = 40

_FLATTENED = names("list pipeline redirected_statement negated_command")
_STATEMENTS = _FLATTENED | names(
    "command subshell compound_statement if_statement case_statement for_statement while_statement "
    "c_style_for_statement function_definition test_command variable_assignment variable_assignments "
    "declaration_command unset_command"
)
_WITH_SPANS = ("command", "test_command", "subshell", "compound_statement")
_KEYWORDS = names("{ } then elif else fi do done esac")
_BRACES = {"{": OPEN_BRACE, "}": CLOSE_BRACE}
_PIPE_STATUS = LAST_STATUS * 2
# A `!` or `time` before a compound command, as in `! { a; b; }`.
_BEFORE_COMPOUND = re.compile(r"(?<![^\s;&|(])(?:(?P<negation>!)|time)[ \t]+(?=(?:\{|if|for|while|until|case)\s)")
# A backslash and a line break in the middle of a word.
_BREAK_IN_WORD = re.compile(r"(?<=[^\s\\])\\\n(?=\S)")


class _Unreadable(Exception):
    pass


@lru_cache(maxsize=32)  # Agents rerun the same commands and scripts. Nothing changes a tree once it is built.
def parse(text: str) -> Script | None:
    """The text as a tree, or None if it is not shell that we can read."""
    try:
        return parse_plain(text) or _parse(text, depth=0)
    except (_Unreadable, RecursionError):
        return None


def parse_with_spans(text: str) -> Script | None:
    """The spans are used to rewrite the text, so a tree that takes a keyword for a program is refused."""
    for rewrite_prefixes in (False, True):
        with suppress(_Unreadable, RecursionError):
            return _parse(text, depth=0, spans=True, rewrite_prefixes=rewrite_prefixes)
    return None


def _parse(text: str, depth: int, *, spans: bool = False, rewrite_prefixes: bool = False) -> Script:
    heredoc_edits, heredocs = lift_heredocs(text)
    without_heredocs = edited(text, heredoc_edits)
    repairs = _edits_to_join_words(without_heredocs)
    if rewrite_prefixes:
        repairs = sorted(repairs + _edits_of_prefixes(without_heredocs))
    source = edited(without_heredocs, repairs).encode("utf-8", "replace")
    statements = statements_of(source)
    if statements is None:
        raise _Unreadable

    def span_of(node: Node) -> tuple[int, int]:
        """From bytes of the edited source to characters of the text as it was given."""
        start = len(source[: node.start_byte].decode())
        end = len(source[: node.end_byte].decode())
        before_repairs = original_span((start, end), repairs)
        return original_span(before_repairs, heredoc_edits)

    builder = _Builder(source, heredocs, depth, span_of if spans else None)
    return builder.script(statements)


def _edits_to_join_words(text: str) -> list[TextEdit]:
    if "\\\n" not in text:
        return []
    return [(found.start(), found.end(), "") for found in _BREAK_IN_WORD.finditer(text)]


def _edits_of_prefixes(text: str) -> list[TextEdit]:
    """The grammar knows `!` and `time` only before a simple command. `time` is dropped, and `!` is given one."""
    edits = []
    for found in _BEFORE_COMPOUND.finditer(text):
        replacement = "! : | " if found["negation"] else ""
        edits.append((found.start(), found.end(), replacement))
    return edits


class _Builder(Struct):
    source: bytes
    heredocs: list[Heredoc]
    depth: int
    span_of: Callable[[Node], tuple[int, int]] | None  # None if spans are not wanted.

    def _text(self, node: Node | None) -> str:
        if node is None:
            return ""
        return self.source[node.start_byte : node.end_byte].decode("utf-8", "replace")

    def _field_text(self, node: Node, field: str) -> str:
        return self._text(node.child_by_field_name(field))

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
            elif kind != "comment" and node.is_named:
                # The subject of `case $(cmd) in` is no statement, but runs a command as `: $(cmd)` would.
                substitutions = self._substitutions(node)
                if substitutions:
                    stand_in = sh.Simple([(":",), substitutions])
                    script.append(sh.Chain([sh.Pipeline([stand_in])]))
        self.depth -= 1
        return script

    def _chain(self, statement: Node) -> sh.Chain:
        pipelines = [sh.Pipeline([])]
        waiting = [statement]
        while waiting:
            node = waiting.pop()
            kind = node.type
            current = pipelines[-1]
            if kind in _FLATTENED:
                if kind == "redirected_statement" and node.child_by_field_name("body") is None:
                    current.stages.append(sh.Simple([]))  # A lone `> file` has no command.
                waiting += reversed(node.children)
            elif kind == "&&":
                pipelines.append(sh.Pipeline([], joined_by="&&"))
            elif kind == "||":
                pipelines.append(sh.Pipeline([], joined_by="||"))
            elif kind == "!":
                current.negated = True
            elif kind.endswith("_redirect") and current.stages:
                self._add_redirect(node, current.stages[-1])
            elif kind in _STATEMENTS:
                stage = self._stage(node)
                if self.span_of and kind in _WITH_SPANS and isinstance(stage, sh.Simple | sh.Group):
                    stage.span = self.span_of(node)
                    if self._field_text(node, "name") in _KEYWORDS:
                        raise _Unreadable
                current.stages.append(stage)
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
                return self._choice(node.children)
            case "for_statement":
                body = self.script(node.children_by_field_name("body"))
                values = [self._word(value) for value in node.children_by_field_name("value")]
                return sh.Loop(body, self._field_text(node, "variable"), values)
            case "while_statement":
                condition = self.script(node.children_by_field_name("condition"))
                body = self.script(node.children_by_field_name("body"))
                return sh.Loop(body, condition=condition)
            case "function_definition":
                return sh.Function(self._field_text(node, "name"), self.script(node.children))
            case _:  # `for ((...))`
                return sh.Loop(self.script(node.children))

    def _choice(self, nodes: list[Node]) -> sh.Choice:
        end_of_condition = next(index for index, node in enumerate(nodes) if node.type in ("then", "in"))
        condition = self.script(nodes[:end_of_condition])
        # The grammar has no node for the `then` branch. For `case`, this first branch is empty.
        then = [node for node in nodes[end_of_condition:] if node.type in _STATEMENTS]
        branches = [self.script(then)]
        for node in nodes:
            if node.type in ("elif_clause", "else_clause", "case_item"):
                branches.append(self.script(node.children))
        return sh.Choice(condition, branches)

    def _simple(self, nodes: list[Node]) -> sh.Simple:
        simple = sh.Simple([])
        end_of_last_word = -1
        for node in nodes:
            kind = node.type
            if kind == "variable_assignment":
                simple.assignments.append(self._assignment(node))
            elif kind.endswith("_redirect"):
                self._add_redirect(node, simple)
            elif kind == "subshell":  # As in `time (a; b)`.
                simple.words.append((sh.Substitution(self.script(node.children), opaque=True),))
            elif kind != "comment":
                word = self._word(node.children[0] if kind == "command_name" else node)
                if node.start_byte == end_of_last_word:  # The grammar splits some words, such as a"b"\c.
                    word = simple.words.pop() + word
                simple.words.append(word)
                end_of_last_word = node.end_byte
        return simple

    def _assignment(self, node: Node) -> tuple[str, Word]:
        name = node.child_by_field_name("name")
        value = node.child_by_field_name("value")
        word = self._word(value) if value else ()
        if name is None:
            return "", (UNKNOWN, *word)
        if name.type != "variable_name" or node.children[1].type != "=":
            # `x[i]=a` and `x+=a` give only a part of the variable's value.
            word = (UNKNOWN, *word, *self._substitutions(name))
        return self._text(name), word

    def _test(self, node: Node) -> sh.Simple:
        """`[ ... ]` as `test` with one argument, which holds only the statuses and substitutions that it uses."""
        text = self._text(node)
        argument = self._substitutions(node)
        if "PIPESTATUS" in text:
            argument = (_PIPE_STATUS, *argument)
        elif "$?" in text:
            argument = (LAST_STATUS, *argument)
        simple = sh.Simple([("test",), argument])
        if node.children[0].type == "[":
            # In single brackets `>` is a redirection, though the grammar reads it as a comparison.
            for part in node.children:
                if part.type == "binary_expression" and self._field_text(part, "operator") == ">":
                    simple.redirects.append(sh.Redirect("write", self._word(part.children[-1])))
        return simple

    def _add_redirect(self, node: Node, stage: Stage) -> None:
        if node.type == "heredoc_redirect":  # One that was not lifted, so we and the grammar disagree on the quoting.
            raise _Unreadable
        if self.span_of and isinstance(stage, sh.Simple | sh.Group) and stage.span:
            # The span takes it in, since the command does not run if its redirection fails.
            start, _ = stage.span
            _, end = self.span_of(node)
            stage.span = (start, end)
        words = [self._word(child) for child in node.named_children if child.type != "file_descriptor"]
        if not words:
            return
        target, *arguments = words  # The grammar takes the arguments after a redirection as more targets.
        if isinstance(stage, sh.Simple):
            stage.words += arguments
        if redirect := self._redirect(node, target):
            stage.redirects.append(redirect)

    def _redirect(self, node: Node, target: Word) -> sh.Redirect | None:
        """None if it only copies or closes a descriptor, as `2>&1` does."""
        operator = next((child.type for child in node.children if not child.is_named), "")
        target_text = literal(target)
        if operator == "<":
            if heredoc := self._heredoc_marked_by(target_text):
                return sh.Redirect("text", self._heredoc_word(heredoc))
            return sh.Redirect("read", target)
        if operator == "<<<":
            return sh.Redirect("text", target)
        if operator in (">&", "<&") and (target_text.isdigit() or target_text == "-"):
            return None
        is_stdout = self._field_text(node, "descriptor") in ("", "1")
        return sh.Redirect("append" if ">>" in operator else "write", target, is_stdout)

    def _heredoc_marked_by(self, target: str) -> Heredoc | None:
        if not target.startswith(MARKER):
            return None
        number = target.removeprefix(MARKER)
        if number.isdecimal() and int(number) < len(self.heredocs):
            return self.heredocs[int(number)]
        return None

    def _heredoc_word(self, heredoc: Heredoc) -> Word:
        body = heredoc.body
        has_expansions = "$" in body or "`" in body
        if not heredoc.expands or not has_expansions:
            return (body,)
        # The body expands as a double-quoted string does, except that quotes are plain characters.
        for content in (escape_double_quotes(body), body.replace('"', " ")):
            try:
                script = _parse(f': "{content}"', self.depth)
            except _Unreadable:
                continue
            stage = script[0].pipelines[0].stages[0]
            if isinstance(stage, sh.Simple) and len(stage.words) == 2:
                return stage.words[1]
        may_run_commands = "$(" in body or "`" in body
        if may_run_commands:
            raise _Unreadable
        return (body,)

    def _word(self, node: Node, quoted: bool = False) -> Word:
        match node.type:
            case "word" | "number" | "variable_name" | "extglob_pattern" | "regex" if not node.child_count:
                text = self._text(node)
                if text == "~" or text.startswith("~/"):
                    return (sh.Variable("HOME", quoted=True), unescape_bare(text[1:]))
                return (unescape_bare(text),)
            case "raw_string":
                return (self._text(node)[1:-1],)
            case "ansi_c_string":
                return (unescape_ansi_c(self._text(node)[2:-1]),)
            case "string":
                return self._double_quoted(node)
            case "concatenation":
                return self._concatenation(node)
            case "simple_expansion" | "expansion":
                return self._expansion(node, quoted)
            case "process_substitution":
                return ("/dev/fd/63", sh.Substitution(self.script(node.children), opaque=True))
            case "command_substitution":
                return (sh.Substitution(self._script_inside(node)),)
            case _ if node.is_named:
                return (UNKNOWN, *self._substitutions(node))
            case _:
                return (self._text(node),)

    def _concatenation(self, node: Node) -> Word:
        parts: list[str | sh.Variable | sh.Substitution] = []
        for child in node.children:
            if brace := _BRACES.get(self._text(child)):
                parts.append(brace)
            else:
                parts += self._word(child)
        return tuple(parts)

    def _script_inside(self, substitution: Node) -> Script:
        text = self._text(substitution).strip()
        has_nested_backticks = text.startswith("`") and "\\`" in text
        if has_nested_backticks:
            return _parse(text[1:-1].replace("\\`", "`"), self.depth + 1)
        return self.script(substitution.children)

    def _double_quoted(self, node: Node) -> Word:
        source = self.source
        position = source.index(b'"', node.start_byte) + 1
        closing_quote = node.end_byte - 1
        content = source[position:closing_quote]
        if b"$" not in content and b"`" not in content:
            return (unescape_double_quoted(content),)
        parts: list[str | sh.Variable | sh.Substitution] = []
        for child in node.named_children:
            if child.type == "string_content":
                continue
            # The grammar can give an expansion the blanks before it.
            expansion = source[child.start_byte : child.end_byte].lstrip()
            start = child.end_byte - len(expansion)
            parts.append(unescape_double_quoted(source[position:start]))
            parts += self._word(child, quoted=True)
            position = child.end_byte
        parts.append(unescape_double_quoted(source[position:closing_quote]))
        return tuple(parts)

    def _expansion(self, node: Node, quoted: bool) -> Word:
        """`$name`, `${name}` and `${name:-default}` are followed. Any other form has an unknown value."""
        inside = [child for child in node.children[1:] if child.type != "}"]
        name = self._text(inside[0]) if inside else ""
        if name == "?":
            return (LAST_STATUS,)
        # The first stage of a pipeline has the index 0 in bash, and 1 in zsh.
        if self._text(node).strip().lower() in ("${pipestatus[0]}", "${pipestatus[1]}"):
            return (_PIPE_STATUS,)
        if len(inside) == 1 and inside[0].type != "subscript":
            return (sh.Variable(name, quoted),)
        if len(inside) == 3 and inside[1].type in (":-", "-", ":="):
            return (sh.Variable(name, quoted, default=self._word(inside[2])),)
        return (UNKNOWN, *self._substitutions(node))

    def _substitutions(self, node: Node) -> Word:
        """The commands anywhere inside an expression whose value we do not follow."""
        found: list[sh.Substitution] = []
        waiting = [node]
        while waiting:
            part = waiting.pop()
            if part.type in ("command_substitution", "process_substitution"):
                found.append(sh.Substitution(self._script_inside(part), opaque=True))
            else:
                waiting += reversed(part.named_children)
        return tuple(found)
