"""A ledger, as programs use it."""

from __future__ import annotations

import os
import warnings
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .agent import reported
from .agent.lines import Artifact, build_line
from .base.errors import BadInput
from .base.process import Command
from .base.times import to_us
from .checks.outcome import Checked
from .core.contract.model import Contract
from .core.contract.project import read_project
from .core.events import WORKER, RunStarted
from .core.rules.approvals import has_live_approval
from .core.rules.lifecycle import misspelt_categories
from .core.rules.standing import Answer
from .recording.ingest import Imported, ingest, labelled
from .run import OnError, Run
from .runs import commit_standing, lookup, present_standing, starting
from .runs.contracts import ContractSource, load, note_audit_terms
from .runs.default_run import run_for_checks
from .runs.journal import Journal
from .runs.judging import one_of
from .store.database import Durability
from .store.log import Clock, Log, now_us
from .store.verify import Verification, verify
from .workspace.locate import Workspace, locate
from .workspace.opening import open_log
from .workspace.scan import scan

if TYPE_CHECKING:
    from .custody.erasure import Erased

AnyPath = str | os.PathLike[str]
_HERE = "."


class Ledger:
    """One ledger file, seen from one workspace. Safe to share between threads and tasks, and across a fork."""

    def __init__(self, log: Log, workspace: Workspace) -> None:
        self._log = log
        self._workspace = workspace
        self.path = Path(log.database.path)

    @classmethod
    def open(
        cls,
        path: AnyPath | None = None,
        *,
        workspace: AnyPath = _HERE,
        shared: str | None = None,
        durability: Durability = "full",
        signing_key: AnyPath | None = None,
        clock: Clock = now_us,
    ) -> Self:
        """The file is `path`, or RUNCARD_LEDGER, or the workspace's .runcard/ledger.db. The first write creates it.

        `shared`, or RUNCARD_SHARED, is the URL of a PostgreSQL database through which several hosts share the ledger.
        The file is then this host's copy.
        With `durability="normal"`, a power cut can lose the last events, though a crash cannot.
        `signing_key` is the owner's SSH key, for contracts that have an `owner_key`.
        `clock` gives microseconds since 1970, and is there for tests of budgets and deadlines.
        """
        if durability not in ("full", "normal"):
            raise BadInput(f"durability is {durability!r}. Give 'full' or 'normal'.")
        place = _existing(workspace)
        log = open_log(place, path, durability, clock, shared=shared)
        log.signing_key = None if signing_key is None else os.fspath(signing_key)
        return cls(log, place)

    def close(self) -> None:
        self._log.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(
        self,
        contract: ContractSource = None,
        *,
        key: str | None = None,
        subject: str | None = None,
        workspace: AnyPath | None = _HERE,
        title: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        task: str | None = None,
        labels: Mapping[str, str] | None = None,
        after: str | None = None,
        reason: str | None = None,
        strict: bool = False,
        on_error: OnError = "fail",
        by: str | None = None,
    ) -> Run:
        """Starts a run, or resumes the one that has this `key`.

        `contract` is a TOML file or a mapping of the same keys; by default it is the workspace's runcard.toml.
        `subject` is whom the run is about. With `workspace=None`, the run has no files. With `on_error="stop"`,
        an exception in its `with` block or its loop leaves it open, to be resumed.
        """
        one_of("value of on_error", on_error, OnError)
        place = None
        if workspace == _HERE:
            place = self._workspace
        elif workspace is not None:
            place = _existing(workspace)
        earlier = self.resume(after) if after else None
        terms: Contract | None
        if contract is None and earlier and (state := earlier._journal.state()).is_task:
            terms, path = state.contract, state.contract_path
        else:
            terms, path = load(contract, place)
        event = RunStarted(
            contract=terms,
            contract_path=path,
            keyed=key is not None,
            after=earlier.id if earlier else None,
            agent=agent and self._log.redactor.text(str(agent)),
            model=_text(model),
            task=_text(task),
            labels={str(name): str(value) for name, value in (labels or {}).items()},
            key=_text(key),
            subject=_text(subject),
            reason=_text(reason),
            title=_text(title),
        )
        if terms and any(each.category for each in terms.check):
            for warning in misspelt_categories(terms):
                warnings.warn(warning, stacklevel=2)
        return Run(starting.start(log_of(self), place, event, by, strict), on_error)

    @asynccontextmanager
    async def run_async(self, contract: ContractSource = None, **options: Any) -> AsyncIterator[Run]:
        """`run` for `async with`. Its writes happen off the event loop."""
        import asyncio

        run = await asyncio.to_thread(self.run, contract, **options)
        try:
            yield run
        except BaseException as error:
            await asyncio.shield(asyncio.to_thread(run.__exit__, type(error), error, None))
            raise
        await asyncio.to_thread(run.__exit__, None, None, None)

    def resume(self, run: str | None = None, *, on_error: OnError = "fail") -> Run:
        """A run by its key or a prefix of its id; by default, the one that was started or checked last here."""
        one_of("value of on_error", on_error, OnError)
        log = log_of(self)
        if run is not None:
            return Run(Journal(log, lookup.find_run(log, run)), on_error)
        is_named = log.database.path != self._workspace.ledger_path
        latest = lookup.default_run(log, self._workspace.id, reading=True, anywhere=is_named)
        return Run(Journal(log, latest), on_error)

    def artifact(self, name: str, digest: str | None = None, *, content: Any = None) -> list[str]:
        """States what a shared artifact is now. Returns the runs whose verdicts and approvals that ends."""
        fields = {"kind": "artifact.changed", "name": name, "digest": digest, "content": content}
        line = build_line(fields, "The artifact")
        assert isinstance(line, Artifact)
        return list(reported.report(self._log, None, WORKER, line))

    def holding(self, call: str) -> Run:
        """The run in which this call was held."""
        key = f"gate:{call}".encode(errors="replace").decode()
        if run := log_of(self).by_kind("call.gated", key=key).first("run"):
            return Run(Journal(self._log, run))
        raise BadInput(f"There is no held call {call}. `runcard runs --waiting` lists them.")

    def approved(self, *, on_error: OnError = "fail") -> list[Run]:
        """The open runs with a call that has been approved and not yet made, the oldest first. Resume each one."""
        one_of("value of on_error", on_error, OnError)
        log = log_of(self)
        claimed = set(log.by_kind("call.claimed").rows("run", "$.call"))
        unclaimed = [each for each in log.by_kind("call.approved").rows("run", "$.call") if each not in claimed]
        runs = []
        for run in dict.fromkeys(run for run, _ in unclaimed):
            journal = Journal(log, run)
            if has_live_approval(journal.snapshot(), log.clock()):
                runs.append(Run(journal, on_error))
        return runs

    def check(self, *only: str, command: Command | None = None, by: str | None = None, **options: Any) -> Checked:
        """`Run.check` in the workspace's current run, which is started if there is none."""
        return Run(run_for_checks(self._log, self._workspace, by)).check(*only, command=command, by=by, **options)

    def stop_all(self, *, reason: str | None = None, by: str | None = None) -> list[str]:
        """The kill switch for every open run. Returns the ids of those that it stopped."""
        return [
            run for run in lookup.open_runs(log_of(self)) if Run(Journal(self._log, run)).stop(reason=reason, by=by)
        ]

    def passed(self, commit: str | None = None, *, rehash: bool = False) -> Answer:
        """Whether a full PASS holds on the files as they are now, and in `commit` if that is given."""
        return present_standing.passed(log_of(self), self._workspace, commit, rehash=rehash)

    def passed_for(self, revision: str) -> Answer:
        """Whether exactly that commit's files got a full PASS, in any worktree, whatever is checked out now."""
        return commit_standing.passed_for(self._log, self._workspace, revision)

    def scan(self, *, rehash: bool = False) -> list[str]:
        """Records what has changed since the last scan, and returns those paths."""
        return [change.path for change in scan(self._log, self._workspace, rehash=rehash).changes]

    def import_runs(self, path: AnyPath, labels: Mapping[str, str] | None = None) -> list[Imported]:
        """Appends what is new in a transcript, a folder of them, a bundle or another ledger.

        In a folder, files that hold no transcript are passed over. One that cannot be read is an error.
        """
        from .custody.copying import copy_runs, ledger_or_bundle
        from .importers.formats import EmptyTranscript, UnknownFormat, find_sources, read_transcripts
        from .transcripts.files.looks import one_pass

        if ledger_or_bundle(Path(path)) in ("ledger", "bundle"):
            return copy_runs(self._log, Path(path))
        project, imported = read_project(self._workspace.project_file) or Contract(), []
        passed_over = (EmptyTranscript, UnknownFormat) if os.path.isdir(path) else ()
        with one_pass():
            for source in find_sources(Path(path)):
                with suppress(*passed_over):
                    for transcript in read_transcripts(source):
                        imported.append(ingest(self._log, labelled(transcript, labels or {})))
                        note_audit_terms(self._log, imported[-1].run, project)
        return imported

    def erase(
        self,
        *,
        text: str | None = None,
        run: str | None = None,
        subject: str | None = None,
        older_than: str | None = None,
        dry_run: bool = False,
        by: str | None = None,
        reason: str | None = None,
    ) -> Erased:
        """Erases for good whatever holds a `text`, a run's or a subject's text, or what is older than, say, "90d"."""
        from .custody.erasure import ToErase, erase

        until_us = None if older_than is None else to_us(older_than, self._log.clock())
        what = ToErase(text=_text(text), run=_text(run), subject=_text(subject), until_us=until_us)
        return erase(log_of(self), self._workspace, what, by, reason, dry_run=dry_run)

    def verify(self) -> Verification:
        return verify(self._log)


def _existing(folder: AnyPath) -> Workspace:
    if os.fspath(folder) != _HERE and not os.path.isdir(folder):
        raise BadInput(f"The workspace {os.fspath(folder)} is not a folder. Create it, or pass workspace=None.")
    return locate(folder)


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def log_of(ledger: Ledger) -> Log:
    """For runcard's own projections and commands. It has all that other hosts have appended."""
    ledger._log.database.catch_up()
    return ledger._log


def workspace_of(ledger: Ledger) -> Workspace:
    return ledger._workspace
