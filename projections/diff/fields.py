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
_SHOWN = 56
_LEAD = 16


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
    elif a is ABSENT or b is ABSENT:
        yield Field(path, None, b, "a") if a is ABSENT else Field(path, a, None, "b")
    elif a != b or isinstance(a, bool) != isinstance(b, bool):
        yield Field(path, a, b)


def contrast(field: Field) -> str:
    """`amount: 89.5 -> 8.95`. Long values are cut to the place where they part."""
    a, b = ("(absent)" if field.absent == side else _json(value) for side, value in (("a", field.a), ("b", field.b)))
    start = Prefix.similarity(a, b) - _LEAD
    if max(len(a), len(b)) > _SHOWN and start > 0:
        a, b = "…" + a[start:], "…" + b[start:]
    return f"{field.path or 'arguments'}: {_cut(a)} -> {_cut(b)}"


def stated(field: Field) -> str:
    """A field of something that only one side has."""
    return f"{field.path or 'arguments'}: {one_line(_json(field.b if field.absent == 'a' else field.a), _SHOWN)}"


def _cut(text: str) -> str:
    """Spaces are kept, since they may be the whole difference."""
    return text if len(text) <= _SHOWN else text[: _SHOWN - 1] + "…"


def _json(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=repr).decode()
