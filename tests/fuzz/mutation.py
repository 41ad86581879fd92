"""Mutations that keep enough of an input's shape to get past the first decoder.

An input is the name of its reader, a newline and a body. A body that is JSON, or JSON Lines, is changed as a tree.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import Any

ODD_TEXTS = [
    *("", " ", "\n", "\r", "\0", "\udc80", "\ud800", "\x1b[", "\u0130", "\u00b2", "\u0663", "\u2028", "\U0001f600"),
    *("-", "--", "/", "..", "~", "*", "\\", "'", '"', "`", "$(", "${", "(", ")", "[", "]", "{", "}", "=", ","),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.999999-23:59"),
]
ODD_NUMERALS = [
    *("0", "-1", "00", "1e999", "nan", "1.2.3", ",", "\u00b2", "\u0663"),
    *("9" * 19, "9" * 400, "9" * 4400, "0x" + "f" * 4000),
]
ODD_VALUES: list[Any] = [
    *(None, True, False, 0, -1, 0.5, 2**31, 2**53, 2**63 - 1, 2**63, -(2**63) - 1, 10**30, 10**400, 1e308),
    *(float("nan"), float("inf"), [], [None], [[]], [{}], {}, {"": None}, *ODD_TEXTS[:8], *ODD_TEXTS[-2:]),
]
_NUMERAL = re.compile(r"\d+")
_PIECE = re.compile(r"\w+|\W")
_MOST_PLACES = 3000


class Mutator:
    def __init__(self, seeds: Sequence[bytes], words: Sequence[str], mutate_bytes: Callable[[bytes], bytes]) -> None:
        self._seeds = seeds
        self._words = words
        self._mutate_bytes = mutate_bytes
        self._chance = Random()
        self._values: dict[str, list[Any]] = defaultdict(list)  # What the seeds hold under each key.
        self._texts: list[str] = []
        for body in (seed.partition(b"\n")[2] for seed in seeds):
            if (rows := rows_of(body)) is None:
                self._texts.append(body.decode(errors="replace"))
            for holder, key in places(rows):
                self._values[key if isinstance(key, str) else ""].append(holder[key])
                if isinstance(holder[key], str):
                    self._texts.append(holder[key])
        self._texts = list(dict.fromkeys(self._texts))
        self._keys = list(self._values)

    def mutate(self, data: bytes, chance: Random) -> bytes:
        self._chance = chance
        reader, _, body = (data if b"\n" in data else chance.choice(self._seeds)).partition(b"\n")
        if chance.random() < 0.1:
            return reader + b"\n" + self._mutate_bytes(body or b" ")
        if rows := rows_of(body):
            with suppress(RecursionError, ValueError):
                for _ in range(chance.choice((1, 1, 2, 4))):
                    self._change_tree(rows)
                return reader + b"\n" + b"".join(json.dumps(row).encode() + b"\n" for row in rows)
        return reader + b"\n" + self._text(body.decode("latin-1")).encode("latin-1", "ignore")

    def _change_tree(self, rows: list[Any]) -> None:
        chance = self._chance
        if not (found := list(places(rows))):
            return
        holder, key = chance.choice(found)
        value, roll = holder[key], chance.random()
        if isinstance(value, str) and roll < 0.6:
            holder[key] = self._text(value)
            return
        match chance.randrange(10):
            case 0:
                del holder[key]
            case 1 | 2:
                holder[key] = _copy(chance.choice(self._values.get(key) or ODD_VALUES))
            case 3:
                other, its_key = chance.choice(found)
                holder[key] = _copy(other[its_key])
            case 4 | 5 if isinstance(holder, list):
                holder.insert(chance.randrange(len(holder) + 1), _copy(value))
            case 4 | 5:
                name = chance.choice(self._keys if chance.random() < 0.6 else self._words)
                holder[name] = _copy(chance.choice(self._values.get(name) or ODD_VALUES))
            case 6:
                in_list = chance.random() < 0.5
                for _ in range(chance.choice((1, 1, 1, 1, 1, 1, 70, 300, 600))):
                    value = [value] if in_list else {str(key): value}
                holder[key] = value
            case _:
                holder[key] = _copy(chance.choice(ODD_VALUES))

    def _text(self, text: str) -> str:
        chance = self._chance
        pieces = _PIECE.findall(text)
        start = chance.randint(0, len(pieces))
        end = start + chance.choice((0, 1, 1, 2, 3, 8))
        before, middle, after = "".join(pieces[:start]), "".join(pieces[start:end]), "".join(pieces[end:])
        match chance.randrange(12):
            case 0:
                return before + after if chance.random() < 0.7 else before
            case 1:
                return chance.choice(self._words)
            case 2 | 3:
                return before + chance.choice(ODD_TEXTS) + after
            case 4 if numerals := list(_NUMERAL.finditer(text)):
                numeral = chance.choice(numerals)
                return text[: numeral.start()] + chance.choice(ODD_NUMERALS) + text[numeral.end() :]
            case 5:  # Repeats show run-away time, and deep nesting.
                times = chance.choice((2, 2, 2, 3, 3, 5, 30, 30, 400, 6000))
                return before + middle[:20] * times + after
            case 6:
                lines = text.split("\n")
                lines.insert(chance.randint(0, len(lines)), chance.choice(chance.choice(self._texts).split("\n")))
                return "\n".join(lines)
            case 7:
                return text + chance.choice(("\n", " ", " && ", " | ", "; ")) + chance.choice(self._texts)[:2000]
            case 8:
                other = chance.choice(self._texts)
                return before + other[chance.randint(0, len(other)) :][: chance.choice((8, 40, 400))] + after
            case _:
                gap = chance.choice(("", " "))
                return before + gap + chance.choice(self._words) + gap + after


def rows_of(body: bytes) -> list[Any] | None:
    if body.lstrip()[:1] in (b"{", b"["):
        for lines in ([body], body.splitlines()):
            with suppress(ValueError, RecursionError):
                return [json.loads(line) for line in lines]
    return None


def places(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each container with each of its keys, breadth first."""
    holders = [value] if isinstance(value, dict | list) else []
    for holder in holders:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            yield holder, key
            if isinstance(holder[key], dict | list) and len(holders) < _MOST_PLACES:
                holders.append(holder[key])


def _copy(value: Any) -> Any:
    return json.loads(json.dumps(value))
