"""What a bisection found, as the command, `diff`, the scorecard and the viewer show it."""

import shlex
from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict

from runcard.ledger.base.phrases import count, listed
from runcard.ledger.core.events import ArtifactChanged, BisectFinished, BisectOutcome, Recorded
from runcard.ledger.store.log import END, Log

from ..render.document import Cell, Document, Section, Tone, Toned, View, folded, quiet, some
from ..versions import stored_versions, stretches
from .origins import Origin, Origins, origin_rows

_MOST_LINES = 12
_MOST_FILES = 5


class FirstBad(Origin, frozen=True, kw_only=True):
    paths: tuple[str, ...]  # The fewest of its files that are enough.


class ChangedText(Struct, frozen=True):
    path: str
    lines: tuple[str, ...]  # Each begins with + or -.


class Cause(View, frozen=True, kw_only=True):
    seq: int
    check: str
    label: str | None
    outcome: BisectOutcome
    tests: tuple[str, ...]
    other_tests: tuple[str, ...]
    last_good: int | None
    good_commit: str | None
    first_bad: FirstBad | None
    candidates: tuple[int, ...]
    was_run_before: bool
    trials: int
    repeats: int
    changes: int
    why: str | None
    changed: tuple[ChangedText, ...]
    changed_since: tuple[str, ...]  # Those of its paths that later steps changed again.

    @property
    def subject(self) -> str:
        return listed(self.tests) or self.label or self.check

    @property
    def headline(self) -> str:
        if self.first_bad is None:
            return f"No change was found that makes {self.subject} fail: {(self.why or self.outcome).rstrip('.')}."
        fails = "first fail" if len(self.tests) > 1 else "first fails"
        place = f"at #{self.first_bad.seq}"
        if self.candidates:
            place = f"at one of {listed([f'#{seq}' for seq in self.candidates], 6, 'or')}"
        return (
            f"{self.subject} {fails} {place}, after {count(self.trials, 'trial')} of {count(self.changes, 'change')}."
        )

    @property
    def next_action(self) -> str | None:
        if self.first_bad is None:
            return "runcard bisect --good REVISION" if self.outcome == "never_passed" else None
        if self.last_good is None or not self.was_run_before:
            return None
        first = self.candidates[0] if self.candidates else self.first_bad.seq
        return f"runcard restore {shlex.join(self.first_bad.paths)} --at {first - 1}"

    def rows(self, today: datetime | None = None) -> list[list[Cell]]:
        if self.first_bad is None:
            return []
        rows: list[list[Cell]] = []
        if self.candidates:
            rows.append(["Skipped", f"The moments between them could not be tried: {self.why or 'it was erased'}"])
        else:
            rows += origin_rows(self.first_bad, today)
        rows.append(["Files", some(self.first_bad.paths, 8)])
        for text in self.changed:
            rows += _text_rows(text, is_only_file=len(self.changed) == 1)
        if self.changed_since:
            rows.append(["Note", f"Later steps changed {listed(self.changed_since)} too. A restore also undoes those."])
        if not self.was_run_before:
            rows.append(["Note", "Until then it was skipped or not there, so it was never seen to pass."])
        if self.other_tests:
            remedy = "Trace one with `runcard bisect --test NAME`."
            rows.append(["Note", f"This does not explain {listed(self.other_tests)}. {remedy}"])
        return rows

    def section(self) -> Section:
        return Section(f"Cause: {self.headline}", self.rows())

    def _document(self) -> Document:
        return Document(self.headline, None, [Section(None, self.rows())])


def _text_rows(text: ChangedText, *, is_only_file: bool) -> list[list[Cell]]:
    rows: list[list[Cell]] = [] if is_only_file else [["", quiet(text.path)]]
    lines = [_changed_line(line) for line in text.lines]
    more = lines[_MOST_LINES:]
    for cell in (*lines[:_MOST_LINES], *folded(more, f"and {count(len(more), 'more line')}, which --json has")):
        rows.append(["", cell])
    return rows


def _changed_line(line: str) -> Toned:
    tone: Tone = "good" if line.startswith("+") else "bad"
    return Toned(line.expandtabs(4)[:200], tone, whole=line, is_line=True)


def cause_in(log: Log, record: Recorded) -> Cause:
    event = record.event
    assert isinstance(event, BisectFinished)
    change = log.get(event.first_bad)
    first_bad = None
    changed: list[ChangedText] = []
    if change and isinstance(change.event, ArtifactChanged):
        first_bad = FirstBad(**asdict(Origins(log).of(change)), paths=event.paths)
        if not event.candidates:
            changed = _changed_texts(log, change.event, event.paths[:_MOST_FILES])
    return Cause(
        seq=record.seq,
        check=event.check,
        label=event.label,
        outcome=event.outcome,
        tests=event.tests or (),
        other_tests=event.other_tests or (),
        last_good=event.last_good,
        good_commit=event.good_commit,
        first_bad=first_bad,
        candidates=event.candidates,
        was_run_before=event.was_run_before,
        trials=event.trials,
        repeats=event.repeats,
        changes=event.changes,
        why=event.why,
        changed=tuple(changed),
        changed_since=_changed_since(log, record, event),
    )


def _changed_since(log: Log, record: Recorded, found: BisectFinished) -> tuple[str, ...]:
    paths = set()
    for later in log.of_kind(
        "artifact.changed", record.workspace or "", after=found.first_bad or END, until=record.seq
    ):
        if isinstance(later.event, ArtifactChanged):
            paths |= {change.path for change in later.event.changes}
    return tuple(path for path in found.paths if path in paths)


def _changed_texts(log: Log, event: ArtifactChanged, paths: tuple[str, ...]) -> list[ChangedText]:
    texts = []
    for change in event.changes:
        if change.path not in paths:
            continue
        versions = stored_versions(log, change.before, log, change.after)
        lines: list[str] = []
        for removed, added, is_equal in stretches(versions.before, versions.after):
            if not is_equal:
                lines += ["-" + versions.before[index].rstrip("\r\n") for index in removed]
                lines += ["+" + versions.after[index].rstrip("\r\n") for index in added]
        texts.append(ChangedText(change.path, tuple(lines)))
    return texts


def causes_found(log: Log, workspace: str | None, until: int = END) -> list[Recorded]:
    """The last bisection of each failure that named a change. One that later proved flaky takes an earlier one back."""
    latest: dict[tuple[str, tuple[str, ...] | None], Recorded] = {}
    for record in log.by_kind("bisect.finished", workspace=workspace, until=until).records(text=True):
        event = record.event
        if not isinstance(event, BisectFinished):
            continue
        if event.outcome == "flaky":
            latest = {key: each for key, each in latest.items() if key != (event.check, event.tests)}
        elif event.outcome == "found":
            latest[event.check, event.tests] = record
    return list(latest.values()) if workspace else []


def causes_for_run(log: Log, run: str, workspace: str | None, until: int = END) -> list[Cause]:
    """Of the failures that were traced in this run, and of those that it caused."""
    causes = []
    for record in causes_found(log, workspace, until):
        assert isinstance(record.event, BisectFinished)
        if record.run == run or log.find(seq=record.event.first_bad or 0, run=run).first():
            cause = cause_in(log, record)
            if record.run == run or (cause.first_bad and cause.first_bad.run == run):
                causes.append(cause)
    return causes
