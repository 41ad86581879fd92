"""Has the shell note the exit status of each command whose failure it would hide, and reads those notes."""

import re
import shlex
from collections.abc import Container, Sequence

from .exits import Failure, ShellCommand
from .grammar import TextEdit, edited, lift_heredocs, statements_of
from .options import names
from .wrappers import program_of, unwrap

_POSIX_SHELLS = names("sh bash dash ash zsh ksh")
# Put after a command, this leaves `$?` and `$_` as they were. A failure before `&&` sets off neither `set -e` nor an
# ERR trap.
_KEEP_STATUS = '&& { : "${_-}"; } 2>/dev/null'
# `+3 0` says that command 3 began, and `3 1` that it ended with status 1.
_NOTE = re.compile(r"^(?P<began>\+?)(?P<number>\d{1,9}) (?P<status>\d{1,3})$", re.MULTILINE)


def shell_of(argv: Sequence[str]) -> str | None:
    """The program, if the command's text goes to a POSIX shell on this machine."""
    words = list(argv)
    wrapped = unwrap(words)
    while wrapped and not wrapped.contained:
        words = wrapped.argv
        wrapped = unwrap(words)
    if program_of(words[0]) in _POSIX_SHELLS:
        return words[0]
    return None


def watched(text: str, commands: Sequence[ShellCommand], notes: str, also: Container[int] = ()) -> str:
    """The same script, which notes in the file `notes` when each command with a hidden failure begins and ends.

    `also` are the indexes of more commands to watch.
    """
    insertions: list[TextEdit] = []
    for number, command in enumerate(commands):
        may_hide_a_failure = command.failure != Failure.SHOWN and not command.is_housekeeping
        if command.span is None or not (may_hide_a_failure or number in also):
            continue
        # `cmd` becomes `{ note +3; cmd; note 3; }`.
        opening = "{ " + _note(f"+{number}") + "; "
        closing = "; " + _note(str(number)) + "; }"
        if command.ends_no_script:
            closing = f" {_KEEP_STATUS}{closing}"
        start, end = command.span
        insertions.append((start, start, opening))
        insertions.append((end, end, closing))
    if not insertions:
        return text
    insertions.sort(key=_start_of)
    definition = f'_runcard() {{ set -- "$1" "$?"; command echo "$1 $2" >> {shlex.quote(notes)}; return "$2"; }}; '
    return definition + edited(text, insertions)


def _note(label: str) -> str:
    """Shell text that notes the label with the last status. Its redirection hides it from `set -x`."""
    return f'{{ _runcard {label} "${{_-}}" {_KEEP_STATUS}; }} 2>/dev/null'


def _start_of(edit: TextEdit) -> int:
    start, _end, _replacement = edit
    return start


def statuses_in(notes: str, commands: Sequence[ShellCommand]) -> dict[int, int]:
    """For each command that began, its first failure or else 0. For one that is retried, its last status."""
    retried = {number for number, command in enumerate(commands) if command.is_retried}
    statuses: dict[int, int] = {}
    unfinished: dict[int, int] = {}
    for note in _NOTE.finditer(notes):
        number = int(note["number"])
        if note["began"]:
            status = 0
            unfinished[number] = unfinished.get(number, 0) + 1
        else:
            status = int(note["status"])
            unfinished[number] = unfinished.get(number, 0) - 1
        has_failed_before = statuses.get(number, 0) != 0
        if number in retried or not has_failed_before:
            statuses[number] = status
    for number, count in unfinished.items():
        if count > 0 and statuses[number] == 0:
            statuses[number] = 1  # It never ended, so it failed and `set -e` ended the shell.
    return statuses


def misread_by_dash(text: str) -> str | None:
    """Bash syntax that dash takes for something else, and so can exit 0 with the work undone."""
    edits, _heredocs = lift_heredocs(text)
    source = edited(text, edits).encode("utf-8", "replace")
    waiting = statements_of(source) or []
    while waiting:
        node = waiting.pop()
        if node.type in ("&>", "&>>", "[["):
            return node.type
        waiting += node.children
    return None
