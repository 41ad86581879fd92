"""The pages of one run. Each takes `at`, and then shows the run as it was."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from flask import Blueprint, request
from flask.typing import ResponseReturnValue
from msgspec.structs import replace

from runcard.ledger.base.errors import BadInput
from runcard.ledger.core.events import MessageSent
from runcard.ledger.runs.journal import Journal
from runcard.ledger.store.log import END, Log

from ..audit import Audit
from ..cards.scoring import scorecard_at
from ..cards.session import ReadSession, SessionTurn, latest_checks, latest_claims, session_of
from ..cards.state import StateCard, card_at
from ..forensics.causes import causes_for_run
from ..moment import moment_of, until_in
from ..render.document import time_of
from ..run_view import RunView, view_at
from ..tables.own_findings import with_own_findings
from ..tables.schema import Row
from . import lanes, listing
from .answering import phrases, run_named, served, source, stop_if_unchanged
from .documents import document_for
from .inspecting import detail_of
from .outline import FILTERS, STEPS_PER_PAGE, Outline, outcomes_of
from .paging import page_of, whole_number
from .totals import FileTotal, changes_by_file, total_of
from .workspace_files import WorkspaceFiles, total_of_file, workspace_files

_TURNS_PER_PAGE = 25
_FILES_PER_PAGE = 25

routes = Blueprint("run", __name__, url_prefix="/runs/<name>")


@routes.get("")
def steps(name: str) -> ResponseReturnValue:
    present, run = listing.scan_for_run(source(), run_named(name))
    stop_if_unchanged(present)
    outline = _outline(present.log, run)
    show = request.args.get("show") or "all"
    at = _at(present.log, run["run"])
    moment = None
    chosen = at
    if at:
        moment = _moment(present.log, run["run"], at)
        if moment["detail"]:
            chosen = moment["detail"].line.seq
    seqs = outline.filtered(show)
    page = page_of(len(seqs), STEPS_PER_PAGE, request.args.get("page"), _index_among(seqs, outline, chosen))
    findings = lanes.findings_of(outline, source().own_findings(present.log, run["run"]))
    most = None if request.args.get("verdicts") == "all" else lanes.SHOWN_VERDICTS
    lifetimes, earlier = lanes.lifetimes_of(outline, run["doubt"], most)
    return served(
        "run.html",
        present=present,
        run=run,
        outline=outline,
        lines=outline.lines(seqs[page.start : page.stop]),
        page=page,
        show=show,
        filters=FILTERS,
        chosen=chosen,
        findings=findings,
        causes=[cause.section() for cause in causes_for_run(present.log, run["run"], run["workspace"])],
        lifetimes=lifetimes,
        earlier=earlier,
        lanes=lanes.lanes_of(outline, findings),
        moment=moment,
        at=at,
    )


def _index_among(shown: list[int], outline: Outline, chosen: int | None) -> int:
    """The place of the chosen event's line or, if that is filtered out, of the last line before it."""
    if not chosen:
        return 0
    return max(bisect_right(shown, outline.index_of(chosen), key=outline.index_of) - 1, 0)


@routes.get("/card")
def card(name: str) -> ResponseReturnValue:
    """The part of a run's page that shows one moment: now, or an event."""
    run = run_named(name)
    at = request.args.get("at")
    moment = _past_moment(run, at) if at else _present_moment(run)
    return served("card.html", run={"run": run}, moment=moment)


def _past_moment(run: str, at: str) -> Mapping[str, Any]:
    is_unrecorded = at.isdecimal() and whole_number("at", at) > source().log.head()
    if is_unrecorded:  # A change that only a scan's private copy has.
        present, _ = listing.scan_for_run(source(), run)
        log = present.log
    else:
        log = source().tables()
    return _moment(log, run, until_in(Journal(log, run), at))


def _present_moment(run: str) -> Mapping[str, Any]:
    journal = Journal(source().log, run)
    # A session has no verdict that a scan could invalidate, and its hooks should be the ones to see what it changes.
    is_session = journal.opening.kind != "run.started"
    busy = None
    if not is_session:
        busy = source().at_work(journal.opening.workspace or "")
    at = None
    if is_session or busy:
        at = journal.log.head()  # Naming an event prevents the scan.
    shown = _card(journal, at, END)
    return {"card": shown, "document": document_for(shown), "at": None, "detail": None, "busy": busy}


@routes.get("/tests")
def agents_tests(name: str) -> ResponseReturnValue:
    """The part of the timeline that needs the whole run to be read."""
    present, run = listing.scan_for_run(source(), run_named(name))
    audit = _session(present.log, run["run"], None).audit
    return served("tests.html", run=run, audit=audit, lane=lanes.tests_lane(_outline(present.log, run), audit))


@routes.get("/turns")
def turns(name: str) -> ResponseReturnValue:
    present, run = listing.scan_for_run(source(), run_named(name))
    stop_if_unchanged(present)
    at = _at(present.log, run["run"])
    session = _session(present.log, run["run"], at)
    containing = len(session.turns) if at else 0  # In history, the page opens at the latest turn.
    page = page_of(len(session.turns), _TURNS_PER_PAGE, request.args.get("page"), containing)
    shown = session.turns[page.start : page.stop]
    messages = _messages_of(present.log, shown)
    (audit,) = _with_own(present.log, run["run"], at, session)
    return served(
        "turns.html",
        present=present,
        run=run,
        at=at,
        audit=audit,
        turns=shown,
        page=page,
        messages=messages,
        latest_checks=latest_checks,
        latest_claims=latest_claims,
        changed=session.state.changed,
    )


