"""One changed source file: its changed statements, and its rewritten versions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from hashlib import sha256

from msgspec import Struct
from rapidfuzz.distance import Indel
from tree_sitter import Node

from ....testsource.grammars import LARGEST_SOURCE, language_of, tree_of_bytes
from .go import GO
from .javascript import JAVASCRIPT, TYPESCRIPT
from .language import Language, Splice, Stub, ancestors, text_of
from .python import PYTHON
from .rust import RUST

_LANGUAGES = {
    "python": PYTHON,
    "javascript": JAVASCRIPT,
    "typescript": TYPESCRIPT,
    "tsx": TYPESCRIPT,
    "go": GO,
    "rust": RUST,
}
_PUNCTUATION = ("}", ")", "]", ";", ",", "{", "else")


class Statement(Struct, frozen=True, eq=False):
    node: Node
    line: int
    function: str | None  # The name of the one that it is in.


def can_rewrite(path: str) -> bool:
    return language_of(path) in _LANGUAGES


def changed_lines(before: bytes, after: bytes) -> set[int]:
    """The numbers of the lines that are new or altered. Indentation is no change."""
    old = [line.strip() for line in before.split(b"\n")]
    new = [line.strip() for line in after.split(b"\n")]
    changed = set(range(1, len(new) + 1))
    for block in Indel.opcodes(old, new).as_matching_blocks():
        changed -= set(range(block.b + 1, block.b + block.size + 1))
    return changed


class ChangedSource:
    def __init__(self, path: str, before: bytes, data: bytes) -> None:
        grammar = language_of(path)
        assert grammar is not None
        self.path = path
        self.data = data
        self.language: Language = _LANGUAGES[grammar]
        self.changed_lines = changed_lines(before, data)
        self._grammar = grammar
        self._root = tree_of_bytes(grammar, data if len(data) <= LARGEST_SOURCE else b"(")

    @property
    def is_parsed(self) -> bool:
        return not self._root.has_error

    @cached_property
    def statements(self) -> list[Statement]:
        """Those with a changed line of their own, in order."""
        found = []
        for node in self._changed_nodes():
            if self.language.is_statement(node) and any(self.is_changed(each) for each in self._own_tokens(node)):
                found.append(Statement(node, node.start_point.row + 1, self._function_around(node)))
        return found

    @cached_property
    def functions(self) -> list[Node]:
        """The outermost functions that hold a changed line."""
        found: list[Node] = []
        for node in self._changed_nodes():
            is_inner = bool(found) and node.end_byte <= found[-1].end_byte
            if node.type in self.language.functions and not is_inner:
                found.append(node)
        return found

    def is_changed(self, node: Node) -> bool:
        return not self.changed_lines.isdisjoint(range(node.start_point.row + 1, node.end_point.row + 2))

    def _changed_nodes(self) -> Iterator[Node]:
        waiting = [self._root]
        while waiting:
            node = waiting.pop()
            if self.is_changed(node) and not self.language.is_left_out(node):
                yield node
                waiting += reversed(node.named_children)

    def own_nodes(self, statement: Node) -> Iterator[Node]:
        """It and all within it, in order, but for the statements that it holds."""
        waiting = [statement]
        while waiting:
            node = waiting.pop()
            yield node
            for child in reversed(node.children):
                is_nested = child.is_named and (child.type in self.language.blocks or self.language.is_statement(child))
                if not is_nested:
                    waiting.append(child)

    def _own_tokens(self, statement: Node) -> Iterator[Node]:
        for node in self.own_nodes(statement):
            if node.child_count == 0 and "comment" not in node.type and node.type not in _PUNCTUATION:
                yield node

    def _function_around(self, node: Node) -> str | None:
        names = (name_of(each) for each in ancestors(node) if each.type in self.language.functions)
        return next(filter(None, names), None)

    def with_probes(self, numbers: Mapping[Statement, int]) -> bytes:
        tag = sha256(self.path.encode(errors="replace")).hexdigest()[:8]  # Files of one package share their names.
        splices = self.language.prelude(self._root, max(numbers.values()), tag)
        for statement, number in numbers.items():
            splices += self.language.probe(statement.node, number, tag)
        return self.spliced(splices)

    def with_stubs(self, how: Stub) -> bytes:
        """Each changed function returns at once with nothing, or raises an error."""
        return self.spliced(filter(None, (self.language.stub(function, how) for function in self.functions)))

    def spliced(self, splices: Iterable[Splice]) -> bytes:
        """Where several meet, what ends a statement comes before what starts the next. Otherwise they keep their"
        " order."""
        parts = []
        taken = 0
        for splice in sorted(splices, key=lambda each: (each.start, each.text not in (" }", ")"))):
            parts += [self.data[taken : splice.start], splice.text.encode()]
            taken = splice.end
        return b"".join([*parts, self.data[taken:]])

    def parses(self, data: bytes) -> bool:
        return not tree_of_bytes(self._grammar, data).has_error


def name_of(function: Node) -> str:
    """Its own, or that of the variable or key that holds it."""
    name = function.child_by_field_name("name")
    if name is None and function.parent is not None:
        name = function.parent.child_by_field_name("name") or function.parent.child_by_field_name("key")
    return text_of(name)
