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
        file=buffer,
        width=width or _UNWRAPPED,
        height=25,
        force_terminal=colour,
        no_color=not colour,
        color_system="standard" if colour else None,
        markup=False,
        emoji=False,
        highlight=False,
    )
    if document.title:
        console.print(_heading(document.title, "bold"))
    if document.subtitle:
        console.print(_heading(document.subtitle, "dim"))
    sections = [section for section in document.sections if section.rows]
    label_width = _label_width(sections)
    for index, section in enumerate(sections):
        if index or document.title:
            console.print()
        if section.title:
            console.print(_heading(section.title, "bold"))
        table = _table(section, label_width, console.width)
        if document.title or section.title:
            console.print(Padding(table, (0, 0, 0, 2), expand=False))
        else:
            console.print(table)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def _heading(text: str, style: str = "") -> Text:
    return Text(single_line(inert(text)), style)


def _label_width(sections: list[Section]) -> int:
    """One width for the labels of all sections, so that their values line up."""
    widths = [_column_width(section, 0) for section in sections if section.is_labelled]
    return min(max(widths, default=0), _NARROW_COLUMN)


def _column_width(section: Section, column: int) -> int:
    return max(cell_len(text_of(row[column])) for row in section.rows if column < len(row))


def _table(section: Section, label_width: int, page_width: int) -> Table:
    has_header = bool(section.headings)
    table = Table(box=None, show_header=has_header, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    column_count = max(map(len, section.rows))
    widths = [_column_width(section, column) for column in range(column_count)]
    narrow_total = sum(width + 2 for width in widths if width <= _NARROW_COLUMN)
    narrow_columns_fit = narrow_total < page_width * 0.7
    for column, width in enumerate(widths):
        heading = _heading(section.headings[column]) if has_header else ""
        no_wrap = width <= _NARROW_COLUMN and narrow_columns_fit
        if column == 0 and section.is_labelled:
            table.add_column(heading, overflow="fold", no_wrap=no_wrap, width=label_width, style="dim")
        else:
            table.add_column(heading, overflow="fold", no_wrap=no_wrap)
    for row in section.rows:
        table.add_row(*map(_styled, row))
    return table


def _styled(cell: Cell) -> Text:
    if isinstance(cell, tuple):
        return Text("  ").join(map(_styled, cell))
    text = text_of(cell).rstrip("\n").replace("\n", "\n↳ ")  # So that a cell's later lines cannot pose as rows.
    if isinstance(cell, Toned):
        return Text(text, f"not dim {_STYLES[cell.tone]}")
    return Text(text)
