"""What each address shows."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import Any

from flask import Blueprint, abort, g, redirect, request
from flask.typing import ResponseReturnValue

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import moment
from runcard.ledger.base.times import to_us
from runcard.ledger.run import Run
from runcard.ledger.runs import finding
from runcard.ledger.runs.journal import Journal
from runcard.ledger.store.log import Log

from .. import api
from ..diff.compare import diff_runs
from ..moment import seq_at, split_point
from ..reports.catalogue import READS_STANDINGS, REPORTS, TAKES_BY, make_report
from ..reports.model import Scope
from ..tables.catch_up import snapshot
from ..tables.present import is_checking
from ..tables.schema import Row
from ..tables.search import search
from . import lanes, listing
from .charts import charts_of
from .documents import comparison_of, document_for
from .inspecting import detail_of
from .outline import FILTERS, STEPS_PER_PAGE, Outline
from .paging import page_of, whole_number
from .rendering import render, url
from .source import Present, ViewerLedger

MARK_HEADER = "Runcard-Mark"  # A page that follows the ledger sends its own, and gets no content until that is old.
_HITS_PER_PAGE = 40
_STRETCHES_PER_PAGE = 100

routes = Blueprint("routes", __name__)


def served(template: str, /, **values: object) -> str:
    now = moment(_source().log.clock())
    return render(template, served=True, made_at=now, query=request.args, **values)


@routes.get("/")
def list_runs() -> ResponseReturnValue:
    filters = _given("name", *listing.CHOICES)
    found = listing.scan_for_list(_source(), filters, request.args.get("page"))
    _stop_if_unchanged(found.present)
    return served(
        "runs.html", present=found.present, runs=found.runs, page=found.page, filters=filters, choices=listing.CHOICES
    )


@routes.get("/runs/<name>")
def run_page(name: str) -> ResponseReturnValue:
    present, run = listing.scan_for_run(_source(), _run_id(name))
    _stop_if_unchanged(present)
    outline, show, at = _outline(present.log, run), request.args.get("show") or "all", request.args.get("at")
    moment_shown = _moment(present.log, run["run"], at) if at else None
    chosen = moment_shown["detail"].line.seq if moment_shown else None
    seqs = outline.filtered(show)
    beside = outline.seqs[outline.index_of(chosen)] if chosen else None
    page = page_of(len(seqs), STEPS_PER_PAGE, request.args.get("page"), seqs.index(beside) if beside in seqs else 0)
    findings = lanes.findings_of(outline)
    most = None if request.args.get("verdicts") == "all" else lanes.SHOWN_VERDICTS
    lifetimes, earlier = lanes.lifetimes_of(outline, run["doubt"], most)
    return served(
        "run.html", present=present, run=run, outline=outline, lines=outline.lines(seqs[page.start : page.stop]),
        page=page, show=show, filters=FILTERS, chosen=chosen, findings=findings, lifetimes=lifetimes, earlier=earlier,
        lanes=lanes.lanes_of(outline, run, findings), moment=moment_shown,
    )  # fmt: skip


@routes.get("/runs/<name>/card")
def card(name: str) -> ResponseReturnValue:
    """The part of a run's page that shows one moment: now, or an event."""
    source, run, at = _source(), _run_id(name), request.args.get("at")
    if at:
        is_unrecorded = at.isdecimal() and whole_number("at", at) > source.log.head()
        log = listing.scan_for_run(source, run)[0].log if is_unrecorded else source.log
        return served("card.html", run={"run": run}, moment=_moment(log, run, at))
    journal = Journal(source.log, run)
    # A session has no verdict that a scan could end, and its hooks should be the ones to see what it changes.
    has_verdicts = journal.opening.kind == "run.started"
    is_busy = has_verdicts and is_checking(source.log, journal.opening.workspace or "")
    shown = api.state_card(Run(journal), None if has_verdicts and not is_busy else source.log.head())
    now = {"card": shown, "document": document_for(shown), "detail": None, "is_checking": is_busy}
    return served("card.html", run={"run": run}, moment=now)


@routes.get("/runs/<name>/tests")
def agents_tests(name: str) -> ResponseReturnValue:
    """The part of the timeline that needs the whole run to be read."""
    present, run = listing.scan_for_run(_source(), _run_id(name))
    audit = api.audit_of(Run(Journal(present.log, run["run"])))
    return served("tests.html", run=run, audit=audit, lane=lanes.tests_lane(_outline(present.log, run), audit))


@routes.get("/runs/<name>/scorecard")
def scorecard(name: str) -> ResponseReturnValue:
    run = _run_id(name)
    shown = api.scorecard(_run(run), request.args.get("at") or None)
    row = listing.scan_for_run(_source(), run)[1]
    return served("scorecard.html", run=row, card=shown, document=document_for(shown))


@routes.get("/runs/<name>/audit")
def audit(name: str) -> ResponseReturnValue:
    run = listing.scan_for_run(_source(), _run_id(name))[1]
    return served("audit.html", run=run, at=None, audits=[api.audit_of(_run(run["run"]))])


