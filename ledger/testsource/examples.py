"""Examples in documentation that a runner executes: Python's doctests, and Rust's."""

import re
from collections.abc import Iterator

import tree_sitter
from msgspec import Struct

from .syntax import raw_tree


class _Documentation(Struct, frozen=True):
    """Where an item's documentation is, in bytes. If it has none, where that would go."""

    start: int
    end: int
    indent: int = 0


def examples_in(text: str) -> list[str]:
    """Each `>>>` example with its output, and each fenced block of a Rust comment, without the prose around them."""
    prompts = re.findall(r"(?m)^[ \t]*>>> .*(?:\n[ \t]*(?!\"\"\"|'''|```|>>> )\S.*)*", text)
    fences = re.findall(r"(?m)^[ \t]*//[/!] *```.*\n(?:[ \t]*//[/!](?! *```).*\n)*", text)
    return [" ".join(example.split()) for example in (*prompts, *fences)]


def lost_examples(before: str, after: str) -> bool:
    return not set(examples_in(before)) <= set(examples_in(after))


def with_examples_of(path: str, base_text: str, today_text: str) -> str:
    """Today's code, with the base's documentation wherever an item's examples were changed or removed."""
    if not path.endswith((".py", ".rs")) or not lost_examples(base_text, today_text):
        return today_text
    base, today = base_text.encode(errors="replace"), today_text.encode(errors="replace")
    old, new = _documentation(path, base_text), _documentation(path, today_text)
    result = today
    for name, place in sorted(new.items(), key=lambda item: -item[1].start):
        if name not in old:
            continue
        words = base[old[name].start : old[name].end]
        if not lost_examples(words.decode(), today[place.start : place.end].decode()):
            continue
        if place.start == place.end:
            words = words.rstrip() + b"\n" + b" " * place.indent
        result = result[: place.start] + words + result[place.end :]
    return result.decode()


def _documentation(path: str, text: str) -> dict[str, _Documentation]:
    if path.endswith(".py"):
        return dict(_docstrings(raw_tree("python", text), ""))
    return dict(_doc_comments(raw_tree("rust", text), ""))


def _name_of(node: tree_sitter.Node) -> str:
    parts = (node.child_by_field_name(field) for field in ("name", "trait", "type"))
    return " ".join((part.text or b"").decode() for part in parts if part)


def _docstrings(body: tree_sitter.Node, name: str) -> Iterator[tuple[str, _Documentation]]:
    statements = [child for child in body.named_children if child.type != "comment"]
    if not statements:
        return
    first = statements[0]
    is_docstring = first.type == "expression_statement" and first.named_children[0].type == "string"
    end = first.end_byte if is_docstring else first.start_byte
    yield name, _Documentation(first.start_byte, end, first.start_point[1])
    for statement in statements:
        definition = statement.child_by_field_name("definition") or statement
        inner = definition.child_by_field_name("body")
        if inner and definition.type in ("function_definition", "class_definition"):
            yield from _docstrings(inner, f"{name}.{_name_of(definition)}")


def _doc_comments(body: tree_sitter.Node, name: str) -> Iterator[tuple[str, _Documentation]]:
    inner = [child for child in body.named_children if (child.text or b"").startswith(b"//!")]
    if inner:
        yield f"{name}!", _Documentation(inner[0].start_byte, inner[-1].end_byte)
    elif not name:
        yield "!", _Documentation(0, 0)
    comments: list[tree_sitter.Node] = []
    for item in body.named_children:
        if (item.text or b"").startswith(b"///"):
            comments.append(item)
        if item.type.endswith("comment") or item.type == "attribute_item":
            continue
        own_name = f"{name}::{item.type} {_name_of(item)}"
        if comments:
            yield own_name, _Documentation(comments[0].start_byte, comments[-1].end_byte)
        else:
            yield own_name, _Documentation(item.start_byte, item.start_byte, item.start_point[1])
        comments = []
        members = item.child_by_field_name("body")
        if members and members.type == "declaration_list":
            yield from _doc_comments(members, own_name)
