"""`query` and `search`."""

from __future__ import annotations

import sys
from itertools import islice
from typing import TYPE_CHECKING

import click

from runcard.ledger.base.phrases import SHORT_ID
from runcard.ledger.base.text import decode_text
from runcard.projections.render.document import one_line, text_of
from runcard.projections.tables.schema import ALL_COLUMNS

from .. import options
from ..context import Context
from ..output import emit_json, emit_json_list, line, projecting, show, tell, wants_colour, width
from .push import TakesUrl, from_fleet

if TYPE_CHECKING:
    from runcard.projections.tables.search import Hit

_MOST_HITS = 30


class _WithViews(TakesUrl):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Views"):
            formatter.write_dl([(view, ", ".join(columns)) for view, columns in ALL_COLUMNS.items()])


@click.command("query", cls=_WithViews)
@click.argument("sql")
@options.timeout("Give up after this long. Default: 10.", default=10)
@from_fleet
@options.forms("json", "csv", "markdown")
@click.pass_obj
def query(context: Context, sql: str, timeout_s: float, url: str | None, form: str | None) -> None:
    """Query the ledger in SQL. The query can only read.

    With - for SQL, the statement is read from stdin.

    Example: runcard query "SELECT model, claim, count(*) FROM runs GROUP BY 1, 2"
    """
    from runcard.projections.render.spreadsheet import to_csv
    from runcard.projections.tables.query import query as run_query
    from runcard.projections.tables.result import MOST_ROWS, as_document

    statement = decode_text(sys.stdin.buffer.read()) if sql == "-" else sql
    if url is not None:
        from runcard.projections.fleet.reading import query as ask_fleet

        table = ask_fleet(url, statement, timeout_s, tell)
    else:
        table = run_query(context.existing_log, statement, timeout_s, tell, projecting, rules=context.own_findings)
    if form == "json":
        emit_json_list(dict(zip(table.columns, row, strict=True)) for row in table.rows)
    elif form == "csv":
        click.echo(to_csv(table.columns, table.rows), nl=False)
    elif not table.rows:
        tell("No rows.")
    else:
        show(as_document(table, None if form else width()), form)
        if len(table.rows) > MOST_ROWS:
            tell(f"{len(table.rows) - MOST_ROWS:,} more rows. See them with --csv or --json.")


@click.command("search", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("phrases", nargs=-1, required=True, metavar="TEXT...")
@options.named_run("Only this run. Default: the whole ledger.")
@options.limit()
@options.as_json
@click.pass_obj
def search(context: Context, phrases: tuple[str, ...], run_name: str | None, limit: int | None, as_json: bool) -> None:
    """Find the events that contain some text, the latest first.

    Each TEXT is taken as typed, in any case, and also inside a word. An event must contain them all.

    Example: runcard search "connection refused" refunds.py
    """
    from runcard.projections.tables.search import search as find

    hits = find(context.existing_log, phrases, context.run_id(run_name) if run_name else None)
    shown = list(islice(hits, limit or (None if as_json else _MOST_HITS)))
    if as_json:
        emit_json(shown)
        return
    for hit in shown:
        _show_hit(hit, len(str(shown[0].seq)))
    if not shown:
        tell("No event contains that. To find words that may stand apart, give each as its own argument.")
    elif next(hits, None):
        tell("There are more. See them with --limit.")


def _show_hit(hit: Hit, digits: int) -> None:
    head = f"#{hit.seq:<{digits}}  {(hit.run or '')[:SHORT_ID]:8}"
    start, end = hit.match
    room = max((width() or 999) - len(head) - 21, 12)
    lead = max((room - (end - start)) // 3, room - (len(hit.snippet) - start), 1)
    text = one_line(hit.snippet if start <= lead else "…" + hit.snippet[start - lead + 1 :], room)
    before, found, after = text.partition(text_of(hit.snippet[start:end]))
    if wants_colour():
        prefix = click.style(head, dim=True) + f"  {text_of(hit.kind):17}  "
        click.echo(prefix + before + click.style(found, bold=True) + after, color=True)
    else:
        line(head, f"{hit.kind:17}", text)
