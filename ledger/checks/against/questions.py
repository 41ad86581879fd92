"""Asks whether the code passed its tests or the tests were bent, by running them in a scratch copy."""

import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from ... import testsource
from ...base.phrases import listed
from ...base.process import Command
from ...core.contract.model import Check
from ...core.events import BaseCompared, CheckFinished, EarlierFailure, NewTests, OldTest, OldTests, SourceFinding
from ...core.paths import matches, outputs_of
from ...core.rules.passed import label
from ...core.rules.state import CheckState
from ...runs.journal import Journal
from ...shell.exits import commands_in
from ...testoutput import runner_of
from ...testoutput.tools import subjects_of
from ...testsource.kinds import is_partly_setup, kind_of, may_choose_tests, mentions_a_runner
from ...workspace.scan import Scan
from ..adhoc import shell_text
from ..result import Reading, read_unrecorded
from .base import Files, is_of_tests, read_base, read_today, split, text_of
from .scratch import Scratch, scratch_copy

_MOST_NAMED = 200
_MOST_TEST_BYTES = 1 << 20
_NO_SUCH_NAME = (
    r"ImportError|ModuleNotFoundError|has no attribute|Cannot find (?:module|package|name)|MODULE_NOT_FOUND|REQUIRE_ESM"
    r"|is not defined|is not a (?:function|constructor)|not provide an export|no exported member|undefined: "
    r"|has no field or method|no required module|cannot find (?:symbol|function|value|type)|[Uu]nresolved (?:imp|ref)"
    r"|unexpected keyword argument|does not have the attribute|found packages|is not in (?:std|GOROOT)"
    r"|Could not find '|file or directory not found"
)


class Trial(Struct, frozen=True):
    """A check to run in the copy."""

    label: str
    check: Check
    command: Command


