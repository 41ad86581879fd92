"""How a page adapts the documents of a card, a review and a diff."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.phrases import SHORT_ID

from ..cards.scorecard import Scorecard
from ..cards.state import StateCard, verdict_cell
from ..diff.view import OP_NAMES, Diff, Stretch, stretches_of
from ..render.document import Cell, Document, Toned, document_of, parts_of, text_of, unabridged
from ..review.model import Review
from .patches import Patch, printed_lines


def document_for(card: StateCard | Scorecard) -> Document:
    """In history, a verdict that was valid says "then", and is not coloured as one that is valid now."""
    now = verdict_cell(card.verdict) if card.history and card.verdict and card.verdict.standing == "valid" else None
    return unabridged(document_of(card), lambda cell: Toned(f"{now.text} then") if now and cell == now else cell)


def review_document(review: Review, runs: Iterable[str]) -> Document:
    """With each of these runs linked, wherever its id stands by itself."""
    named = {run[:SHORT_ID]: run for run in runs}

    def linked(cell: Cell) -> Cell:
        parts: list[str | Toned] = []
        for part in parts_of(cell):
            words = text_of(part).split()
            is_ids = any(word in named for word in words) and all(len(word) == SHORT_ID for word in words)
            parts += (Toned(word, "quiet", run=named.get(word)) for word in words) if is_ids else (part,)
        return tuple(parts)

    return unabridged(document_of(review), linked)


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