def _messages_of(log: Log, turns: list[SessionTurn]) -> dict[int, dict[str, str | None]]:
    """The request and the answer of each turn, by seq."""
    seqs: list[int] = []
    for turn in turns:
        seqs += filter(None, (turn.seq, turn.answer_seq))
    messages = {}
    for record in log.find(seq=seqs).records(text=True):
        if isinstance(record.event, MessageSent):
            messages[record.seq] = {"text": record.event.text, "at": time_of(record.occurred_us)}
    return messages


@routes.get("/files")
def files(name: str) -> ResponseReturnValue:
    present, run = listing.scan_for_run(source(), run_named(name))
    stop_if_unchanged(present)
    at = _at(present.log, run["run"])
    path = request.args.get("path")
    since = request.args.get("since")
    view = _view(present.log, run["run"], at)
    seen = None
    if view.state.started and view.state.has_files:
        seen = workspace_files(Journal(present.log, run["run"]), view, since_start=since == "start")
    chosen = [total for shown, total in _totals(view, seen).items() if not path or shown == path]
    page = page_of(len(chosen), _FILES_PER_PAGE, request.args.get("page"))
    totals = [total() for total in chosen[page.start : page.stop]]
    return served(
        "files.html", present=present, run=run, at=at, totals=totals, page=page, path=path, seen=seen, since=since
    )


def _totals(view: RunView, seen: WorkspaceFiles | None) -> dict[str, Callable[[], FileTotal]]:
    """By path, a way to work out its diff, since only those on one page are wanted."""
    totals: dict[str, Callable[[], FileTotal]] = {}
    for file in seen.files if seen else ():
        totals[file.change.path] = partial(total_of_file, view.log, file)
    history = session_of(view).history
    for shown, story in changes_by_file(history).items():
        was_scanned = shown in totals or any(change.basis == "observed" for change in story.changes)
        if seen is None or not was_scanned:
            totals[shown] = partial(total_of, view.log, history, story)
    return totals


@routes.get("/scorecard")
def scorecard(name: str) -> ResponseReturnValue:
    present, run = listing.scan_for_run(source(), run_named(name))
    stop_if_unchanged(present)
    at = _at(present.log, run["run"])
    journal = Journal(present.log if at else source().log, run["run"])
    moment = moment_of(journal, at or source().without_a_scan(journal))
    shown = scorecard_at(moment, _view(journal.log, run["run"], at))
    return served("scorecard.html", present=present, run=run, at=at, card=shown, document=document_for(shown))


@routes.get("/audit")
def audit(name: str) -> ResponseReturnValue:
    present, run = listing.scan_for_run(source(), run_named(name))
    stop_if_unchanged(present)
    at = _at(present.log, run["run"])
    audits = _with_own(present.log, run["run"], at, _session(present.log, run["run"], at))
    return served("audit.html", present=present, run=run, at=at, audits=audits)


def _with_own(log: Log, run: str, at: int | None, session: ReadSession) -> list[Audit]:
    """The SQL of a project's own findings can only ask about the present."""
    findings = [] if at else source().own_findings(log, run)
    return with_own_findings([session.audit], findings)


def _at(log: Log, run: str) -> int | None:
    at = request.args.get("at")
    if not at:
        return None
    return until_in(Journal(log, run), at)


def _outline(log: Log, run: Row) -> Outline:
    return source().remembered((log, run["run"], log.hash_at(log.head())), lambda: Outline(log, run))


def _view(log: Log, run: str, at: int | None) -> RunView:
    """A call is shown with its result, so the run is read up to that too."""
    return view_at(log, run, at or END, with_result=True)


def _session(log: Log, run: str, at: int | None) -> ReadSession:
    return session_of(_view(log, run, at))


def _card(journal: Journal, at: int | None, until: int) -> StateCard:
    shown = card_at(moment_of(journal, at))
    if journal.opening.kind == "run.started":
        return shown
    return replace(shown, session=_session(journal.log, journal.run, until).state)


def _moment(log: Log, run: str, at: int) -> Mapping[str, Any]:
    journal = Journal(log, run)
    record = log.get(at)
    if record is None:
        raise BadInput(f"Event #{at} is missing from the ledger. Run `runcard verify`.")
    shown = _card(journal, at, at)
    detail = None
    is_shared = record.run is None or record.kind == "artifact.changed"  # A change is every run's in its workspace.
    if record.run == run or (is_shared and record.workspace == journal.opening.workspace):
        detail = detail_of(log, record, whole="whole" in request.args or bool(phrases()))
        if outcome := outcomes_of(log, run, [detail.line.seq]).get(detail.line.seq):
            detail.line = replace(detail.line, outcome=outcome)
    return {"card": shown, "document": document_for(shown), "at": at, "detail": detail, "busy": None}
