"""What every view can be turned into."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Struct

from .document import Document
from .markdown import to_markdown


class View(Struct, frozen=True, kw_only=True):
    """Its fields are its JSON. `str()` gives the text that the command prints."""

    def _document(self) -> Document:
        raise NotImplementedError

    def __str__(self) -> str:
        from .text import to_text

        return to_text(self._document())

    def to_markdown(self) -> str:
        return to_markdown(self._document())

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return fields


def document_of(view: View) -> Document:
    return view._document()
