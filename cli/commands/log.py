"""`runcard log`."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable
from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING, Any

import click
import msgspec

from runcard.ledger.base.phrases import SHORT_ID, moment
from runcard.projections.render.document import Cell, Document, Section, Toned, one_line, quiet

from .. import options
from ..context import Context
from ..output import emit_json_list, line, show, tell, tell_of_runs_with_no_clock, width

if TYPE_CHECKING:
    from runcard.ledger.core.events import Recorded
    from runcard.ledger.store.log import Log
    from runcard.projections.entries import Filter
    from runcard.projections.forensics.line_history import LineChange


@options.command("log")
@options.run_argument
@click.option("--kind", "kinds", multiple=True, metavar="KIND", help="Only this kind, such as verdict.given or check.")
@options.time("--since", "Only from this time, or this long ago, such as 3d.")
@options.time("--until", "Only up to this time.")
@click.option("--tool", metavar="PATTERN", help="Only calls of this tool.")
@click.option(
    "--path", metavar="PATTERN", help="Only calls and changes that name this path. FILE:LINE traces one line."
)
@options.pairs("--arg", "arguments", "Only calls with this argument.", "NAME=VALUE")
@options.limit("Only the last N.")
@click.option("--after", type=click.IntRange(0), default=0, metavar="SEQ", help="Only the events after this one.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing events as they come. With --json, one on each line.")
@options.at
@options.as_json
def log(
    context: Context, /, run_name: str | None, limit: int | None, at: str | None, as_json: bool, **given: Any
) -> None:
    """Print events in order: the whole ledger's, or one run's.

    Example: runcard log --tool issue_refund --arg amount=900 --since 7d
    """
    from runcard.ledger.runs.lookup import runs_with_no_clock
    from runcard.projections import entries

    if place := re.fullmatch(r"(.+):(\d{1,9})", given["path"] or ""):
        _trace_line(context, place[1], int(place[2]), at, limit, as_json)
        return
    source = context.log_with(run_name)
    run = context.journal(run_name).run if run_name else None
    wanted = _filter(source, run, at, given)
    for kind in wanted.kinds:
        hint = entries.hint_for(source, kind)
        if hint:
            tell(hint)
    records: Iterable[Recorded] = entries.matching(source, wanted)
    if run and not (wanted.kinds or as_json):
        records = (record for record in records if record.kind != "usage.reported")
    if wanted.since_us is not None:
        undated = {each for each in runs_with_no_clock(source) if run in (None, each)}
        records = (record for record in records if record.run not in undated)
        tell_of_runs_with_no_clock(len(undated))
    if limit:
        records = deque(records, maxlen=limit)
    if given["follow"]:
        if at or given["until"]:
            raise click.UsageError("--follow has no end. Leave out --at and --until.")
        records = chain(records, entries.following(source, wanted))
    if as_json and given["follow"]:
        for record in records:
            click.echo(msgspec.json.encode(entries.as_json(source, record)))
    elif as_json:
        emit_json_list(entries.as_json(source, record) for record in records)
    else:
        _print_lines(source, records, with_run=not run)


def _trace_line(context: Context, path: str, number: int, at: str | None, limit: int | None, as_json: bool) -> None:
    from runcard.ledger.workspace.scan import scan_for_reading
    from runcard.projections.forensics.line_history import line_history
    from runcard.projections.moment import seq_at

    source, workspace = context.existing_log, context.workspace
    if at is None:
        scan_for_reading(source, workspace)  # The number is of the file as it is now.
    history = line_history(source, workspace.id, context.path_within(path), number, seq_at(source, at))
    changes = history.changes[-limit:] if limit else history.changes
    if history.lost:
        tell(history.lost)
    if as_json:
        emit_json_list(changes)
    else:
        show(Document("", None, [_line_section(change) for change in changes]))


def _line_section(change: LineChange) -> Section:
    from runcard.projections.forensics.origins import origin_rows

    rows: list[list[Cell]] = [["By", "nobody known: it was there at the first scan"]]
    if not change.is_first_scan:
        rows = origin_rows(change, datetime.now().astimezone())
    rows += [["", Toned(f"-{text}", "bad")] for text in change.before]
    rows += [["", Toned(f"+{text}", "good")] for text in change.after]
    return Section(f"#{change.seq}  {change.path}:{change.line}", rows)


def _filter(source: Log, run: str | None, at: str | None, given: dict[str, Any]) -> Filter:
    from runcard.ledger.base.times import to_us
    from runcard.projections.entries import Filter

    since = given["since"]
    if since:
        since = to_us(since, source.clock())
    until = given["until"]
    if until:
        until = to_us(until, source.clock())
    return Filter(
        run=run,
        kinds=given["kinds"],
        since_us=since,
        until_us=until,
        tool=given["tool"],
        path=given["path"],
        arguments=list(given["arguments"].items()),
        until=_last_seq(source, at, given["follow"]),
        after=given["after"],
    )


def _last_seq(source: Log, at: str | None, follow: bool) -> int:
    from runcard.projections.moment import seq_at

    if follow:
        return source.head()  # Later events are printed as they come.
    return seq_at(source, at)


def _print_lines(source: Log, records: Iterable[Recorded], *, with_run: bool) -> None:
    from runcard.projections.entries import summary

    digits = len(str(source.head()))
    columns = width()
    with_time = columns is None or columns > 100
    for record in records:
        head = f"#{record.seq:<{digits}}"
        if with_time:
            time = moment(record.occurred_us or record.recorded_us)
            head += "  " + time[5:19].replace("T", " ")  # From the month to the second.
        if with_run:
            short_run = (record.run or "")[:SHORT_ID]
            head += f"  {short_run:8}"
        room = 160
        if columns:
            room = max(columns - len(head) - 22, 10)
        line(quiet(head), f"{record.kind:17}", one_line(summary(record), room))
