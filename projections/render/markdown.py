"""A document as GitHub-flavoured Markdown."""

import re

from .document import Cell, Document, Section, Toned, inert, text_of

_MARKUP = re.compile(r"[\\`*\[\]|~$!]|(?<![^\W_])_|_(?![^\W_])")
# GitHub turns these into links, mentions and emoji, even when they are escaped. A word joiner stops it.
_MAGIC = re.compile(r"(@|#(?=\d)|:(?=//|\w+:)|www(?=\.))")


def escaped(text: str) -> str:
    text = _MAGIC.sub("\\1\u2060", _MARKUP.sub(r"\\\g<0>", inert(text)))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\n", "<br>")


def _cell(cell: Cell) -> str:
    if isinstance(cell, tuple):
        return " ".join(map(_cell, cell))
    text = escaped(text_of(cell).strip())
    is_coloured = isinstance(cell, Toned) and cell.tone not in ("plain", "quiet")
    if text and is_coloured:
        return f"**{text}**"
    return text


def to_markdown(document: Document) -> str:
    lines = [f"## {escaped(document.title)}", ""]
    if document.subtitle:
        lines += [escaped(document.subtitle), ""]
    for section in document.sections:
        if not section.rows:
            continue
        if section.title:
            lines += [f"### {escaped(section.title)}", ""]
        lines += [*_table(section), ""]
    return "\n".join(lines)


def _table(section: Section) -> list[str]:
    width = max(map(len, section.rows))
    headings = section.headings or [""] * width
    rows = [list(map(escaped, headings)), ["---"] * width]
    for row in section.rows:
        rows.append([_cell(cell) for cell in row])
    return [f"| {' | '.join(row)} |" for row in rows]
