"""Runs a verdict's checks again on the files that it judged. The results are thrown away, and count as no check."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, listed
from runcard.ledger.checks.adhoc import shell_text
from runcard.ledger.checks.trials.base import BaseFiles, files_of_moment
from runcard.ledger.checks.trials.engine import Trials
from runcard.ledger.checks.trials.model import Trial, ran_other_code
from runcard.ledger.checks.trials.steps import step_for
from runcard.ledger.core.events import CheckFinished, Result, TrialCheck, VerdictValue
from runcard.ledger.core.matching import REDACTED
from runcard.ledger.core.paths import matches, outputs_of
from runcard.ledger.core.rules.evidence import label
from runcard.ledger.core.rules.state import CheckState, RunState
from runcard.ledger.runs.history import state_of
from runcard.ledger.runs.journal import Journal

from ..moment import At, seq_at
from ..render.document import Cell, Document, Section, Tone, Toned, View, joined, quiet, remarks, toned

RecheckOutcome = Literal["repeats", "differs", "unknown"]
_TONES: dict[RecheckOutcome, Tone] = {"repeats": "plain", "differs": "bad", "unknown": "warn"}


class Rechecked(Struct, frozen=True, kw_only=True):
    id: str
    label: str
    recorded: Result
    result: Result | None  # None if it was not run.
    actual: str | None
    outcome: RecheckOutcome
    why: str | None  # For `unknown`.

    def cells(self) -> list[Cell]:
        now = toned(self.result) if self.result else quiet("not run")
        detail = joined("; ", [self.actual, self.why])
        return [Toned(self.outcome, _TONES[self.outcome]), self.label, toned(self.recorded), now, detail]


class Recheck(View, frozen=True, kw_only=True):
    run: str
    verdict: VerdictValue
    verdict_seq: int
    outcome: RecheckOutcome
    checks: tuple[Rechecked, ...]

    def _document(self) -> Document:
        rows = [check.cells() for check in self.checks]
        said = {"repeats": "Every result repeats.", "differs": "A result differs.", "unknown": "The answer is unknown."}
        note = f"{said[self.outcome]} Nothing was recorded, and this says nothing about today's files."
        title = f"Recheck of {self.verdict.upper()} at #{self.verdict_seq}, in run {self.run[:SHORT_ID]}"
        return Document(title, None, [Section(None, rows, ("", "check", "then", "now", "")), remarks(note)])


def recheck(journal: Journal, at: At = None, on_start: Callable[[str], object] | None = None) -> Recheck:
    """Of the run's last verdict that rests on a check, or the last one up to `at`."""
    log = journal.log
    name = journal.run[:SHORT_ID]
    verdicts = state_of(log, journal.run, seq_at(log, at)).verdicts
    verdict = next((each for each in reversed(verdicts) if each.event.evidence), None)
    if verdict is None:
        raise BadInput(f"Run {name} has no verdict that rests on a check. See `runcard scorecard {name}`.")
    if journal.workspace is None:  # A copy has files, but its commands are a stranger's, and are never executed here.
        raise BadInput(f"Run {name} has no workspace here. Recheck it where it ran, or `checkout` a copy's files.")
    state = state_of(log, journal.run, verdict.seq)
    entries = [entry for check, entry in state.checks.items() if check in verdict.event.evidence]
    scan = journal.scan_for_reading()
    assert scan is not None
    then = files_of_moment(log, journal.workspace, verdict.seq, scan.snapshot.artifacts())
    runnable = [entry for entry in entries if _obstacle(entry) is None]
    steps = [step_for(label(each), each.check, each.command or "", each.execution) for each in runnable]
    trial = Trials(journal, scan, "", on_start).run(f"on the files of #{verdict.seq}", then.files, steps)
    has_ignored_files = bool(scan.snapshot.listing.ignored)
    checks = tuple(_rechecked(entry, state, then, trial, has_ignored_files) for entry in entries)
    return Recheck(
        run=journal.run, verdict=verdict.event.value, verdict_seq=verdict.seq, outcome=_overall(checks), checks=checks
    )


def _overall(checks: tuple[Rechecked, ...]) -> RecheckOutcome:
    outcomes = {check.outcome for check in checks}
    if "differs" in outcomes:
        return "differs"
    if outcomes == {"repeats"}:
        return "repeats"
    return "unknown"


def _obstacle(entry: CheckState) -> str | None:
    """Why the check is not run at all."""
    was_executed = entry.execution is not None and not entry.stale
    if entry.deferral and not was_executed:
        return "it was deferred"
    if not was_executed:
        return "it was judged by someone, not executed"
    if entry.command is None or REDACTED in shell_text(entry.command) + (entry.check.expect or ""):
        return "its command was redacted or erased"
    return None


def _rechecked(entry: CheckState, state: RunState, then: BaseFiles, trial: Trial, has_ignored_files: bool) -> Rechecked:
    now = next((check for check in trial.checks if check.check == entry.check.id), None)
    recorded = entry.execution
    outcome: RecheckOutcome = "unknown"
    if now is None or recorded is None:
        why = _obstacle(entry) or trial.doubt or "a check before it failed, so it would have tested an older build"
    else:
        is_same = _is_same(recorded, now)
        doubts = list(_doubts(entry, now, then, trial))
        if not is_same and has_ignored_files:
            doubts.append("it ran with today's ignored files, which are never kept")
        if not is_same and state.named:
            doubts.append(f"it may need {listed(state.named)}, of which only a digest is kept")
        why = ""
        if doubts:
            why = doubts[0]
        elif is_same:
            outcome = "repeats"
        else:
            outcome = "differs"
    return Rechecked(
        id=entry.check.id,
        label=label(entry),
        recorded=entry.result,
        result=now.result if now else None,
        actual=now.actual if now else None,
        outcome=outcome,
        why=why or None,
    )


def _is_same(then: CheckFinished, now: TrialCheck) -> bool:
    """A failure for some other reason, such as a missing import, is not the same failure."""
    if (then.result, then.exit_code) != (now.result, now.exit_code):
        return False
    if any(now.tests.get(name, result) != result for name, result in (then.tests or {}).items()):
        return False
    if then.tally and now.tally and then.tally.passed is not None:
        return (then.tally.passed, then.tally.failed) == (now.tally.passed, now.tally.failed)
    return True


def _doubts(entry: CheckState, now: TrialCheck, then: BaseFiles, trial: Trial) -> Iterator[str]:
    check = entry.check
    for path, why in then.lost.items():
        is_covered = not check.covers or matches(check.covers, path)
        if is_covered and not matches(outputs_of(check), path):
            yield f"{path}: {why}"
    if now.tally:
        doubt = ran_other_code(trial, then.files)
        if doubt:
            yield doubt
    if "unknown" in (now.result, entry.result):
        yield "an unknown result neither repeats nor differs"
