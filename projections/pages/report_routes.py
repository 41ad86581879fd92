"""The reports' pages, and the way from each of their counts to its runs."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

from flask import Blueprint
from flask.typing import ResponseReturnValue

from runcard.ledger.base.errors import BadInput
from runcard.ledger.store.log import Log

from ..render.document import unabridged
from ..reports.catalogue import READS_FINDINGS, READS_STANDINGS, REPORTS, TAKES_BY, TAKES_SIDES, make_report
from ..reports.model import ReportTable, Scope
from ..tables.catch_up import snapshot
from ..tables.query import overlaid
from . import filters
from .answering import given, served, source
from .charts import Lead, charts_of
from .rendering import url

_NAMES = ("model", "format", "label")
_FIELDS = ("since", *_NAMES, "by", "a", "b")
_USUAL_COLUMNS = ("model", "agent", "format", "project", "week", "success")
_MOST_BARS = 30

routes = Blueprint("reports", __name__)


@routes.get("/reports")
@routes.get("/reports/<name>")
def report(name: str = "overview") -> ResponseReturnValue:
    typed = given(*_FIELDS)
    may_ask_of_standings = name in READS_FINDINGS and source().has_own_findings()
    if name in READS_STANDINGS or typed.get("by") == "standing" or may_ask_of_standings:
        present = source().present()
    else:
        present = source().present(workspaces=())
    log = present.log
    offers = _offers(log, typed.get("by"))
    form: dict[str, Any] = {
        "name": name,
        "names": REPORTS,
        "fields": _fields_of(name),
        "given": typed,
        "offers": offers,
    }

    asked = dict(typed)
    for field in _NAMES:
        if field not in typed:
            continue
        found = filters.matching_names(log, field, typed[field])
        if len(found) != 1:
            unsure = {"field": field, "is_match": bool(found), "names": found or offers[field]}
            return served("report.html", report=None, notices=(), unsure=unsure, **form)
        asked[field] = found[0]
    try:
        if "since" in typed:
            asked["since"] = filters.time_named(log, typed["since"])
        made = _made(log, name, asked)
        by = _scope(asked).with_sides(log.database.rows).by
    except BadInput as error:  # The form stays on the page, since it is the remedy.
        notice, status = _refusal(name, typed, error)
        return served("report.html", report=None, notices=[notice], **form), status

    return served(
        "report.html",
        report=unabridged(made.document),
        charts=charts_of(name, made, by),
        notices=present.notices(),
        most=None if given("all") else _MOST_BARS,
        runs_at=lambda *leads: _address(name, asked, *leads),
        **form,
    )


def _fields_of(report: str) -> list[str]:
    fields = ["since", *_NAMES]
    if report in TAKES_BY:
        fields.append("by")
    if report in TAKES_SIDES:
        fields += ["a", "b"]
    return fields


def _refusal(report: str, typed: Mapping[str, str], error: BadInput) -> tuple[str, int]:
    """What the page says, and its HTTP status."""
    if report == "compare" and typed.keys().isdisjoint({"by", "a", "b"}):
        return "Choose what to compare by, or name the two sides.", 200
    if report in REPORTS:
        return str(error), 400
    return str(error), 404


def runs_counted(log: Log, counted: str) -> list[str]:
    """The runs behind one count of a report, which `_address` described."""
    asked = dict(parse_qsl(counted))
    made = _made(log, asked.get("report", ""), asked)
    if made.runs_counted is None:
        raise BadInput("That report's counts are not found this way. Follow a link from its page.")
    return made.runs_counted(asked.get("row", ""), asked.get("count", ""))


def _scope(asked: Mapping[str, str]) -> Scope:
    key, _, value = asked.get("label", "").partition("=")
    return Scope(
        since=asked.get("since"),
        model=asked.get("model"),
        format=asked.get("format"),
        labels={key: value} if key else {},
        by=asked.get("by"),
        a=asked.get("a"),
        b=asked.get("b"),
    )


def _made(log: Log, name: str, asked: Mapping[str, str]) -> ReportTable:
    own_findings = source().all_own_findings(log) if name in READS_FINDINGS else []
    with overlaid(log, own_findings), snapshot(log):
        return make_report(name, log.database.rows, _scope(asked))


def _offers(log: Log, by: str | None) -> dict[str, list[str]]:
    """The values that each field of the form can take."""
    offers = {}
    for name in _NAMES:
        offers[name] = [value for value, _ in filters.choices(log, name, {}) if value != filters.NONE]
    sides = list(offers.get(by or "model", ()))
    for label in offers["label"]:
        key, _, value = label.partition("=")
        if by is None or by == key:
            sides.append(value)
    keys = [key for (key,) in log.database.rows("SELECT DISTINCT key FROM labels ORDER BY 1")]
    return offers | {"by": list(dict.fromkeys((*keys, *_USUAL_COLUMNS))), "a": sides, "b": sides}


def _address(name: str, asked: Mapping[str, str], *leads: Lead) -> str:
    chosen: dict[str, object] = {field: asked.get(field) for field in ("since", *_NAMES)}
    for lead in leads:
        chosen |= lead
    if "row" in chosen:
        chosen["counted"] = urlencode({"report": name, "row": chosen.pop("row"), "count": chosen.pop("count"), **asked})
    return url(**chosen)
