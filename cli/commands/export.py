"""`runcard export`."""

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

from .. import completion, options
from ..context import Context
from ..fleet import refusing_tampered
from ..output import projecting, tell

_FORMS = {
    "bundle": "Runs with their files, verifiable on another machine. The default.",
    "receipt": "The PASS that is valid now, as an in-toto statement without prompts.",
    "atif": "One run as an ATIF trajectory.",
    "jsonl": "Events as JSON Lines: the given runs', or all.",
    "backup": "A consistent copy of the whole ledger. Needs --output.",
    "parquet": "The query views, into the folder --output, which many ledgers can share. Takes --with-text.",
}
_form_flags = [click.option(f"--{name}", is_flag=True, help=meaning) for name, meaning in _FORMS.items()]


@options.command("export")
@click.argument("names", nargs=-1, metavar="[RUN]...", shell_complete=completion.runs)
@options.together(*_form_flags)
@click.option("--output", "-o", type=click.Path(path_type=Path), metavar="PATH", help="A new file. Default: stdout.")
@click.option("--all", "everything", is_flag=True, help="Bundle every run.")
@click.option("--commit", metavar="REV", help="The commit that a receipt is for.")
@click.option("--sign", metavar="KEY", help="Sign a bundle or a receipt with this SSH key.")
@options.with_text
def export(
    context: Context,
    /,
    names: tuple[str, ...],
    output: Path | None,
    everything: bool,
    commit: str | None,
    sign: str | None,
    with_text: bool,
    **flags: bool,
) -> None:
    """Write runs out: as a bundle, a receipt, ATIF, JSON Lines, a backup or Parquet.

    Example: runcard export --receipt --commit HEAD --sign ~/.ssh/id_ed25519 -o ../receipt.json
    """
    from runcard.ledger.custody import checkpoints

    form = _chosen_form(flags, commit, sign)
    _require_runs_that_fit(form, names, everything)
    if form == "parquet":
        _write_parquet(context, names, output, with_text)
        return
    if with_text:
        raise click.UsageError("--with-text goes with --parquet.")
    if output and os.path.lexists(output):
        raise BadInput(f"{output} already exists. Name a new file, so that nothing is overwritten.")
    if names:
        context.log = context.log_with(names[0])
    checkpoints.require_ledger(context.existing_log)
    if form == "backup":
        _write_backup(context, output)
        return
    with _file_or_stdout(output) as out:
        if form == "receipt":
            _write_receipt(context, commit, sign, out)
        elif form == "bundle":
            _write_bundle(context, _scanned_runs(context, names, everything), sign, out)
        elif form == "atif":
            _write_atif(context, _scanned_runs(context, names, everything)[0], out)
        elif names:
            for run in _scanned_runs(context, names, everything):
                _write_events(context, run, out)
        else:
            _write_events(context, None, out)


def _chosen_form(flags: dict[str, bool], commit: str | None, sign: str | None) -> str:
    chosen = [name for name in _FORMS if flags[name]]
    form = chosen[0] if chosen else "bundle"
    has_stray_sign = sign and form not in ("bundle", "receipt")
    has_stray_commit = commit and form != "receipt"
    if len(chosen) > 1 or has_stray_sign or has_stray_commit:
        raise click.UsageError("Give one form. --sign goes with a bundle or a receipt, and --commit with a receipt.")
    return form


def _require_runs_that_fit(form: str, names: tuple[str, ...], everything: bool) -> None:
    takes_no_run = form in ("receipt", "backup")
    wants_several = len(names) > 1 or everything
    if (takes_no_run and names) or (form == "atif" and wants_several):
        raise click.UsageError("--atif takes one run. A receipt is for the current PASS, and a backup has every run.")


def _chosen_runs(context: Context, names: tuple[str, ...], everything: bool) -> list[str]:
    from runcard.ledger.runs.lookup import all_runs

    if everything:
        return all_runs(context.log)
    runs = [context.run_id(name, reading=True) for name in names]
    return list(dict.fromkeys(runs))


def _scanned_runs(context: Context, names: tuple[str, ...], everything: bool) -> list[str]:
    """The runs to export. Their files are scanned first, so that the export shows no PASS that has ended."""
    from runcard.ledger.runs.journal import Journal

    runs = _chosen_runs(context, names, everything)
    if not runs:
        runs = [context.run_id(None, reading=True)]
    one_per_workspace = {}
    for run in runs:
        journal = Journal(context.log, run)
        one_per_workspace[journal.workspace] = journal
    for journal in one_per_workspace.values():
        seen = journal.scan_for_reading()
        if seen and seen.unrecorded:
            raise seen.unrecorded
    return runs


@contextmanager
def _file_or_stdout(path: Path | None) -> Iterator[IO[bytes]]:
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    with replacing(path) as unfinished, open(unfinished, "wb") as file:
        yield file


def _write_parquet(context: Context, names: tuple[str, ...], folder: Path | None, with_text: bool) -> None:
    from runcard.projections.fleet import parquet

    if names or folder is None:
        raise click.UsageError("--parquet writes every run. Name only a folder, with --output.")
    with refusing_tampered():
        runs, head = parquet.export(context.existing_log, folder, tell, with_text=with_text, progress=projecting)
    text = "with free text" if with_text else "without free text"
    tell(f"Wrote {count(runs, 'run')} to {folder}, as of #{head}, {text}.")


def _write_backup(context: Context, output: Path | None) -> None:
    if output is None:
        raise click.UsageError("A backup is a database file. Name it with --output.")
    with replacing(output) as unfinished:
        context.log.database.copy_to(unfinished)


def _write_receipt(context: Context, commit: str | None, sign: str | None, out: IO[bytes]) -> None:
    from runcard.ledger.custody.receipts import issue

    out.write(issue(context.log, context.workspace, commit, sign))


def _write_bundle(context: Context, runs: list[str], sign: str | None, out: IO[bytes]) -> None:
    from runcard.ledger.custody import bundles

    head = bundles.write(context.log, runs, out, sign).events
    tell(f"Bundled {count(len(runs), 'run')}, as of #{head}, with their prompts, output and workspace files.")


def _write_atif(context: Context, run: str, out: IO[bytes]) -> None:
    from runcard.projections.exports.atif import trajectory
    from runcard.projections.run_view import RunView

    view = RunView(context.log, run, every_change=True)
    encoded = msgspec.json.encode(trajectory(view))
    out.write(msgspec.json.format(encoded) + b"\n")


def _write_events(context: Context, run: str | None, out: IO[bytes]) -> None:
    """As JSON Lines: one run's events, or the whole ledger's."""
    from runcard.projections import entries

    for record in entries.matching(context.log, entries.Filter(run=run)):
        out.write(msgspec.json.encode(entries.as_json(context.log, record)) + b"\n")
