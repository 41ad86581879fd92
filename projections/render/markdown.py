"""A document as GitHub-flavoured Markdown."""

import re

from .document import Cell, Document, Section, Toned, inert, text_of

_MARKUP = re.compile(r"[\\`*\[\]|~$!]|(?<![^\W_])_|_(?![^\W_])")
# GitHub turns these into links, mentions and emoji, even when they are escaped. A word joiner stops it.
_MAGIC = re.compile(r"(@|#(?=\d)|:(?=//|\w+:)|www(?=\.))")
_TEST_ID = re.compile(r"(?<!\S)([\w@./-]+\.\w+::[\w:/.-]*\w(?:\[\S*\])?)(?=[\s.,:;)]|$)")


def escaped(text: str) -> str:
    """Prose. A test's id within it is set as code."""
    parts = _TEST_ID.split(inert(text))
    return "".join(_code(part) if place % 2 else _prose(part) for place, part in enumerate(parts))


def _prose(text: str) -> str:
    text = _MAGIC.sub("\\1\u2060", _MARKUP.sub(r"\\\g<0>", text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\n", "<br>")


def _code(text: str) -> str:
    """GitHub leaves code alone, so it needs no word joiner. A span cannot safely hold every character, but a tag"
    " can."""
    if not re.search(r"[`|<\n]", text):
        return f"`{text}`"
    return "<code>" + re.sub(r"[^A-Za-z0-9 ]", lambda found: f"&#{ord(found[0])};", text) + "</code>"


def _cell(cell: Cell) -> str:
    if isinstance(cell, tuple):
        return " ".join(filter(None, map(_cell, cell)))
    text = text_of(cell).strip()
    if not text or not isinstance(cell, Toned):
        return escaped(text)
    text = _code(text) if cell.is_code else escaped(text)
    if cell.url:
        return f"[{text}]({cell.url})"
    return text if cell.tone in ("plain", "quiet") else f"**{text}**"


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
