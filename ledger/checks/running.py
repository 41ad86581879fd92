"""Runs a check's command, and learns the exit status of each part whose failure the shell would hide."""

import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from ..base import system
from ..base.capture import Sieve
from ..base.plain_commands import is_one_plain_command
from ..base.process import Command, Execution, Sink, execute
from ..core.contract.model import Check
from ..shell import exits, watching
from ..shell.exits import Failure, ShellCommand
from ..shell.foreign import with_hidden_commands
from ..testoutput import read_output, runner_of
from ..testoutput.formats.pytest import without_passing_tests
from .probes import Probed, read_probes, variables_for, with_probes_kept


class CommandRun(Struct, frozen=True):
    execution: Execution
    parts: list[ShellCommand] | None = None  # None if the text cannot be parsed.
    statuses: dict[int, int] = {}  # By place in `parts`, for those that were watched and began.
    misread: str | None = None  # Bash syntax in text that dash ran.
    cwd: str = ""
    probed: Probed = field(default_factory=Probed)


class _ResultSieve(Sieve):
    """Keeps the first stretch that shows a failure, and the first that has what the check expects."""

    def __init__(self, expected: str | None) -> None:
        self._expected = expected
        self._has_expected = False
        self._has_failure = False

    def thinned(self, text: str) -> str:
        if self._expected and self._expected in text:
            return text
        return without_passing_tests(text)

    def must_keep(self, text: str) -> bool:
        before = (self._has_expected, self._has_failure)
        if self._expected and self._expected in text:
            self._has_expected = True
        if not self._has_failure and (report := read_output(text)):
            self._has_failure = report.outcome == "failed"
        return (self._has_expected, self._has_failure) != before


def run_check(
    check: Check,
    command: Command,
    cwd: str,
    output: Sink | None = None,
    *,
    environment: dict[str, str] | None = None,
    poll: Callable[[], bool] | None = None,
) -> CommandRun:
    with tempfile.TemporaryDirectory(prefix="runcard-", ignore_cleanup_errors=True) as folder:
        run = partial(
            execute,
            cwd=cwd,
            stdout=output,
            timeout_s=check.timeout_s,
            environment=(environment or {}) | variables_for(folder),
            cancelled=poll,
            sieve=_ResultSieve(check.expect),
        )
        ran = _run_watching_the_shell(with_probes_kept(command), run, Path(folder, "statuses"))
        return replace(ran, cwd=cwd, probed=read_probes(folder))


def _run_watching_the_shell(command: Command, run: Callable[[Command], Execution], notes: Path) -> CommandRun:
    """In shell text, each part that matters is made to write its exit status to the file `notes`."""
    argv = _as_argv(command)
    at = exits.text_given_to(argv)
    if at is None:
        return CommandRun(run(argv), with_hidden_commands([ShellCommand(argv, Failure.SHOWN)]))
    text = argv[at]
    parts = exits.commands_in(text, argv[:at])
    if parts:
        parts = with_hidden_commands(parts)
    shell = watching.shell_of(argv)
    # Watching needs a shell, which Windows may lack. One plain command has nothing to hide, and runs without.
    if shell is None or (system.WINDOWS and is_one_plain_command(text)):
        return CommandRun(run(argv), parts and [ShellCommand(part.argv, part.failure) for part in parts])
    misread = None
    if Path(shutil.which(shell) or shell).resolve().name == "dash":
        misread = watching.misread_by_dash(text)
    notes.touch()
    runners = [index for index, part in enumerate(parts or ()) if runner_of(part.argv)]  # Any may never be reached.
    argv[at] = watching.watched(text, parts or (), str(notes), runners)
    execution = run(argv)
    noted = notes.read_text() if notes.exists() else ""
    return CommandRun(execution, parts, watching.statuses_in(noted, parts or ()), misread)


def _as_argv(command: Command) -> list[str]:
    if not isinstance(command, str):
        return list(command)
    if "\n" in command.strip():  # As in a CI step. Otherwise only a script's last line would count.
        return ["/bin/sh", "-ec", command]
    return ["/bin/sh", "-c", command]
