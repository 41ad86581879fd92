"""`runcard diff`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from runcard import projections

from .. import completion, options
from ..context import Context
from ..output import emit

if TYPE_CHECKING:
    from runcard.ledger.run import Run


@options.command("diff")
@click.argument("a", shell_complete=completion.runs)
@click.argument("b", shell_complete=completion.runs)
@click.option("--exact", is_flag=True, help="Count ids, times and temporary paths as differences.")
@options.forms("json", "markdown", "html")
def diff(context: Context, a: str, b: str, exact: bool, form: str | None) -> None:
    """Show how two runs differ, and where they first parted.

    A and B are runs of any format. RUN@SEQ is a run as of an event, and @SEQ is the current run's.

    Example: runcard diff 9f2c 41ab
    """
    a_run, a_at = _run_and_moment(context, a)
    b_run, b_at = _run_and_moment(context, b)
    emit(projections.diff_runs(a_run, b_run, a_at=a_at, b_at=b_at, exact=exact), form)


def _run_and_moment(context: Context, point: str) -> tuple[Run, str | None]:
    """Reads RUN, RUN@SEQ or @SEQ."""
    from runcard.projections.moment import split_point

    name, at = split_point(context.log_with(point), point)
    if at and not name:
        return context.read(None, at), at
    return context.read(name, at), at