@routes.get("/events/<seq>")
def event(seq: str) -> ResponseReturnValue:
    """An event of a whole workspace is shown in the run that was current there, or else by itself."""
    log = _source().log
    record = log.get(seq_at(log, whole_number("event", seq)))
    if record and (run := record.run or finding.current_run(log, record.workspace or "", record.seq)):
        return redirect(url("runs", run, at=record.seq))
    detail = record and detail_of(log, record, whole="whole" in request.args)
    return served("event.html", detail=detail) if detail else abort(404)


@routes.get("/search")
def find() -> ResponseReturnValue:
    log, text = _source().tables(), request.args.get("q", "")
    run = _run_id(request.args["run"]) if request.args.get("run") else None
    number = min(max(whole_number("page", request.args.get("page") or "1"), 1), 10_000)
    phrases, start = _phrases(text), (number - 1) * _HITS_PER_PAGE
    hits = list(islice(search(log, phrases, run), start, start + _HITS_PER_PAGE + 1)) if phrases else []
    return served(
        "search.html", text=text, within=run, number=number, hits=hits[:_HITS_PER_PAGE],
        has_more=len(hits) > _HITS_PER_PAGE, goals=listing.goals_of(log, [hit.run for hit in hits if hit.run]),
    )  # fmt: skip


@routes.get("/diff")
def diff() -> ResponseReturnValue:
    names = [name for key in ("a", "b", "run") for name in request.args.getlist(key) if name]
    form = {"names": [*names, "", ""], "latest": listing.latest_runs(_source().tables())}
    if len(names) < 2:
        return served("diff.html", comparison=None, **form)
    if len(names) > 2:
        raise BadInput(f"{len(names)} runs were chosen, and two can be compared. Go back and choose two.")
    (a, a_at), (b, b_at) = map(_point, names)
    comparison = comparison_of(diff_runs(a, b, a_at=a_at, b_at=b_at, exact="exact" in request.args))
    page = page_of(len(comparison.stretches), _STRETCHES_PER_PAGE, request.args.get("page"))
    return served("diff.html", comparison=comparison, page=page, **form)


@routes.get("/reports")
@routes.get("/reports/<name>")
def report(name: str = "overview") -> ResponseReturnValue:
    source, given = _source(), _given("since", "model", "format", "by")
    present = source.present(source.with_valid_verdicts() if name in READS_STANDINGS else ())
    values: dict[str, Any] = {"name": name, "names": REPORTS, "takes_by": name in TAKES_BY, "given": given}
    try:
        since = moment(to_us(given["since"], source.log.clock())) if "since" in given else None
        scope = Scope(since=since, model=given.get("model"), format=given.get("format"), by=given.get("by"))
        with snapshot(present.log):
            made = make_report(name, present.log.database.rows, scope)
    except BadInput as error:  # The form stays on the page, since it is the remedy.
        is_unasked = name == "compare" and "by" not in given
        problem = "Name a label, or agent, model, format, week or project, to compare by." if is_unasked else str(error)
        status = 200 if is_unasked else 400 if name in REPORTS else 404
        return served("report.html", report=None, charts=(), notices=[problem], **values), status
    return served("report.html", report=made, charts=charts_of(name, made.rows), notices=present.notices(), **values)


def _source() -> ViewerLedger:
    source: ViewerLedger = g.source
    return source


def _given(*names: str) -> dict[str, str]:
    return {name: value for name in names if (value := request.args.get(name, "").strip())}


def _phrases(text: str) -> list[str]:
    """Each word by itself, unless it stands between double quotes."""
    phrases = []
    for index, part in enumerate(text.split('"')):
        phrases += [part] if index % 2 else part.split()
    return [phrase for phrase in phrases if phrase.strip()]


def _run_id(name: str) -> str:
    try:
        return finding.find_run(_source().log, name)
    except BadInput as error:
        abort(404, str(error))


def _run(run: str) -> Run:
    return Run(Journal(_source().log, run))


def _point(name: str) -> tuple[Run, str | None]:
    run, at = split_point(_source().log, name)
    return _run(_run_id(run)), at


def _stop_if_unchanged(present: Present) -> None:
    if request.headers.get(MARK_HEADER) == present.mark:
        raise Unchanged


class Unchanged(Exception):
    """The page that asks is still up to date."""


def _outline(log: Log, run: Row) -> Outline:
    return _source().remembered((log, run["run"], log.hash_at(log.head())), lambda: Outline(log, run))


def _moment(log: Log, run: str, at: str) -> Mapping[str, Any]:
    seq = seq_at(log, at)
    shown, record = api.state_card(Run(Journal(log, run)), seq), log.get(seq)
    if record is None:
        raise BadInput(f"Event #{seq} is missing from the ledger. Run `runcard verify`.")
    return {
        "card": shown,
        "document": document_for(shown),
        "detail": detail_of(log, record, whole="whole" in request.args),
    }
