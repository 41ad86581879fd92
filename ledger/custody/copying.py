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
from ..runs.lookup import OPENING, all_runs
from ..store import contents
from ..store.codec import Draft
from ..store.database import Database
from ..store.log import Log
from ..store.redaction import Redactor
from ..store.verify import Fault, verify
from ..workspace.scan import artifacts_at
from ..workspace.snapshot import tree_digest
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
        openings = source.log.find(run=original, kind=OPENING).records()
        # The event that ties it to files, if it has any.
        self._arrival = next(
            (each for each in openings if each.workspace not in (None, private_workspace(original))), None
        )

    def run(self, path: Path) -> Imported:
        log, stated, source = self._log, self._source.checkpoint, str(path.absolute())
        opening = opening_of(self._source.log, self._original)
        assert opening is not None
        with log.database:
            head = log.head()
            if opening_of(log, self._original) and not log.seq_of(self._original, f"{self._prefix}{opening.seq}"):
                self._run = derived_id(stated.ledger, self._original)  # Another run here has that key or session.
            self._append_files_found()
            for record in self._records(opening):
                self._append(record)
            copied = ev.RunCopied(
                ledger=stated.ledger, original=self._original, as_of=stated.events, head=stated.head, source=source
            )
            key = f"{self._prefix}head:{stated.events}"
            log.append([Draft(copied, self._run, self._workspace, RUNTIME, key, log.clock())])
            return Imported(run=self._run, source=copied.source, format="runcard", added=log.head() - head)

    def _append_files_found(self) -> None:
        """What the workspace held when the run came to it."""
        key = f"{self._prefix}{self._original}:found"
        if self._arrival is None or self._log.seq_of(None, key):
            return
        found = artifacts_at(self._source.log, self._arrival.workspace or "", self._arrival.seq)
        if found:
            changes = tuple(self._with_content(Change(path, None, state, kept=True)) for path, state in found.items())
            event = ev.ArtifactChanged(changes=changes, tree=tree_digest(found))
            self._log.append([Draft(event, None, self._workspace, RUNTIME, key, self._arrival.recorded_us)])

    def _records(self, opening: Recorded) -> Iterator[Recorded]:
        """The opening comes first, before even what was in quarantine already."""
        others = whole_history(self._source.log, opening, self._source.checkpoint.events)
        for record in chain([opening], (other for other in others if other.seq != opening.seq)):
            if isinstance(record.event, ev.UnknownEvent):
                raise BadInput(f"This version cannot read event #{record.seq} there, a {record.kind}. Upgrade runcard.")
            if not isinstance(record.event, ev.OwnerSigned):
                yield record

    @property
    def _workspace(self) -> str:
        return copied_workspace(self._run) if self._arrival else private_workspace(self._run)

    def _append(self, record: Recorded) -> None:
        event, key = record.event, f"{self._prefix}{record.seq}"
        actor = Actor(record.actor, record.role)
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
            case ev.BisectFinished():
                seqs = self._seqs
                event = replace(
                    event, last_good=seqs.get(event.last_good or 0), first_bad=seqs.get(event.first_bad or 0)
                )
                event = replace(event, candidates=tuple(seqs[seq] for seq in event.candidates if seq in seqs))
            case ev.ArtifactChanged():
                if record.run != self._original:  # It is filed under this run, which did not make it.
                    event, actor = replace(event, call=None, subagent=None), RUNTIME
                event = replace(event, changes=tuple(map(self._with_content, event.changes)))
        workspace = self._workspace if record.workspace else None
        occurred_us = record.occurred_us or (record.recorded_us if record.critical else None)
        draft = Draft(event, self._run, workspace, actor, key, occurred_us)
        (self._seqs[record.seq],) = self._log.append([draft])

    def _with_content(self, change: Change) -> Change:
        content = contents.fetch(self._source.log, change.after) if change.kept and change.after else None
        if content is None or content.data is None or change.after is None:
            return replace(change, kept=False, redacted=None)
        self._log.learn_erasures()
        digest = bytes.fromhex(change.after.partition(":")[2])
        file = replace(contents.prepare(self._log, digest, content.data), name=digest)  # Other events name it so.
        contents.store(self._log, [file])
        is_kept = contents.fetch(self._log, change.after).data is not None
        return replace(change, kept=is_kept, redacted=file.redacted.hex() if file.redacted else None)
