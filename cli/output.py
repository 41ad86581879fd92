"""Data goes to stdout; messages and progress go to stderr. Recorded text is made inert on the way."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import click
import msgspec

from runcard.ledger.base.phrases import single_line
from runcard.projections.render.document import Cell, Document, Toned, View, document_of, inert, parts_of, text_of

YES, NO, BAD_INPUT, UNDETERMINED = 0, 1, 2, 3
Item = TypeVar("Item")

_COLOURS = {"good": "green", "bad": "red", "warn": "yellow"}
_WIDEST = 140


def wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def width() -> int | None:
    """None for a pipe or a file, where a wrapped line would only hinder a search."""
    if sys.stdout.isatty() or os.environ.get("COLUMNS", "").isdecimal():
        return min(max(shutil.get_terminal_size().columns, 40), _WIDEST)
    return None


def line(*cells: Cell) -> None:
    """Always exactly one line, whatever the cells hold."""

    def painted(cell: Cell) -> str:
        text = single_line(text_of(cell))
        if not isinstance(cell, Toned) or cell.tone == "plain":
            return text
        return click.style(text, fg=_COLOURS.get(cell.tone), bold=cell.tone != "quiet", dim=cell.tone == "quiet")

    click.echo("  ".join(map(painted, cells)).rstrip(), color=wants_colour())


def tell(message: str) -> None:
    """One line, on stderr."""
    click.echo(single_line(inert(message)), err=True)


def emit_json(value: object) -> None:
    click.echo(_json(value))


def answer(as_json: bool, value: object, *lines: Cell) -> None:
    """The value for a program, or the lines for a person."""
    if as_json:
        emit_json(value)
    for each in () if as_json else lines:
        line(*parts_of(each))


def emit_json_list(values: Iterable[object]) -> None:
    """As they come, so that a long list need not fit in memory."""
    opening = b"[\n"
    for value in values:
        sys.stdout.buffer.write(opening + _json(value))
        opening = b",\n"
    click.echo(b"[]" if opening == b"[\n" else b"\n]")


def _json(value: object) -> bytes:
    text = msgspec.json.format(msgspec.json.encode(value, enc_hook=str)).decode()
    # JSON leaves these as they are, and a terminal would obey them.
    for code in (*range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)) if not text.isascii() else (0x7F,):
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
    return lambda runs: progress(runs, label, len(runs))


projecting = showing("Indexing")


def pass_through(chunk: bytes, *, err: bool = True) -> None:
    """A running command's own output, as it comes."""
    stream = (sys.stderr if err else sys.stdout).buffer
    stream.write(chunk)
    stream.flush()
