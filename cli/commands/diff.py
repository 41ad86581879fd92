"""`diff`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from .. import completion, options
from ..context import Context
from ..output import emit

if TYPE_CHECKING:
    from runcard.ledger.run import Run


@click.command("diff")
@click.argument("a", shell_complete=completion.runs)
@click.argument("b", shell_complete=completion.runs)
@click.option("--exact", is_flag=True, help="Count ids, times and temporary paths as differences.")
@options.forms("json", "markdown", "html")
@click.pass_obj
def diff(context: Context, a: str, b: str, exact: bool, form: str | None) -> None:
    """Show how two runs differ, and where they first parted.

    A and B are runs of any format. RUN@SEQ is a run as of an event, and @SEQ is the current run's.

    Example: runcard diff 9f2c 41ab
    """
    from runcard.projections.diff.compare import diff_runs

    (left, a_at), (right, b_at) = _point(context, a), _point(context, b)
    emit(diff_runs(left, right, a_at=a_at, b_at=b_at, exact=exact), form)


def _point(context: Context, name: str) -> tuple[Run, str | None]:
    from runcard.projections.moment import split_point

    run, at = split_point(context.log_with(name), name)
    return context.read((run or None) if at else run, at), at
