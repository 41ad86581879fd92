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

    @cached_property
    def log(self) -> Log:
        from runcard.ledger.workspace.opening import open_log

        return open_log(self.workspace, self.ledger_path)

    @property
    def existing_log(self) -> Log:
        """For a reader. A ledger that was named and is not there is a mistake, not an empty ledger."""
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

        if runs := runs_where(self.existing_log, condition, tell, projecting, rules=self.own_findings):
            return runs
        raise BadInput("No run meets that condition, so nothing was recorded. Try it with `runcard query`.")

    @cached_property
    def ledger(self) -> Ledger:
        from runcard.ledger.api import Ledger

        return Ledger(self.log, self.workspace)

    def run_id(self, name: str | None, *, reading: bool = False, at: str | None = None) -> str:
        from runcard.ledger.runs import history, lookup
        from runcard.projections.moment import seq_at

        log = self.existing_log
        if name is not None:
            return lookup.find_run(log, name)
        until, is_named = seq_at(log, at or None), log.database.path != self.workspace.ledger_path
        run = lookup.default_run(log, self.workspace.id, reading=reading, until=until, anywhere=is_named)
        opening, ours = history.opening_of(log, run), (self.workspace.id, private_workspace(run))
        if opening and opening.kind == "run.started" and opening.workspace not in ours:
            tell("No run was made here. This one is from another workspace, and says nothing of these files.")
        return run

    @cached_property
    def repository(self) -> list[Member]:
        from runcard.ledger.workspace.worktrees import members

        return self._opened.enter_context(members(self.existing_log, self.workspace))

    def log_with(self, name: str | None) -> Log:
        """For a reader: the ledger that has a run, which may be another worktree's."""
        from runcard.ledger.runs.lookup import has_run

        if not name or has_run(self.existing_log, name):
            return self.existing_log
        return next((member.log for member in self.repository if has_run(member.log, name)), self.log)

    def journal(self, name: str | None, at: str | None = None) -> Journal:
        """For a reader."""
        from runcard.ledger.runs.journal import Journal
        from runcard.ledger.runs.lookup import find_run

        log = self.log_with(name)
        return Journal(log, find_run(log, name) if name is not None else self.run_id(None, reading=True, at=at))

    def read(self, name: str | None, at: str | None = None) -> Run:
        from runcard.ledger.run import Run

        return Run(self.journal(name, at))

    def run(self, name: str | None, *, reading: bool = False) -> Run:
        from runcard.ledger.run import Run
        from runcard.ledger.runs.journal import Journal

        return Run(Journal(self.log, self.run_id(name, reading=reading)))

    def run_for_facts(self, name: str | None, *, even_if_done: bool = False) -> Journal:
        from runcard.ledger.runs.default_run import run_for_facts
        from runcard.ledger.runs.journal import Journal

        if name is not None:
            return Journal(self.log, self.run_id(name))
        return run_for_facts(self.log, self.workspace, even_if_done=even_if_done)

    def damage(self) -> str | None:
        """What is wrong with the ledger, if this command opened one."""
        from runcard.ledger.store.verify import require_sound

        try:
            if "log" in vars(self):
                require_sound(self.log)
        except StorageError as error:
            return str(error)
        return None

    def close(self) -> None:
        self._opened.close()
        if "log" in vars(self):
            self.log.database.close()
