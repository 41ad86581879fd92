"""The views as they stand now. Only a scan can say that a verdict is still valid."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...ledger.events import ArtifactChanged
from ...ledger.phrases import listed
from ...ledger.runs.journal import Journal
from ...ledger.store.codec import Draft
from ...ledger.store.log import Log
from .catch_up import Progress, catch_up, caught_up, temporary_copy

_EXPOSED = """SELECT workspace, max(run) FROM runs
    WHERE standing = 'valid' AND workspace NOT LIKE 'run:%' GROUP BY workspace"""


@contextmanager
def scanned(log: Log, warn: Callable[[str], object], progress: Progress = iter) -> Iterator[Log]:
    """`caught_up`, after a scan of each workspace that has a valid verdict.

    A change that the ledger cannot take is added to a temporary copy, so that no ended verdict reads as valid.
    """
    with caught_up(log, progress) as current:
        unrecorded = []
        for workspace, run in current.database.rows(_EXPOSED):
            journal = Journal(log, run)
            seen = journal.glance()
            if blind := journal.blind_spots(seen):
                warn(f"{listed(blind)} cannot be read, so the verdicts of that workspace may not be valid.")
            if seen and seen.unrecorded:
                unrecorded.append(Draft(ArtifactChanged(changes=seen.changes, tree=seen.tree), workspace=workspace))
        if not unrecorded:
            catch_up(current, progress)
            yield current
            return
        with temporary_copy(current) as copy:
            copy.append(unrecorded)
            catch_up(copy, progress)
            yield copy
