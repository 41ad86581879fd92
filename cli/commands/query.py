"""`runcard query`."""

import sys

import click

from runcard.ledger.base.text import decode_text
from runcard.projections.tables.schema import ALL_COLUMNS

from .. import fleet, options
from ..context import Context
from ..output import emit_json_list, projecting, show, tell, width


class _WithViews(fleet.TakesUrl):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Views"):
            formatter.write_dl([(view, ", ".join(columns)) for view, columns in ALL_COLUMNS.items()])


@options.command("query", cls=_WithViews)
@click.argument("sql")
@options.timeout("Give up after this long. Default: 10.", default=10)
@fleet.from_option
@options.forms("json", "csv", "markdown")
def query(context: Context, sql: str, timeout_s: float, url: str | None, form: str | None) -> None:
    """Query the ledger in SQL. The query can only read.

    If SQL is `-`, the statement is read from stdin.

    Example: runcard query "SELECT model, claim, count(*) FROM runs GROUP BY 1, 2"
    """
    from runcard.projections.render.spreadsheet import to_csv
    from runcard.projections.tables.query import query as run_query
    from runcard.projections.tables.result import MOST_ROWS, as_document

    if sql == "-":
        sql = decode_text(sys.stdin.buffer.read())
    if url is not None:
        from runcard.projections.fleet.reading import query as ask_fleet

        table = ask_fleet(url, sql, timeout_s, tell)
    else:
        table = run_query(context.existing_log, sql, timeout_s, tell, projecting, rules=context.own_findings)
    if form == "json":
        emit_json_list(dict(zip(table.columns, row, strict=True)) for row in table.rows)
    elif form == "csv":
        click.echo(to_csv(table.columns, table.rows), nl=False)
    elif not table.rows:
        tell("No rows.")
    else:
        columns = None if form == "markdown" else width()
        show(as_document(table, columns), form)
        if len(table.rows) > MOST_ROWS:
            tell(f"{len(table.rows) - MOST_ROWS:,} more rows. See them with --csv or --json.")
