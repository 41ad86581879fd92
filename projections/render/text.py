"""A document as text for a terminal."""

import io

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from runcard.ledger.base.phrases import single_line

from .document import Cell, Document, Section, Toned, inert, text_of

_STYLES = {"plain": "", "good": "bold green", "bad": "bold red", "warn": "bold yellow", "quiet": "dim"}
_UNWRAPPED = 10_000
_NARROW_COLUMN = 22  # A column up to this wide is never wrapped to make room for another.


def to_text(document: Document, width: int | None = None, *, colour: bool = False) -> str:
    """Without a `width`, no line is wrapped, so that other programs can search the text."""
    buffer = io.StringIO()
    console = Console(
        file=buffer, width=width or _UNWRAPPED, height=25, force_terminal=colour, no_color=not colour,
        color_system="standard" if colour else None, markup=False, emoji=False, highlight=False,
    )  # fmt: skip
    if document.title:
        console.print(_heading(document.title, "bold"))
    if document.subtitle:
        console.print(_heading(document.subtitle, "dim"))
    sections = [section for section in document.sections if section.rows]
    pairs = [row for section in sections if section.is_labelled for row in section.rows]
    label_width = min(max((cell_len(text_of(row[0])) for row in pairs), default=0), _NARROW_COLUMN)
    for index, section in enumerate(sections):
        if index or document.title:
            console.print()
        if section.title:
            console.print(_heading(section.title, "bold"))
        table = _table(section, label_width, console.width)
        console.print(Padding(table, (0, 0, 0, 2), expand=False) if document.title or section.title else table)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def _heading(text: str, style: str = "") -> Text:
    return Text(single_line(inert(text)), style)


def _table(section: Section, label_width: int, width: int) -> Table:
    has_header = bool(section.headings)
    table = Table(box=None, show_header=has_header, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    columns = range(max(map(len, section.rows)))
    widths = [max(cell_len(text_of(row[at])) for row in section.rows if at < len(row)) for at in columns]
    narrow = sum(each + 2 for each in widths if each <= _NARROW_COLUMN)
    for at in columns:
        is_label = at == 0 and section.is_labelled
        table.add_column(
            _heading(section.headings[at]) if has_header else "",
            overflow="fold",
            no_wrap=widths[at] <= _NARROW_COLUMN and narrow < width * 0.7,
            width=label_width if is_label else None,
            style="dim" if is_label else "",
        )
    for row in section.rows:
        table.add_row(*map(_styled, row))
    return table


def _styled(cell: Cell) -> Text:
    if isinstance(cell, tuple):
        return Text("  ").join(map(_styled, cell))
    text = text_of(cell).rstrip("\n").replace("\n", "\n↳ ")  # So that a cell's later lines cannot pose as rows.
    return Text(text, f"not dim {_STYLES[cell.tone]}" if isinstance(cell, Toned) else "")
