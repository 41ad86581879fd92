"""`status --all`: a row for each workspace that this user's runcard has seen."""

import os
from contextlib import closing

from msgspec import Struct

from runcard.ledger.base.errors import LedgerError
from runcard.ledger.base.phrases import SHORT_ID
from runcard.ledger.core.rules.standing import Holds, Standing
from runcard.ledger.runs import present_standing
from runcard.ledger.store.log import Log
from runcard.ledger.store.query import Between
from runcard.ledger.workspace import git
from runcard.ledger.workspace.known import known_workspaces
from runcard.ledger.workspace.locate import Workspace, path_text
from runcard.ledger.workspace.opening import open_log

from ..render.document import Cell, Document, Section, one_line, quiet, toned

_SILENT_US = 30 * 60 * 1_000_000  # A client that is killed never says that its session ended.


class WorkspaceRow(Struct, frozen=True, kw_only=True):
    project: str
    branch: str | None
    passed: Holds
    reason: str
    live_sessions: tuple[str, ...] = ()
    standing: Standing = "unknown"


def workspace_rows() -> list[WorkspaceRow]:
    rows = [_row(workspace, ledger) for workspace, ledger in known_workspaces().items() if os.path.exists(ledger)]
    return sorted(rows, key=lambda row: (not row.live_sessions, row.project))


def _row(workspace: Workspace, ledger: str) -> WorkspaceRow:
    project = path_text(os.fsencode(workspace.root))
    _, branch = git.head_of(workspace.root)
    try:
        log = open_log(workspace, ledger)
        with closing(log.database):
            answer = present_standing.passed(log, workspace)
            live = _live_sessions(log, workspace)
    except LedgerError as error:
        return WorkspaceRow(project=project, branch=branch, passed="unknown", reason=str(error))
    return WorkspaceRow(
        project=project,
        branch=branch,
        passed=answer.holds,
        reason=answer.reason,
        live_sessions=live,
        standing=answer.standing,
    )


def _live_sessions(log: Log, workspace: Workspace) -> tuple[str, ...]:
    sessions = log.by_kind("session.opened", workspace=workspace.id).distinct("run")
    return tuple(run for run in sessions if _is_live(log, run))


def _is_live(log: Log, run: str) -> bool:
    last_seq = log.find(run=run).last()
    is_recent = log.find(seq=last_seq, time_us=Between(log.clock() - _SILENT_US)).first()
    if not is_recent:
        return False
    # Events from hooks have no position. Those imported from a transcript have one.
    from_hooks = log.find(run=run, kind=("session.noted", "message.sent", "action.taken"), body={"position": None})
    return bool(from_hooks.last("$.what") != "ended")


def workspaces_document(rows: list[WorkspaceRow]) -> Document:
    headings = ("project", "branch", "live", "standing")
    return Document("", None, [Section(None, [_cells(row) for row in rows], headings)])


def _cells(row: WorkspaceRow) -> list[Cell]:
    project = row.project.replace(os.path.expanduser("~") + os.sep, "~" + os.sep, 1)
    live = " ".join(run[:SHORT_ID] for run in row.live_sessions)
    standing = (toned(row.standing), quiet(one_line(row.reason, 70)))
    return [project, row.branch or "", live, standing]
