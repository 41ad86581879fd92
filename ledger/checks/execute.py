"""Executes a run's checks between scans, and gives the verdict that follows."""

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from hashlib import sha256
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..base.errors import BadInput
from ..base.phrases import listed
from ..base.process import Command, Execution, Sink, as_kept
from ..core.contract.model import Check
from ..core.events import Actor, ArtifactChanged, CheckAdded, CheckFinished, CheckStarted, Event
from ..core.paths import matches, outputs_of
from ..core.rules.checking import decide_acceptance, decide_addition, plan
from ..core.rules.evidence import failing, is_overdue, is_recheck
from ..core.rules.passed import label
from ..core.rules.roles import require_not_worker, require_open, without_ownership
from ..core.rules.state import CheckState, RunState
from ..runs.contracts import stand_ins
from ..runs.journal import Decide, Journal, why_unseen
from ..runs.past import earlier_pass, git_name, has_failed_since, take_on_holds
from ..runs.standing import failure_elsewhere
from ..store.verify import first_fault
from ..workspace import git
from ..workspace.scan import Cause, Scan
from ..workspace.watching import Watch
from . import adhoc, leftovers
from .against.base import Base, named_base
from .coverage import doubts_about_patterns, require_covered_files
from .outcome import Checked, CheckResult, conclude, result_of
from .result import Reading, read_result
from .running import Ran, run_check

_MOST_FAILURES = 50
_MOST_TESTS = 20_000


