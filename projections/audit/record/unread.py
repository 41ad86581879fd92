"""Which calls could have done more than the record shows: tested, committed or pushed."""

import re

from runcard.ledger.testoutput.tools import is_task_runner, subjects_of

from ...timeline import Call
from ..effects.interpreters import is_interpreter
from ..effects.scene import MayTest, ReadCommand, ShellEffect, Unseen
from ..effects.tasks import names_other_work

_RUNS_THINGS = re.compile(
    r"exec|run(?!card)|shell|terminal|command|script|test|diagnos|lsp|browser|playwright|workflow|check|build|actions",
    re.IGNORECASE,
)
_CHECKING = re.compile(r"test|check|verif|valid|smoke|suite|spec|\b(?:ci|qa|e2e|all|exec|sh|bash)\b|^\S+ run\b")


def unread_command(effect: ShellEffect, call: Call) -> ReadCommand | str | None:
    """The command, if nothing shows what it ran. A task that is named for other work is taken at its word."""
    if isinstance(effect, Unseen):
        return effect.subject if effect.is_code else None
    if not isinstance(effect, MayTest):
        return None
    command = effect.command
    if command.program in ("git", "runcard"):
        # Hooks and checks print what they run, so they are unread only where some of that output is missing.
        is_cut = call.lost or command.stdout_to or command.filters
        return command if is_cut else None
    if effect.script and not effect.otherwise:
        return None  # The run wrote that script, and its text was read.
    subjects = subjects_of(command.argv)
    if subjects and "checks" not in subjects:
        return None
    return None if names_other_work(command) else command


def may_check(command: ReadCommand | str) -> bool:
    """False for a program whose subcommand is about something else, as in `./shop export`."""
    if isinstance(command, str) or len(command.argv) < 2:
        return True
    is_script = is_interpreter(command.program) or is_task_runner(command.program) or "." in command.program
    has_subcommand = re.fullmatch(r"[a-z][a-z-]+", command.argv[1]) is not None
    if is_script or command.program == "git" or not has_subcommand:
        return True
    return _CHECKING.search(" ".join([command.program, *command.argv[1:4]])) is not None


def is_unread_tool(call: Call) -> bool:
    """A tool that is not the client's shell, but may run things, such as one that an MCP server adds."""
    return call.action.effect == "other" and call.status != "denied" and bool(_RUNS_THINGS.search(call.action.tool))
