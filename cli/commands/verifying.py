"""`verify` and `checkpoint`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...ledger.phrases import SHORT_ID, count, listed
from ...projections.render.document import toned
from .. import options
from ..context import Context
from ..output import NO, YES, emit_json, line, tell
from .push import TakesUrl

if TYPE_CHECKING:
    from ...ledger.custody.checkpoints import Checkpoint
    from ...ledger.store.log import Log
    from ...ledger.store.verify import Fault

Keys = tuple[str, ...] | None
Found = tuple[dict[str, Any], list[str]]  # The JSON, and the lines for people.


@click.command("checkpoint")
@click.option("--sign", metavar="KEY", help="Sign it with this SSH key.")
@options.as_json
@click.pass_obj
def checkpoint(context: Context, sign: str | None, as_json: bool) -> None:
    """Print the ledger's identity, length and head, to keep somewhere else.

    Example: runcard checkpoint --sign ~/.ssh/id_ed25519
    """
    from ...ledger.custody.checkpoints import take

    made = take(context.existing_log, sign)
    emit_json(made) if as_json else line(str(made))


@click.command("verify", cls=TakesUrl)
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--against", metavar="FILE|URL", help="Hold the ledger to a checkpoint, or to what it pushed to PostgreSQL."
)
@click.option("--signer", metavar="FILE", help="Require a signature by one of these SSH public keys.")
@click.option("--commit", metavar="REV", help="The commit that a receipt must fit. Default: HEAD.")
@options.as_json
@click.pass_obj
def verify(
    context: Context, file: Path | None, against: str | None, signer: str | None, commit: str | None, as_json: bool
) -> None:
    """Check that the ledger, or a FILE from `export`, has not been altered.

    It covers the chain, stored text, stored files and the projected tables. Only a checkpoint can show that the end
    was cut off, or that everything was rewritten.

    Example: runcard verify --against checkpoint.txt
    """
    from ...ledger.custody import bundles, checkpoints
    from ...ledger.custody.copying import is_ledger_or_bundle

    if against == "":  # An unset variable must not turn the comparison off.
        raise click.UsageError("--against is empty. Give a checkpoint's file, or a database's URL.")
    keys = checkpoints.trusted_keys(signer)
    is_receipt = file is not None and not is_ledger_or_bundle(file)
    if (commit and not is_receipt) or (against and is_receipt):
        raise click.UsageError("--commit goes with a receipt, and --against with a ledger or a bundle.")
    if file and is_receipt:
        found, lines = _receipt(context, file, commit or "HEAD", keys)
    elif file and bundles.is_bundle(_start_of(file)):
        found, lines = _bundle(file, against, keys)
    elif keys and not against:
        raise click.UsageError("A ledger is not signed, but its checkpoint can be. Give that with --against.")
    else:
        context.ledger_path = str(file) if file else context.ledger_path
        found, lines = _ledger(context.existing_log, against, keys)
    if as_json:
        emit_json({"ok": found["problem"] is None, "events": None, "first_bad_seq": None, "signer": None, **found})
    else:
        where = f"Event #{found['first_bad_seq']} cannot be trusted: " if found.get("first_bad_seq") is not None else ""
        line(*((toned("fail"), f"{where}{found['problem']}.") if found["problem"] else (toned("ok"), "\n".join(lines))))
    if found.get("signer") and not keys:
        tell(f"It is signed by {found['signer']}. To require a key that you trust, give --signer.")
    sys.exit(NO if found["problem"] else YES)


def _start_of(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(64)


def _stated(log: Log, against: str) -> Checkpoint:
    from ...ledger.custody import checkpoints
    from ...projections.fleet.address import is_url

    if is_url(against):
        from ...projections.fleet.reading import pushed_checkpoint

        return pushed_checkpoint(log, against)
    return checkpoints.parse(checkpoints.read_text(against), against)


def _with_fault(found: dict[str, Any], *faults: Fault | None) -> dict[str, Any]:
    first = min(filter(None, faults), default=None)
    return found | {"first_bad_seq": first.seq, "problem": first.problem} if first and not found["problem"] else found


def _ledger(log: Log, against: str | None, keys: Keys) -> Found:
    from ...ledger.custody import checkpoints
    from ...ledger.store.verify import Fault
    from ...ledger.store.verify import verify as verify_log

    stated = _stated(log, against) if against else None
    checked = verify_log(log)
    found: dict[str, Any] = {
        "events": checked.events,
        "first_bad_seq": checked.first_bad_seq,
        "problem": checked.problem,
    }
    lines = [f"{count(checked.events, 'event')} verified."]
    if stated:
        problem, found["signer"] = checkpoints.check_signature(stated, keys)
        found["problem"] = found["problem"] or (problem and f"The checkpoint cannot be trusted: {problem}")
        found = _with_fault(found, checkpoints.fault_against(log, stated))
        lines.append(f"The first {stated.events:,} are those of the checkpoint.")
    if not found["problem"] and log.database.rows("SELECT 1 FROM sqlite_master WHERE name = 'projected_runs'"):
        from ...projections.tables import first_altered_run

        if altered := first_altered_run(log):
            problem = (
                f"the log is whole, but the tables of run {altered[0][:SHORT_ID]} differ from it; run `runcard rebuild`"
            )
            found = _with_fault(found, Fault(altered[1], problem))
    return found, lines


def _bundle(file: Path, against: str | None, keys: Keys) -> Found:
    from ...ledger.custody import bundles, checkpoints
    from ...ledger.runs.history import state_of
    from ...projections.cards.state import verdict_cell, verdict_line

    try:
        with file.open("rb") as stream, bundles.opened(stream, str(file)) as bundle:
            stated = _stated(bundle.log, against) if against else bundle.checkpoint
            problem, signer = checkpoints.check_signature(stated, keys)
            states = [state_of(bundle.log, run) for run in bundle.runs]
            fault = checkpoints.fault_against(bundle.log, stated)
    except bundles.Altered as altered:
        return {"first_bad_seq": altered.fault.seq, "problem": altered.fault.problem}, []
    head = bundle.checkpoint.events
    verdicts = {state.run: verdict_line(state.verdict) if state.verdict else None for state in states}
    runs = [{"run": run, "verdict": verdict} for run, verdict in verdicts.items()]
    found = {
        "events": head,
        "as_of": head,
        "runs": runs,
        "signer": signer,
        "problem": problem and f"The bundle cannot be trusted: {problem}",
    }
    lines = [f"The bundle is whole. As of #{head} of ledger {bundle.checkpoint.ledger[:SHORT_ID]}:"]
    lines += [f"{run[:SHORT_ID]}  {verdict_cell(v).text if v else 'no verdict'}" for run, v in verdicts.items()]
    return _with_fault(found, fault), lines


def _receipt(context: Context, file: Path, revision: str, keys: Keys) -> Found:
    from ...ledger.custody.checkpoints import read_text
    from ...ledger.custody.receipts import hold_to_commit
    from ...ledger.store.log import now_us

    held = hold_to_commit(read_text(file), str(file), context.workspace, revision, keys, now_us())
    said = held.predicate
    found = {
        "problem": held.problem and f"The receipt does not hold: {held.problem}",
        "signer": held.signer,
        "commit": held.commit,
    }
    results = listed((f"{proof.command or proof.id} ({proof.result})" for proof in said.checks), 20)
    lines = [f"{revision} holds the files of run {said.run[:SHORT_ID]}'s PASS, as of #{said.as_of.events}: {results}."]
    lines += [f"It is about {said.folder} alone."] if said.folder != "." else []
    lines += [f"It is not about {listed(said.excluded, 20)}."] if said.excluded else []
    lines += [] if held.signer else ["The receipt is unsigned, so that PASS is only its author's word."]
    return found | {"events": said.as_of.events, "checks": said.checks, "excluded": said.excluded}, lines
