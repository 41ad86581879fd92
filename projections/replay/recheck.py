"""Runs a verdict's checks again on the files that it judged. The results are thrown away, and count as no check."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.files import read_small
from runcard.ledger.base.phrases import SHORT_ID, listed
from runcard.ledger.base.process import Execution
from runcard.ledger.checks.adhoc import shell_text
from runcard.ledger.checks.result import Reading, read_unrecorded
from runcard.ledger.core.events import CheckFinished, Result, VerdictValue
from runcard.ledger.core.matching import REDACTED
from runcard.ledger.core.paths import matches, outputs_of
from runcard.ledger.core.rules.passed import label
from runcard.ledger.core.rules.state import CheckState, RunState
from runcard.ledger.runs.history import state_of
from runcard.ledger.runs.journal import Journal
from runcard.ledger.workspace.scan import artifacts_at

from ..exports.checkout import Checkout, write_files
from ..moment import At, seq_at
from ..render.document import Cell, Document, Section, Tone, Toned, View, quiet, remarks, toned

RecheckOutcome = Literal["repeats", "differs", "unknown"]
_TONES: dict[RecheckOutcome, Tone] = {"repeats": "plain", "differs": "bad", "unknown": "warn"}
_INSTALLED = ("node_modules", ".venv", "venv")
_POINTERS = ("lib/python*/*-packages/*.pth", "lib/python*/*-packages/__editable__*.py")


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
        detail = "; ".join(filter(None, (self.actual, self.why)))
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


def recheck(journal: Journal, at: At = None, on_start: Callable[[str], object] = len) -> Recheck:
    """Of the run's last verdict that rests on a check, or the last one up to `at`."""
    log, name = journal.log, journal.run[:SHORT_ID]
    verdicts = state_of(log, journal.run, seq_at(log, at)).verdicts
    verdict = next((each for each in reversed(verdicts) if each.event.evidence), None)
    if verdict is None:
        raise BadInput(f"Run {name} has no verdict that rests on a check. See `runcard scorecard {name}`.")
    if journal.workspace is None:  # A copy has files, but its commands are a stranger's, and are never executed here.
        raise BadInput(f"Run {name} has no workspace here. Recheck it where it ran, or `checkout` a copy's files.")
    state = state_of(log, journal.run, verdict.seq)
    entries = [entry for check, entry in state.checks.items() if check in verdict.event.evidence]
    with TemporaryDirectory(prefix="runcard-", ignore_cleanup_errors=True) as folder:
        copy = os.path.join(os.path.realpath(folder), os.path.basename(journal.workspace.root) or "files")
        frozen = _Frozen(journal, state, write_files(log, journal.workspace.id, verdict.seq, copy), on_start)
        checks = tuple(map(frozen.recheck, entries))
    outcomes = {check.outcome for check in checks}
    said: RecheckOutcome = "differs" if "differs" in outcomes else "repeats" if outcomes == {"repeats"} else "unknown"
    return Recheck(run=journal.run, verdict=verdict.event.value, verdict_seq=verdict.seq, outcome=said, checks=checks)


class _Frozen:
    def __init__(self, journal: Journal, state: RunState, files: Checkout, on_start: Callable[[str], object]) -> None:
        self._state, self._files, self._on_start = state, files, on_start
        self._root = journal.workspace.root if journal.workspace else ""
        self._artifacts = artifacts_at(journal.log, state.workspace or "", files.as_of)

    def recheck(self, entry: CheckState) -> Rechecked:
        check, then = entry.check, entry.outcome.event if entry.outcome else None
        cwd = os.path.normpath(os.path.join(self._files.folder, check.cwd))
        why, now, is_same = self._obstacle(entry, cwd), None, False
        if why is None:
            assert entry.command is not None and isinstance(then, CheckFinished)
            self._on_start(label(entry))
            execution, now = read_unrecorded(check, entry.command, cwd, {})
            # A failure for some other reason, such as a missing import, is not the same failure.
            counts = [(each.passed, each.failed) if each else None for each in (then.tally, now.report)]
            is_same = (then.result, then.exit_code, counts[0]) == (now.result, execution.exit_code, counts[1])
            why = next(self._doubts(entry, now, execution, is_same), None)
        return Rechecked(
            id=check.id, label=label(entry), recorded=entry.result, result=now.result if now else None,
            actual=now.actual if now else None, outcome="unknown" if why else "repeats" if is_same else "differs",
            why=why,
        )  # fmt: skip

    def _obstacle(self, entry: CheckState, cwd: str) -> str | None:
        """Why the check is not run at all."""
        if not (entry.outcome and isinstance(entry.outcome.event, CheckFinished)) or entry.stale:
            return "it was deferred" if entry.deferral else "it was judged by someone, not executed"
        if entry.command is None or REDACTED in (text := shell_text(entry.command)) + (entry.check.expect or ""):
            return "its command was redacted or erased"
        if os.path.commonpath((cwd, self._files.folder)) != self._files.folder or self._names_workspace(text):
            return "it names a path beyond the frozen copy, so it would run on today's files"
        return None

    def _doubts(self, entry: CheckState, now: Reading, execution: Execution, is_same: bool) -> Iterator[str]:
        check = entry.check
        for paths, why in self._files.inexact():
            inputs = [path for path in paths if not matches(outputs_of(check), path)]
            if read := [path for path in inputs if not check.covers or matches(check.covers, path)]:
                yield f"{listed(read)}: {why}"
        if self._names_workspace(execution.output):
            yield "its output names the workspace itself, so it may have read today's files"
        if self._imports_workspace(shell_text(entry.command or "")):
            yield "PYTHONPATH or an editable install leads to the workspace, so it may have run today's code"
        if "unknown" in (now.result, entry.result):
            yield "an unknown result neither repeats nor differs"
        if is_same:
            return
        if installed := [name for name in _INSTALLED if os.path.isdir(os.path.join(self._root, check.cwd, name))]:
            yield f"it may need {listed(installed)}, which is never kept"
        if "not a git repository" in execution.output:
            yield "it needs .git, which is never kept"
        if any(path.endswith(".gitignore") or state.startswith("rules:") for path, state in self._artifacts.items()):
            yield "it may need files that git ignores, which are never kept"
        if self._state.named:
            yield f"it may need {listed(self._state.named)}, of which only a digest is kept"

    def _imports_workspace(self, command: str) -> bool:
        programs = filter(None, map(shutil.which, (*command.split()[:1], "python", "python3")))
        prefixes = {Path(program).parent.parent for program in programs}
        pointers = (file for prefix in prefixes for pattern in _POINTERS for file in prefix.glob(pattern))
        texts = (read_small(str(file)).decode(errors="replace") for file in pointers)
        return any(map(self._names_workspace, (os.environ.get("PYTHONPATH", ""), *texts)))

    def _names_workspace(self, text: str) -> bool:
        text = text.replace(self._files.folder, "")
        return any(f"{self._root}{after}" in f"{text} " for after in "/ '\";:\n")
