"""`report`."""

from __future__ import annotations

from typing import Any

import click

from .. import options
from ..context import Context
from ..output import emit_json, emit_page, projecting, show, tell
from .push import TakesUrl, from_fleet


@click.command("report", cls=TakesUrl)
@click.argument("name", default="overview", metavar="[NAME]")
@click.option("--by", metavar="LABEL", help="Split by this label, or by a column of `runs`, such as model.")
@click.option("--a", metavar="VALUE", help="For compare and contrast: the value of --by that is the baseline.")
@click.option("--b", metavar="VALUE", help="The value to set against it.")
@click.option("--since", metavar="TIME", help="Only runs that began from this time, or this long ago, such as 7d.")
@click.option(
    "--label", "labels", metavar="KEY=VALUE", multiple=True, callback=options.pairs, help="Only runs with this label."
)
@click.option("--model", metavar="MODEL", help="Only runs of this model.")
@click.option("--format", metavar="FORMAT", help="Only runs of this format, such as swe-agent or tau-bench.")
@from_fleet
@options.forms("json", "markdown", "csv", "html")
@click.pass_obj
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
    from runcard.ledger.base.phrases import moment
    from runcard.ledger.base.times import to_us
    from runcard.ledger.store.log import now_us
    from runcard.projections.fleet.address import is_url
    from runcard.projections.render.spreadsheet import to_csv
    from runcard.projections.reports.catalogue import READS_FINDINGS, READS_STANDINGS, make_report
    from runcard.projections.reports.model import Scope
    from runcard.projections.tables.catch_up import caught_up, snapshot
    from runcard.projections.tables.overlay import overlaid
    from runcard.projections.tables.present import scanned
    from runcard.projections.tables.query import own_findings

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
        from runcard.projections.pages.standalone import report_page

        emit_page(report_page(name, made))
    elif form == "csv":
        click.echo(to_csv(made.columns, (row.values() for row in made.rows)), nl=False)
    else:
        show(made.document, form)
