"""Erases free text and stored files. The chain still verifies, and the erasure is an event in it."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ..base.errors import BadInput, StorageError
from ..core.events import WHOLE_LEDGER, Actor, ArtifactChanged, RunStarted, TextErased
from ..recording import spool
from ..store import codec, raw
from ..store.codec import Draft
from ..store.contents import kept_by
from ..store.derived import drop_projected
from ..store.log import Log
from ..store.query import Between
from ..store.tombstones import tombstone_for
from ..workspace.locate import Workspace

SHORTEST_TEXT = 3


class Plan(Struct, kw_only=True):
    texts: list[int] = []  # Events whose free text goes, all of it.
    contents: list[str] = []
    runs: list[str] = []
    permanent: list[int] = []  # Events that hold the text where it cannot be erased: in a path or a contract.
    until_us: int | None = None


def _forms(text: str) -> set[bytes]:
    """As it stands in a file, in stored JSON, and in JSON that a tool printed."""
    once = codec.encode(text)[1:-1]
    nested = (codec.encode(inner)[1:-1] for inner in (once.decode(), json.dumps(text)[1:-1]))
    return {text.encode(), text.encode("utf-16-le"), once, *nested}


def _holds(packed: bytes | None, forms: set[bytes], *, is_text: bool) -> bool:
    with suppress(zlib.error):
        packed = packed and (codec.unpack(packed) if is_text else zlib.decompress(packed))
    return packed is not None and any(form in packed for form in forms)


def plan_for_text(log: Log, text: str) -> Plan:
    if len(text.strip()) < SHORTEST_TEXT:
        raise BadInput(f"That text would match almost everything. Give at least {SHORTEST_TEXT} characters.")
    forms = _forms(text)
    texts = (row for page in raw.text_pages(log) for row in page)
    return Plan(
        texts=[seq for seq, _, data in texts if _holds(data, forms, is_text=True)],
        contents=[name.hex() for name, data in raw.all_contents(log) if _holds(data, forms, is_text=False)],
        permanent=log.find(containing=codec.encode(text)[1:-1].decode()).seqs(),
    )


def runs_about(log: Log, subject: str) -> list[str]:
    started = log.by_kind("run.started").records()
    return [r.run for r in started if r.run and isinstance(r.event, RunStarted) and r.event.subject == subject]


def plan_for_runs(log: Log, runs: list[str]) -> Plan:
    """With the files that those runs wrote."""
    plan = Plan(runs=runs, until_us=log.clock())
    for run in runs:
        plan.texts += log.find(run=run, has_text=True).seqs()
        changes = log.find(run=run, kind="artifact.changed").records()
        plan.contents += _still_stored(log, (digest for record in changes for digest in kept_by(record.event)))
    return plan


def plan_for_age(log: Log, until_us: int) -> Plan:
    """With the versions of files that had been replaced by then."""
    rows = log.find(has_text=True, time_us=Between(high=until_us - 1)).rows("seq", "run")
    in_use: dict[tuple[str | None, str], str] = {}
    old, needed = set[str](), set[str]()
    for record in log.by_kind("artifact.changed").records():
        is_old = record.recorded_us < until_us
        (old if is_old else needed).update(kept_by(record.event))
        for change in record.event.changes if is_old and isinstance(record.event, ArtifactChanged) else ():
            in_use[record.workspace, change.path] = (change.after or "").partition(":")[2]
    return Plan(
        texts=[seq for seq, _ in rows],
        contents=_still_stored(log, sorted(old - needed - set(in_use.values()))),
        runs=sorted({run for _, run in rows if run}),
        until_us=until_us,
    )


def _still_stored(log: Log, digests: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(digests) if (row := raw.content(log, bytes.fromhex(name))) and row[1]]


def erase(
    log: Log, workspace: Workspace, plan: Plan, actor: Actor, *, text: str | None = None, reason: str | None = None
) -> int:
    """Returns the erasure's seq. If it is cut short, nothing is erased, or running it again finishes the job."""
    with suppress(BadInput):
        spool.drain(log, workspace)
    with log.database as connection:
        if text is not None:  # Again, under the lock, in case it has come in since the plan was shown.
            plan = plan_for_text(log, text)
            reason = reason and reason.replace(text, "…")
        seq = record_erasure(log, plan, actor, text, reason)
        drop_projected(connection)
    for folder in spool.folders(log.database.path, workspace) if text else ():
        for path in Path(folder).glob("*"):
            if _holds(path.read_bytes(), _forms(text or ""), is_text=True):
                os.unlink(path)
    if left := log.database.scrub():
        raise StorageError(
            f"The erasure is recorded at #{seq}, and the ledger no longer shows the text. But its bytes remain in "
            f"{' and in '.join(left)}. Remove that cause (a rewrite needs free space of twice the ledger's size), "
            "then run the same erase again."
        )
    return seq


def record_erasure(log: Log, plan: Plan, actor: Actor, text: str | None = None, reason: str | None = None) -> int:
    erased = TextErased(
        texts=ranges_of(plan.texts),
        contents=tuple(plan.contents),
        tombstone=tombstone_for(text) if text else None,
        runs=tuple(plan.runs),
        until_us=plan.until_us,
        reason=reason,
    )
    with log.database:
        (seq,) = log.append([Draft(erased, None, WHOLE_LEDGER, actor, None, log.clock())])
        raw.erase(log, erased)
    return seq


def ranges_of(seqs: Iterable[int]) -> tuple[tuple[int, int], ...]:
    ranges: list[tuple[int, int]] = []
    for seq in sorted(set(seqs)):
        if ranges and ranges[-1][1] == seq - 1:
            ranges[-1] = (ranges[-1][0], seq)
        else:
            ranges.append((seq, seq))
    return tuple(ranges)
