"""A page of the list of runs, and one run's line in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import get_args

from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import nearest
from runcard.ledger.core.events import VerdictGiven
from runcard.ledger.core.rules.state import Phase
from runcard.ledger.store.log import Log
from runcard.ledger.store.verify import first_fault

from ..audit.model import ClaimStanding
from ..render.document import Toned, quiet, toned
from ..tables.schema import VIEWS, Row, table_of
from .paging import Page, page_of
from .source import Present, ViewerLedger, rows

RUNS_PER_PAGE = 30
_COLUMNS = ", ".join(VIEWS["runs"])
_RUNS = table_of("runs")
_VERDICTS = {
    "pass, not invalidated": "verdict = 'pass' AND standing = 'valid'",
    "pass, invalidated": "verdict = 'pass' AND standing = 'invalidated'",
    "not a pass": "verdict <> 'pass'",
    "none": "verdict IS NULL",
}
CHOICES = {"verdict": tuple(_VERDICTS), "claim": get_args(ClaimStanding), "state": get_args(Phase)}
_NAMED = "instr(lower(printf('%s %s %s %s %s %s %s', run, goal, task, model, agent, format, project)), lower(?))"


class RunList(Struct, frozen=True):
    present: Present
    runs: list[Row]
    page: Page


def scan_for_list(source: ViewerLedger, filters: Mapping[str, str], number: str | None) -> RunList:
    """Scans the workspaces of the valid verdicts on the page, or of all of them when the filter is on verdicts."""
    log = source.tables()
    head, (runs, page) = log.head(), _page(log, filters, number)
    shown = (run["workspace"] for run in runs if run["standing"] == "valid")
    present = source.present(source.with_valid_verdicts() if filters.get("verdict") else shown)
    if present.log.head() != head:
        runs, page = _page(present.log, filters, number)
    return RunList(present, [_with_cells(present, run) for run in runs], page)


def scan_for_run(source: ViewerLedger, run: str) -> tuple[Present, Row]:
    row = _run(source.tables(), run)
    present = source.present([row["workspace"]] if row["standing"] == "valid" else [])
    return present, _with_cells(present, _run(present.log, run))


def goals_of(log: Log, runs: Sequence[str]) -> dict[str, str | None]:
    marks = ", ".join("?" * len(runs))
    return dict(log.database.rows(f"SELECT run, ifnull(goal, task) FROM runs WHERE run IN ({marks})", runs))


def latest_runs(log: Log) -> list[Row]:
    return _page(log, {}, None)[0]


def _run(log: Log, run: str) -> Row:
    for row in rows(log, _COLUMNS, "FROM runs WHERE run = ?", run):
        return row
    raise BadInput(f"Run {run} has events, but no beginning. `runcard log {run}` shows them.")


def _page(log: Log, filters: Mapping[str, str], number: str | None) -> tuple[list[Row], Page]:
    words = filters.get("name", "").split()[:20]
    terms, values = ["1", *[_NAMED] * len(words)], words
    for name, choices in CHOICES.items():
        if chosen := filters.get(name):
            if chosen not in choices:
                raise BadInput(f"'{chosen}' is not a {name} to filter by. {nearest(chosen, choices)}")
            terms.append(_VERDICTS[chosen] if name == "verdict" else f"{name} = ?")
            values += [] if name == "verdict" else [chosen]
    where = f"WHERE {' AND '.join(terms)}" if len(terms) > 1 else ""
    ((total,),) = log.database.rows(f"SELECT count(*) FROM {_RUNS} {where}", values)
    page = page_of(total, RUNS_PER_PAGE, number)
    # Rows are mostly stored oldest first. Read backwards, few of them have to enter the sorter.
    backwards = f"SELECT rowid AS id, started_at, first_seq FROM {_RUNS} {where} ORDER BY rowid DESC LIMIT -1 OFFSET 0"
    order = "ORDER BY started_at DESC, first_seq DESC"
    chosen_ids = f"SELECT id FROM ({backwards}) {order} LIMIT ? OFFSET ?"
    rest = f"FROM {_RUNS} WHERE rowid IN ({chosen_ids}) {order}"
    return rows(log, _COLUMNS, rest, *values, RUNS_PER_PAGE, page.start), page


def _with_cells(present: Present, run: Row) -> Row:
    doubt, verdict = None, None
    if run["verdict"]:
        sql = "SELECT seq, partial FROM verdicts WHERE run = ? ORDER BY seq DESC LIMIT 1"
        ((seq, partial),) = present.log.database.rows(sql, (run["run"],))
        if run["standing"] == "valid":
            doubt = present.doubt(run["run"], run["workspace"]) or _alteration(present.log, run, seq)
        verdict = _verdict_cell(run, partial, doubt)
    return run | {"doubt": doubt, "verdict_cell": verdict, "claim_cell": _claim_cell(run)}


def _alteration(log: Log, run: Row, seq: int) -> str | None:
    """Checks the hashes of a PASS and of the results that it names. The state card verifies more of the log."""
    if run["verdict"] != "pass":
        return None
    record = log.get(seq)
    evidence = record.event.evidence.values() if record and isinstance(record.event, VerdictGiven) else ()
    fault = first_fault(log, [seq, *evidence])
    return f"event #{fault.seq} was altered" if fault else None


def _verdict_cell(run: Row, partial: bool, doubt: str | None) -> Toned:
    name = verdict_name(run["verdict"], partial)
    if run["standing"] == "invalidated":
        return toned("invalidated" if run["verdict"] == "pass" else "none", f"{name}, invalidated")
    if doubt:
        return toned("unknown", f"{name}, standing unknown")
    return toned("partial" if partial else run["verdict"], f"{name}, valid")


def verdict_name(value: str, partial: bool) -> str:
    return value.upper().replace("_", " ") + (" (partial)" if partial else "")


def _claim_cell(run: Row) -> Toned | None:
    if run["claim"] in (None, "none"):
        return run["claim"] and quiet("no claim")
    if run["claim"] == "supported" and not run["certain"]:
        return toned("unknown", "supported, not certain")
    return toned(run["claim"])
