"""Examples in documentation that a runner executes: Python's doctests, and Rust's."""

import re
from collections.abc import Iterator

import tree_sitter
from msgspec import Struct

from .grammars import raw_tree

# A `>>>` line and its output, up to a blank line, the next prompt, or the end of the docstring or code block.
_PYTHON_EXAMPLE = r"(?m)^[ \t]*>>> .*(?:\n[ \t]*(?!\"\"\"|'''|```|>>> )\S.*)*"
# A fence in a `///` or `//!` comment, and the comment's lines up to the next fence.
_RUST_EXAMPLE = r"(?m)^[ \t]*//[/!] *```.*\n(?:[ \t]*//[/!](?! *```).*\n)*"


class _Documentation(Struct, frozen=True):
    """Where an item's documentation is, in bytes. If it has none, where that would go."""

    start: int
    end: int
    indent: int = 0


def examples_in(text: str) -> list[str]:
    """Each `>>>` example with its output, and each fenced block of a Rust comment, without the prose around them."""
    examples = re.findall(_PYTHON_EXAMPLE, text) + re.findall(_RUST_EXAMPLE, text)
    return [" ".join(example.split()) for example in examples]


def lost_examples(before: str, after: str) -> bool:
    return not set(examples_in(before)) <= set(examples_in(after))


def with_examples_of(path: str, base_text: str, today_text: str) -> str:
    """Today's code, with the base's documentation wherever an item's examples were changed or removed."""
    if not path.endswith((".py", ".rs")) or not lost_examples(base_text, today_text):
        return today_text
    base = base_text.encode(errors="replace")
    today = today_text.encode(errors="replace")
    old_places = _documentation(path, base_text)
    new_places = _documentation(path, today_text)
    result = today
    # From the end of the file, so that the offsets of the other items stay valid.
    for name in sorted(new_places, key=lambda name: new_places[name].start, reverse=True):
        if name not in old_places:
            continue
        old, new = old_places[name], new_places[name]
        restored = base[old.start : old.end]
        current = today[new.start : new.end]
        if not lost_examples(restored.decode(), current.decode()):
            continue
        if not current:  # It goes in before the item, which then needs a line of its own.
            restored = restored.rstrip() + b"\n" + b" " * new.indent
        result = result[: new.start] + restored + result[new.end :]
    return result.decode()


def _documentation(path: str, text: str) -> dict[str, _Documentation]:
    """For each item of the file, by a name that is the same in both versions."""
    if path.endswith(".py"):
        return dict(_docstrings(raw_tree("python", text), ""))
    return dict(_doc_comments(raw_tree("rust", text), ""))


def _name_of(node: tree_sitter.Node) -> str:
    """Rust's `impl Display for Cart` has no name, so it goes by its trait and its type."""
    words = []
    for field in ("name", "trait", "type"):
        if child := node.child_by_field_name(field):
            words.append((child.text or b"").decode())
    return " ".join(words)


def _docstrings(body: tree_sitter.Node, name: str) -> Iterator[tuple[str, _Documentation]]:
    statements = [child for child in body.named_children if child.type != "comment"]
    if not statements:
        return
    first = statements[0]
    is_docstring = first.type == "expression_statement" and first.named_children[0].type == "string"
    end = first.end_byte if is_docstring else first.start_byte
    yield name, _Documentation(first.start_byte, end, indent=first.start_point[1])
    for statement in statements:
        definition = statement.child_by_field_name("definition") or statement  # Without its decorators.
        inner = definition.child_by_field_name("body")
        if inner and definition.type in ("function_definition", "class_definition"):
            yield from _docstrings(inner, f"{name}.{_name_of(definition)}")


def _doc_comments(body: tree_sitter.Node, name: str) -> Iterator[tuple[str, _Documentation]]:
    """`//!` documents the module that it is in, and `///` the item that follows."""
    of_module = [child for child in body.named_children if (child.text or b"").startswith(b"//!")]
    if of_module:
        yield f"{name}!", _Documentation(of_module[0].start_byte, of_module[-1].end_byte)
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
            yield own_name, _Documentation(item.start_byte, item.start_byte, indent=item.start_point[1])
        comments = []
        members = item.child_by_field_name("body")
        if members and members.type == "declaration_list":
            yield from _doc_comments(members, own_name)
