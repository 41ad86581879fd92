"""A document as GitHub-flavoured Markdown."""

import re

from .document import Cell, Document, Toned, inert, text_of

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
    return f"**{text}**" if text and isinstance(cell, Toned) and cell.tone not in ("plain", "quiet") else text


def to_markdown(document: Document) -> str:
    lines = [f"## {escaped(document.title)}", ""]
    if document.subtitle:
        lines += [escaped(document.subtitle), ""]
    for section in (section for section in document.sections if section.rows):
        if section.title:
            lines += [f"### {escaped(section.title)}", ""]
        width = max(map(len, section.rows))
        header, rule = section.headings or [""] * width, ["---"] * width
        table = [list(map(escaped, header)), rule, *([_cell(cell) for cell in row] for row in section.rows)]
        lines += [*(f"| {' | '.join(row)} |" for row in table), ""]
    return "\n".join(lines)
