"""Takes evidence back from git remotes, once text that it may hold has been erased."""

from collections.abc import Sequence

from ..base.errors import BadInput
from ..core.events import RUNTIME, WHOLE_LEDGER, EvidencePushed, EvidenceWithdrawn, Recorded, TextErased
from ..store.codec import Draft
from ..store.log import Log
from ..store.query import Between
from ..workspace.remotes import remote
from ..workspace.worktrees import Member


def withdraw_erased(repository: Sequence[Member]) -> tuple[list[str], list[str]]:
    """Returns the refs that it deleted, and those that it could not, each with why."""
    root = repository[0].workspace.root
    withdrawn, unreached = [], []
    for member in repository:
        for record in _still_there(member.log):
            pushed = record.event
            assert isinstance(pushed, EvidencePushed)
            if not any(_has_erased(each.log, pushed.runs, record.recorded_us) for each in repository):
                continue
            place = f"{pushed.ref} on {pushed.remote}"
            try:
                with remote(root, pushed.remote) as there:
                    there.delete([ref for ref in there.refs() if ref == pushed.ref])
            except BadInput as error:
                unreached.append(f"{place} ({error})")
                continue
            event = EvidenceWithdrawn(remote=pushed.remote, ref=pushed.ref)
            member.log.append([Draft(event, None, WHOLE_LEDGER, RUNTIME, None, member.log.clock())])
            withdrawn.append(place)
    return withdrawn, unreached


def _still_there(log: Log) -> list[Recorded]:
    latest: dict[tuple[str, str], Recorded] = {}
    for record in log.by_kind("evidence.pushed", "evidence.withdrawn", workspace=WHOLE_LEDGER).records():
        if isinstance(record.event, EvidencePushed | EvidenceWithdrawn):
            latest[record.event.remote, record.event.ref] = record
    return [record for record in latest.values() if isinstance(record.event, EvidencePushed)]


def _has_erased(log: Log, runs: tuple[str, ...], since_us: int) -> bool:
    for record in log.of_kind("text.erased", WHOLE_LEDGER):
        if record.recorded_us < since_us or not isinstance(record.event, TextErased):
            continue
        if record.event.contents and record.event.tombstone:
            return True  # The text was in a file, and a hold quotes lines of files.
        if any(log.find(seq=Between(first, last), run=runs).first() for first, last in record.event.texts):
            return True
    return False
