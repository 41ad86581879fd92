"""Erases free text and stored files. The chain still verifies, and the erasure is an event in it."""

import json
import zlib
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, astuple

from ..base.errors import BadInput, LedgerError, StorageError
from ..core.events import WHOLE_LEDGER, WORKER, Actor, ArtifactChanged, RunStarted, TextErased, Tombstone
from ..recording import spool
from ..runs.lookup import find_run, has_run, runs_with_key
from ..runs.redelivery import retire_keys
from ..store import codec, raw, tombstones
from ..store.codec import Draft
from ..store.contents import kept_by
from ..store.database import Database
from ..store.derived import drop_projected
from ..store.log import Log
from ..store.query import Between
from ..store.redaction import Redactor
from ..workspace.locate import Workspace
from ..workspace.worktrees import members
from .checkpoints import require_ledger
from .leftovers import remove_payloads, stray_copies
from .withdrawal import withdraw_erased

SHORTEST_TEXT = 3


class ErasedFromLedger(Struct, kw_only=True):
    """What an erasure took from one ledger, or would take."""

    ledger: str  # Its path.
    seq: int | None = None  # The erasure's own event.
    events: list[int] = []  # Those whose free text goes, all of it.
    contents: list[str] = []
    runs: list[str] = []
    permanent: list[int] = []  # Events that hold the text where it cannot be erased: in a path or a contract.
    undetermined: list[str] = []  # Runs that still have text, and may have lost this subject to another erasure.


class Erased(ErasedFromLedger, kw_only=True):
    unreached: list[str] = []  # What may still hold the text: a file that cannot be read, or a remote.
    withdrawn: list[str] = []  # Evidence that it deleted from git remotes.
    others: list[ErasedFromLedger] = []  # What it took from the repository's other worktrees, present or removed.


class ToErase(Struct, frozen=True, kw_only=True):
    """What to erase: one of these."""

    text: str | None = None
    run: str | None = None
    subject: str | None = None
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


def _plan_for_text(log: Log, text: str) -> ErasedFromLedger:
    forms = _forms(text)
    texts = (row for page in raw.text_pages(log) for row in page)
    return ErasedFromLedger(
        ledger=log.database.path,
        events=[seq for seq, _, data in texts if _holds(data, forms, is_text=True)],
        contents=[name.hex() for name, data in raw.all_contents(log) if _holds(data, forms, is_text=False)],
        permanent=log.find(containing=codec.encode(text)[1:-1].decode()).seqs(),
    )


def _plan_for_subject(log: Log, subject: str) -> ErasedFromLedger:
    """Nothing says whom a run was about once its subject is erased, so what any such run has gained goes too."""
    erasures = (record.event for record in log.of_kind("text.erased", WHOLE_LEDGER))
    emptied = {run for each in erasures if isinstance(each, TextErased) and each.by_subject for run in each.runs}
    salts = dict(log.by_kind("run.started").rows("run", "salt"))
    about: set[str] = set()
    for record in log.by_kind("run.started").records():
        if record.run and isinstance(start := record.event, RunStarted):
            salt = salts.get(record.run) or b""
            is_named = start.subject == subject or salt[32:] == codec.name_digest(subject, salt[:16])
            if is_named or (start.subject is None and (start.after in about or start.after in emptied)):
                about.add(record.run)
    with_text = set(log.find(has_text=True).distinct("run"))
    about.update(run for run in emptied if run in with_text or _plan_for_runs(log, [run]).contents)
    plan = _plan_for_runs(log, sorted(about))
    plan.undetermined = sorted(
        with_text.intersection(log.by_kind("run.started", erased=True).distinct("run")) - emptied
    )
    return plan


def _plan_for_runs(log: Log, runs: list[str]) -> ErasedFromLedger:
    """With the files that those runs wrote."""
    plan = ErasedFromLedger(ledger=log.database.path, runs=runs)
    for run in runs:
        plan.events += log.find(run=run, has_text=True).seqs()
        changes = log.find(run=run, kind="artifact.changed").records()
        plan.contents += _still_stored(log, (digest for record in changes for digest in kept_by(record.event)))
    return plan


def _plan_for_age(log: Log, until_us: int) -> ErasedFromLedger:
    """With the versions of files that had been replaced by then."""
    rows = log.find(has_text=True, time_us=Between(high=until_us - 1)).rows("seq", "run")
    in_use: dict[tuple[str | None, str], str] = {}
    old, needed = set[str](), set[str]()
    for record in log.by_kind("artifact.changed").records():
        if record.recorded_us >= until_us:
            needed.update(kept_by(record.event))
        elif isinstance(record.event, ArtifactChanged):
            old.update(kept_by(record.event))
            for change in record.event.changes:
                in_use[record.workspace, change.path] = (change.after or "").partition(":")[2]
    return ErasedFromLedger(
        ledger=log.database.path,
        events=[seq for seq, _ in rows],
        contents=_still_stored(log, sorted(old - needed - set(in_use.values()))),
        runs=sorted({run for _, run in rows if run}),
    )


def _still_stored(log: Log, digests: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(digests) if (row := raw.content(log, bytes.fromhex(name))) and row[1]]


