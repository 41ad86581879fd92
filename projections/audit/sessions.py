"""The agent sessions that a ledger already holds, and their audits."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256

from msgspec import Struct, msgpack

from runcard.ledger.base.parallel import mapped
from runcard.ledger.clients import CLIENTS
from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.events import SessionOpened
from runcard.ledger.runs.history import records_of
from runcard.ledger.store.contents import text_reader
from runcard.ledger.store.log import Log
from runcard.ledger.store.memo import Memo
from runcard.ledger.store.query import Not
from runcard.ledger.transcripts.values import is_within
from runcard.ledger.workspace.locate import Workspace

from . import Audit, audit_run, load_readers

_WORTH_FORKING_EVENTS = 1500
_SAMPLED_RUNS = 900


def known_sessions(log: Log, workspace: Workspace | None) -> list[str]:
    """Those that were hooked in the workspace or worked in its folder; without one, all of the clients'."""
    found = []
    for record in log.by_kind("session.opened").records():
        opened = record.event
        if record.run and isinstance(opened, SessionOpened) and opened.format in CLIENTS:
            is_here = workspace and (record.workspace == workspace.id or is_within(opened.cwd or "", workspace.root))
            found += [record.run] if workspace is None or is_here else []
    return list(dict.fromkeys(found))


class _Kept(Struct, array_like=True):
    made_from: tuple[bytes, int]  # The project's terms, and the session's last event.
    missing: list[str]  # The contents that the audit asked for in vain. A later scan may keep them.
    active_us: int
    audit: Audit


def audits_of(
    log: Log, memo: Memo, sessions: Sequence[str], project: Contract, before_auditing: Callable[[str], object]
) -> Iterator[tuple[int, Audit]]:
    """Each one's audit, with when it was last active, in any order. Only those that have changed are made again.

    A session's last event stands for its workspace too, since later changes there are no part of its history.
    """

    def make(run: str) -> tuple[str, bytes]:
        missing = []

        def contents(state: str) -> str | None:
            if (text := text_of(state)) is None:
                missing.append(state)
            return text

        before_auditing(run)
        last, events = log.find(run=run).last(), log.find(run=run, kind=Not("run.annotated"))
        audit = audit_run(records_of(log, run), project, contents)
        active_us = int(events.max("occurred_us") or events.max("recorded_us"))
        return run, msgpack.encode(_Kept((terms, last), missing, active_us, audit))

    text_of, terms, outdated = text_reader(log), sha256(ascii(project).encode()).digest(), []
    decode = msgpack.Decoder(_Kept).decode
    for run in sessions:
        kept = decode(data) if (data := memo.get(("audit", run))) else None
        if kept and kept.made_from == (terms, log.find(run=run).last()) and not any(map(text_of, kept.missing)):
            yield kept.active_us, kept.audit
        else:
            outdated.append(run)
    if is_large := len(outdated) > 1 and log.find(run=outdated[:_SAMPLED_RUNS]).count() > _WORTH_FORKING_EVENTS:
        load_readers()
    for run, data in mapped(make, outdated, is_worth_forking=is_large):
        memo.put(("audit", run), data)
        yield (kept := decode(data)).active_us, kept.audit
    memo.save()
