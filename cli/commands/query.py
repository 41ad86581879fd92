"""Questions about many runs: `query`, `search` and `report`."""

import os
import sys
from itertools import islice
from typing import Any

import click

from runcard.ledger.base.phrases import SHORT_ID, moment
from runcard.ledger.base.text import decode_text
from runcard.projections.fleet.server import is_url
from runcard.projections.render.document import one_line, text_of
from runcard.projections.tables.schema import ALL_COLUMNS

from .. import options
from ..context import Context
from ..output import emit_json, emit_json_list, emit_page, line, projecting, show, tell, wants_colour, width

_MOST_HITS = 30


def _or_the_ledgers_url(ctx: click.Context, _option: click.Parameter, given: str | None) -> str | None:
    named = ctx.obj and (ctx.obj.ledger_path or os.environ.get("RUNCARD_LEDGER"))
    return named if given is None and is_url(named) else given


_FROM = "Read a PostgreSQL database that `push` fills, not this ledger."
_from_fleet = click.option("--from", "url", metavar="URL", callback=_or_the_ledgers_url, help=_FROM)


class _WithViews(options.TakesUrl):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Views"):
            formatter.write_dl([(view, ", ".join(columns)) for view, columns in ALL_COLUMNS.items()])


@options.command("query", cls=_WithViews)
@click.argument("sql")
@options.timeout("Give up after this long. Default: 10.", default=10)
@_from_fleet
@options.forms("json", "csv", "markdown")
def query(context: Context, sql: str, timeout_s: float, url: str | None, form: str | None) -> None:
    """Query the ledger in SQL. The query can only read.

    If SQL is `-`, the statement is read from stdin.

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


@options.command("search", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("phrases", nargs=-1, required=True, metavar="TEXT...")
@options.named_run("Only this run. Default: the whole ledger.")
@options.limit()
@options.as_json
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
        head = f"#{hit.seq:<{len(str(shown[0].seq))}}  {(hit.run or '')[:SHORT_ID]:8}"
        _show_hit(head, hit.kind, hit.snippet, *hit.match)
    if not shown:
        tell("No event contains that. To find words that may stand apart, give each as its own argument.")
    elif next(hits, None):
        tell("There are more. See them with --limit.")


def _show_hit(head: str, kind: str, snippet: str, start: int, end: int) -> None:
    room = max((width() or 999) - len(head) - 21, 12)
    lead = max((room - (end - start)) // 3, room - (len(snippet) - start), 1)
    text = one_line(snippet if start <= lead else "…" + snippet[start - lead + 1 :], room)
    before, found, after = text.partition(text_of(snippet[start:end]))
    if wants_colour():
        prefix = click.style(head, dim=True) + f"  {text_of(kind):17}  "
        click.echo(prefix + before + click.style(found, bold=True) + after, color=True)
    else:
        line(head, f"{kind:17}", text)


@options.command("report", cls=options.TakesUrl)
@click.argument("name", default="overview", metavar="[NAME]")
@click.option("--by", metavar="LABEL", help="Split by this label, or by a column of `runs`, such as model.")
@click.option("--a", metavar="VALUE", help="For compare and contrast: the value of --by that is the baseline.")
@click.option("--b", metavar="VALUE", help="The value of --by to compare with --a.")
@click.option("--since", metavar="TIME", help="Only runs that began from this time, or this long ago, such as 7d.")
@options.pairs("--label", "labels", "Only runs with this label.")
@click.option("--model", metavar="MODEL", help="Only runs of this model.")
@click.option("--format", metavar="FORMAT", help="Only runs of this format, such as swe-agent or tau-bench.")
@_from_fleet
@options.forms("json", "markdown", "csv", "html")
def report(context: Context, /, name: str, since: str | None, url: str | None, form: str | None, **given: Any) -> None:
    """Count what happened over many runs.

    \b
    Without a NAME, it gives an overview.
      claims         claims, by what the evidence showed, or --by subject
      stops          why runs stopped
      invalidations  what ended a PASS
      flaky          checks that passed and failed on the same bytes
      tools          calls that failed, by tool
      errors         the commonest errors, grouped
      gates          calls allowed, held and denied
      cost           dollars and tokens
      reliability    how often all k trials of a task succeed (pass^k)
      compare        success under each value of --by, paired by task
      contrast       what tells failed runs from the rest, or the groups of --by

    Example: runcard report compare --by prompt
    """
    from runcard.ledger.base.times import to_us
    from runcard.ledger.store.log import now_us
    from runcard.projections.render.spreadsheet import to_csv
    from runcard.projections.reports.catalogue import READS_FINDINGS, READS_STANDINGS, make_report
    from runcard.projections.reports.model import Scope
    from runcard.projections.tables.catch_up import caught_up, snapshot
    from runcard.projections.tables.present import scanned
    from runcard.projections.tables.query import overlaid, own_findings

    if is_url(name):
        raise click.UsageError("Give a database's URL with --from.")
    scope = Scope(since=None if since is None else moment(to_us(since, now_us())), **given)
    if url is not None:
        from runcard.projections.fleet.reading import report_sql

        with report_sql(url, tell) as sql:
            made = make_report(name, sql, scope)
    else:
        log = context.existing_log
        own = own_findings(log, context.own_findings(), tell, projecting) if name in READS_FINDINGS else []
        is_of_now = name in READS_STANDINGS or scope.by == "standing"
        views = scanned(log, tell, projecting) if is_of_now else caught_up(log, projecting)
        with views as current, overlaid(current, own), snapshot(current):
            made = make_report(name, current.database.rows, scope)
    if form == "json":
        emit_json(made.rows)
    elif form == "html":
        from runcard.projections.pages.documents import report_page

        emit_page(report_page(name, made))
    elif form == "csv":
        click.echo(to_csv(made.columns, (row.values() for row in made.rows)), nl=False)
    else:
        show(made.document, form)
