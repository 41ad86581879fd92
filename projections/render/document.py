"""What a view says, apart from how it is drawn. All of its text is plain, and stays plain in every form."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Literal

from msgspec import Struct

from runcard.ledger.base.phrases import moment

Tone = Literal["plain", "good", "bad", "warn", "quiet"]

_TONES: dict[Tone, str] = {
    "good": "pass passed valid done fresh supported ok allow approved same",
    "bad": "fail failed failing revise unsupported contradicted invalidated error deny denied rejected blocked timebox",
    "warn": "unknown not_measured time_sensitive stale overstated partial waiting hold deferred changed interrupted "
    "human_decision insufficient_evidence expired",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}
_COLOURS = re.compile(r"\x1b\[[0-9;]{0,40}m")
# Control characters, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Toned(Struct, frozen=True):
    text: str
    tone: Tone = "plain"
    seq: int | None = None  # The event that the text is quoted from, which a page links to.


Cell = str | Toned | tuple[str | Toned, ...]  # The parts of a tuple stand side by side.


class Section(Struct, frozen=True):
    """Rows of cells. Without `headings`, the first cell of a row names the rest."""

    title: str | None
    rows: Sequence[Sequence[Cell]]
    headings: Sequence[str] = ()

    @property
    def is_labelled(self) -> bool:
        """Whether each row is a name and its value."""
        return not self.headings and all(len(row) == 2 for row in self.rows)


class Document(Struct, frozen=True):
    title: str
    subtitle: str | None
    sections: Sequence[Section]


def toned(word: str, text: str | None = None) -> Toned:
    """A word of the vocabulary in its tone. The word always says what the colour says."""
    return Toned(word.replace("_", " ") if text is None else text, _TONE_OF.get(word, "plain"))


def quiet(text: str) -> Toned:
    return Toned(text, "quiet")


def labelled(label: str, values: Iterable[Cell | None]) -> list[list[Cell]]:
    """One row for each value that there is, with the label on the first."""
    return [[label if index == 0 else "", value] for index, value in enumerate(filter(None, values))]


def limited(rows: Iterable[list[Cell]], most: int) -> list[list[Cell]]:
    """The first rows, and one that says how many more there are."""
    rest = iter(rows)
    shown = list(islice(rest, most))
    if more := sum(1 for _ in rest):
        shown.append([*[""] * (len(shown[0]) - 1), quiet(f"and {more:,} more, which --json lists")])
    return shown


def uncoloured(text: str) -> str:
    return _COLOURS.sub("", text)


def inert(text: str) -> str:
    """Recorded text that can do nothing to a terminal. Colours go, and other controls are spelt out."""
    text = uncoloured(text).replace("\r\n", "\n")
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str, most: int = 200) -> str:
    line = " ".join(inert(text[: most * 4]).split())
    return line if len(line) <= most and len(text) <= most * 4 else line[: most - 1].rstrip() + "…"


def text_of(cell: Cell) -> str:
    if isinstance(cell, tuple):
        return "  ".join(map(text_of, cell))
    return inert(cell if isinstance(cell, str) else cell.text)


def time_of(at_us: int | None) -> str | None:
    return None if at_us is None else moment(at_us)
