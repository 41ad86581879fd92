"""Data goes to stdout; messages and progress go to stderr. Recorded text is made inert on the way."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import click
import msgspec

from runcard.ledger.base.phrases import count, single_line
from runcard.projections.render.document import Cell, Document, Toned, View, document_of, inert, parts_of, text_of

# Exit codes.
YES = 0
NO = 1
BAD_INPUT = 2
UNDETERMINED = 3

UNLIMITED_WIDTH = 999  # For arithmetic, where `width()` is None.

Item = TypeVar("Item")

_COLOURS = {"good": "green", "bad": "red", "warn": "yellow"}
_NARROWEST = 40
_WIDEST = 140
# JSON leaves these characters unescaped, and a terminal would obey them: controls, line breaks and text direction.
_DELETE = 0x7F
_NON_ASCII_CONTROLS = (*range(0x80, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))


def wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR"):
        return True
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def width() -> int | None:
    """None for a pipe or a file, where a wrapped line would only hinder a search."""
    if sys.stdout.isatty() or os.environ.get("COLUMNS", "").isdecimal():
        columns = shutil.get_terminal_size().columns
        return min(max(columns, _NARROWEST), _WIDEST)
    return None


def line(*cells: Cell) -> None:
    """Always exactly one line, whatever the cells hold."""
    text = "  ".join(_painted(cell) for cell in cells)
    click.echo(text.rstrip(), color=wants_colour())


def _painted(cell: Cell) -> str:
    text = single_line(text_of(cell))
    if not isinstance(cell, Toned) or cell.tone == "plain":
        return text
    is_quiet = cell.tone == "quiet"
    return click.style(text, fg=_COLOURS.get(cell.tone), bold=not is_quiet, dim=is_quiet)


def tell(message: str) -> None:
    """One line, on stderr."""
    click.echo(single_line(inert(message)), err=True)


def tell_of_runs_with_no_clock(runs: int) -> None:
    if runs:
        tell(f"Left out by --since, for lack of a clock: {count(runs, 'run')}.")


def emit_json(value: object) -> None:
    click.echo(_json(value))


def answer(as_json: bool, value: object, *lines: Cell) -> None:
    """The value for a program, or the lines for a person."""
    if as_json:
        emit_json(value)
        return
    for each in lines:
        line(*parts_of(each))


def emit_json_list(values: Iterable[object]) -> None:
    """Prints each value as it comes, so that a long list need not fit in memory."""
    is_empty = True
    for value in values:
        separator = b"[\n" if is_empty else b",\n"
        sys.stdout.buffer.write(separator + _json(value))
        is_empty = False
    if is_empty:
        click.echo(b"[]")
    else:
        click.echo(b"\n]")


def _json(value: object) -> bytes:
    encoded = msgspec.json.encode(value, enc_hook=str)
    text = msgspec.json.format(encoded).decode()
    unsafe = [_DELETE]
    if not text.isascii():
        unsafe.extend(_NON_ASCII_CONTROLS)
    for code in unsafe:
        text = text.replace(chr(code), f"\\u{code:04x}")
    return text.encode()


def show(document: Document, form: str | None = None) -> None:
    if form == "markdown":
        from runcard.projections.render.markdown import to_markdown

        click.echo(to_markdown(document))
        return
    from runcard.projections.render.text import to_text

    click.echo(to_text(document, width(), colour=wants_colour()), color=wants_colour())


def emit(view: View, form: str | None) -> None:
    if form == "html":
        from runcard.projections.pages.documents import view_page

        emit_page(view_page(view))
    elif form == "json":
        emit_json(view)
    else:
        show(document_of(view), form)


def emit_page(html: str) -> None:
    """In the encoding that the page declares, whatever the terminal's is."""
    click.echo(html.encode())


def progress(items: Iterable[Item], label: str, length: int) -> Iterator[Item]:
    if length < 20 or not sys.stderr.isatty():
        yield from items
        return
    with click.progressbar(items, length=length, label=label, file=sys.stderr, show_pos=True) as bar:
        yield from bar


def showing(label: str) -> Callable[[list[str]], Iterable[str]]:
    """A progress bar for library code that works through a list of runs."""
    return lambda runs: progress(runs, label, len(runs))


projecting = showing("Indexing")


def pass_through(chunk: bytes, *, err: bool = True) -> None:
    """A running command's own output, as it comes."""
    stream = sys.stderr if err else sys.stdout
    stream.buffer.write(chunk)
    stream.buffer.flush()
