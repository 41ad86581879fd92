"""What has to be known of a language to rewrite it."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct
from tree_sitter import Node

Stub = Literal["empty", "raising"]


class Splice(Struct, frozen=True):
    """Text that takes the place of some bytes of a file."""

    start: int
    end: int
    text: str


class Language(Struct, frozen=True, kw_only=True):
    is_statement: Callable[[Node], bool]
    is_left_out: Callable[[Node], bool]  # It and all within it are no part of the product's behaviour.
    can_probe: Callable[[Node], bool]
    probe: Callable[[Node, int, str], list[Splice]]  # For a statement, with the probe's number and the file's tag.
    prelude: Callable[[Node, int, str], list[Splice]]  # For the file, with the highest number and the file's tag.
    stub: Callable[[Node, Stub], Splice | None]  # For a function.
    blocks: tuple[str, ...]  # The types of node that hold statements.
    functions: tuple[str, ...]
    negation: str  # With `{}` for a condition.
    removal: str  # With `{}` for a statement that must no longer run.
    nothing: str | None = None  # A value that any function can return.


def text_of(node: Node | None) -> str:
    if node is None or node.text is None:
        return ""
    return node.text.decode(errors="replace")


def before(node: Node, text: str) -> Splice:
    return Splice(node.start_byte, node.start_byte, text)


def after(node: Node, text: str) -> Splice:
    return Splice(node.end_byte, node.end_byte, text)


def instead_of(node: Node, text: str) -> Splice:
    return Splice(node.start_byte, node.end_byte, text)


def in_a_block(node: Node, probe: str) -> list[Splice]:
    """For a statement that stands where only one may, such as the `if` of an `else if`."""
    return [before(node, f"{{ {probe}"), after(node, " }")]


def at_start_of(block: Node, text: str) -> Splice:
    """Just inside its opening brace."""
    return Splice(block.start_byte + 1, block.start_byte + 1, text)


def ancestors(node: Node) -> Iterator[Node]:
    parent = node.parent
    while parent is not None:
        yield parent
        parent = parent.parent


def parent_type(node: Node) -> str:
    return node.parent.type if node.parent else ""


def is_field(node: Node, name: str) -> bool:
    return node.parent is not None and node.parent.child_by_field_name(name) == node
