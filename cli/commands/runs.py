"""`runcard runs`."""

from datetime import datetime
from typing import Any

import click

from runcard.ledger.base.phrases import SHORT_ID, moment
from runcard.ledger.base.times import to_us
from runcard.projections.audit.view import headline_cell
from runcard.projections.render.document import Cell, Document, Section, joined, one_line, quiet, toned

from .. import options
from ..context import Context
from ..output import emit_json, line, projecting, show, tell, tell_of_runs_with_no_clock, width

RunRow = dict[str, Any]

_MOST_RUNS = 30
_HEADINGS = ("run", "started (UTC)", "state", "outcome", "about")


@options.command("runs")
@click.option("--waiting", is_flag=True, help="Only runs with a call that waits for approval.")
@options.time("--since", "Tell the story of each run that was active since then, such as yesterday.")
@options.limit()
@options.as_json
def runs(context: Context, waiting: bool, since: str | None, limit: int | None, as_json: bool) -> None:
    """List runs, the latest first.

    Example: runcard runs --since yesterday
    """
    if limit is None and not as_json and not waiting:
        limit = _MOST_RUNS
    start = moment(to_us(since, context.existing_log.clock())) if since else None
    found, total = _latest_runs(context, limit, waiting, start)
    if since:
        _add_digests(context, found)
    if as_json:
        emit_json(found)
    elif waiting:
        _print_waiting(found)
    elif since:
        _print_day(found, total, since)
    else:
        _print_table(found, total)


def _latest_runs(context: Context, limit: int | None, waiting: bool, since: str | None) -> tuple[list[RunRow], int]:
    """The latest runs of every worktree's ledger, and how many runs there are in all."""
    from runcard.projections.tables.runs import list_runs

    members = context.repository
    if waiting:
        members = members[:1]  # A call is approved in its own worktree.
    lists = []
    beyond_limit = 0
    for member in members:
        rows, total = list_runs(member.log, limit, waiting=waiting, since=since, progress=projecting)
        lists.append(rows)
        beyond_limit += total - len(rows)
    by_id = {}
    for rows in reversed(lists):  # This worktree's ledger goes last, so that its copy of a run wins.
        for run in rows:
            by_id[run["run"]] = run
    latest_first = sorted(by_id.values(), key=lambda run: run["started_at"] or "", reverse=True)
    return latest_first[:limit], len(by_id) + beyond_limit


def _add_digests(context: Context, found: list[RunRow]) -> None:
    from runcard.ledger.runs.lookup import runs_with_no_clock
    from runcard.projections.cards.day import digest_of
    from runcard.projections.run_view import RunView

    for run in found:
        run["digest"] = digest_of(RunView(context.log_with(run["run"]), run["run"]))
    undated = {run for member in context.repository for run in runs_with_no_clock(member.log)}
    tell_of_runs_with_no_clock(len(undated))


def _print_day(found: list[RunRow], total: int, since: str) -> None:
    from runcard.projections.cards.day import digest_rows

    if not found:
        tell(f"No run was active since {since}. `runcard audit` reads the sessions that no hook recorded.")
        return
    room = max((width() or 160) - 18, 20)
    sections = []
    for run in reversed(found):
        began = None
        if run["started_at"]:
            began = datetime.fromisoformat(run["started_at"]).astimezone().strftime("%a %d %b %H:%M")
        title = joined("  ", [run["run"][:SHORT_ID], began, run["agent"] or run["format"]])
        sections.append(Section(title, [*digest_rows(run["digest"], room), ["Outcome", _outcome(run)]]))
    show(Document("", None, sections))
    if total > len(found):
        tell(f"{total - len(found):,} earlier. See them with --limit.")


def _print_waiting(found: list[RunRow]) -> None:
    from runcard.ledger.base.times import span_text
    from runcard.projections.cards.state import held_cell

    if not found:
        tell("Nothing is waiting.")
        return
    for run in found:
        names = [run["run"][:SHORT_ID]]
        if run["key"]:
            names.append(run["key"])
        for held in run["held_calls"]:
            age = span_text(held.age_s * 10**6)
            line(*names, quiet(age), held_cell(held))
    tell("Decide with `runcard approve CALL --as NAME`, or `runcard reject CALL --as NAME`.")


def _print_table(found: list[RunRow], total: int) -> None:
    if not found:
        tell("There are no runs yet. Try `runcard check -- COMMAND`, or `runcard audit`.")
        return
    rows = [_cells(run) for run in found]
    show(Document("", None, [Section(None, rows, _HEADINGS)]))
    if total > len(found):
        tell(f"{total - len(found):,} more. See them with --limit.")


def _cells(run: RunRow) -> list[Cell]:
    from runcard.projections.cards.state import state_word

    started = (run["started_at"] or "")[:16].replace("T", " ")
    is_session = run["format"] != "runcard"
    about = run["goal"] or run["task"] or run["project"] or ""
    columns = width() or 140
    room = max(columns - 60, 20)
    return [run["run"][:SHORT_ID], started, state_word(run["state"], is_session), _outcome(run), one_line(about, room)]


def _outcome(run: RunRow) -> Cell:
    verdict = run["verdict"]
    if run["stands"] == "held":
        return toned("held")
    if verdict == "pass":
        if run["unreadable"]:
            return toned("unknown")
        if run["standing"] == "invalidated":
            return toned("invalidated")
        if run["standing"] == "failed":
            return toned("fail", "failed since")
        if run["overdue"]:
            return toned("expired", "recheck due")
    if run["standing"] == "unknown":
        return toned("unknown")
    if verdict and run["partial"]:
        return toned("partial", f"{verdict.upper()} (partial)")
    if verdict:
        return toned(verdict, verdict.upper())
    if run["format"] == "runcard":
        return quiet("no verdict")
    return headline_cell(run["headline"] or "no claim", bool(run["problems"]))