class Checker(Struct):
    journal: Journal
    actor: Actor
    baseline: bool = False
    reuse: bool = False
    output: Sink | None = None
    on_start: Callable[[str], object] | None = None
    warn: Callable[[str], object] | None = None
    against: str | None = None
    accept: str | None = None  # A person's reason for accepting what the change did to the tests.
    commands: dict[str, Command] = {}  # As they were typed, where the log may hold a redacted copy.

    def run(
        self, only: Collection[str], command: Command | None = None, options: Mapping[str, Any] | None = None
    ) -> Checked:
        journal, options = self.journal, {k: v for k, v in (options or {}).items() if v not in (None, (), [])}
        scan = journal.refresh()
        base = self._base()
        only = [adhoc.named(journal.state(), name) for name in only]
        if command is not None:
            only.append(self._add(adhoc.normal_form(command), options, scan))
        elif options:
            raise BadInput(f"Only a command takes {listed(options)}. For a contract's check, set that in the contract.")
        with journal.refusals("check", self.actor):
            entries = plan(journal.state(), only, baseline=self.baseline)
        if scan and self.warn:
            for doubt in doubts_about_patterns(journal.state(), entries, self.journal.root, scan):
                self.warn(doubt)
        results, interrupted, scan = self._each_once([entry.check.id for entry in entries], scan)
        is_settled = all(each.result in ("pass", "fail") for each in results) and not self.baseline
        for index, result in enumerate(results if is_settled else ()):  # A later check's outputs may have staled it.
            if (again := journal.state().checks.get(result.id)) and again.stale and not interrupted:
                results[index], interrupted, scan = self._execute(again, scan, confirming=True)
        if self.baseline or interrupted or journal.blind_spots(scan):
            return Checked(run=journal.run, results=tuple(results), interrupted=interrupted)
        if not self._is_earned(base, scan):
            return Checked(run=journal.run, results=tuple(results))
        return conclude(journal, self.actor, results)

    def _base(self) -> Base | None:
        """Whatever is wrong with the request is said before any check runs."""
        journal = self.journal
        if self.accept is not None:
            with journal.refusals("accept", self.actor):
                require_not_worker(self.actor, "accept a change to the tests")
        if self.against is None:
            return None
        if journal.workspace is None:
            raise BadInput("This run has no files, so there is nothing to compare with a base. Leave out --against.")
        return named_base(journal.log, journal.workspace, self.against)

    def _is_earned(self, base: Base | None, scan: Scan | None) -> bool:
        """False if a comparison with the base was asked for, and could not tell."""
        journal, reason, is_unknown = self.journal, self.accept, False
        if base and scan:
            from .against.compare import compare

            compared = compare(journal, scan, base, self.commands, self.on_start)
            journal.scan()
            name, tree = git_name(journal) if compared.result == "held" else (None, None)
            journal.record([replace(compared, git_tree=name if tree == scan.tree else None)], self._starter)
            is_unknown = compared.result == "unknown" or compared.tree != journal.state().candidate
        if reason is not None:
            take_on_holds(journal)
            journal.commit("accept", self.actor, lambda state, _: decide_acceptance(state, self.actor, reason))
        state = journal.state()
        return not is_unknown or state.candidate in state.acceptances or bool(failing(state))

    def _each_once(self, names: list[str], scan: Scan | None) -> tuple[list[CheckResult], bool, Scan | None]:
        """Their results, whether Ctrl-C ended them, and the last scan."""
        results, interrupted = [], False
        for name in names:
            state = self.journal.state()
            if (entry := state.checks.get(name)) is None or (state.closed and not is_recheck(state, entry)):
                break  # Another process got there first.
            if self.reuse and (self._can_reuse(entry, scan) or self._takes_earlier_pass(entry, scan)):
                result = result_of(self.journal.state().checks[name], reused=True)
            else:
                result, interrupted, scan = self._execute(entry, scan)
            results.append(result)
            if interrupted or (entry.check.preflight and result.result != "pass" and not self.baseline):
                break
        return results, interrupted, scan

    @property
    def _starter(self) -> Actor:
        """Running a command is not an act of ownership, so it needs no signature. The verdict may."""
        return without_ownership(self.actor)

    def _can_reuse(self, entry: CheckState, scan: Scan | None) -> bool:
        """Only where a change would have been seen, and the result is as it was recorded."""
        journal = self.journal
        if entry.outcome is None or entry.current not in ("pass", "fail") or is_overdue(entry, journal.log.clock()):
            return False
        if scan and scan.snapshot.behind_links(entry.check.covers, self.journal.root):
            return False
        is_watched = not journal.blind_spots(scan) if scan else bool(journal.state().named)
        is_latest = not (failure_elsewhere(journal, entry) or has_failed_since(journal, entry))
        return is_watched and is_latest and first_fault(journal.log, [entry.outcome.seq]) is None

    def _takes_earlier_pass(self, entry: CheckState, scan: Scan | None) -> bool:
        """Records one on these very bytes as this check's result. A pre-flight check is about more than bytes."""
        journal, check, workspace = self.journal, entry.check, self.journal.workspace
        command = self.commands.get(check.id) or journal.real_text(entry.command)
        if not (scan and workspace and command) or check.preflight or self.baseline or journal.blind_spots(scan):
            return False
        identity, tree = identity_of(journal.real_check(check), command), scan.tree
        said = None if scan.uncovered else earlier_pass(journal.log, workspace, identity, tree)
        if said is None or entry.valid_us or not isinstance(earlier := said.event, CheckFinished):
            return False
        beginning = self._beginning(check.id)
        with journal.log.database:
            if journal.state().candidate != tree or journal.state().checks.get(check.id) is not entry:
                return False
            (started,) = journal.commit("check", self._starter, beginning)
            own = replace(earlier, check=check.id, started=started, baseline=False, duration_ms=None, output=None)
            journal.record([replace(own, reused=f"{said.run}@{said.seq}")], self._starter)
        return True

    def _beginning(self, name: str, confirming: bool = False) -> Decide:
        commit, branch = git.head_of(self.journal.root) if self.journal.workspace else (None, None)
        event = CheckStarted(check=name, baseline=self.baseline, confirming=confirming, commit=commit, branch=branch)

        def decide(state: RunState, _now_us: int) -> list[Event]:
            if not is_recheck(state, state.checks.get(name)):
                require_open(state)
            return [event]

        return decide

    def _add(self, command: str | tuple[str, ...], options: Mapping[str, Any], scan: Scan | None) -> str:
        check = adhoc.check_for(self.journal.state(), command, options)
        if scan and "covers" in options:
            check = adhoc.with_local_patterns(check, scan.snapshot.artifacts())
        require_covered_files(check, scan)
        self.commands[check.id] = command
        added, actor = CheckAdded(check=stand_ins(self.journal.log).check(check), command=command), self._starter
        self.journal.commit("check", actor, lambda state, _: decide_addition(state, actor, added, self.baseline))
        return check.id

    def _execute(
        self, entry: CheckState, before: Scan | None, *, confirming: bool = False
    ) -> tuple[CheckResult, bool, Scan | None]:
        journal, check, root = self.journal, entry.check, self.journal.root
        cwd = os.path.normpath(os.path.join(root, check.cwd))
        require_covered_files(check, before)
        if self.on_start:
            self.on_start(label(entry))
        (started,) = journal.commit("check", self._starter, self._beginning(check.id, confirming))
        journal.log.database.replicate()  # The check may delete the ledger.
        if before:
            leftovers.remove_old_bytecode(root, before.snapshot.listing.files)
        old_reports = leftovers.report_marks(check.junit, cwd)
        command = self.commands.get(check.id) or journal.real_text(entry.command)  # A stand-in is never run.
        real = journal.real_check(check)
        is_whole = command is not None and (real.expect is None) == (check.expect is None)
        with Watch(root, before.snapshot) if before else nullcontext() as watch:
            ran = Ran(Execution(ending="not_started"))
            if command and is_whole:
                ran = run_check(real, command, cwd, self.output, poll=watch.poll if watch else None)
            junit = leftovers.fresh_report(check.junit, cwd, old_reports)
            after = journal.scan(Cause(run=journal.run, check=check.id))
            touched = watch.disturbed(after.snapshot) if watch and after else []

        def reading(disturbed: list[str]) -> Reading:
            if not is_whole:
                remedy = "give it again after `check --`" if entry.ad_hoc else "put it back in the contract's file"
                return Reading("unknown", f"its command held a secret or was erased, so it was not stored; {remedy}")
            if blind := journal.blind_spots(before) or journal.blind_spots(after):
                return Reading("unknown", " ".join(why_unseen(blind)))
            return read_result(real, ran, junit, disturbed)

        known = self._disturbed(check, started, before, touched)
        read = reading(known)  # Reading megabytes of output is too slow to do under the write lock.
        with journal.log.database:
            if (disturbed := self._disturbed(check, started, before, touched)) != known:
                read = reading(disturbed)
            now = journal.state().checks.get(check.id)
            if now is None or now.check != check:
                read = Reading("unknown", "the check was redefined while it ran; run it again")
            finished = _finished(check, started, ran.execution, read)
            identity, tree = identity_of(real, command) if command and is_whole else None, journal.state().candidate
            finished = replace(finished, baseline=self.baseline, tree=tree, identity=identity)
            (seq,) = journal.record([finished], self._starter)
        result = CheckResult(id=check.id, label=label(entry), result=read.result, actual=read.actual, seq=seq)
        return result, ran.execution.ending == "interrupted", after

    def _disturbed(self, check: Check, started: int, before: Scan | None, touched: list[str]) -> list[str]:
        """A file that came and went is the check's own scratch file, whether or not some scan happened to see it."""
        state = self.journal.state()
        since = min(started, before.seq) if before else started
        ends: dict[str, tuple[str | None, str | None]] = {}
        for record in self.journal.log.of_kind("artifact.changed", state.workspace or "", after=since):
            if isinstance(record.event, ArtifactChanged) and (record.event.tree or record.seq > started):
                for change in record.event.changes:
                    ends[change.path] = ends.get(change.path, (change.before,))[0], change.after
        paths = {*touched, *(path for path, states in ends.items() if states != (None, None))}
        return sorted(p for p in paths if not matches(outputs_of(check), p) and not matches(state.contract.ignore, p))


def identity_of(check: Check, command: Command) -> str:
    required = (adhoc.normal_form(command), check.cwd, check.expect, check.junit, check.min_tests)
    return sha256(ascii(required).encode()).hexdigest()[:32]


def _finished(check: Check, started: int, execution: Execution, reading: Reading) -> CheckFinished:
    report = reading.report
    return CheckFinished(
        check=check.id,
        started=started,
        result=reading.result,
        exit_code=execution.exit_code,
        duration_ms=execution.duration_ms,
        tally=reading.tally,
        actual=reading.actual,
        failures=(report.failures[:_MOST_FAILURES] or None) if report else None,
        output=as_kept(execution.output),
        tests=reading.tests if 0 < len(reading.tests) <= _MOST_TESTS else None,
    )
