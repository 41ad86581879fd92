"""Executes one check between two scans, and records its result with all that it used."""

import os
from collections.abc import Callable
from contextlib import ExitStack

from msgspec import Struct
from msgspec.structs import replace

from ..base.capture import as_kept
from ..base.process import Command, Execution, Sink, users_environment
from ..core.contract.model import Check
from ..core.events import Actor, ArtifactChanged, CheckFinished, CheckStarted, Event
from ..core.paths import matches, outputs_of
from ..core.rules.evidence import is_recheck, label
from ..core.rules.roles import require_open
from ..core.rules.state import CheckState, RunState
from ..inputs.observing import Used
from ..inputs.steering import narrowing_variable
from ..runs.journal import Decide, Journal, why_unseen
from ..testoutput.report import RunnerReport
from ..workspace import git
from ..workspace.scan import Cause, Scan
from ..workspace.watching import Watch
from . import leftovers
from .outcome import CheckResult
from .result import Conclusion, read_result
from .reusing import identity_of
from .running import CommandRun, run_check
from .using import launch_of, observer_for

_MOST_FAILURES = 50
_MOST_TESTS = 20_000
# A task runner's cache may not know of every file that a task reads, and a replayed log is no run.
_NO_REPLAYS = {"TURBO_FORCE": "true", "NX_SKIP_NX_CACHE": "true"}


class Executed(Struct, frozen=True):
    result: CheckResult
    was_interrupted: bool
    scan: Scan | None  # Of the files afterwards.


class _Observed(Struct, kw_only=True):
    """All that was seen of one execution."""

    ran: CommandRun
    junit: RunnerReport | str | None = None
    after: Scan | None = None
    touched: list[str] = []  # Artifacts that were written meanwhile, even if they were put back.
    used: Used = Used()
    steering: str | None = None


