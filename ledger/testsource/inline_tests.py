"""Takes Rust's inline tests apart from the code in the same file."""

import re
from collections.abc import Iterator

import tree_sitter
from msgspec import Struct

from .grammars import raw_tree

# `#[cfg(test)]`, `#[cfg(all(test, ...))]`, `#[test]` or `#[tokio::test]`.
_TEST_ATTRIBUTE = rb"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b)"
_DEEPEST = 50

_ModulePath = tuple[bytes | None, ...]  # The names of a module and of those around it. Empty for the file itself.


class _Module(Struct, frozen=True):
    """Places are offsets in bytes."""

    path: _ModulePath
    test_spans: list[tuple[int, int]]  # The start and end of each item that exists only for tests.
    end: int

    def tests_in(self, source: bytes) -> bytes:
        return b"\n".join(source[start:end] for start, end in self.test_spans)


def with_tests_of(path: str, base_text: str, today_text: str) -> str | None:
    """Today's Rust code with the base's inline tests. None if either cannot be parsed, or a test's module is gone."""
    if not path.endswith(".rs"):
        return None
    old_modules = _modules_of(base_text)
    new_modules = _modules_of(today_text)
    if old_modules is None or new_modules is None:
        return None
    for module in old_modules.values():
        if module.test_spans and module.path not in new_modules:
            return None

    base = base_text.encode(errors="replace")
    today = today_text.encode(errors="replace")
    edits = []
    for module in new_modules.values():
        old_tests = b""
        if module.path in old_modules:
            old_tests = old_modules[module.path].tests_in(base)
        if old_tests == module.tests_in(today):
            continue
        for start, end in module.test_spans:
            edits.append((start, end, b""))
        edits.append((module.end, module.end, b"\n" + old_tests + b"\n"))
    for start, end, replacement in sorted(edits, reverse=True):  # From the end, so that offsets stay valid.
        today = today[:start] + replacement + today[end:]
    return today.decode()


def _modules_of(text: str) -> dict[_ModulePath, _Module] | None:
    """None if the text cannot be parsed."""
    root = raw_tree("rust", text)
    if root.has_error:
        return None
    modules = _modules_in(root, path=(), end=len(text.encode(errors="replace")))
    return {module.path: module for module in modules}


def _modules_in(body: tree_sitter.Node, path: _ModulePath, end: int) -> Iterator[_Module]:
    """The modules inside this one, and then this one."""
    test_spans = []
    preamble: list[tree_sitter.Node] = []  # The attributes and comments before the next item.
    for item in body.named_children:
        if item.type == "attribute_item" or item.type.endswith("comment"):
            documents_the_module = (item.text or b"").startswith(b"//!")
            if not documents_the_module:
                preamble.append(item)
            continue
        if any(re.match(_TEST_ATTRIBUTE, node.text or b"") for node in preamble):
            test_spans.append((preamble[0].start_byte, item.end_byte))
        elif item.type == "mod_item" and len(path) < _DEEPEST:
            name = item.child_by_field_name("name")
            inner = item.child_by_field_name("body")
            if name and inner:
                closing_brace = inner.end_byte - 1
                yield from _modules_in(inner, (*path, name.text), closing_brace)
        preamble = []
    yield _Module(path, test_spans, end)
