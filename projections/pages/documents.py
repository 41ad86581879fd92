"""How a page adapts the documents of a card, a review and a diff."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.phrases import SHORT_ID

from ..cards.scorecard import Scorecard
from ..cards.state import StateCard, verdict_cell
from ..diff.model import OP_NAMES, Stretch
from ..diff.view import Diff, stretches_of
from ..render.document import Cell, Document, Toned, text_of, unabridged
from ..render.view import document_of
from ..review.model import Review
from .patches import Patch, printed_lines


def document_for(card: StateCard | Scorecard) -> Document:
    """In history, a verdict that was valid says "then", and is not coloured as one that is valid now."""
    document = unabridged(document_of(card))
    if not (card.history and card.verdict and card.verdict.standing == "valid"):
        return document
    now = verdict_cell(card.verdict)
    then = Toned(f"{now.text} then")
    sections = [
        replace(section, rows=[[then if cell == now else cell for cell in row] for row in section.rows])
        for section in document.sections
    ]
    return replace(document, sections=sections)


def review_document(review: Review, runs: Iterable[str]) -> Document:
    """With each of these runs linked, wherever its id stands by itself."""
    named = {run[:SHORT_ID]: run for run in runs}

    def linked(cell: Cell) -> Cell:
        parts: list[str | Toned] = []
        for part in cell if isinstance(cell, tuple) else (cell,):
            words = text_of(part).split()
            is_ids = any(word in named for word in words) and all(len(word) == SHORT_ID for word in words)
            parts += (Toned(word, "quiet", run=named.get(word)) for word in words) if is_ids else (part,)
        return tuple(parts)

    document = unabridged(document_of(review))
    sections = [replace(each, rows=[list(map(linked, row)) for row in each.rows]) for each in document.sections]
    return replace(document, sections=sections)


class SideBySide(Struct, frozen=True):
    diff: Diff
    summary: Document
    stretches: list[Stretch]
    patches: list[Patch]


def comparison_of(diff: Diff) -> SideBySide:
    document = unabridged(document_of(replace(diff, files=())))
    summary = replace(document, sections=[section for section in document.sections if section.title != "Steps"])
    patches = [
        Patch(file.path, file.basis, f"{OP_NAMES[file.op]}: {file.note}", printed_lines(file.patch or ""))
        for file in diff.files
    ]
    return SideBySide(diff, summary, list(stretches_of(diff.steps)), patches)