def erase(
    log: Log,
    workspace: Workspace,
    what: ToErase,
    by: str | None = None,
    reason: str | None = None,
    *,
    dry_run: bool = False,
) -> Erased:
    """In each of the repository's ledgers. If it is cut short, running it again finishes the job."""
    if sum(each is not None for each in astuple(what)) != 1:
        raise BadInput("Give one of text, run, subject and older_than.")
    if what.text is not None and len(what.text.strip()) < SHORTEST_TEXT:
        raise BadInput(f"That text would match almost everything. Give at least {SHORTEST_TEXT} characters.")
    require_ledger(log)
    actor = Actor(by, "checker") if by else WORKER
    unreached: list[str] = []
    with members(log, workspace, unreached) as repository, ExitStack() as stack:
        runs = [] if what.run is None else _runs_named([member.log for member in repository], what.run)
        name = what.text or what.subject or what.run or ""
        if reason and len(name) >= SHORTEST_TEXT and not any(run.startswith(name) for run in runs):
            reason = reason.replace(name, "…")
        tombstone = None if what.text is None or dry_run else tombstones.tombstone_for(what.text, log.key)
        job = _Job(what, runs, actor, reason, tombstone, dry_run)
        if tombstone and log.database.replica:
            tombstones.share(log.database.replica.erasures_path, tombstone)

        for member in repository:
            job.erase_in(member.log, member.workspace, is_ours=member.log is log)
        for path in stray_copies(repository):
            if path not in unreached:
                copy = stack.enter_context(closing(Database(path)))
                job.erase_in(Log(copy, Redactor(key_source=lambda: log.key), log.clock), None)
        unreached += job.unreached
        withdrawn: list[str] = []
        if not dry_run:
            unreached += remove_payloads(repository, job.takes_payload)
            withdrawn, on_remotes = withdraw_erased(repository)
            unreached += on_remotes

    ours, *others = job.done
    if job.not_rewritten:
        raise StorageError(
            f"The erasure is recorded at #{ours.seq}, and the ledger no longer shows the text. But its bytes remain in "
            f"{' and in '.join(job.not_rewritten)}. Remove that cause (a rewrite needs free space of twice the "
            "ledger's size), then run the same erase again. A run now goes by its id only."
        )
    return Erased(**asdict(ours), unreached=sorted(set(unreached)), withdrawn=withdrawn, others=others)


class _Job(Struct):
    """One erasure, as it goes from ledger to ledger."""

    what: ToErase
    runs: list[str]
    actor: Actor
    reason: str | None
    tombstone: Tombstone | None
    dry_run: bool
    done: list[ErasedFromLedger] = []
    unreached: list[str] = []
    not_rewritten: list[str] = []

    def erase_in(self, log: Log, workspace: Workspace | None, *, is_ours: bool = False) -> None:
        """Without a `workspace`, it is a copy that nothing writes to."""
        try:
            if workspace and not self.dry_run:
                _take_in_payloads(log, workspace)
            plan = _plan(log, self.what, self.runs)
            # A worktree must learn of an erased text even if it does not have it yet.
            is_due = is_ours or plan.events or plan.contents or (workspace and self.tombstone and log.database.replica)
            if is_due and not self.dry_run:
                plan = self._record_in(log)
            if not self.dry_run and log.latest(["text.erased"], WHOLE_LEDGER):  # Also one that was cut short.
                self.not_rewritten += log.database.scrub()
        except LedgerError:
            if is_ours:
                raise
            self.unreached.append(log.database.path)
            return
        if is_ours or any((plan.events, plan.contents, plan.permanent, plan.undetermined)):
            self.done.append(plan)

    def _record_in(self, log: Log) -> ErasedFromLedger:
        what = self.what
        until_us = what.until_us
        if what.text is None and until_us is None:
            until_us = log.clock()
        with log.database as connection:
            plan = _plan(log, what, self.runs)  # Under the lock, so that it has whatever came in since.
            retire_keys(log, plan.events)
            erased = TextErased(
                texts=ranges_of(plan.events),
                contents=tuple(plan.contents),
                tombstone=self.tombstone,
                runs=tuple(plan.runs),
                until_us=until_us,
                by_subject=what.subject is not None,
                reason=self.reason,
            )
            (plan.seq,) = log.append([Draft(erased, None, WHOLE_LEDGER, self.actor, None, log.clock())])
            raw.erase(connection, erased)
            drop_projected(connection)
        return plan

    def takes_payload(self, path: Path) -> bool:
        """Of one that no ledger could take in."""
        if self.what.text is not None:
            return any(form in path.read_bytes() for form in _forms(self.what.text))
        if self.what.until_us is not None:
            return path.stat().st_mtime_ns < self.what.until_us * 1000
        return spool.run_of(path.read_bytes()) in self.runs


def _take_in_payloads(log: Log, workspace: Workspace) -> None:
    waiting = None
    with suppress(BadInput):
        while (still_waiting := spool.waiting(log, workspace)) and still_waiting != waiting:
            waiting = still_waiting
            spool.drain(log, workspace)


def _runs_named(logs: list[Log], name: str) -> list[str]:
    """A key stands for every attempt that has it."""
    keyed = [run for log in logs for run in runs_with_key(log, name)]
    return list(dict.fromkeys(keyed)) or [find_run(next((log for log in logs if has_run(log, name)), logs[0]), name)]


def _plan(log: Log, what: ToErase, runs: list[str]) -> ErasedFromLedger:
    if what.text is not None:
        return _plan_for_text(log, what.text)
    if what.until_us is not None:
        return _plan_for_age(log, what.until_us)
    if what.subject is not None:
        return _plan_for_subject(log, what.subject)
    return _plan_for_runs(log, [run for run in runs if log.find(run=run).first()])


def ranges_of(seqs: Iterable[int]) -> tuple[tuple[int, int], ...]:
    ranges: list[tuple[int, int]] = []
    for seq in sorted(set(seqs)):
        if ranges and ranges[-1][1] == seq - 1:
            ranges[-1] = (ranges[-1][0], seq)
        else:
            ranges.append((seq, seq))
    return tuple(ranges)
