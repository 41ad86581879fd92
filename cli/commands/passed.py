"""`passed`."""

from __future__ import annotations

import sys

import click

from .. import options
from ..context import Context
from ..output import emit_json, line, tell


@click.command("passed")
@click.option("--commit", metavar="REV", help="Also require that this commit holds exactly the tested files.")
@click.option("--for", "revision", metavar="REV", help="Ask instead whether exactly this commit's files ever passed.")
@click.option("--run", "run_name", metavar="RUN", help="Ask about this run, by its id or its key.")
@options.rehash
@click.option("--at", hidden=True)
@options.as_json
@click.pass_obj
def passed(
    context: Context,
    commit: str | None,
    revision: str | None,
    run_name: str | None,
    rehash: bool,
    at: str | None,
    as_json: bool,
) -> None:
    """Exit 0 only if the last full PASS still applies to the current files.

    Exits 1 if it failed or was invalidated, and 3 if that cannot be determined.

    Example: runcard passed --for HEAD && git push
    """
    import msgspec

    from runcard.ledger.base.errors import BadInput
    from runcard.ledger.base.phrases import listed
    from runcard.ledger.core.rules.passed import EXIT_CODES
    from runcard.ledger.runs import standing

    if at is not None:
        raise BadInput(f"`passed` is only about the current files. For history, run `runcard status --at {at}`.")
    if [commit, revision, run_name].count(None) < 2:
        raise click.UsageError("Give only one of --commit, --for and --run.")
    if run_name is not None:
        answer = context.read(run_name).passed()
    elif revision is not None:
        answer = context.ledger.passed_for(revision)
    else:
        answer = standing.passed(context.existing_log, context.workspace, commit, rehash=rehash)
    emit_json({"passed": bool(answer), **msgspec.structs.asdict(answer)}) if as_json else line(answer.reason)
    if answer and answer.not_covered:
        tell(f"Not covered: what {listed(answer.not_covered)} links to, which is ignored or outside the workspace.")
    sys.exit(EXIT_CODES[answer.holds])
