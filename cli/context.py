"""What every command is given: the ledger, opened when it is first needed."""

from __future__ import annotations

import os
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from runcard.ledger.base.errors import BadInput, StorageError
from runcard.ledger.base.ids import private_workspace

from .output import projecting, tell

if TYPE_CHECKING:
    from runcard.ledger.api import Ledger
    from runcard.ledger.core.contract.model import Contract, OwnFinding
    from runcard.ledger.run import Run
    from runcard.ledger.runs.journal import Journal
    from runcard.ledger.store.log import Log
    from runcard.ledger.workspace.locate import Workspace
    from runcard.ledger.workspace.worktrees import Member


class Context:
    def __init__(self, ledger_path: str | None) -> None:
        self.ledger_path = ledger_path
        self._opened = ExitStack()

    @cached_property
    def workspace(self) -> Workspace:
        from runcard.ledger.workspace.locate import locate

        return locate()

    def path_within(self, given: str) -> str:
        """A path as it was typed, as the ledger spells it. Its last part may be a link, which is not followed."""
        from runcard.ledger.base import system
        from runcard.ledger.workspace.locate import path_text

        folder, name = os.path.split(os.path.abspath(given))
        real = os.path.join(os.path.realpath(folder), name)
        return path_text(os.fsencode(system.relative(real, self.workspace.root)))

    @cached_property
    def log(self) -> Log:
        from runcard.ledger.workspace.opening import open_log

        log = open_log(self.workspace, self.ledger_path)
        log.database.catch_up()
        return log

    @property
    def existing_log(self) -> Log:
        """For commands that only read. A ledger that was named and is missing is a mistake, not an empty ledger."""
        if self.ledger_path and not os.path.exists(self.log.database.path):
            raise BadInput(f"There is no ledger at {self.ledger_path}. Check the path.")
        return self.log

    @cached_property
    def project(self) -> Contract:
        from runcard.ledger.core.contract.model import Contract
        from runcard.ledger.core.contract.project import read_project

        return read_project(self.workspace.project_file) or Contract()

    def own_findings(self) -> tuple[OwnFinding, ...]:
        from runcard.ledger.core.contract.project import read_own_findings

        return read_own_findings(self.workspace.project_file)

    def runs_where(self, condition: str) -> list[str]:
        from runcard.projections.tables.query import runs_where

        runs = runs_where(self.existing_log, condition, tell, projecting, rules=self.own_findings)
        if not runs:
            raise BadInput("No run meets that condition, so nothing was recorded. Try it with `runcard query`.")
        return runs

    @cached_property
    def ledger(self) -> Ledger:
        from runcard.ledger.api import Ledger

        return Ledger(self.log, self.workspace)

    def run_id(self, name: str | None, *, reading: bool = False, at: str | None = None) -> str:
        """The full id of the named run, or of the current one."""
        from runcard.ledger.runs import history, lookup
        from runcard.projections.moment import seq_at

        log = self.existing_log
        if name is not None:
            return lookup.find_run(log, name)
        until = seq_at(log, at)
        is_other_ledger = log.database.path != self.workspace.ledger_path
        run = lookup.default_run(log, self.workspace.id, reading=reading, until=until, anywhere=is_other_ledger)
        opening = history.opening_of(log, run)
        own_workspaces = (self.workspace.id, private_workspace(run))
        if opening and opening.kind == "run.started" and opening.workspace not in own_workspaces:
            tell("No run was made here. This one is from another workspace, and says nothing of these files.")
        return run

    @cached_property
    def repository(self) -> list[Member]:
        """Each worktree of the repository with its ledger, this one first."""
        from runcard.ledger.workspace.worktrees import members

        return self._opened.enter_context(members(self.existing_log, self.workspace))

    def log_with(self, name: str | None) -> Log:
        """The ledger that has the run. It may be another worktree's, so it is only for reading."""
        from runcard.ledger.runs.lookup import has_run

        if not name or has_run(self.existing_log, name):
            return self.existing_log
        for member in self.repository:
            if has_run(member.log, name):
                return member.log
        return self.log

    def journal(self, name: str | None, at: str | None = None) -> Journal:
        """The named or current run, from any worktree, only for reading."""
        from runcard.ledger.runs.journal import Journal
        from runcard.ledger.runs.lookup import find_run

        log = self.log_with(name)
        if name is None:
            return Journal(log, self.run_id(None, reading=True, at=at))
        return Journal(log, find_run(log, name))

    def read(self, name: str | None, at: str | None = None) -> Run:
        from runcard.ledger.run import Run

        return Run(self.journal(name, at))

    def run(self, name: str | None, *, reading: bool = False) -> Run:
        """The named or current run of this worktree's ledger, which may be written to."""
        from runcard.ledger.run import Run
        from runcard.ledger.runs.journal import Journal

        return Run(Journal(self.log, self.run_id(name, reading=reading)))

    def run_for_facts(self, name: str | None, *, even_if_done: bool = False) -> Journal:
        """The run in which to record calls and messages. One is started if need be."""
        from runcard.ledger.runs.default_run import run_for_facts
        from runcard.ledger.runs.journal import Journal

        if name is not None:
            return Journal(self.log, self.run_id(name))
        return run_for_facts(self.log, self.workspace, even_if_done=even_if_done)

    @property
    def _has_opened_log(self) -> bool:
        return "log" in vars(self)  # Where `cached_property` keeps it.

    def damage(self) -> str | None:
        """What is wrong with the ledger, if this command opened one."""
        from runcard.ledger.store.verify import require_sound

        if not self._has_opened_log:
            return None
        try:
            require_sound(self.log)
        except StorageError as error:
            return str(error)
        return None

    def close(self) -> None:
        self._opened.close()
        if self._has_opened_log:
            self.log.database.close()