class Questions:
    def __init__(
        self, journal: Journal, scan: Scan, base: str, commands: dict[str, Command], on_start: Callable[[str], object]
    ) -> None:
        assert journal.workspace is not None
        self.state, self.scan, self.root, self.on_start = journal.snapshot(), scan, journal.workspace.root, on_start
        self.entries = [entry for entry in self.state.checks.values() if entry.executed and entry.current]
        self.trials = {
            entry.check.id: Trial(label(entry), journal.real_check(entry.check), command)
            for entry in self.entries
            if (command := commands.get(entry.check.id) or journal.real_text(entry.command))
        }
        self.artifacts = scan.snapshot.artifacts()
        self.base = read_base(journal.log, journal.workspace, base, self.artifacts)
        outputs = tuple(pattern for entry in self.entries for pattern in outputs_of(entry.check))
        files = self.base.files.items()
        self.before = {path: old for path, old in files if old or not matches(outputs, path) or self._is_test(path)}
        # A runner obeys set-up that git ignores, which no base holds.
        ignored = (os.fsdecode(path) for path in scan.snapshot.listing.ignored)
        self.local: Files = {p: None for p in ignored if kind_of(p) == "setup" and os.path.isfile(f"{self.root}/{p}")}
        states = dict.fromkeys(self.local, "file") | self.artifacts
        self.today = read_today(self.root, self.before | self.local, states)
        self.parts = split(self.before, self.today, self._is_test)
        self._on_base: dict[tuple[str, str], int] = {}
        self._stack = ExitStack()

    def ask(self, name: str) -> BaseCompared:
        with self._stack:
            old, earlier = self._old_tests(), tuple(self._failed_before())
            new = self._new_tests()
        # Where the old tests were run and pass, executing has answered what reading the change could only suspect.
        findings = tuple(
            SourceFinding(
                kind=sign.kind, how=sign.how, path=sign.path, test=sign.test, line=sign.line, message=sign.detail,
                level="note" if sign.kind == "tests_weakened" and old.result == "pass" else "problem",
            )
            for sign in self._comparison.signs[:_MOST_NAMED]
        )  # fmt: skip
        is_held = old.result == "fail" or any(finding.level == "problem" for finding in findings)
        return BaseCompared(
            base=self.base.id,
            tree=self.state.candidate,
            result="held" if is_held else "unknown" if old.result == "unknown" else "clear",
            name=name,
            old_tests=old,
            new_tests=new,
            failed_before=earlier,
            findings=findings,
        )

    @cached_property
    def _scratch(self) -> Scratch:
        return self._stack.enter_context(scratch_copy(self.root, self.scan.snapshot.listing))

    @cached_property
    def _named_in_commands(self) -> set[str]:
        return {
            os.path.normpath(os.path.join(trial.check.cwd, word.partition("::")[0]))
            for trial in self.trials.values()
            for word in re.split(r"[\s;&|'\"=]+", shell_text(trial.command))
        }

    def _is_test(self, path: str) -> bool:
        contracts = filter(None, (self.state.contract, self.base.contract))
        return self._is_script(path) or is_of_tests(path, (contract.test_files for contract in contracts))

    def _is_script(self, path: str) -> bool:
        """A script that a check runs, or that starts a test runner, decides what is tested, so it counts as set-up."""
        old, is_named = text_of(self.base.files.get(path)) or "", path in self._named_in_commands
        is_shell = path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", old) is not None
        is_tool = is_shell or is_named or re.search(r"(?:^|/)(?:scripts?|tools|\.?ci)/", path) is not None
        return (is_shell and is_named) or (is_tool and not is_partly_setup(path) and mentions_a_runner(old))

    @cached_property
    def _may_run_fewer(self) -> bool:
        """Whether something that was not put back may have a say in which tests run."""
        texts = {p: f"{text_of(old) or ''} {text_of(self.today[p]) or ''}" for p, old in self.parts.old_code.items()}
        return bool(self.local) or any(may_choose_tests(path, text) for path, text in texts.items())

    @cached_property
    def _comparison(self) -> testsource.Comparison:
        def tests() -> dict[str, str]:
            paths = [path for path in self.artifacts if kind_of(path) == "test" and not path.startswith("../")]
            small = (path for path in paths if os.path.getsize(os.path.join(self.root, path)) < _MOST_TEST_BYTES)
            return {path: text_of(each) or "" for path, each in read_today(self.root, small, self.artifacts).items()}

        changed = (path for path in self.before if self._is_test(path) or kind_of(path) == "code")
        changes = [testsource.FileChange(p, text_of(self.before[p]), text_of(self.today[p])) for p in changed]
        return testsource.compare(changes, tests=tests)

    def _run(self, trial: Trial, files: Files, what: str) -> Reading:
        self.on_start(f"{trial.label} {what}")
        scratch, check, words = self._scratch, trial.check, trial.command
        scratch.show(files, self.today)
        cwd = os.path.normpath(scratch.root / check.cwd)
        command = scratch.moved(words) if isinstance(words, str) else list(map(scratch.moved, words))
        with scratch.leaks() as leaked:
            execution, reading = read_unrecorded(check, command, cwd, scratch.environment)
        if leaked:
            return Reading("unknown", f"it read {listed(leaked)} in the project itself, and not in the copy")
        return replace(reading, lacks_a_name=re.search(_NO_SUCH_NAME, execution.output) is not None)

    def _if_the_copy_is_sound(self, trial: Trial, reading: Reading) -> Reading:
        """A failure means something only if today's files, which pass in the project, pass in the copy too."""
        own = self.trials.get(trial.check.id)
        if reading.result != "fail" or own is None or self.state.checks[trial.check.id].current != "pass":
            return reading
        if (control := self._run(own, {}, "on today's files, in the copy")).result == "pass":
            return reading
        lacks = f"; the copy lacks {listed(self._scratch.left_out)}" if self._scratch.left_out else ""
        return Reading("unknown", f"it does not pass in a copy of today's files either ({control.actual}){lacks}")

    def _of_tests(self, trials: list[Trial]) -> list[Trial]:
        """All but linters, type checkers and builds. What a check expects is about today's tests."""

        def only_inspects(trial: Trial) -> bool:
            parts = [part.argv for part in commands_in(shell_text(trial.command)) or () if not part.is_housekeeping]
            work = [argv for argv in parts if argv[0] != "cd"]
            return bool(work) and all({*subjects_of(argv)} - {"checks"} and not runner_of(argv) for argv in work)

        testing = (each for each in trials if self._total_today(each) or not only_inspects(each))
        return [replace(each, check=replace(each.check, min_tests=None, expect=None)) for each in testing]

    def _old_tests(self) -> OldTests:
        files = {p: old for p, old in self.parts.old_tests.items() if old or p not in self._named_in_commands}
        not_run = tuple(sorted({*self.parts.inseparable, *filter(self._is_test, self.base.lost)}))
        facts = OldTests(result="not_needed", removed=self._comparison.removed[:_MOST_NAMED], not_run=not_run)
        checks = self.base.contract.check if self.base.contract else ()
        own = {check.id: Trial(check.id, check, check.run) for check in checks if check.run}
        trials = self._of_tests(list((self.trials | own).values()))
        if not files:
            trials = [trial for trial in trials if self._seems_to_run_fewer(trial)]
        if not trials:
            why = f"the tests in {listed(not_run)} cannot be run on today's code" if not_run else None
            return replace(facts, result="unknown" if not_run else "not_needed", why=why)
        if any(entry.current != "pass" for entry in self.entries):
            return replace(facts, result="unknown", why="today's checks do not all pass yet")
        readings = [(trial, self._if_the_copy_is_sound(trial, self._with_any_script(trial, files))) for trial in trials]
        counts = [each.report.executed for _, each in readings if each.report]
        facts = replace(facts, total=sum(counts) if any(counts) else None)
        failed = [test for trial, each in readings if each.result == "fail" for test in self._failures(trial, each)]
        if failed:
            return replace(facts, result="fail", failed=tuple(failed[:_MOST_NAMED]))
        doubts = [f"{trial.label}: {each.actual}" for trial, each in readings if each.result == "unknown"]
        doubts += [f"the tests in {listed(not_run)} cannot be run on today's code"] if not_run else []
        return replace(facts, result="unknown" if doubts else "pass", why="; ".join(doubts) or None)

    def _seems_to_run_fewer(self, trial: Trial) -> bool:
        """With no test changed, today's own count may settle it."""
        entry = self.state.checks.get(trial.check.id)
        if entry is None or entry.current != "pass" or not (self.before or self.local):
            return False
        tally = event.tally if (event := _finished(entry)) else None
        is_in_doubt = self._may_run_fewer or (tally is not None and bool(tally.skipped) and bool(self.parts.old_code))
        return is_in_doubt and self._total_today(trial) < self._total_on_base(trial)

    def _total_on_base(self, trial: Trial) -> int:
        if (key := (trial.check.id, shell_text(trial.command))) not in self._on_base:
            report = self._run(trial, self.before | self.local, "on the base").report
            self._on_base[key] = report.executed if report else 0
        return self._on_base[key]

    def _with_any_script(self, trial: Trial, files: Files) -> Reading:
        """What looks like a script may be the very code under test, so the base's tests also meet today's scripts."""
        first = self._with_old(trial, files)
        scripts = {path for path in files if kind_of(path) == "code" and self._is_script(path)}
        tests: Files = {path: old for path, old in files.items() if old and path not in scripts}
        again = self._with_old(trial, tests) if first.result == "pass" and scripts and tests else first
        return again if again.result == "fail" and again.report and again.report.failed else first

    def _run_all(self, trial: Trial, files: Files, what: str, *, must_count: bool = False) -> Reading:
        """A pass counts only if as many tests ran as on the base, which is asked when there is cause for doubt."""
        reading = self._run(trial, files, what)
        report = reading.report
        left_out = (report.skipped or 0) + (report.deselected or 0) if report and self.parts.old_code else 0
        if reading.result not in ("pass", "not_measured") or not (must_count or left_out or self._may_run_fewer):
            return reading
        then, now = self._total_on_base(trial), report.executed if report else 0
        if now >= then and (then or not must_count):
            return reading
        if not then:
            return Reading("unknown", "the base shows no count of tests to compare with")
        if report is None:
            return Reading("fail", f"it shows no test run, where the base ran {then:,}", lacks_a_name=True)
        if now + left_out < then and not (must_count or self._may_run_fewer):
            return reading  # These are made from the code, as doctests are, and went with it.
        return Reading("fail", f"{then - now:,} of the base's {then:,} tests no longer ran", lacks_a_name=True)

    def _with_old(self, trial: Trial, files: Files) -> Reading:
        """After a move or a rename, the base's tests cannot find the code. They then get today's way of reaching it."""
        first, found = self._run_all(trial, files, "with the base's tests"), self._comparison
        if first.result != "fail" or not first.lacks_a_name or found.signs or found.removed:
            return first
        reading, fewer = first, {path: old for path, old in files.items() if path not in found.restated}
        for kept in (fewer, {path: old for path, old in fewer.items() if kind_of(path) == "test"}):
            if reading.result == "fail" and reading.lacks_a_name and kept != files:
                reading = self._run_all(trial, files := kept, "with the base's tests, as renamed", must_count=True)
        return reading if reading.result == "pass" else first

    def _failures(self, trial: Trial, reading: Reading) -> list[OldTest]:
        """Each with what the change did to it, where the syntax trees show that."""
        found, names = self._comparison, _named(reading, "failed")
        fates = dict.fromkeys(found.changed, "changed") | dict.fromkeys(found.removed, "removed")
        fates |= {sign.test: sign.detail for sign in found.signs if sign.test}
        general = next((f"{sign.path}: {sign.detail}" for sign in found.signs if not sign.test), None)
        return [
            OldTest(trial.check.id, name, next((fate for test, fate in fates.items() if _is_same(test, name)), general))
            for name in names
        ] or [OldTest(trial.check.id, None, general or reading.actual)]

    def _new_tests(self) -> NewTests:
        added, files = self._comparison.added[:_MOST_NAMED], self.parts.old_code
        changes_code = any(kind_of(path) == "code" for path in files)
        passing = [self.trials[e.check.id] for e in self.entries if e.current == "pass" and e.check.id in self.trials]
        if not (added and changes_code and (trials := self._of_tests(passing))):
            return NewTests(result="not_needed", added=added)
        readings = [self._run(trial, files, "on the base's code") for trial in trials]
        if doubt := next((each for each in readings if each.result == "unknown"), None):
            return NewTests(result="unknown", added=added, why=doubt.actual)
        failed = [name for each in readings for name in _named(each, "failed")]
        passed = [name for each in readings for name in _named(each, "passed")]
        # A runner that names only its failures has passed the rest, if it got as far as it does today.
        ran_all = all(
            each.result == "pass" or (each.report and each.report.executed >= self._total_today(t) > 0)
            for t, each in zip(trials, readings, strict=True)
        )
        unfailed = (test for test in added if not any(_is_same(test, name) for name in failed))
        needless = tuple(test for test in unfailed if ran_all or any(_is_same(test, name) for name in passed))
        return NewTests(result="answered", added=added, pass_without_change=needless)

    def _total_today(self, trial: Trial) -> int:
        event = _finished(entry) if (entry := self.state.checks.get(trial.check.id)) else None
        return (event.tally.passed or 0) if event and event.tally else 0

    def _failed_before(self) -> list[EarlierFailure]:
        found = []
        for entry in (each for each in self.entries if each.current == "fail" and each.check.id in self.trials):
            event = _finished(entry)
            now = set(event.failures or ()) if event else set()
            then = self._run(self.trials[entry.check.id], self.before, "on the base") if self.before else None
            if then is None:
                found.append(EarlierFailure(check=entry.check.id, answer="yes", why="no file differs from the base"))
            elif then.result in ("unknown", "not_measured") or self.base.lost:
                why = f"{listed(self.base.lost)} was not kept" if self.base.lost else then.actual
                found.append(EarlierFailure(check=entry.check.id, answer="unknown", why=why))
            else:
                found.append(self._compared_failures(entry, now, then))
        return [replace(each, label=self.trials[each.check].label) for each in found]

    def _compared_failures(self, entry: CheckState, now: set[str], then: Reading) -> EarlierFailure:
        earlier = set(then.report.failures) if then.report and then.result == "fail" else set()
        both, new = tuple(sorted(now & earlier)), tuple(sorted(now - earlier))
        answer = EarlierFailure(check=entry.check.id, answer="no", tests=both, new=new)
        if then.result == "pass" or (both and new):
            return answer
        if now and now <= earlier:
            return replace(answer, answer="yes")
        # With no test in common, the copy itself may be why it fails. Today's files there tell whether it is.
        event, control = _finished(entry), self._run(self.trials[entry.check.id], {}, "on today's files, in the copy")
        there = set(control.report.failures if control.report else ())
        is_faithful = event is not None and control.actual == event.actual and now == there
        if is_faithful and now:
            return answer
        if is_faithful and then.actual == control.actual:
            return replace(answer, answer="yes", why=f"it fails there too ({then.actual}), though it names no test")
        return replace(answer, answer="unknown", new=(), why=f"it fails on the base in another way ({then.actual})")


def _finished(entry: CheckState) -> CheckFinished | None:
    return entry.outcome.event if entry.outcome and isinstance(entry.outcome.event, CheckFinished) else None


def _named(reading: Reading, result: str) -> list[str]:
    report = reading.report
    named = [name for name, each in report.tests.items() if each == result] if report else []
    return named or list(report.failures if report and result == "failed" else ())


def _is_same(test: str, reported: str) -> bool:
    """Runners spell a test's place in many ways, but all give its own name."""
    name = re.split(r"::| > ", test)[-1]
    return re.search(rf"(?<![\w]){re.escape(name)}(?![\w])", reported) is not None
