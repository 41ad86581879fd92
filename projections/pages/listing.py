"""A page of the list of runs, and one run's line in it."""

from collections.abc import Sequence

import msgspec

from runcard.ledger.base.errors import BadInput
from runcard.ledger.core.events import VerdictGiven
from runcard.ledger.store.log import Log
from runcard.ledger.store.verify import first_fault

from ..audit.view import headline_cell
from ..cards.state import BUT
from ..render.document import Toned, toned
from ..tables.schema import VIEWS, Row, table_of
from .filters import NEEDS, Chosen, condition
from .paging import Page, page_of
from .reasons import reasons_of
from .source import Present, ViewerLedger, rows

RUNS_PER_PAGE = 30
_COLUMNS = ", ".join(VIEWS["runs"])
_RUNS = table_of("runs")
# A waiting call holds an agent up, so it comes before the other needs.
_URGENCY = f"CASE WHEN {NEEDS['waiting']} THEN 2 WHEN {' OR '.join(NEEDS.values())} THEN 1 ELSE 0 END"


def list_page(present: Present, chosen: Chosen, number: str | None, *, latest_first: bool) -> tuple[list[Row], Page]:
    runs, page = _page(present.log, chosen, number, latest_first=latest_first)
    runs = [_with_cells(present, run) for run in runs]
    return [run | {"reasons": reasons_of(present, run, chosen)} for run in runs], page


def scan_for_run(source: ViewerLedger, run: str) -> tuple[Present, Row]:
    """Even an invalidated verdict needs the scan: its card says whether the files are again those that it judged."""
    present = scan_for_runs(source, [run])
    return present, _with_cells(present, _run(present.log, run))


def scan_for_runs(source: ViewerLedger, runs: Sequence[str]) -> Present:
    to_scan = set()
    for run in runs:
        row = _run(source.tables(), run)
        if row["format"] == "runcard" and row["workspace"]:
            to_scan.add(row["workspace"])
    return source.present(to_scan)


def titles_of(log: Log, runs: Sequence[str]) -> dict[str, str | None]:
    return dict(log.database.rows(f"SELECT run, title FROM runs WHERE run IN ({', '.join('?' * len(runs))})", runs))


def latest_runs(log: Log) -> list[Row]:
    return [_titled(run) for run in _page(log, {}, None, latest_first=True)[0]]


def _titled(run: Row) -> Row:
    if run["title"]:
        return run
    if run["format"] == "runcard":
        return run | {"title": "Untitled run"}
    return run | {"title": f"Untitled {run['agent'] or run['format']} session"}


def _run(log: Log, run: str) -> Row:
    for row in rows(log, _COLUMNS, "FROM runs WHERE run = ?", run):
        return row
    raise BadInput(f"Run {run} has events, but no beginning. `runcard log {run}` shows them.")


def _page(log: Log, chosen: Chosen, number: str | None, *, latest_first: bool) -> tuple[list[Row], Page]:
    where, values = condition(log, chosen)
    ((total,),) = log.database.rows(f"SELECT count(*) FROM {_RUNS} WHERE {where}", values)
    page = page_of(total, RUNS_PER_PAGE, number)
    # Rows are mostly stored oldest first. Read backwards, few of them have to enter the sorter.
    backwards = f"""SELECT rowid AS id, started_at, first_seq, {_URGENCY} AS urgency FROM {_RUNS}
        WHERE {where} ORDER BY rowid DESC LIMIT -1 OFFSET 0"""
    order = "ORDER BY urgency DESC, started_at DESC, first_seq DESC"
    if latest_first:
        order = "ORDER BY started_at DESC, first_seq DESC"
    on_page = f"SELECT id, urgency FROM ({backwards}) {order} LIMIT ? OFFSET ?"
    rest = f"FROM ({on_page}) JOIN {_RUNS} ON {_RUNS}.rowid = id {order}"
    return rows(log, f"{_COLUMNS}, urgency", rest, *values, RUNS_PER_PAGE, page.start), page


def _with_cells(present: Present, run: Row) -> Row:
    doubt = None
    verdict = None
    if run["verdict"]:
        sql = "SELECT seq, partial FROM verdicts WHERE run = ? ORDER BY seq DESC LIMIT 1"
        ((seq, partial),) = present.log.database.rows(sql, (run["run"],))
        if run["standing"] != "invalidated":
            doubt = present.doubt(run["run"], run["workspace"]) or _alteration(present.log, run, seq)
        verdict = _verdict_cell(run, partial, doubt)
    labels = msgspec.json.decode(run["labels"])
    return _titled(run) | {
        "doubt": doubt,
        "verdict_cell": verdict,
        "headline_cell": _headline_cell(run),
        "labels": labels,
    }


def _alteration(log: Log, run: Row, seq: int) -> str | None:
    """Checks the hashes of a PASS and of the results that it names. The state card verifies more of the log."""
    if run["verdict"] != "pass":
        return None
    record = log.get(seq)
    seqs = [seq]
    if record and isinstance(record.event, VerdictGiven):
        seqs += record.event.evidence.values()
    if fault := first_fault(log, seqs):
        return f"event #{fault.seq} was altered"
    return None


def _verdict_cell(run: Row, partial: bool, doubt: str | None) -> Toned:
    name = verdict_name(run["verdict"], partial)
    if run["standing"] == "invalidated":
        tone = "invalidated" if run["verdict"] == "pass" else "none"
        return toned(tone, f"{name}, invalidated")
    if run["standing"] in ("failed", "held"):
        return toned(run["standing"], f"{name}, but {BUT[run['standing']]}")
    if doubt or run["standing"] == "unknown":
        return toned("unknown", f"{name}, standing unknown")
    if partial:
        return toned("partial", f"{name}, valid")
    return toned(run["verdict"], f"{name}, valid")


def verdict_name(value: str, partial: bool) -> str:
    name = value.upper().replace("_", " ")
    if partial:
        return f"{name} (partial)"
    return name


def _headline_cell(run: Row) -> Toned | None:
    if run["headline"] is None:
        return None
    return headline_cell(run["headline"], bool(run["problems"]))
