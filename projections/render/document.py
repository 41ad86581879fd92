"""What a view says, apart from how it is drawn. All of its text is plain, and stays plain in every form."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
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
_TONE_OF: dict[str, Tone] = {}
for _tone, _words in _TONES.items():
    _TONE_OF.update(dict.fromkeys(_words.split(), _tone))
_COLOURS = re.compile(r"\x1b\[[0-9;]{0,40}m")
# Control characters, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Toned(Struct, frozen=True):
    text: str
    tone: Tone = "plain"
    seq: int | None = None  # The event that the text is quoted from, which a page links to.
    run: str | None = None  # The run that the text names, which a page links to.
    whole: str | None = None  # What a page, which has more room, says instead. If it is empty, a page drops the row.
    is_code: bool = False  # It may be copied into a command, so Markdown must leave it exactly as it is.
    url: str | None = None  # Where Markdown links it to.
    is_line: bool = False  # A line of a file or of output, whose spacing a page keeps.
    instead: tuple["Cell", ...] = ()  # Of a row that a page drops: what it shows there, each in a row of its own.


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

    @property
    def is_prose(self) -> bool:
        """Whether each row is a sentence by itself."""
        return not self.headings and all(len(row) == 1 for row in self.rows)


class Document(Struct, frozen=True):
    title: str
    subtitle: str | None
    sections: Sequence[Section]


def toned(word: str, text: str | None = None) -> Toned:
    """`text` in the colour of a status word, such as "pass". Without `text`, the word itself."""
    if text is None:
        text = word.replace("_", " ")
    return Toned(text, _TONE_OF.get(word, "plain"))


def parts_of(cell: Cell) -> tuple[str | Toned, ...]:
    if isinstance(cell, tuple):
        return cell
    return (cell,)


def joined(separator: str, parts: Iterable[str | None]) -> str:
    """Joins the parts that are neither None nor empty."""
    return separator.join(part for part in parts if part)


def quiet(text: str) -> Toned:
    return Toned(text, "quiet")


def labelled(label: str, values: Iterable[Cell | None]) -> list[list[Cell]]:
    """One row for each value that is neither None nor empty, with the label on the first."""
    rows: list[list[Cell]] = [["", value] for value in values if value]
    if rows:
        rows[0][0] = label
    return rows


def remarks(*notes: Cell | None) -> Section:
    """A row for each note that there is."""
    return Section(None, [[note] for note in notes if note])


def abridged(title: str | None, rows: Iterable[Sequence[Cell]], most: int, headings: Sequence[str] = ()) -> Section:
    """The first rows, and one that says how many more there are. A page shows them all."""
    all_rows = list(rows)
    shown, rest = all_rows[:most], all_rows[most:]
    if rest:
        blanks = [""] * (len(shown[0]) - 1)
        shown.append([*blanks, aside(f"and {len(rest):,} more, which --json lists")])
    return Section(title, shown, headings, rest)


def aside(text: str) -> Toned:
    """A remark on what was left out for lack of room, which a page has no use for."""
    return Toned(text, "quiet", whole="")


def some(items: Iterable[str], most: int = 3, *, before: str = "", after: str = "") -> Toned:
    """As in "a, b and 12 more", with any words around it. A page lists them all."""
    names = list(items)
    whole = before + listed(names, len(names)) + after
    return Toned(before + listed(names, most) + after, whole=whole or None)


def clipped(text: str, most: int = 200, tone: Tone = "plain") -> Toned:
    """The start of a text, on one line. A page has all of it."""
    return Toned(one_line(text, most), tone, whole=text or None)


def quoted(text: str, most: int = 200, seq: int | None = None) -> Toned:
    """As `clipped`, in quotation marks. A page leaves out Markdown's bold."""
    whole = one_line(text.replace("**", ""), len(text))
    return Toned(f'"{one_line(text, most)}"', seq=seq, whole=f'"{whole}"')


def folded(cells: Sequence[Cell], remark: str) -> list[Cell]:
    """One remark in the place of these cells, each of which a page shows."""
    if not cells:
        return []
    return [Toned(remark, "quiet", whole="", instead=tuple(cells))]


def unabridged(document: Document, change: Callable[[Cell], Cell] = lambda cell: cell) -> Document:
    """The document with all that a terminal has no room for, and with `change` applied to each cell."""
    return replace(document, sections=[whole_section(section, change) for section in document.sections])


def whole_section(section: Section, change: Callable[[Cell], Cell] = lambda cell: cell) -> Section:
    rows = []
    for *first, last in (*section.rows, *section.rest):
        for each in _unfolded(last):
            rows.append([change(_whole_cell(cell)) for cell in (*first, each)])
    return replace(section, rows=rows, rest=())


def _unfolded(cell: Cell) -> Iterator[Cell]:
    if not isinstance(cell, Toned) or cell.whole != "":
        yield cell
        return
    for each in cell.instead:
        yield from _unfolded(each)


def _whole_cell(cell: Cell) -> Cell:
    if isinstance(cell, tuple):
        return tuple(map(_whole_part, cell))
    return _whole_part(cell)


def _whole_part(part: str | Toned) -> str | Toned:
    if isinstance(part, Toned) and part.whole:
        return replace(part, text=part.whole)
    return part


def uncoloured(text: str) -> str:
    return _COLOURS.sub("", text)


def inert(text: str) -> str:
    """Recorded text that can do nothing to a terminal. Colours go, and other controls are spelt out."""
    text = uncoloured(text).replace("\r\n", "\n")
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str, most: int = 200) -> str:
    start = text[: most * 4]  # Enough to fill the line once its spaces are collapsed, and cheap for a huge text.
    line = " ".join(inert(start).split())
    if len(line) <= most and len(start) == len(text):
        return line
    return line[: most - 1].rstrip() + "…"


def text_of(cell: Cell) -> str:
    if isinstance(cell, tuple):
        return "  ".join(map(text_of, cell))
    if isinstance(cell, str):
        return inert(cell)
    return inert(cell.text)


def time_of(at_us: int | None) -> str | None:
    if at_us is None:
        return None
    return moment(at_us)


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
