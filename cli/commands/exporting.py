"""What leaves the ledger: `export` and `push`."""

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
from runcard.ledger.base.phrases import SHORT_ID, count

from .. import completion, options
from ..context import Context
from ..output import NO, answer, projecting, showing, tell

_FORMS = {
    "bundle": "Runs with their files, verifiable on another machine. The default.",
    "receipt": "The PASS that is valid now, as an in-toto statement without prompts.",
    "atif": "One run as an ATIF trajectory.",
    "jsonl": "Events as JSON Lines: the given runs', or all.",
    "backup": "A consistent copy of the whole ledger. Needs --output.",
    "parquet": "The query views, into the folder --output, which many ledgers can share. Takes --with-text.",
}


@options.command("export")
@click.argument("names", nargs=-1, metavar="[RUN]...", shell_complete=completion.runs)
@options.together(*(click.option(f"--{name}", is_flag=True, help=meaning) for name, meaning in _FORMS.items()))
@click.option("--output", "-o", type=click.Path(path_type=Path), metavar="PATH", help="A new file. Default: stdout.")
@click.option("--all", "everything", is_flag=True, help="Bundle every run.")
@click.option("--commit", metavar="REV", help="The commit that a receipt is for.")
@click.option("--sign", metavar="KEY", help="Sign a bundle or a receipt with this SSH key.")
@options.with_text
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
        raise click.UsageError("--atif takes one run. A receipt is for the current PASS, and a backup has every run.")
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
    with _refusing_tampered():
        runs, head = parquet.export(context.existing_log, folder, tell, with_text=with_text, progress=projecting)
    tell(f"Wrote {count(runs, 'run')} to {folder}, as of #{head}, {'with' if with_text else 'without'} free text.")


def _chosen(context: Context, names: tuple[str, ...], everything: bool, form: str) -> list[str]:
    from runcard.ledger.runs.journal import Journal
    from runcard.ledger.runs.lookup import all_runs

    if form == "jsonl" and not names:
        return []
    runs = all_runs(context.log) if everything else [context.run_id(name, reading=True) for name in names]
    journals = [Journal(context.log, run) for run in dict.fromkeys(runs) or [context.run_id(None, reading=True)]]
    for journal in {journal.workspace: journal for journal in journals}.values():
        if (seen := journal.scan_for_reading()) and seen.unrecorded:  # What leaves must not show a PASS that has ended.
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


@contextmanager
def _refusing_tampered() -> Iterator[None]:
    from runcard.projections.fleet.outgoing import Untrusted

    try:
        yield
    except Untrusted as refusal:
        tell(str(refusal))
        sys.exit(NO)


@options.command("push", cls=options.TakesUrl)
@click.argument("url")
@options.with_text
@click.option("--set-up", is_flag=True, help="Only create or extend the tables, as the role that will own them.")
@options.as_json
def push(context: Context, url: str, with_text: bool, set_up: bool, as_json: bool) -> None:
    """Copy what is new in the ledger to a shared PostgreSQL database.

    It is safe to interrupt and to repeat. It exits 1 if the history was altered, or cut since an earlier push.

    Example: runcard push postgresql://ci@db.example.com/agents
    """
    from runcard.projections.fleet import push as fleet

    if set_up:
        fleet.set_up(url)
        tell("The tables are ready, in the schema runcard.")
        return
    with _refusing_tampered():
        done = fleet.push(context.existing_log, url, tell, with_text=with_text, progress=showing("Runs"))
    text = f"with {count(done.texts, 'text')}" if with_text else "without free text"
    sent = f"Pushed {count(done.events, 'event')} and {count(done.runs, 'run')}, {text}."
    answer(as_json, done, f"{sent} The server has ledger {done.ledger[:SHORT_ID]} as of #{done.as_of}.")
