"""Fills the templates. Every value is escaped and made inert, and no recorded text is ever marked as safe."""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from runcard.ledger.base.phrases import SHORT_ID, count, listed

from ..audit import view as audit_view
from ..diff.model import OP_NAMES
from ..render.document import Cell, Toned, inert, one_line, toned
from .inspecting import pretty

# As runcard's own sentences cite an event. "Fix issue #12" is somebody else's number.
_CITATION = re.compile(r"(?:^|(?<=\bat )|(?<=\bas of )|(?<=\blast )|(?<=\b[AB] )|(?<=, ))#([0-9]{1,18})\b")
_COMMAND = re.compile(r"`(runcard [^`]*)`")


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text("utf-8")


def url(*parts: object, **query: object) -> str:
    """A path on this server. Parameters that are None or empty are left out."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    path = "/" + "/".join(quote(str(part), safe="", errors="replace") for part in parts)
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, finalize=_inert, undefined=StrictUndefined,
        trim_blocks=True, lstrip_blocks=True, auto_reload=False,
    )  # fmt: skip
    environment.globals |= {"url": url, "count": count, "listed": listed, "toned": toned}
    environment.globals |= {"audit_view": audit_view, "op_names": OP_NAMES}
    environment.filters |= {
        "short": lambda run: run[:SHORT_ID],
        "number": "{:,}".format,
        "when": lambda at: f"{at[:10]} {at[11:16]}",
        "run_title": lambda run: run["goal"] or run["task"] or f"Run {run['run'][:SHORT_ID]}",
        "one_line": one_line,
        "pretty": pretty,
        "parts": _parts,
        "citations": _citations,
        "around_commands": _COMMAND.split,
    }
    return environment


def _inert(value: object) -> object:
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _parts(cell: Cell) -> list[Toned]:
    return [Toned(part) if isinstance(part, str) else part for part in (cell if isinstance(cell, tuple) else (cell,))]


def _citations(text: str) -> list[tuple[str, str | None]]:
    """Stretches of text, each with the event that is cited after it."""
    pieces = _CITATION.split(text)
    return list(zip(pieces[::2], [*pieces[1::2], None], strict=True))
