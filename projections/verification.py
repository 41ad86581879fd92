"""What `verify` finds in a ledger, a bundle or a receipt."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from runcard.ledger.base.phrases import SHORT_ID, count, listed
from runcard.ledger.custody import bundles, checkpoints
from runcard.ledger.custody.checkpoints import Checkpoint
from runcard.ledger.runs.history import state_of
from runcard.ledger.store.log import Log, now_us
from runcard.ledger.store.postgres import is_url
from runcard.ledger.store.verify import Fault, verify
from runcard.ledger.workspace.locate import Workspace

from .cards.state import verdict_cell, verdict_line

Keys = tuple[str, ...] | None


class VerifyResult(Struct, kw_only=True):
    events: int | None = None
    first_bad_seq: int | None = None
    problem: str | None = None
    signer: str | None = None
    details: dict[str, Any] = {}  # The keys that only a bundle or a receipt has.
    lines: list[str] = []  # For people, when there is no problem.

    def note(self, fault: Fault | None) -> None:
        """Keeps only the first problem."""
        if fault and not self.problem:
            self.first_bad_seq = fault.seq
            self.problem = fault.problem

    def to_dict(self) -> dict[str, Any]:
        shared = {name: getattr(self, name) for name in ("events", "first_bad_seq", "signer", "problem")}
        return {"ok": self.problem is None, **shared, **self.details}


def of_ledger(log: Log, against: str | None, keys: Keys) -> VerifyResult:
    stated = _checkpoint_from(log, against) if against else None
    checked = verify(log)
    found = VerifyResult(events=checked.events, first_bad_seq=checked.first_bad_seq, problem=checked.problem)
    found.lines.append(f"{count(checked.events, 'event')} verified.")
    if stated:
        _check_against(found, log, stated, keys, "checkpoint")
        found.lines.append(f"The first {stated.events:,} are those of the checkpoint.")
    if not found.problem and log.database.rows("SELECT 1 FROM sqlite_master WHERE name = 'projected_runs'"):
        from .tables.integrity import first_altered_run

        if altered := first_altered_run(log):
            run, seq = altered
            differ = f"the tables of run {run[:SHORT_ID]} differ from it"
            found.note(Fault(seq, f"the log is whole, but {differ}; run `runcard rebuild`"))
    return found


def of_bundle(file: Path, against: str | None, keys: Keys) -> VerifyResult:
    try:
        with file.open("rb") as stream, bundles.opened(stream, str(file)) as bundle:
            found = VerifyResult(events=bundle.checkpoint.events)
            stated = _checkpoint_from(bundle.log, against) if against else bundle.checkpoint
            _check_against(found, bundle.log, stated, keys, "bundle")
            latest = {run: state_of(bundle.log, run).verdict for run in bundle.runs}
    except bundles.Altered as altered:
        return VerifyResult(first_bad_seq=altered.fault.seq, problem=altered.fault.problem)
    found.lines.append(f"The bundle is whole. As of #{found.events} of ledger {bundle.checkpoint.ledger[:SHORT_ID]}:")
    runs = []
    for run, verdict in latest.items():
        line = None
        text = "no verdict"
        if verdict:
            line = verdict_line(verdict)
            text = verdict_cell(line).text
        runs.append({"run": run, "verdict": line})
        found.lines.append(f"{run[:SHORT_ID]}  {text}")
    found.details = {"as_of": found.events, "runs": runs}
    return found


def of_receipt(file: Path, workspace: Workspace, revision: str, keys: Keys) -> VerifyResult:
    from runcard.ledger.custody.receipts import hold_to_commit

    checked = hold_to_commit(checkpoints.read_text(file), str(file), workspace, revision, keys, now_us())
    claim = checked.predicate
    results = listed((f"{proof.command or proof.id} ({proof.result})" for proof in claim.checks), 20)
    lines = [f"{revision} has the files of run {claim.run[:SHORT_ID]}'s PASS, as of #{claim.as_of.events}: {results}."]
    if claim.folder != ".":
        lines.append(f"It is about {claim.folder} alone.")
    if claim.excluded:
        lines.append(f"It is not about {listed(claim.excluded, 20)}.")
    if not checked.signer:
        lines.append("The receipt is unsigned, so that PASS is only its author's word.")
    problem = None
    if checked.problem:
        problem = f"The receipt does not apply: {checked.problem}"
    return VerifyResult(
        events=claim.as_of.events,
        problem=problem,
        signer=checked.signer,
        details={"commit": checked.commit, "checks": claim.checks, "excluded": claim.excluded},
        lines=lines,
    )


def _checkpoint_from(log: Log, against: str) -> Checkpoint:
    if is_url(against):
        from .fleet.reading import pushed_checkpoint

        return pushed_checkpoint(log, against)
    return checkpoints.parse(checkpoints.read_text(against), against)


def _check_against(found: VerifyResult, log: Log, stated: Checkpoint, keys: Keys, name: str) -> None:
    problem, found.signer = checkpoints.check_signature(stated, keys)
    if problem and not found.problem:
        found.problem = f"The {name} cannot be trusted: {problem}"
    found.note(checkpoints.fault_against(log, stated))
