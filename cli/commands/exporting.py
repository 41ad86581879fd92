"""`export`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click
import msgspec

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.files import replacing
from runcard.ledger.base.phrases import count

from .. import completion
from ..context import Context
from ..output import projecting, tell
from . import push

_FORMS = {
    "bundle": "Runs with their files, verifiable on another machine. The default.",
    "receipt": "The PASS that is valid now, as an in-toto statement without prompts.",
    "atif": "One run as an ATIF trajectory.",
    "jsonl": "Events as JSON Lines: the given runs', or all.",
    "backup": "A consistent copy of the whole ledger. Needs --output.",
    "parquet": "The query views, into the folder --output, which many ledgers can share.",
}


def _forms(command: click.Command) -> click.Command:
    command.params[1:1] = [click.Option([f"--{name}"], is_flag=True, help=meaning) for name, meaning in _FORMS.items()]
    return command


@_forms
@click.command("export")
@click.argument("names", nargs=-1, metavar="[RUN]...", shell_complete=completion.runs)
@click.option("--output", "-o", type=click.Path(path_type=Path), metavar="PATH", help="A new file. Default: stdout.")
@click.option("--all", "everything", is_flag=True, help="Bundle every run.")
@click.option("--commit", metavar="REV", help="The commit that a receipt is for.")
@click.option("--sign", metavar="KEY", help="Sign a bundle or a receipt with this SSH key.")
@push.with_text
@click.pass_obj
def export(
    context: Context, /, names: tuple[str, ...], output: Path | None, everything: bool, commit: str | None,
    sign: str | None, with_text: bool, **flags: bool,
) -> None:  # fmt: skip
    """Write runs out: as a bundle, a receipt, ATIF, JSON Lines, a backup or Parquet.

    Example: runcard export --receipt --commit HEAD --sign ~/.ssh/id_ed25519 -o ../receipt.json
    """
    from runcard.ledger.custody import checkpoints

    form, *others = [name for name in _FORMS if flags[name]] or ["bundle"]
    if others or (sign and form not in ("bundle", "receipt")) or (commit and form != "receipt"):
        raise click.UsageError("Give one form. --sign goes with a bundle or a receipt, and --commit with a receipt.")
    if (names and form in ("receipt", "backup")) or (form == "atif" and (len(names) > 1 or everything)):
        raise click.UsageError(
            "--atif takes one run. A receipt is for the PASS that is valid now, and a backup has every run."
        )
    if form == "parquet":
        _parquet(context, names, output, with_text)
        return
    if with_text:
        raise click.UsageError("--with-text goes with --parquet.")
    if output and os.path.lexists(output):
        raise BadInput(f"{output} already exists. Name a new file, so that nothing is overwritten.")
    if names:
        context.log = context.log_with(names[0])
    log = context.existing_log
    checkpoints.require_ledger(log)
    if form == "backup":
        if output is None:
            raise click.UsageError("A backup is a database file. Name it with --output.")
        with replacing(output) as partial:
            log.database.copy_to(partial)
        return
    with _stream(output) as out:
        if form == "receipt":
            from runcard.ledger.custody.receipts import issue

            out.write(issue(log, context.workspace, commit, sign))
        else:
            _write_runs(context, form, _chosen(context, names, everything, form), out, sign)


def _parquet(context: Context, names: tuple[str, ...], folder: Path | None, with_text: bool) -> None:
    from runcard.projections.fleet import parquet

    if names or folder is None:
        raise click.UsageError("--parquet writes every run. Name only a folder, with --output.")
    with push.refusing_tampered():
        runs, head = parquet.export(context.existing_log, folder, tell, with_text=with_text, progress=projecting)
    tell(f"Wrote {count(runs, 'run')} to {folder}, as of #{head}, {'with' if with_text else 'without'} free text.")


def _chosen(context: Context, names: tuple[str, ...], everything: bool, form: str) -> list[str]:
    from runcard.ledger.runs.finding import all_runs
    from runcard.ledger.runs.journal import Journal

    if form == "jsonl" and not names:
        return []
    runs = all_runs(context.log) if everything else [context.run_id(name, reading=True) for name in names]
    journals = [Journal(context.log, run) for run in dict.fromkeys(runs) or [context.run_id(None, reading=True)]]
    for journal in {journal.workspace: journal for journal in journals}.values():
        if (seen := journal.glance()) and seen.unrecorded:  # What leaves must not show a PASS that has ended.
            raise seen.unrecorded
    return [journal.run for journal in journals]


def _write_runs(context: Context, form: str, runs: list[str], out: IO[bytes], sign: str | None) -> None:
    from runcard.ledger.custody import bundles
    from runcard.projections import entries
    from runcard.projections.exports.atif import trajectory
    from runcard.projections.run_view import RunView

    log = context.log
    if form == "bundle":
        head = bundles.write(log, runs, out, sign).events
        tell(f"Bundled {count(len(runs), 'run')}, as of #{head}, with their prompts, output and workspace files.")
    elif form == "atif":
        made = trajectory(RunView(log, runs[0], every_change=True))
        out.write(msgspec.json.format(msgspec.json.encode(made)) + b"\n")
    else:
        for wanted in [entries.Filter(run=run) for run in runs] or [entries.Filter()]:
            for record in entries.matching(log, wanted):
                out.write(msgspec.json.encode(entries.as_json(log, record)) + b"\n")


@contextmanager
def _stream(path: Path | None) -> Iterator[IO[bytes]]:
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    with replacing(path) as partial, open(partial, "wb") as file:
        yield file
