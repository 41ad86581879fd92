"""How a page adapts the document of a view; and `--html`, one page that needs no server, script or other file."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256

from markupsafe import Markup
from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.phrases import SHORT_ID, moment
from runcard.ledger.core.events import OldTests
from runcard.ledger.store.log import now_us

from ..audit import Audit
from ..cards.against import hold_lines
from ..cards.scorecard import Scorecard
from ..cards.state import StateCard, verdict_cell
from ..diff.view import OP_NAMES, Diff, Stretch, stretches_of
from ..render.document import (
    Cell,
    Document,
    Section,
    Toned,
    View,
    document_of,
    parts_of,
    text_of,
    unabridged,
)
from ..reports.model import ReportTable
from ..review.model import Review
from .charts import charts_of
from .paging import page_of
from .patches import Patch, printed_lines
from .rendering import asset, render


def document_for(card: StateCard | Scorecard) -> Document:
    """In history, a verdict that was valid says "then", and is not coloured as one that is valid now."""
    was_valid = card.history and card.verdict and card.verdict.standing == "valid"
    if card.verdict is None or not was_valid:
        return unabridged(document_of(card))
    valid = verdict_cell(card.verdict)

    def in_the_past(cell: Cell) -> Cell:
        if cell == valid:
            return Toned(f"{valid.text} then")
        return cell

    return unabridged(document_of(card), in_the_past)


def held_tests(old: OldTests | None) -> list[Section]:
    """The old tests that failed in a comparison, each with its error and the lines that changed."""
    if old is None or not old.failed:
        return []
    rows = [[line] for line in hold_lines(old)]
    return [Section("Tests of the base that fail on this code", rows)]


def review_document(review: Review, runs: Iterable[str]) -> Document:
    """With each of these runs linked, wherever its id stands by itself."""
    named = {run[:SHORT_ID]: run for run in runs}

    def linked(cell: Cell) -> Cell:
        parts: list[str | Toned] = []
        for part in parts_of(cell):
            words = text_of(part).split()
            is_ids = any(word in named for word in words) and all(len(word) == SHORT_ID for word in words)
            if is_ids:
                parts += [Toned(word, "quiet", run=named.get(word)) for word in words]
            else:
                parts.append(part)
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


def view_page(view: View) -> str:
    if isinstance(view, Scorecard):
        return _standalone_page("scorecard.html", card=view, document=document_for(view), run=None)
    if isinstance(view, Review):
        return _standalone_page("review.html", document=unabridged(document_of(view)))
    assert isinstance(view, Diff), f"There is no page for a {type(view).__name__}."
    comparison = comparison_of(view)
    everything = len(comparison.stretches)
    return _standalone_page("diff.html", comparison=comparison, page=page_of(everything, everything or 1, None))


def audit_page(audits: Sequence[Audit], at: str | None = None) -> str:
    return _standalone_page("audit.html", audits=audits, at=at, run=None)


def report_page(name: str, report: ReportTable) -> str:
    charts = charts_of(name, report)
    return _standalone_page(
        "report.html", name=name, report=unabridged(report.document), charts=charts, most=None, notices=()
    )


def _standalone_page(template: str, **values: object) -> str:
    style = asset("viewer.css")
    digest = b64encode(sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'"
    return render(template, served=False, style=Markup(style), policy=policy, made_at=moment(now_us()), **values)
