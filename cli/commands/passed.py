"""`runcard passed`."""

import sys

import click
import msgspec

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import listed

from .. import options
from ..context import Context
from ..output import emit_json, line, tell


def _refuse_history(_ctx: click.Context, _option: click.Parameter, at: str | None) -> None:
    if at is not None:
        raise BadInput(f"`passed` is only about the current files. For history, run `runcard status --at {at}`.")


@options.command("passed")
@click.option("--commit", metavar="REV", help="Also require that this commit holds exactly the tested files.")
@click.option("--for", "revision", metavar="REV", help="Ask instead whether exactly this commit's files ever passed.")
@options.named_run("Ask about this run, by its id or its key.")
@options.rehash
@click.option("--at", hidden=True, expose_value=False, callback=_refuse_history)
@options.as_json
def passed(
    context: Context, commit: str | None, revision: str | None, run_name: str | None, rehash: bool, as_json: bool
) -> None:
    """Exit 0 only if the last full PASS still applies to the current files.

    Exits 1 if it failed or was invalidated, and 3 if that cannot be determined.

    Example: runcard passed --for HEAD && git push
    """
    from runcard.ledger.core.rules.standing import EXIT_CODES
    from runcard.ledger.runs import present_standing

    choices = [choice for choice in (commit, revision, run_name) if choice is not None]
    if len(choices) > 1:
        raise click.UsageError("Give only one of --commit, --for and --run.")
    if run_name is not None:
        found = context.read(run_name).passed()
    elif revision is not None:
        found = context.ledger.passed_for(revision)
    else:
        found = present_standing.passed(context.existing_log, context.workspace, commit, rehash=rehash)
    has_passed = bool(found)
    if as_json:
        emit_json({"passed": has_passed, **msgspec.structs.asdict(found)})
    else:
        line(found.reason)
    if has_passed and found.not_covered:
        tell(f"Not covered: what {listed(found.not_covered)} links to, which is ignored or outside the workspace.")
    sys.exit(EXIT_CODES[found.holds])
