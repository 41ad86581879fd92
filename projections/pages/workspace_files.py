"""How a run's workspace differs from its base, or from how it was when the run began. Scans saw these bytes."""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.errors import BadInput
from runcard.ledger.checks.trials.base import files_of_commit
from runcard.ledger.core.events import UNSEEN, ArtifactChanged, BaseCompared, Change
from runcard.ledger.runs.journal import Journal
from runcard.ledger.store.log import Log
from runcard.ledger.workspace import commits
from runcard.ledger.workspace.scan import artifacts_at

from ..audit.places import file_kind_of
from ..cards.against import against_of
from ..render.document import Section
from ..run_view import RunView
from .documents import held_tests
from .patches import observed_patch, patch_from
from .totals import FileTotal


class ChangedFile(Struct, frozen=True, kw_only=True):
    change: Change
    committed: bytes | None = None  # The base's text, which git has and the ledger may not.
    seqs: list[int] = []
    never_ran: tuple[int, ...] = ()


class WorkspaceFiles(Struct, frozen=True):
    files: list[ChangedFile]
    base_name: str | None  # Of the run's last comparison.
    is_since_base: bool
    held: list[Section]  # The old tests that fail on these very files.


def workspace_files(journal: Journal, view: RunView, *, since_start: bool) -> WorkspaceFiles:
    log, state = journal.log, view.state
    workspace = journal.opening.workspace or ""
    until = view.last_work if state.closed else view.until
    now = artifacts_at(log, workspace, until)
    compared = state.comparisons[-1].event if state.comparisons else state.measured
    base_name = (compared.name or compared.base[:8]) if compared else None

    files = None
    if compared and not since_start:
        files = _since_base(journal, compared, now)
    is_since_base = files is not None
    start = max(journal.opening.seq, log.by_kind("artifact.changed", workspace=workspace).first() or 0)
    if files is None:
        files = _between(artifacts_at(log, workspace, start), now)

    seqs: dict[str, list[int]] = {}
    for record in view.records:
        if isinstance(record.event, ArtifactChanged) and start < record.seq <= until:
            for change in record.event.changes:
                seqs.setdefault(change.path, []).append(record.seq)
    measured = state.measured.lines if state.measured else None
    never_ran = {each.path: each.never_ran for each in measured or ()}
    files = [
        replace(each, seqs=seqs.get(each.change.path, []), never_ran=never_ran.get(each.change.path, ()))
        for each in files
    ]
    held = []
    against = against_of(state)
    if against and against.standing == "valid":
        held = held_tests(against.old_tests)
    return WorkspaceFiles(files, base_name, is_since_base, held)


def _since_base(journal: Journal, compared: BaseCompared, now: dict[str, str]) -> list[ChangedFile] | None:
    """None if the base is a commit that is not on this machine."""
    workspace = journal.workspace
    if workspace is None:
        return None
    if compared.base.startswith("@"):
        return _between(artifacts_at(journal.log, workspace.id, int(compared.base[1:])), now)
    with suppress(BadInput, OSError):
        base = files_of_commit(journal.log, workspace, commits.resolve(workspace, compared.base), now)
        files = []
        for path, old in sorted(base.files.items()):
            if commits.could_be_committed(path, now.get(path, "file")):
                change = Change(path, old.state if old else None, now.get(path))
                files.append(ChangedFile(change=change, committed=old.data if old else None))
        files += [ChangedFile(change=Change(path, UNSEEN, now.get(path))) for path in base.lost]
        return files
    return None


def _between(then: dict[str, str], now: dict[str, str]) -> list[ChangedFile]:
    paths = sorted({path for path, _ in then.items() ^ now.items()})
    return [ChangedFile(change=Change(path, then.get(path), now.get(path))) for path in paths]


def total_of_file(log: Log, file: ChangedFile) -> FileTotal:
    if file.committed is None:
        patch = observed_patch(log, file.change)
    else:
        patch = patch_from(log, file.committed, file.change)
    never_ran = set(file.never_ran)
    lines = [replace(line, never_ran=line.mark != "-" and line.number in never_ran) for line in patch.lines]
    return FileTotal(replace(patch, lines=lines), file_kind_of(file.change.path), file.seqs)
