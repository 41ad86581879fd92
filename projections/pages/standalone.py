"""`--html`: one page that needs no server, no script and no other file."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256

from markupsafe import Markup

from runcard.ledger.base.phrases import moment
from runcard.ledger.store.log import now_us

from ..audit import Audit
from ..cards.scorecard import Scorecard
from ..diff.view import Diff
from ..render.document import View, document_of, unabridged
from ..reports.model import ReportTable
from ..review.model import Review
from .charts import charts_of
from .documents import comparison_of, document_for
from .paging import page_of
from .rendering import asset, render


def view_page(view: View) -> str:
    if isinstance(view, Scorecard):
        return _alone("scorecard.html", card=view, document=document_for(view), run=None)
    if isinstance(view, Review):
        return _alone("review.html", document=unabridged(document_of(view)))
    assert isinstance(view, Diff), f"There is no page for a {type(view).__name__}."
    comparison = comparison_of(view)
    everything = len(comparison.stretches)
    return _alone("diff.html", comparison=comparison, page=page_of(everything, everything or 1, None))


def audit_page(audits: Sequence[Audit], at: str | None = None) -> str:
    return _alone("audit.html", audits=audits, at=at, run=None)


def report_page(name: str, report: ReportTable) -> str:
    charts = charts_of(name, report.rows, "subject" if "subject" in report.columns else None)
    return _alone("report.html", name=name, report=unabridged(report.document), charts=charts, most=None, notices=())


def _alone(template: str, **values: object) -> str:
    style = asset("viewer.css")
    policy = f"default-src 'none'; style-src 'sha256-{b64encode(sha256(style.encode()).digest()).decode()}'"
    return render(template, served=False, style=Markup(style), policy=policy, made_at=moment(now_us()), **values)
