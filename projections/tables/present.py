"""The views as they stand now. Only a scan can say that a verdict is still valid."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager

from runcard.ledger.base.phrases import listed
from runcard.ledger.core.events import ArtifactChanged
from runcard.ledger.runs.journal import Journal
from runcard.ledger.store.codec import Draft
from runcard.ledger.store.database import Database
from runcard.ledger.store.log import Log
from runcard.ledger.workspace.scan import Scan

from .catch_up import Progress, caught_up

Warn = Callable[[str], object]

_WITH_VALID_VERDICTS = """SELECT workspace, max(run) FROM runs
    WHERE standing = 'valid' AND workspace NOT LIKE 'run:%' GROUP BY workspace"""


@contextmanager
def scanned(log: Log, warn: Warn, progress: Progress = iter) -> Iterator[Log]:
    """`caught_up`, after a scan of each workspace that has a valid verdict.

    A change that was not recorded is added to a temporary copy, so that no ended verdict reads as valid.
    """
    with caught_up(log, progress) as current:
        scans = {}
        for workspace, run in workspaces_with_valid_verdicts(current).items():
            journal = Journal(log, run)
            if journal.workspace is None or (seen := scan_for_reading(journal)) is None:
                continue
            scans[workspace] = seen
            if blind := journal.blind_spots(seen):
                warn(f"In {journal.workspace.root}, {listed(blind)} cannot be read, so its verdicts may not be valid.")
        with caught_up(current, progress, unrecorded_changes(scans)) as present:
            yield present


def workspaces_with_valid_verdicts(log: Log) -> dict[str, str]:
    """Each workspace that has a valid verdict, with one of its runs that has one. The tables must be caught up."""
    return dict(log.database.rows(_WITH_VALID_VERDICTS))


def is_checking(log: Log, workspace: str) -> bool:
    """Recording a scan now could catch a check's passing temporary files, and so turn its result to `unknown`."""
    last = log.latest(("check.started", "check.finished"), workspace)
    return last is not None and last.kind == "check.started"


def scan_for_reading(journal: Journal) -> Scan | None:
    """Scans a run's workspace. While a check runs there, what is seen is not recorded."""
    log = journal.log
    if journal.workspace is None or not is_checking(log, journal.workspace.id):
        return journal.glance()
    with closing(_Unwritable(log.database.path)) as database:
        return Journal(Log(database, log.redactor, log.clock), journal.run).glance()


def unrecorded_changes(scans: Mapping[str, Scan]) -> list[Draft]:
    """The events that these scans, by workspace, would have appended."""
    return [
        Draft(ArtifactChanged(changes=seen.changes, tree=seen.tree), workspace=workspace)
        for workspace, seen in scans.items()
        if seen.unrecorded
    ]


class _Unwritable(Database):
    @property
    def writable(self) -> bool:
        return False
