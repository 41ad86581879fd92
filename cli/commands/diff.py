"""`runcard diff`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from runcard import projections
from runcard.ledger.base.phrases import listed
from runcard.projections.render.document import document_of, unabridged

from .. import completion, options
from ..context import Context
from ..output import emit, show, tell

if TYPE_CHECKING:
    from runcard.ledger.run import Run


@options.command("diff")
@click.argument("a", shell_complete=completion.runs)
@click.argument("b", shell_complete=completion.runs)
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path())
@click.option("--full", is_flag=True, help="Show every step and every changed line. Paths imply it.")
@click.option("--exact", is_flag=True, help="Count ids, times and temporary paths as differences.")
@options.forms("json", "markdown", "html")
def diff(context: Context, a: str, b: str, paths: tuple[str, ...], full: bool, exact: bool, form: str | None) -> None:
    """Show how two runs differ, and where they first parted.

    A and B are runs of any format. RUN@SEQ is a run as of an event, and @SEQ is the current run's.

    Example: runcard diff 9f2c 41ab
    """
    a_run, a_at = _run_and_moment(context, a)
    b_run, b_at = _run_and_moment(context, b)
    within = [context.path_within(path) for path in paths]
    found = projections.diff_runs(a_run, b_run, a_at=a_at, b_at=b_at, exact=exact, paths=within)
    if paths and not found.files:
        tell(f"Nothing differs in {listed(paths)}.")
    if (full or paths) and form in (None, "markdown"):
        show(unabridged(document_of(found)), form)
    else:
        emit(found, form)


def _run_and_moment(context: Context, point: str) -> tuple[Run, str | None]:
    """Reads RUN, RUN@SEQ or @SEQ."""
    from runcard.projections.moment import split_point

    name, at = split_point(context.log_with(point), point)
    if at and not name:
        return context.read(None, at), at
    return context.read(name, at), at
