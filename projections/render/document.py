"""What a view says, apart from how it is drawn. All of its text is plain, and stays plain in every form."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.phrases import listed, moment

Tone = Literal["plain", "good", "bad", "warn", "quiet"]

_TONES: dict[Tone, str] = {
    "good": "pass passed valid done fresh supported ok allow approved same",
    "bad": "fail failed failing revise unsupported contradicted invalidated error deny denied rejected blocked timebox",
    "warn": "unknown not_measured time_sensitive stale overstated partial waiting hold held deferred changed "
    "interrupted human_decision insufficient_evidence expired",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}
_COLOURS = re.compile(r"\x1b\[[0-9;]{0,40}m")
# Control characters, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Toned(Struct, frozen=True):
    text: str
    tone: Tone = "plain"
    seq: int | None = None  # The event that the text is quoted from, which a page links to.
    run: str | None = None  # The run that the text names, which a page links to.
    whole: str | None = None  # What a page, which has more room, says instead. If it is empty, a page drops the row.


Cell = str | Toned | tuple[str | Toned, ...]  # The parts of a tuple stand side by side.


class Section(Struct, frozen=True):
    """Rows of cells. Without `headings`, the first cell of a row names the rest."""

    title: str | None
    rows: Sequence[Sequence[Cell]]
    headings: Sequence[str] = ()
    rest: Sequence[Sequence[Cell]] = ()  # Further rows, for which only a page has room.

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


def parts_of(cell: Cell) -> tuple[str | Toned, ...]:
    return cell if isinstance(cell, tuple) else (cell,)


def quiet(text: str) -> Toned:
    return Toned(text, "quiet")


def labelled(label: str, values: Iterable[Cell | None]) -> list[list[Cell]]:
    """One row for each value that there is, with the label on the first."""
    return [[label if index == 0 else "", value] for index, value in enumerate(filter(None, values))]


def remarks(*notes: Cell | None) -> Section:
    """A row for each note that there is."""
    return Section(None, [[note] for note in notes if note])


def abridged(title: str | None, rows: Iterable[Sequence[Cell]], most: int, headings: Sequence[str] = ()) -> Section:
    """The first rows, and one that says how many more there are. A page shows them all."""
    every = list(rows)
    shown, rest = every[:most], every[most:]
    if rest:
        shown.append([*[""] * (len(shown[0]) - 1), aside(f"and {len(rest):,} more, which --json lists")])
    return Section(title, shown, headings, rest)


def aside(text: str) -> Toned:
    """A remark on what was left out for lack of room, which a page has no use for."""
    return Toned(text, "quiet", whole="")


def some(items: Iterable[str], most: int = 3) -> Toned:
    """As in "a, b and 12 more". A page lists them all."""
    names = list(items)
    return Toned(listed(names, most), whole=listed(names, len(names)) or None)


def unabridged(document: Document, change: Callable[[Cell], Cell] = lambda cell: cell) -> Document:
    """With all that a terminal has no room for, and with any `change` made to each cell."""

    def whole(part: str | Toned) -> str | Toned:
        return replace(part, text=part.whole) if isinstance(part, Toned) and part.whole else part

    def rows(section: Section) -> list[list[Cell]]:
        kept = (row for row in (*section.rows, *section.rest) if getattr(row[-1], "whole", None) != "")
        return [[change(tuple(map(whole, c)) if isinstance(c, tuple) else whole(c)) for c in row] for row in kept]

    return replace(document, sections=[replace(each, rows=rows(each), rest=()) for each in document.sections])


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


class View(Struct, frozen=True, kw_only=True):
    """Its fields are its JSON. `str()` gives the text that the command prints."""

    def _document(self) -> Document:
        raise NotImplementedError

    def __str__(self) -> str:
        from .text import to_text

        return to_text(self._document())

    def to_markdown(self) -> str:
        from .markdown import to_markdown

        return to_markdown(self._document())

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return fields


def document_of(view: View) -> Document:
    return view._document()
