"""Runs trials, each in a process of its own, and finds those that have been run before."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence

from ...base import system
from ...base.errors import BadInput
from ...base.phrases import listed
from ...base.process import users_environment
from ...core.events import RUNTIME, TrialFinished
from ...runs.journal import Journal
from ...store.verify import first_fault
from ...workspace.scan import Scan
from ...workspace.snapshot import tree_digest
from ...workspace.watching import Watch
from ...workspace.worktrees import members
from .files import Files
from .model import CannotIsolate, Request, Selection, Step, Trial
from .products import products_of
from .scratch import scratch_folder

ISOLATION_VARIABLE = "RUNCARD_TRIALS"
ALL_TESTS = Selection()
_ISOLATIONS = ("overlay", "copy")


class Trials:
    """The trials of one command. `scan` has today's files, from which each trial's files differ."""

    def __init__(self, journal: Journal, scan: Scan, inputs: str, on_start: Callable[[str], object] | None) -> None:
        """`inputs` identifies what else the checks depend on, such as installed packages."""
        self._journal = journal
        self._scan = scan
        self._inputs = inputs
        self._on_start = on_start
        self._isolations = _allowed_isolations()

    def once(self, purpose: str, files: Files, steps: Sequence[Step], selection: Selection = ALL_TESTS) -> Trial:
        """An earlier trial of the same files, commands and inputs, or else a new one, which is recorded."""
        key = self._key(files, steps, selection)
        if earlier := self._earlier(key):
            return earlier
        trial = self.run(purpose, files, steps, selection)
        is_decided = trial.doubt is None and all(check.result != "unknown" for check in trial.checks)
        if is_decided:
            event = TrialFinished(identity=key, purpose=purpose, checks=trial.checks, unread=trial.unread)
            self._journal.record([event], RUNTIME)
        return trial

    def run(self, purpose: str, files: Files, steps: Sequence[Step], selection: Selection = ALL_TESTS) -> Trial:
        """A new trial, which is not recorded."""
        if self._on_start:
            self._on_start(f"{listed(step.label for step in steps)} {purpose}")
        with Watch(self._journal.root, self._scan.snapshot) as watch:
            trial = self._isolated(files, tuple(steps), selection)
            after = self._journal.scan_for_reading() or self._scan
            disturbed = [*watch.disturbed(after.snapshot), *(change.path for change in after.changes)]
        if disturbed or after.tree != self._scan.tree:
            changed = listed(dict.fromkeys(disturbed)) or "a file"
            return Trial(doubt=f"{changed} changed meanwhile; run it again")
        return trial

    def products_of(self, sources: Sequence[str]) -> dict[str, list[str]]:
        """What a build has made from each of these files, in the project."""
        return products_of(sources, self._journal.root, self._scan.snapshot.listing.ignored)

    def _key(self, files: Files, steps: Sequence[Step], selection: Selection) -> str:
        artifacts = self._scan.snapshot.artifacts()
        for path, version in (files | dict.fromkeys(selection.left_out)).items():
            if version is None:
                artifacts.pop(path, None)
            else:
                artifacts[path] = version.state
        absent = sorted(set(map(os.fsdecode, self._scan.snapshot.listing.ignored)) & files.keys())
        commands = [(step.check, step.command, step.runs_tests) for step in steps]
        # Which files were put in place is part of the answer, since `unread` speaks only of those.
        placed = sorted(path for path, version in files.items() if version)
        asked = (selection.only, selection.until_a_failure, selection.reported)
        identity = (tree_digest(artifacts), absent, placed, commands, asked, self._inputs)
        return self._journal.log.key.digest(ascii(identity))[:32]

    def _earlier(self, key: str) -> Trial | None:
        journal = self._journal
        assert journal.workspace is not None
        with members(journal.log, journal.workspace) as repository:
            for member in repository:
                found = member.log.by_kind("trial.finished", workspace=member.workspace.id, body={"identity": key})
                record = member.log.get(found.last())
                if record is None or not isinstance(record.event, TrialFinished):
                    continue
                is_erased = record.event.checks is None
                if not is_erased and first_fault(member.log, [record.seq]) is None:
                    return Trial(checks=record.event.checks or (), unread=record.event.unread)
        return None

    def _isolated(self, files: Files, steps: tuple[Step, ...], selection: Selection) -> Trial:
        refusals = []
        for isolation in list(self._isolations):
            with scratch_folder() as scratch:
                request = Request(
                    root=self._journal.root,
                    listing=self._scan.snapshot.listing,
                    scratch=scratch.path,
                    isolation=isolation,
                    files=files,
                    selection=selection,
                    steps=steps,
                )
                answer = _ask_worker(request, scratch.keep_alive)
            if isinstance(answer, Trial):
                return answer
            refusals.append(str(answer))
            if len(self._isolations) > 1:
                self._isolations.remove(isolation)
        cause = "; ".join(refusals) or "Windows has no way"
        remedy = "run it on Linux or macOS, under WSL, or in CI"
        return Trial(doubt=f"nothing was run, since the project could not be protected from it ({cause}); {remedy}")


def _allowed_isolations() -> list[str]:
    chosen = os.environ.get(ISOLATION_VARIABLE)
    if chosen and chosen not in _ISOLATIONS:
        raise BadInput(
            f"{ISOLATION_VARIABLE} is '{chosen}'. Set it to {listed(_ISOLATIONS, joiner='or')}, or unset it."
        )
    if system.WINDOWS:
        return []
    if chosen:
        return [chosen]
    return list(_ISOLATIONS) if sys.platform == "linux" else ["copy"]


def _ask_worker(request: Request, keep_alive: int) -> Trial | CannotIsolate:
    """The worker ends its checks when its stdin closes, which also happens if this process is killed."""
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=users_environment(),
        start_new_session=True,
        pass_fds=[keep_alive],
    )
    assert worker.stdin and worker.stdout
    with worker:
        try:
            pickle.dump(request, worker.stdin)
            worker.stdin.flush()
            answer: Trial | CannotIsolate = pickle.load(worker.stdout)
        except (EOFError, BrokenPipeError):
            return Trial(doubt="the process that ran it ended early; run it again")
        return answer
