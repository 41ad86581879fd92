"""The agent sessions that a ledger already holds."""

from __future__ import annotations

from runcard.ledger.clients import CLIENTS
from runcard.ledger.core.events import SessionOpened
from runcard.ledger.store.log import Log
from runcard.ledger.store.query import Not
from runcard.ledger.transcripts.values import is_within
from runcard.ledger.workspace.locate import Workspace


def known_sessions(log: Log, workspace: Workspace | None) -> list[str]:
    """Those that were hooked in the workspace or worked in its folder; without one, all of the clients'."""
    found = []
    for record in log.by_kind("session.opened").records():
        opened = record.event
        if record.run and isinstance(opened, SessionOpened) and opened.format in CLIENTS:
            is_here = workspace and (record.workspace == workspace.id or is_within(opened.cwd or "", workspace.root))
            found += [record.run] if workspace is None or is_here else []
    return list(dict.fromkeys(found))


def last_active_us(log: Log, run: str) -> int:
    events = log.find(run=run, kind=Not("run.annotated"))
    return int(events.max("occurred_us") or events.max("recorded_us"))
