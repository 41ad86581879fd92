"""Fills the templates. Every value is escaped and made inert, and no recorded text is ever marked as safe."""

import re
from functools import cache
from importlib.resources import files
from itertools import zip_longest
from urllib.parse import parse_qsl, quote, urlencode

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from runcard.ledger.base.phrases import SHORT_ID, count, listed

from ..audit import view as audit_view
from ..cards.session import check_cell
from ..cards.state import state_word
from ..diff.view import OP_NAMES
from ..render.document import Cell, Toned, inert, one_line, parts_of, text_of, toned, uncoloured, whole_section

# As runcard's own sentences cite an event. "Fix issue #12" is somebody else's number.
_CITATION = re.compile(r"(?:^|(?<=\bat )|(?<=\bas of )|(?<=\blast )|(?<=\b[AB] )|(?<=, ))#([0-9]{1,18})\b")
_QUOTATION = re.compile(r' says "([^"…]+)')
_DIFF = re.compile(r"\bruncard diff ([0-9a-f]{8} [0-9a-f]{8})\b")
_MARKDOWN = re.compile(r"^ *(?:#+|[-*]) |\*\*|`|\[([^\[\]\n]{1,200})\]\([^()\s]{1,500}\)", re.MULTILINE)
_SHOWN_AS = {" ": r"\s+", ":": '"?:'}
_MOST_MARKS = 500
_LONG_CELL = 40  # Characters. On a narrow screen, a longer cell needs a line to itself.
_COMMAND = re.compile(r"`(runcard [^`]*)`")


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text("utf-8")


def url(*parts: object, **query: object) -> str:
    """A path on this server. Parameters that are None or empty are left out, and a list repeats its parameter."""
    given = {name: value for name, value in query.items() if value not in (None, "", [])}
    path = "/" + "/".join(quote(str(part), safe="", errors="replace") for part in parts)
    if not given:
        return path
    return f"{path}?{urlencode(given, doseq=True, errors='replace')}"


def pretty(value: object) -> str:
    if isinstance(value, str):
        return value
    return msgspec.json.format(msgspec.json.encode(value, enc_hook=str)).decode()


def phrases_in(typed: str) -> list[str]:
    """What is searched for: each word by itself, unless it stands between double quotes."""
    found = (quoted or word for quoted, word in re.findall(r'"([^"]*)"?|([^\s"]+)', typed))
    return [phrase for phrase in found if phrase.strip()]


def as_one_phrase(phrases: list[str]) -> str | None:
    """What to type to search for these words side by side. None if there is only one."""
    if len(phrases) < 2:
        return None
    return f'"{" ".join(phrases)}"'


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_inert,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"url": url, "count": count, "listed": listed, "toned": toned}
    environment.globals |= {"audit_view": audit_view, "op_names": OP_NAMES, "check_cell": check_cell}
    environment.filters |= {
        "short": lambda run: run[:SHORT_ID],
        "number": "{:,}".format,
        "when": lambda at: f"{at[:10]} {at[11:16]}",
        "state_word": state_word,
        "folder": _folder,
        "unmarked": lambda text: _MARKDOWN.sub(r"\1", text[:4000]),
        "count_named": lambda counted: ": ".join(value for _, value in parse_qsl(counted)[:2]),
        "around_diffs": _DIFF.split,
        "searched": _searched,
        "one_line": one_line,
        "pretty": pretty,
        "whole": whole_section,
        "parts": _toned_parts,
        "citations": _citations,
        "around_commands": _COMMAND.split,
    }
    environment.tests["long"] = lambda cell: len(text_of(cell)) > _LONG_CELL
    return environment


def _inert(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return inert(value)
    return value


def _toned_parts(cell: Cell) -> list[Toned]:
    return [Toned(part) if isinstance(part, str) else part for part in parts_of(cell)]


def _folder(path: str) -> str:
    """The path from its last part that begins with a letter, since a worktree's name is often just a number."""
    names = [name for name in re.split(r"[/\\]", path) if name]
    first = 0
    for index, name in enumerate(names):
        if name[0].isalpha():
            first = index
    return "/".join(names[first:]) or path


def _searched(text: str, typed: str) -> list[str]:
    """The text in pieces, of which every second one was searched for."""
    patterns = [_pattern_for(phrase) for phrase in phrases_in(typed)]
    if not patterns:
        return [text]
    either = "|".join(sorted(patterns, key=len, reverse=True))
    return re.split(f"({either})", uncoloured(text), maxsplit=_MOST_MARKS, flags=re.IGNORECASE)


def _pattern_for(phrase: str) -> str:
    """An argument is found as `amount: 200`, and shown as `"amount": 200`. A claim is quoted without its `**`."""
    characters = " ".join(phrase.split())
    return r"(?:\*\*)?".join(_SHOWN_AS.get(character, re.escape(character)) for character in characters)


def _citations(text: str) -> list[tuple[str, str | None, str | None]]:
    """Stretches of text, each with the event that is cited after it, and any words that are quoted from that event."""
    pieces = _CITATION.split(text)
    quoted = []
    for after_citation in pieces[2::2]:
        found = _QUOTATION.match(after_citation)
        quoted.append(found[1] if found else None)
    return list(zip_longest(pieces[::2], pieces[1::2], quoted))
