"""The state card and the scorecard, as a page shows them."""

from __future__ import annotations

from msgspec.structs import replace

from ..cards.scorecard import Scorecard
from ..cards.state import StateCard, verdict_cell
from ..render.document import Document, Toned
from ..render.view import document_of


def document_for(card: StateCard | Scorecard) -> Document:
    """In history, a verdict that was valid says "then", and is not coloured as one that is valid now."""
    document = document_of(card)
    if not (card.history and card.verdict and card.verdict.standing == "valid"):
        return document
    now = verdict_cell(card.verdict)
    then = Toned(f"{now.text} then")
    sections = [
        replace(section, rows=[[then if cell == now else cell for cell in row] for row in section.rows])
        for section in document.sections
    ]
    return replace(document, sections=sections)