class Executor(Struct, frozen=True, kw_only=True):
    journal: Journal
    actor: Actor
    baseline: bool
    output: Sink | None
    on_start: Callable[[str], object] | None

    def beginning(self, name: str, *, confirming: bool = False) -> Decide:
        commit, branch = git.head_of(self.journal.root) if self.journal.workspace else (None, None)
        event = CheckStarted(check=name, baseline=self.baseline, confirming=confirming, commit=commit, branch=branch)

        def decide(state: RunState, _now_us: int) -> list[Event]:
            if not is_recheck(state, state.checks.get(name)):
                require_open(state)
            return [event]

        return decide

    def execute(
        self, entry: CheckState, command: Command | None, before: Scan | None, *, confirming: bool = False
    ) -> Executed:
        """`command` is None if it held a secret, since a stand-in is never run."""
        journal, check = self.journal, entry.check
        if self.on_start:
            self.on_start(label(entry))
        (started,) = journal.commit("check", self.actor, self.beginning(check.id, confirming=confirming))
        journal.log.database.replicate()  # The check may delete the ledger.
        real = journal.real_check(check)
        if (real.expect is None) != (check.expect is None):
            command = None
        seen = self._run(real, command, before)

        def reading(disturbed: list[str]) -> Conclusion:
            if command is None:
                remedy = "give it again after `check --`" if entry.ad_hoc else "put it back in the contract's file"
                return Conclusion("unknown", f"its command held a secret or was erased, so it was not stored; {remedy}")
            if blind := journal.blind_spots(before) or journal.blind_spots(seen.after):
                return Conclusion("unknown", " ".join(why_unseen(blind)))
            read = read_result(real, seen.ran, seen.junit, [*disturbed, *seen.used.disturbed])
            if seen.used.other_code and read.result in ("pass", "fail"):
                return Conclusion("unknown", seen.used.other_code, read.report)
            return read

        known = self._disturbed(check, started, before, seen.touched)
        read = reading(known)  # Reading megabytes of output is too slow to do under the write lock.
        with journal.log.database:
            if (disturbed := self._disturbed(check, started, before, seen.touched)) != known:
                read = reading(disturbed)
            now = journal.state().checks.get(check.id)
            if now is None or now.check != check:
                read = Conclusion("unknown", "the check was redefined while it ran; run it again")
            if seen.after:
                journal.inputs(seen.after).record(filter(None, (*seen.used.groups, seen.used.made)))
            finished = replace(
                _finished(check, started, seen, read),
                baseline=self.baseline,
                tree=journal.state().candidate,
                identity=identity_of(self.journal.log.key, real, command) if command else None,
            )
            (seq,) = journal.record([finished], self.actor)
        result = CheckResult(id=check.id, label=label(entry), result=read.result, actual=read.actual, seq=seq)
        return Executed(result, seen.ran.execution.ending == "interrupted", seen.after)

    def _run(self, check: Check, command: Command | None, before: Scan | None) -> _Observed:
        journal = self.journal
        cwd = os.path.normpath(os.path.join(journal.root, check.cwd))
        seen = _Observed(ran=CommandRun(Execution(ending="not_started")))
        if command is None:
            return replace(seen, after=journal.scan())
        old_reports = leftovers.report_marks(check.junit, cwd)
        variables = {name: value for name, value in _NO_REPLAYS.items() if name not in os.environ}
        if before is None:
            ran = run_check(check, command, cwd, self.output, environment=variables)
            return _Observed(ran=ran, junit=leftovers.fresh_report(check.junit, cwd, old_reports))
        leftovers.remove_old_bytecode(journal.root, before.snapshot.listing.files)
        launch = launch_of(journal, before, check, command)
        with ExitStack() as stack:
            watch = stack.enter_context(Watch(journal.root, before.snapshot))
            observer = stack.enter_context(observer_for(journal, before, check, launch))
            ran = run_check(check, command, cwd, self.output, environment=variables, poll=watch.poll)
            junit = leftovers.fresh_report(check.junit, cwd, old_reports)
            after = journal.scan(Cause(run=journal.run, check=check.id))
            assert after is not None
            touched = watch.disturbed(after.snapshot)
            used = observer.used(after.snapshot, ran.probed.loaded, has_passed=bool(ran.execution))
        return _Observed(ran=ran, junit=junit, after=after, touched=touched, used=used, steering=launch.steering)

    def _disturbed(self, check: Check, started: int, before: Scan | None, touched: list[str]) -> list[str]:
        """A file that came and went is the check's own scratch file, whether or not some scan happened to see it."""
        state = self.journal.state()
        since = min(started, before.seq) if before else started
        first_states: dict[str, str | None] = {}
        last_states: dict[str, str | None] = {}
        for record in self.journal.log.of_kind("artifact.changed", state.workspace or "", after=since):
            if isinstance(record.event, ArtifactChanged) and (record.event.tree or record.seq > started):
                for change in record.event.changes:
                    first_states.setdefault(change.path, change.before)
                    last_states[change.path] = change.after
        lasting = [path for path in first_states if first_states[path] or last_states[path]]
        harmless = (outputs_of(check), state.contract.ignore)
        return sorted(path for path in {*touched, *lasting} if not any(matches(each, path) for each in harmless))


def _finished(check: Check, started: int, seen: _Observed, reading: Conclusion) -> CheckFinished:
    execution, used = seen.ran.execution, seen.used
    failures = reading.report.failures[:_MOST_FAILURES] if reading.report else ()
    tests = reading.tests if len(reading.tests) <= _MOST_TESTS else {}
    return CheckFinished(
        check=check.id,
        started=started,
        result=reading.result,
        exit_code=execution.exit_code,
        duration_ms=execution.duration_ms,
        tally=reading.tally,
        actual=reading.actual,
        failures=failures or None,
        output=as_kept(execution.output),
        tests=tests or None,
        test_ms=_milliseconds(tests, reading.seconds),
        retried=reading.retried[:_MOST_FAILURES] or None,
        inputs=tuple(group.digest for group in used.groups),
        made=used.made.digest if used.made else None,
        steering=seen.steering,
        narrowed_by=narrowing_variable(reading.tally, execution.output, users_environment()),
        ignored_sources=used.ignored_sources,
    )


def _milliseconds(tests: dict[str, str], seconds: dict[str, float]) -> tuple[int | None, ...]:
    if seconds.keys().isdisjoint(tests):
        return ()
    return tuple(round(seconds[name] * 1000) if name in seconds else None for name in sorted(tests))
