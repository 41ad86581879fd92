"""Copies runs from a bundle or another ledger. A copy keeps its origin, and says nothing of files here."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ..base.errors import BadInput
from ..base.ids import copied_workspace, derived_id, private_workspace
from ..core import events as ev
from ..core.events import RUNTIME, Actor, Change, Recorded
from ..recording.ingest import Imported
from ..runs.history import opening_of, whole_history
from ..runs.lookup import all_runs
from ..store import contents
from ..store.codec import Draft
from ..store.database import Database
from ..store.log import Log
from ..store.redaction import Redactor
from ..store.verify import Fault, verify
from ..workspace.scan import artifacts_at
from . import bundles, checkpoints
from .bundles import Altered, Opened

_SQLITE = b"SQLite format 3\0"


def ledger_or_bundle(path: Path) -> Literal["ledger", "bundle"] | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(_SQLITE):
        from ..importers.formats import is_clients_database

        return None if is_clients_database(path) else "ledger"
    return "bundle" if bundles.is_bundle(start) else None


@contextmanager
def _source(path: Path) -> Iterator[Opened]:
    if ledger_or_bundle(path) == "bundle":
        with path.open("rb") as file, bundles.opened(file, str(path)) as opened:
            yield opened
        return
    log = Log(Database(str(path)), Redactor())
    with closing(log.database):
        checkpoint, found = checkpoints.take(log), verify(log)
        if not found:
            raise Altered(Fault(found.first_bad_seq or 0, found.problem or ""))
        bundles.require_readable(log)
        yield Opened(log, tuple(all_runs(log, checkpoint.events)), checkpoint)


def copy_runs(log: Log, path: Path) -> list[Imported]:
    """Verifies the source first. Copying again adds only what is new."""
    with _source(path) as source:
        if source.checkpoint.ledger == log.ledger_id():
            raise BadInput(f"{path} comes from this very ledger. Import it into another, with --ledger.")
        return [_Copy(log, source, run).run(path) for run in source.runs]


class _Copy:
    def __init__(self, log: Log, source: Opened, original: str) -> None:
        self._log, self._source, self._original = log, source, original
        self._prefix = f"from:{source.checkpoint.ledger}:"
        self._seqs: dict[int, int] = {}
        self._run = original

    def run(self, path: Path) -> Imported:
        log, stated, source = self._log, self._source.checkpoint, str(path.absolute())
        opening = opening_of(self._source.log, self._original)
        assert opening is not None
        with log.database:
            head = log.head()
            if opening_of(log, self._original) and not log.seq_of(self._original, f"{self._prefix}{opening.seq}"):
                self._run = derived_id(stated.ledger, self._original)  # Another run here has that key or session.
            self._append_files_found(opening)
            for record in self._records(opening):
                self._append(record, opening)
            copied = ev.RunCopied(
                ledger=stated.ledger, original=self._original, as_of=stated.events, head=stated.head, source=source
            )
            key = f"{self._prefix}head:{stated.events}"
            log.append([Draft(copied, self._run, self._workspace(opening), RUNTIME, key, log.clock())])
            return Imported(run=self._run, source=copied.source, format="runcard", added=log.head() - head)

    def _append_files_found(self, opening: Recorded) -> None:
        key = f"{self._prefix}{self._original}:found"
        if isinstance(opening.event, ev.RunStarted) and opening.event.tree and not self._log.seq_of(None, key):
            found = artifacts_at(self._source.log, opening.workspace or "", opening.seq)
            changes = tuple(self._with_content(Change(path, None, state, kept=True)) for path, state in found.items())
            event = ev.ArtifactChanged(changes=changes, tree=opening.event.tree)
            self._log.append([Draft(event, None, self._workspace(opening), RUNTIME, key, opening.recorded_us)])

    def _records(self, opening: Recorded) -> Iterator[Recorded]:
        """The opening comes first, before even what was in quarantine already."""
        others = whole_history(self._source.log, opening, self._source.checkpoint.events)
        for record in chain([opening], (other for other in others if other.seq != opening.seq)):
            if isinstance(record.event, ev.UnknownEvent):
                raise BadInput(f"This version cannot read event #{record.seq} there, a {record.kind}. Upgrade runcard.")
            if not isinstance(record.event, ev.OwnerSigned):
                yield record

    def _workspace(self, opening: Recorded) -> str:
        has_files = isinstance(opening.event, ev.RunStarted) and opening.workspace != private_workspace(self._original)
        return copied_workspace(self._run) if has_files else private_workspace(self._run)

    def _append(self, record: Recorded, opening: Recorded) -> None:
        event, key = record.event, f"{self._prefix}{record.seq}"
        if known := self._log.seq_of(self._run, key):
            self._seqs[record.seq] = known
            return
        match event:  # These name other events, which have other numbers here.
            case ev.RunStarted():
                event = replace(event, copied_from=event.copied_from or self._source.checkpoint.ledger)
            case ev.CheckFinished():
                event = replace(event, started=self._seqs.get(event.started, 0))
            case ev.VerdictGiven():
                event = replace(event, evidence={name: self._seqs.get(seq, 0) for name, seq in event.evidence.items()})
            case ev.ArtifactChanged():
                event = replace(event, changes=tuple(map(self._with_content, event.changes)))
        workspace = self._workspace(opening) if record.workspace else None
        occurred_us = record.occurred_us or (record.recorded_us if record.critical else None)
        draft = Draft(event, self._run, workspace, Actor(record.actor, record.role), key, occurred_us)
        (self._seqs[record.seq],) = self._log.append([draft])

    def _with_content(self, change: Change) -> Change:
        content = contents.fetch(self._source.log, change.after) if change.kept and change.after else None
        if content is None or content.data is None or change.after is None:
            return replace(change, kept=False, redacted=None)
        digest = bytes.fromhex(change.after.partition(":")[2])
        redacted = contents.keep(self._log, {digest: content.data}).get(digest)
        return replace(change, kept=contents.fetch(self._log, change.after).data is not None, redacted=redacted)
