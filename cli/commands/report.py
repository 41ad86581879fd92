"""`runcard report`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from runcard.ledger.base.phrases import moment

from .. import fleet, options
from ..context import Context
from ..output import emit_json, emit_page, projecting, show, tell

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from runcard.ledger.store.log import Log
    from runcard.projections.reports.model import ReportTable, Scope


@options.command("report", cls=fleet.TakesUrl)
@click.argument("name", default="overview", metavar="[NAME]")
@click.option("--by", metavar="LABEL", help="Split by this label, or by a column of `runs`, such as model.")
@click.option("--a", metavar="VALUE", help="For compare and contrast: the value of --by that is the baseline.")
@click.option("--b", metavar="VALUE", help="The value of --by to compare with --a.")
@options.time("--since", "Only runs that began from this time, or this long ago, such as 7d.")
@options.pairs("--label", "labels", "Only runs with this label.")
@click.option("--model", metavar="MODEL", help="Only runs of this model.")
@click.option("--format", metavar="FORMAT", help="Only runs of this format, such as swe-agent or tau-bench.")
@fleet.from_option
@options.forms("json", "markdown", "csv", "html")
def report(context: Context, /, name: str, since: str | None, url: str | None, form: str | None, **given: Any) -> None:
    """Count what happened over many runs.

    \b
    Without a NAME, it gives an overview.
      claims         claims, by what the evidence showed, or --by subject
      stops          why runs stopped
      invalidations  what ended a PASS
      flaky          tests and checks that passed and failed on the same bytes
      failing        tests that once passed, and fail now
      slowest        tests, by how long they take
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
    from runcard.ledger.store.postgres import is_url
    from runcard.projections.reports.model import Scope

    if is_url(name):
        raise click.UsageError("Give a database's URL with --from.")
    if since is not None:
        since = moment(to_us(since, now_us()))
    scope = Scope(since=since, **given)
    if url is None:
        _print(name, _from_ledger(context, name, scope), form)
    else:
        _print(name, _from_fleet(url, name, scope), form)


def _from_ledger(context: Context, name: str, scope: Scope) -> ReportTable:
    from runcard.projections.reports.catalogue import READS_FINDINGS, READS_STANDINGS, make_report
    from runcard.projections.tables.catch_up import snapshot
    from runcard.projections.tables.query import overlaid, own_findings

    log = context.existing_log
    findings = []
    if name in READS_FINDINGS:
        findings = own_findings(log, context.own_findings(), tell, projecting)
    needs_scan = name in READS_STANDINGS or scope.by == "standing"
    with _current_views(log, needs_scan) as current, overlaid(current, findings), snapshot(current):
        return make_report(name, current.database.rows, scope)


def _current_views(log: Log, needs_scan: bool) -> AbstractContextManager[Log]:
    from runcard.projections.tables.catch_up import caught_up
    from runcard.projections.tables.present import scanned

    if needs_scan:
        return scanned(log, tell, projecting)
    return caught_up(log, projecting)


def _from_fleet(url: str, name: str, scope: Scope) -> ReportTable:
    from runcard.projections.fleet.reading import report_sql
    from runcard.projections.reports.catalogue import make_report

    with report_sql(url, tell) as sql:
        return make_report(name, sql, scope)


def _print(name: str, table: ReportTable, form: str | None) -> None:
    if form == "json":
        emit_json(table.rows)
    elif form == "html":
        from runcard.projections.pages.documents import report_page

        emit_page(report_page(name, table))
    elif form == "csv":
        from runcard.projections.render.spreadsheet import to_csv

        rows = (row.values() for row in table.rows)
        click.echo(to_csv(table.columns, rows), nl=False)
    else:
        show(table.document, form)
