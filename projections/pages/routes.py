"""The pages about many runs: the list, search, two runs side by side, and a branch."""

from itertools import islice

from flask import Blueprint, abort, redirect, request
from flask.typing import ResponseReturnValue

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import count
from runcard.ledger.run import Run
from runcard.ledger.runs import lookup
from runcard.ledger.runs.journal import Journal
from runcard.ledger.store.log import Log
from runcard.ledger.workspace.worktrees import members

from ..diff.compare import diff_runs
from ..moment import At, seq_at, split_point
from ..review import gather
from ..tables.search import ranked_search
from . import filters, listing
from .answering import given, phrases, run_named, served, source, stop_if_unchanged
from .documents import comparison_of, review_document
from .inspecting import detail_of
from .paging import page_of, whole_number
from .rendering import as_one_phrase, url
from .report_routes import runs_counted
from .source import Present

_HITS_PER_PAGE = 40
_HITS_COUNTED = 1000  # Each has to be read, so a commoner phrase is counted only as far as the page that is asked for.
_STRETCHES_PER_PAGE = 100

routes = Blueprint("routes", __name__)


@routes.get("/")
def list_runs() -> ResponseReturnValue:
    chosen = _chosen_filters()
    order = "latest" if request.args.get("order") == "latest" else None
    present = source().present()
    stop_if_unchanged(present)
    log = present.log
    wanted, mistakes = _usable(log, chosen)
    runs, page = listing.list_page(present, wanted, request.args.get("page"), latest_first=bool(order))
    choices = source().remembered(
        (log, log.hash_at(log.head()), repr(chosen)),
        lambda: {name: dict(filters.choices(log, name, wanted)) for name in (*filters.OFFERED, "needs")},
    )
    shown = served(
        "runs.html",
        mistakes=mistakes,
        present=present,
        runs=runs,
        page=page,
        chosen=chosen,
        choices=choices,
        order=order,
        offered=filters.OFFERED,
        titles=filters.TITLES,
        typed=filters.TYPED,
    )
    return shown, 400 if mistakes else 200


def _usable(log: Log, chosen: dict[str, list[str]]) -> tuple[dict[str, list[str]], dict[str, str]]:
    """The filters that can be used, and what is wrong with the others. The form is the remedy, so it is still shown."""
    mistakes = filters.mistakes_in(log, chosen)
    wanted = dict(chosen)
    if "counted" in chosen:
        try:
            wanted["counted"] = runs_counted(log, chosen["counted"][0])
        except BadInput as error:
            mistakes["counted"] = str(error)
    return {name: values for name, values in wanted.items() if name not in mistakes}, mistakes


def _chosen_filters() -> dict[str, list[str]]:
    chosen = {}
    for name in filters.TITLES:
        values = [value for value in request.args.getlist(name) if value.strip()]
        if values:
            chosen[name] = list(dict.fromkeys(values))
    return chosen


@routes.get("/events/<seq>")
def event(seq: str) -> ResponseReturnValue:
    """An event of a whole workspace is shown in the run that was current there, or else by itself."""
    log = source().log
    record = log.get(seq_at(log, whole_number("event", seq)))
    if record is None:
        abort(404)
    run = record.run or lookup.current_run(log, record.workspace or "", record.seq)
    if run:
        return redirect(url("runs", run, at=record.seq, **given("q")))
    detail = detail_of(log, record, whole="whole" in request.args or bool(phrases()))
    return served("event.html", detail=detail)


@routes.get("/search")
def find() -> ResponseReturnValue:
    log = source().tables()
    wanted = request.args.get("page") or "1"
    run = None
    if name := request.args.get("run"):
        run = run_named(name)
    most = max(_HITS_COUNTED, min(whole_number("page", wanted), 10_000) * _HITS_PER_PAGE)
    hits = []
    if phrases():
        hits = list(islice(ranked_search(log, phrases(), run), most + 1))
    page = page_of(len(hits), _HITS_PER_PAGE, wanted)
    shown = hits[page.start : page.stop]
    runs = list(dict.fromkeys(hit.run for hit in hits if hit.run))
    return served(
        "search.html",
        text=request.args.get("q", ""),
        within=run,
        page=page,
        hits=shown,
        runs=runs,
        phrase=as_one_phrase(phrases()),
        is_counted=len(hits) <= most,
        titles=listing.titles_of(log, [hit.run for hit in shown if hit.run]),
    )


@routes.get("/diff")
def diff() -> ResponseReturnValue:
    names: list[str] = []
    for key in ("a", "b", "run"):
        names += filter(None, request.args.getlist(key))
    form = {"names": [*names, "", ""], "latest": listing.latest_runs(source().tables())}
    if len(names) < 2:
        return served("diff.html", comparison=None, **form)
    try:
        present, sides = _sides(names)
        stop_if_unchanged(present)
        (a, a_at), (b, b_at) = sides
        comparison = comparison_of(diff_runs(a, b, a_at=a_at, b_at=b_at, exact="exact" in request.args))
    except BadInput as error:  # The form stays on the page, since it is the remedy.
        return served("diff.html", comparison=None, notice=str(error), **form), 400
    page = page_of(len(comparison.stretches), _STRETCHES_PER_PAGE, request.args.get("page"))
    return served("diff.html", present=present, comparison=comparison, page=page, **form)


def _sides(names: list[str]) -> tuple[Present, list[tuple[Run, At]]]:
    """The two runs, each with its moment, after a scan of their files."""
    if len(names) > 2:
        raise BadInput(f"{len(names)} runs were chosen, and two can be compared. Go back and choose two.")
    log = source().log
    points = []
    for name in names:
        run, at = split_point(log, name)
        points.append((Journal(log, lookup.find_run(log, run)), at))
    present = listing.scan_for_runs(source(), [journal.run for journal, _ in points])
    return present, [(Run(journal), at or source().without_a_scan(journal)) for journal, at in points]


@routes.get("/review")
def review() -> ResponseReturnValue:
    log = source().log
    workspace = source().workspace
    try:
        if workspace is None:
            raise BadInput("This viewer has no project. Run `runcard serve` in a git repository.")
        with members(log, workspace) as repository:
            reviewed = gather.review(repository, given("base").get("base"))
    except BadInput as error:  # The form stays on the page, since it is the remedy.
        return served("review.html", document=None, notice=str(error)), 400
    here = [session.run for session in reviewed.sessions if log.find(run=session.run).first()]
    notice = None
    if elsewhere := len(reviewed.sessions) - len(here):
        notice = f"Another worktree's ledger has {count(elsewhere, 'session')} of these. Run `runcard serve` there."
    return served("review.html", document=review_document(reviewed, here), notice=notice)
