"""One page of a long list."""

import math

from msgspec import Struct

from runcard.ledger.base.errors import BadInput


class Page(Struct, frozen=True):
    number: int  # From 1.
    pages: int
    start: int
    stop: int
    total: int


def page_of(total: int, size: int, wanted: str | None, containing: int = 0) -> Page:
    """`wanted` is a number or `last`. Without it, the page is the one with the item at index `containing`."""
    pages = max(1, math.ceil(total / size))
    if wanted == "last":
        number = pages
    elif wanted:
        number = whole_number("page", wanted)
    else:
        number = containing // size + 1
    number = min(max(number, 1), pages)
    return Page(number, pages, (number - 1) * size, min(number * size, total), total)


def whole_number(name: str, given: str) -> int:
    if not (given.isascii() and given.isdecimal() and len(given) < 19):
        raise BadInput(f"'{given}' is not a value for `{name}`. Give a whole number.")
    return int(given)
