"""Has the shell note the exit status of each command whose failure it would hide, and reads those notes."""

import re
import shlex
from collections.abc import Container, Sequence

from .exits import Failure, ShellCommand
from .grammar import edited, lift_heredocs, statements_of
from .options import names
from .wrappers import program_of, unwrap

# Hands on `$?` and `$_` as it found them. A status before `&&` sets off neither `set -e` nor an ERR trap.
_KEEP = '&& { : "${_-}"; } 2>/dev/null'


def shell_of(argv: Sequence[str]) -> str | None:
    """The program, if the command's text goes to a POSIX shell on this machine."""
    words = list(argv)
    while (wrapped := unwrap(words)) and not wrapped.contained:
        words = wrapped.argv
    return words[0] if program_of(words[0]) in names("sh bash dash ash zsh ksh") else None


def watched(text: str, commands: Sequence[ShellCommand], notes: str, also: Container[int] = ()) -> str:
    """The same script, which notes in a file when each command with a hidden failure begins, and its status."""

    def note(what: object) -> str:
        return f'{{ _runcard {what} "${{_-}}" {_KEEP}; }} 2>/dev/null'  # Hidden from `set -x`.

    additions = []
    for number, command in enumerate(commands):
        if command.span and (number in also or (command.failure != Failure.SHOWN and not command.is_housekeeping)):
            (start, end), guard = command.span, f" {_KEEP}" if command.ends_no_script else ""
            additions += [(start, start, f"{{ {note(f'+{number}')}; "), (end, end, f"{guard}; {note(number)}; }}")]
    define = f'_runcard() {{ set -- "$1" "$?"; command echo "$1 $2" >> {shlex.quote(notes)}; return "$2"; }}; '
    return define + edited(text, sorted(additions, key=lambda each: each[0])) if additions else text


def statuses_in(notes: str, commands: Sequence[ShellCommand]) -> dict[int, int]:
    """For each command that began, its first failure or else 0. One that never ended was cut short by `set -e`."""
    retried = {number for number, command in enumerate(commands) if command.is_retried}
    statuses: dict[int, int] = {}
    running: dict[int, int] = {}
    for begins, digits, status in re.findall(r"^(\+?)(\d{1,9}) (\d{1,3})$", notes, re.MULTILINE):
        number = int(digits)
        running[number] = running.get(number, 0) + (1 if begins else -1)
        statuses[number] = (0 if number in retried else statuses.get(number, 0)) or (0 if begins else int(status))
    return {number: status or int(running[number] > 0) for number, status in statuses.items()}


def misread_by_dash(text: str) -> str | None:
    """Bash syntax that dash takes for something else, and so can exit 0 with the work undone."""
    waiting = statements_of(edited(text, lift_heredocs(text)[0]).encode("utf-8", "replace")) or []
    while waiting:
        if (node := waiting.pop()).type in ("&>", "&>>", "[["):
            return node.type
        waiting += node.children
    return None
