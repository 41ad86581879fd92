"""`runcard init`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.files import rewrite

from .. import options
from ..context import Context
from ..output import line, tell

if TYPE_CHECKING:
    from runcard.ledger.workspace.draft import DraftedCheck


@options.command("init")
@click.option("--task", is_flag=True, help="Draft a contract for one task, in task.toml if runcard.toml exists.")
@click.option("--goal", metavar="TEXT", help="The task's goal. Implies --task.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def init(context: Context, task: bool, goal: str | None, force: bool) -> None:
    """Draft runcard.toml from the checks that this project has.

    Example: runcard init
    """
    from runcard.ledger.workspace import draft

    root = Path(context.workspace.root)
    project_file = Path(context.workspace.project_file)
    is_task = task or goal is not None
    if is_task and project_file.exists():
        _write(root / "task.toml", draft.task_text(goal, []), [], force)
        tell("Fill it in, then run `runcard start --contract task.toml`.")
        return
    checks = draft.find_checks(root)
    if is_task:
        _write(project_file, draft.task_text(goal, checks), checks, force)
        tell("Fill it in, then run `runcard start`.")
        return
    _write(project_file, draft.project_text(checks), checks, force)
    if checks:
        tell("Read it over, then run `runcard check`.")
    else:
        tell("No test suite was found. Name one in that file.")


def _write(target: Path, text: str, checks: Sequence[DraftedCheck], force: bool) -> None:
    if target.exists() and not force:
        raise BadInput(f"{target} already exists. Edit it, or replace it with --force.")
    rewrite(target, text)
    line(f"Wrote {target}")
    for check in checks:
        place = "" if check.cwd == "." else f"  (in {check.cwd})"
        line(f"  {check.id}", check.run + place)
