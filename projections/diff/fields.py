"""Where two pieces of plain data differ, down to the leaf."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, Literal

import msgspec
from msgspec import Struct
from rapidfuzz.distance import Prefix

from ..render.document import one_line

ABSENT: Any = object()
DEEPEST = 30  # Below this, a value is compared whole.
_LONGEST_VALUE = 56
_LEAD = 16  # Characters shown before the first one that differs.


class Field(Struct, frozen=True):
    """`path` is dotted, as in a gate's `where`. `absent` names the side that lacks it, which null cannot."""

    path: str
    a: Any
    b: Any
    absent: Literal["a", "b"] | None = None


def differences(a: Any, b: Any, path: str = "", depth: int = 0) -> Iterator[Field]:
    """Key order does not matter and 900 is 900.0, but true is not 1."""
    below = f"{path}." if path else ""
    if isinstance(a, dict) and isinstance(b, dict) and depth < DEEPEST:
        for name in {**a, **b}:
            yield from differences(a.get(name, ABSENT), b.get(name, ABSENT), f"{below}{name}", depth + 1)
    elif isinstance(a, list | tuple) and isinstance(b, list | tuple) and depth < DEEPEST:
        for index, (left, right) in enumerate(zip_longest(a, b, fillvalue=ABSENT)):
            yield from differences(left, right, f"{below}{index}", depth + 1)
    elif a is ABSENT:
        yield Field(path, None, b, "a")
    elif b is ABSENT:
        yield Field(path, a, None, "b")
    elif a != b or isinstance(a, bool) != isinstance(b, bool):
        yield Field(path, a, b)


def contrast(field: Field) -> str:
    """`amount: 89.5 -> 8.95`. Long values are cut to the place where they part."""
    a = "(absent)" if field.absent == "a" else _json(field.a)
    b = "(absent)" if field.absent == "b" else _json(field.b)
    start = Prefix.similarity(a, b) - _LEAD
    if max(len(a), len(b)) > _LONGEST_VALUE and start > 0:
        a, b = "…" + a[start:], "…" + b[start:]
    return f"{field.path or 'arguments'}: {_cut(a)} -> {_cut(b)}"


def stated(field: Field) -> str:
    """A field of something that only one side has."""
    value = field.b if field.absent == "a" else field.a
    return f"{field.path or 'arguments'}: {one_line(_json(value), _LONGEST_VALUE)}"


def _cut(text: str) -> str:
    """Spaces are kept, since they may be the whole difference."""
    if len(text) <= _LONGEST_VALUE:
        return text
    return text[: _LONGEST_VALUE - 1] + "…"


def _json(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=repr).decode()
