"""One `check`: it executes or reuses each of a run's checks, compares with the base, and gives the verdict."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..base.errors import BadInput
from ..base.phrases import listed
from ..base.process import Command, Sink
from ..core.events import Actor, CheckAdded
from ..core.rules.checking import decide_acceptance, decide_addition, plan, require_may_accept
from ..core.rules.evidence import is_recheck
from ..core.rules.roles import without_ownership
from ..core.rules.state import CheckState
from ..runs.contracts import stand_ins
from ..runs.journal import Journal
from ..workspace.scan import Scan
from . import adhoc, reusing
from .against.base import Base, named_base
from .against.mutation import Mutation
from .execution import Executor
from .outcome import Checked, CheckResult, conclude, result_of
from .patterns import doubts_about_patterns, require_covered_files
from .using import launch_of
from .verdicts import compare_if_due, knowing_the_holds


class Checker(Struct, kw_only=True):
    journal: Journal
    actor: Actor
    baseline: bool = False
    reuse: bool = False
    output: Sink | None = None
    on_start: Callable[[str], object] | None = None
    warn: Callable[[str], object] | None = None
    against: str | bool | None = None  # A base. False for none, and otherwise the usual one.
    mutation: Mutation | None = None
    accept: str | None = None  # A person's reason for accepting what the change did to the tests.

    commands: dict[str, Command] = {}  # As they were typed, where the log may hold a redacted copy.
    scan: Scan | None = None  # The latest.
    is_interrupted: bool = False

    def run(
        self, only: Collection[str], command: Command | None = None, options: Mapping[str, Any] | None = None
    ) -> Checked:
        journal = self.journal
        self.scan = journal.scan_for_deciding()
        requested_base = self._requested_base()
        names = self._plan(only, command, options or {})
        if requested_base is None:
            self._accept()  # What an earlier check showed, and nothing that this one finds.
        results = self._confirmed(self._each_once(names))
        if self.baseline or self.is_interrupted or journal.blind_spots(self.scan):
            return Checked(run=journal.run, results=tuple(results), interrupted=self.is_interrupted)
        compared = None
        if self.against is not False:
            compared = compare_if_due(
                journal, self.scan, requested_base, typed=self.commands, on_start=self.on_start, mutation=self.mutation
            )
        if requested_base is not None:
            self._accept()  # With `--against`, what this very comparison found.
        return conclude(journal, self.actor, results, compared)

    def _requested_base(self) -> Base | None:
        """Whatever is wrong with the request is said before any check runs."""
        journal = self.journal
        if self.accept is not None:
            with journal.refusals("accept", self.actor):
                require_may_accept(journal.state(), self.actor, self.accept)
        if not isinstance(self.against, str):
            return None
        if journal.workspace is None:
            raise BadInput("This run has no files, so there is nothing to compare with a base. Leave out --against.")
        return named_base(journal.log, journal.workspace, self.against)

    def _plan(self, only: Collection[str], command: Command | None, options: Mapping[str, Any]) -> list[str]:
        journal = self.journal
        given = {name: value for name, value in options.items() if value not in (None, (), [])}
        names = [adhoc.named(journal.state(), name) for name in only]
        if command is not None:
            names.append(self._add(adhoc.normal_form(command), given))
        elif given:
            raise BadInput(f"Only a command takes {listed(given)}. For a contract's check, set that in the contract.")
        with journal.refusals("check", self.actor):
            entries = plan(journal.state(), names, baseline=self.baseline)
        if self.scan and self.warn:
            for doubt in doubts_about_patterns(journal.state(), entries, journal.root, self.scan):
                self.warn(doubt)
        return [entry.check.id for entry in entries]

    def _add(self, command: str | tuple[str, ...], options: Mapping[str, Any]) -> str:
        check = adhoc.check_for(self.journal.state(), self.journal.log.key, command, options)
        if self.scan and "covers" in options:
            check = adhoc.with_local_patterns(check, self.scan.snapshot.artifacts())
        require_covered_files(check, self.scan)
        self.commands[check.id] = command
        added, actor = CheckAdded(check=stand_ins(self.journal.log).check(check), command=command), self._starter
        self.journal.commit("check", actor, lambda state, _: decide_addition(state, actor, added, self.baseline))
        return check.id

    def _accept(self) -> None:
        journal, actor, reason = self.journal, self.actor, self.accept
        if reason is not None:
            decide = knowing_the_holds(
                journal, journal.scan(), lambda state, _: decide_acceptance(state, actor, reason)
            )
            journal.commit("accept", actor, decide)

    def _each_once(self, names: list[str]) -> list[CheckResult]:
        results = []
        for name in names:
            state = self.journal.state()
            entry = state.checks.get(name)
            if entry is None or (state.closed and not is_recheck(state, entry)):
                break  # Another process got there first.
            if self._try_to_reuse(entry):
                result = result_of(self.journal.state().checks[name], reused=True)
            else:
                result = self._execute(entry)
            results.append(result)
            is_failed_preflight = entry.check.preflight and result.result != "pass" and not self.baseline
            if self.is_interrupted or is_failed_preflight:
                break
        return results

    def _confirmed(self, results: list[CheckResult]) -> list[CheckResult]:
        """A check runs once more if a later one has written to its files or its inputs."""
        if self.baseline or not all(result.result in ("pass", "fail") for result in results):
            return results
        confirmed = []
        for result in results:
            entry = self.journal.state().checks.get(result.id)
            if entry and entry.stale and not self.is_interrupted:
                confirmed.append(self._execute(entry, confirming=True))
            else:
                confirmed.append(result)
        return confirmed

    @property
    def _starter(self) -> Actor:
        """Running a command is not an act of ownership, so it needs no signature. The verdict may."""
        return without_ownership(self.actor)

    @property
    def _executor(self) -> Executor:
        return Executor(
            journal=self.journal,
            actor=self._starter,
            baseline=self.baseline,
            output=self.output,
            on_start=self.on_start,
        )

    def _command_of(self, entry: CheckState) -> Command | None:
        return self.commands.get(entry.check.id) or self.journal.real_text(entry.command)

    def _execute(self, entry: CheckState, *, confirming: bool = False) -> CheckResult:
        require_covered_files(entry.check, self.scan)
        done = self._executor.execute(entry, self._command_of(entry), self.scan, confirming=confirming)
        self.scan, self.is_interrupted = done.scan, done.was_interrupted
        if len(self.journal.state().checks) > 1 and (changed := self.journal.changed_inputs(self.scan)):
            self.journal.record_for_the_workspace(changed)
        return done.result

    def _try_to_reuse(self, entry: CheckState) -> bool:
        journal, scan, command = self.journal, self.scan, self._command_of(entry)
        is_only_accepting = self.accept is not None and not isinstance(self.against, str)
        if is_only_accepting and reusing.own_result_holds(journal, scan, entry, None):
            return True  # A person's shell may well differ from the one that ran the check.
        if not (self.reuse or is_only_accepting):
            return False
        launch = launch_of(journal, scan, entry.check, command) if scan and command else None
        if reusing.own_result_holds(journal, scan, entry, launch):
            return True
        # A pre-flight check, and one that is good only for a time, are about more than the files.
        if not (scan and command and launch) or entry.check.preflight or entry.valid_us:
            return False
        if self.baseline or journal.blind_spots(scan) or scan.uncovered:
            return False
        identity = reusing.identity_of(journal.log.key, journal.real_check(entry.check), command)
        found = reusing.earlier_pass(journal, scan, identity, launch)
        if found is None:
            return False
        source, earlier = found
        beginning = self._executor.beginning(entry.check.id)
        with journal.log.database:
            if journal.state().candidate != scan.tree or journal.state().checks.get(entry.check.id) is not entry:
                return False
            (started,) = journal.commit("check", self._starter, beginning)
            own = replace(earlier, check=entry.check.id, started=started, baseline=False, duration_ms=None, output=None)
            journal.record([replace(own, reused=source)], self._starter)
        return True
