"""Where the work stands: `passed`, `status`, `scorecard`, `review`, `diff` and `serve`."""

import sys

import click
import msgspec

from runcard import projections
from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import listed

from .. import completion, options
from ..context import Context
from ..output import emit, emit_json, line, projecting, show, tell

_PORTS = click.IntRange(0, 65535)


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

    if [commit, revision, run_name].count(None) < 2:
        raise click.UsageError("Give only one of --commit, --for and --run.")
    if run_name is not None:
        answer = context.read(run_name).passed()
    elif revision is not None:
        answer = context.ledger.passed_for(revision)
    else:
        answer = present_standing.passed(context.existing_log, context.workspace, commit, rehash=rehash)
    emit_json({"passed": bool(answer), **msgspec.structs.asdict(answer)}) if as_json else line(answer.reason)
    if answer and answer.not_covered:
        tell(f"Not covered: what {listed(answer.not_covered)} links to, which is ignored or outside the workspace.")
    sys.exit(EXIT_CODES[answer.holds])


@options.command("status")
@options.run_argument
@options.at
@click.option("--all", "everywhere", is_flag=True, help="List every workspace that runcard has seen, a row each.")
@options.forms("json", "markdown")
def status(context: Context, run_name: str | None, at: str | None, everywhere: bool, form: str | None) -> None:
    """Show where a run stands, and what to do next.

    Example: runcard status --at 12
    """
    if everywhere:
        from runcard.projections.cards.everywhere import workspace_rows, workspaces_document

        if run_name or at:
            raise click.UsageError("--all is about every workspace as it is now. Leave out RUN and --at.")
        rows = workspace_rows()
        if form == "json":
            emit_json(rows)
        else:
            show(workspaces_document(rows), form) if rows else tell("No workspace has been seen yet.")
    else:
        emit(projections.state_card(context.read(run_name, at), at), form)


@options.command("scorecard")
@options.run_argument
@options.at
@options.forms("json", "markdown", "html")
def scorecard(context: Context, run_name: str | None, at: str | None, form: str | None) -> None:
    """Show a whole run: what was produced, proved and left unknown.

    Example: runcard scorecard --markdown > ../scorecard.md
    """
    emit(projections.scorecard(context.read(run_name, at), at), form)


@options.command("review")
@click.option("--base", metavar="REV", help="What the branch will be merged into. Default: the main branch.")
@click.option("--prompts", is_flag=True, help="Include the sessions' prompts in --markdown, which leaves them out.")
@options.forms("json", "markdown", "html")
def review(context: Context, base: str | None, prompts: bool, form: str | None) -> None:
    """Show a branch to its reviewer: what passed, who made it, and what nobody checked.

    Example: runcard review --base main --markdown
    """
    from runcard.projections.review import gather

    emit(gather.review(context.repository, base, prompts=prompts or form != "markdown"), form)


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
    from runcard.projections.moment import split_point

    points = (split_point(context.log_with(name), name) for name in (a, b))
    (left, a_at), (right, b_at) = ((context.read((run or None) if at else run, at), at) for run, at in points)
    emit(projections.diff_runs(left, right, a_at=a_at, b_at=b_at, exact=exact), form)


@options.command("serve")
@click.option("--port", type=_PORTS, default=8642, metavar="PORT", help="Default: 8642. With 0, any free one is used.")
@click.option("--open", "in_browser", is_flag=True, help="Open the viewer in your browser.")
def serve(context: Context, port: int, in_browser: bool) -> None:
    """Look at runs in a browser, on this machine only.

    Example: runcard serve --open
    """
    import threading
    import webbrowser

    from runcard.projections.pages.app import listening, url_of

    def open_browser(url: str) -> None:
        if not webbrowser.open(url):
            tell("No browser was found. Open that address yourself.")

    with listening(context.existing_log, port, projecting, context.workspace) as server:
        click.echo(url_of(server))
        tell(f"Showing {context.log.database.path}. Ctrl-C stops it.")
        if in_browser:  # A browser in the terminal returns only when it is closed.
            threading.Thread(target=open_browser, args=(url_of(server),), daemon=True).start()
        server.serve_forever()
