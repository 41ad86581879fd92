"""Decides which linters, type checkers and builds a shell call ran, and how each ended."""

from runcard.ledger.shell.wrappers import unwrap
from runcard.ledger.testoutput.idle import is_replay, ran_nothing
from runcard.ledger.testoutput.tool_output import result_in, runs_shown
from runcard.ledger.testoutput.tools import ToolSubject, is_task_runner, subjects_of

from .history import RanCommand, ToolRun

_COULD_NOT_START = (126, 127)


def tool_runs_of(commands: list[RanCommand], output: str) -> list[ToolRun]:
    """`commands` are those of one call, and `output` is all that it printed."""
    runs = []
    for ran in commands:
        if run := _named_run(ran, output):
            runs.append(run)
    named = {subject for run in runs for subject in run.subjects}
    launchers = [ran for ran in commands if ran.may_run_more]
    if not launchers or is_replay(output):
        return runs
    launcher = launchers[-1]
    succeeded = all(ran.command.status == 0 for ran in launchers)
    for shown in runs_shown(output, succeeded):
        if shown.subjects[0] not in named:
            subjects = shown.subjects[:1] if shown.passed is False else shown.subjects
            text = shown.command or str(launcher.command)
            program = (shown.command or "").partition(" ")[0]
            runs.append(ToolRun(launcher.at, launcher.call.seq, text, program, subjects, shown.passed, launcher.cwd))
    return runs


def _named_run(ran: RanCommand, output: str) -> ToolRun | None:
    command = ran.command
    if not command.sure and command.status is None:
        return None
    if not ran.may_run_more and unwrap(command.argv) is not None:
        return None  # The command that it wraps has an entry of its own.
    subjects = subjects_of(command.argv)
    if not subjects:
        return None
    passed = _result(ran, subjects[0], output)
    if passed is False and len(subjects) > 1:
        subjects, passed = _failed_part(command.program, subjects, output)
    return ToolRun(ran.at, ran.call.seq, str(command), command.program, subjects, passed, command.cwd)


def _result(ran: RanCommand, subject: ToolSubject, output: str) -> bool | None:
    status = ran.command.status
    if not ran.command.sure or ran.call.status == "interrupted" or ran.call.output is None:
        return None
    if status in _COULD_NOT_START:
        return None
    if status:
        return False
    if ran_nothing(output) or is_replay(output):
        return None
    if status == 0:
        return True
    if not output.strip() and subject != "checks" and not ran.command.stdout_to:
        return True  # These tools print their errors.
    return result_in(output, subject)


def _failed_part(
    program: str, subjects: tuple[ToolSubject, ...], output: str
) -> tuple[tuple[ToolSubject, ...], bool | None]:
    """One failing part does not fail the others, as in `make lint build`, or clippy's lints and its build."""
    if not is_task_runner(program):
        return subjects[:1], False
    failed = tuple(subject for subject in subjects if result_in(output, subject) is False)
    if failed:
        return failed, False
    return subjects, None
