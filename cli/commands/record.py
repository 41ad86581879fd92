"""`exec`, `record` and `scan`."""

import io
import json
import os
import signal
import sys
from collections.abc import Iterator
from functools import partial

import click

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, count, listed
from runcard.ledger.base.text import text_stream

from .. import options
from ..context import Context
from ..output import answer, emit_json, line, pass_through, tell

_TIMED_OUT, _NOT_FOUND = 124, 127  # As `timeout` and the shell report them.


@options.command("exec", cls=options.WithCommand)
@options.run
@options.timeout("Stop COMMAND after this long.")
@options.by
def exec_(
    context: Context, command: list[str] | None, run_name: str | None, timeout_s: float | None, by: str | None
) -> None:
    """Run a command as a recorded action, with the files that it changes.

    It passes through the contract's gates, and exits as the command does. It is never a check.

    Example: runcard exec -- sed -i s/24/12/ refunds.py
    """
    from runcard.ledger.agent.commands import run_command
    from runcard.ledger.checks.adhoc import normal_form
    from runcard.ledger.runs.actors import actor_in

    words = normal_form(command or [], "exec")
    journal = context.run_for_facts(run_name)
    done = run_command(
        journal, actor_in(journal.state(), by), words, os.getcwd(),
        stdout=partial(pass_through, err=False), stderr=pass_through, timeout_s=timeout_s,
    )  # fmt: skip
    if done.ending == "not_started":
        tell(f"Could not start {done.output}. Install it, or correct the command.")
    elif done.ending == "timed_out":
        tell(f"It was ended after {timeout_s:g} s.")
    codes = {"not_started": _NOT_FOUND, "timed_out": _TIMED_OUT, "interrupted": -signal.SIGINT}
    code = codes.get(done.ending, done.exit_code)
    sys.exit(128 - code if code and code < 0 else code)


@options.command("record")
@options.run
@click.option("--stream", is_flag=True, help="Commit each line as it comes, and answer it with a line of JSON.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of a line, and record nothing.")
@options.by
@options.as_json
def record(context: Context, run_name: str | None, stream: bool, schema: bool, by: str | None, as_json: bool) -> None:
    """Record a harness's messages, calls and results, from JSON Lines on stdin.

    One bad line refuses them all, unless --stream is given.

    Example: echo '{"kind": "message.sent", "speaker": "agent", "text": "Done."}' | runcard record
    """
    from runcard.ledger.agent import lines, reported
    from runcard.ledger.agent.reported import record_lines
    from runcard.ledger.core.events import WORKER
    from runcard.ledger.runs.actors import actor_in

    if schema:
        emit_json(lines.schema())
        return
    parsed = (lines.parse_line(raw, number) for number, raw in _numbered_lines(lines.MAX_LINE_BYTES))
    batches = ([each] for each in parsed) if stream else [list(parsed)]
    journal = None
    for batch in batches:
        if not batch:
            raise BadInput("There was nothing on stdin. Pipe in one JSON object a line; see `runcard record --schema`.")
        shared = [each for each in batch if isinstance(each, lines.Artifact) and each.shared]
        if run_name is None and len(shared) == len(batch) and not _is_one_run_going_on(context):
            with context.log.database:
                told = [run for each in shared for run in reported.report(context.log, None, WORKER, each)]
            said = f"Told {count(len(told), 'run')} of the change. To make a run depend on it, give --run."
            click.echo(json.dumps({"run": None, "told": told})) if stream or as_json else line(said)
            continue
        journal = journal or context.run_for_facts(run_name)
        with context.log.database:
            head, seqs = context.log.head(), record_lines(journal, actor_in(journal.state(), by), batch)
        added = len({seq for seq in seqs if seq and seq > head})
        if stream:
            click.echo(json.dumps({"run": journal.run, "seq": seqs[0], "state": journal.state().phase}))
        else:
            known = f"; {len(batch) - added} already there" if added < len(batch) else ""
            said = f"Recorded {count(added, 'event')} in run {journal.run[:SHORT_ID]}{known}."
            answer(as_json, {"run": journal.run, "seqs": seqs, "added": added}, said)


def _is_one_run_going_on(context: Context) -> bool:
    """Where runs have keys, the latest is only one of many, and must not come to depend on another's order."""
    from runcard.ledger.runs.history import state_of
    from runcard.ledger.runs.lookup import current_run

    run = current_run(context.log, context.workspace.id, or_without_files=True)
    state = state_of(context.log, run) if run else None
    return bool(state and state.started and state.is_task and not (state.closed or state.started.keyed))


def _numbered_lines(longest: int) -> Iterator[tuple[int, str]]:
    raw = io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
    text = text_stream(raw, errors="backslashreplace", newline="\n")
    for number, each in enumerate(iter(partial(text.readline, longest + 1), ""), 1):
        if each.strip():
            yield number, each.removeprefix("\ufeff")


@options.command("scan")
@options.rehash
@options.as_json
def scan(context: Context, rehash: bool, as_json: bool) -> None:
    """Record which files have changed. Other commands do this by themselves.

    Example: runcard scan --json
    """
    from runcard.ledger.core.changes import verb
    from runcard.ledger.workspace.scan import scan as scan_workspace

    seen = scan_workspace(context.log, context.workspace, rehash=rehash)
    if as_json:
        emit_json({
            "seq": seen.seq if seen.changes else None,
            "tree": seen.tree,
            "changes": [{"path": c.path, "before": c.before, "after": c.after} for c in seen.changes],
            "unreadable": seen.unreadable,
            "not_covered": seen.uncovered,
        })  # fmt: skip
        return
    for change in seen.changes if len(seen.changes) <= 50 else ():
        line(f"{verb(change).removeprefix('was '):12}", change.path)
    line(f"{count(len(seen.changes), 'change')} at #{seen.seq}." if seen.changes else "No change was seen.")
    if seen.unreadable:
        tell(f"Unknown: {listed(seen.unreadable)} cannot be read. Make it readable, or ignore it.")
    if seen.uncovered:
        tell(f"Not covered: what {listed(seen.uncovered)} links to, outside the workspace. `include` can add it.")
