"""`runcard record`."""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, count
from runcard.ledger.base.text import text_stream

from .. import options
from ..context import Context
from ..output import answer, emit_json, line

if TYPE_CHECKING:
    from runcard.ledger.agent.lines import Artifact, Line
    from runcard.ledger.runs.journal import Journal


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
    from runcard.ledger.agent import lines

    if schema:
        emit_json(lines.schema())
    elif stream:
        _record_each_line(context, run_name, by)
    else:
        _record_all_lines(context, run_name, by, as_json)


def _record_each_line(context: Context, run_name: str | None, by: str | None) -> None:
    journal = None
    for parsed in _read_lines():
        shared = _shared_changes_for_no_run(context, run_name, [parsed])
        if shared:
            _report_to_dependent_runs(context, shared, as_json=True)
            continue
        if journal is None:
            journal = context.run_for_facts(run_name)
        seqs, _ = _append(context, journal, by, [parsed])
        click.echo(json.dumps({"run": journal.run, "seq": seqs[0], "state": journal.state().phase}))


def _record_all_lines(context: Context, run_name: str | None, by: str | None, as_json: bool) -> None:
    batch = list(_read_lines())
    if not batch:
        raise BadInput("There was nothing on stdin. Pipe in one JSON object a line; see `runcard record --schema`.")
    shared = _shared_changes_for_no_run(context, run_name, batch)
    if shared:
        _report_to_dependent_runs(context, shared, as_json=as_json)
        return
    journal = context.run_for_facts(run_name)
    seqs, added = _append(context, journal, by, batch)
    message = f"Recorded {count(added, 'event')} in run {journal.run[:SHORT_ID]}"
    if added < len(batch):
        message += f"; {len(batch) - added} already there"
    answer(as_json, {"run": journal.run, "seqs": seqs, "added": added}, f"{message}.")


def _read_lines() -> Iterator[Line]:
    from runcard.ledger.agent.lines import MAX_LINE_BYTES, parse_line

    raw = io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
    stdin = text_stream(raw, errors="backslashreplace", newline="\n")
    number = 0
    while text := stdin.readline(MAX_LINE_BYTES + 1):  # One more, so that a line that is too long is seen to be.
        number += 1
        if text.strip():
            yield parse_line(text.removeprefix("\ufeff"), number)


def _append(context: Context, journal: Journal, by: str | None, batch: list[Line]) -> tuple[Sequence[int | None], int]:
    """Returns each line's event number, and how many of those events are new."""
    from runcard.ledger.agent.reported import record_lines
    from runcard.ledger.runs.actors import actor_in

    with context.log.database:
        head = context.log.head()
        seqs = record_lines(journal, actor_in(journal.state(), by), batch)
    new = {seq for seq in seqs if seq and seq > head}
    return seqs, len(new)


def _shared_changes_for_no_run(context: Context, run_name: str | None, batch: list[Line]) -> list[Artifact]:
    """The batch, if it holds only changes to shared artifacts and belongs to no one run. Otherwise nothing."""
    from runcard.ledger.agent.lines import Artifact

    if run_name is not None:
        return []
    shared = []
    for parsed in batch:
        if not isinstance(parsed, Artifact) or not parsed.shared:
            return []
        shared.append(parsed)
    if _is_one_run_going_on(context):
        return []
    return shared


def _is_one_run_going_on(context: Context) -> bool:
    """A run with a key is one of many. Being the latest must not make it depend on another run's artifact."""
    from runcard.ledger.runs.history import state_of
    from runcard.ledger.runs.lookup import current_run

    run = current_run(context.log, context.workspace.id, or_without_files=True)
    if not run:
        return False
    state = state_of(context.log, run)
    if not state.started or state.closed:
        return False
    return state.is_task and not state.started.keyed


def _report_to_dependent_runs(context: Context, changes: list[Artifact], *, as_json: bool) -> None:
    from runcard.ledger.agent.reported import report
    from runcard.ledger.core.events import WORKER

    told: list[str] = []
    with context.log.database:
        for change in changes:
            told.extend(report(context.log, None, WORKER, change))
    if as_json:
        click.echo(json.dumps({"run": None, "told": told}))
    else:
        line(f"Told {count(len(told), 'run')} of the change. To make a run depend on it, give --run.")
