"""A check's command as shell text: which test runners it starts, and how it could hide a failure."""

from __future__ import annotations

import os
import re
import shlex

from ..base.process import Command
from ..testoutput import Invocation, runner_of

SHELLS = ("sh", "bash", "zsh", "dash")
_NOT_FOUND = re.compile(r"^(?:/\S*/)?(?:ba|da)?sh: (?:(?:line )?\d+: )?(\S+): (?:command )?not found$", re.MULTILINE)


def stopping_at_errors(command: Command) -> Command:
    """As in a CI step. Otherwise only a script's last line would count."""
    return f"set -e; {command}" if isinstance(command, str) and "\n" in command.strip() else command


def missing_program(command: Command, output: str) -> str | None:
    """One that the text names and the shell could not find. Before `||`, that may be expected."""
    if not isinstance(command, str) or "||" in command or "not found" not in output:
        return None
    named = re.split(r"[\s;&|()]+", command)
    return next((program for program in _NOT_FOUND.findall(output) if program in named), None)


def runners_in(command: Command) -> tuple[list[Invocation], bool]:
    """The test runners that a command starts, and whether the shell could hide one's exit code."""
    if not isinstance(command, str):
        if len(command) > 2 and os.path.basename(command[0]) in SHELLS and re.fullmatch(r"-\w*c", command[1]):
            return runners_in(("set -e; " if "e" in command[1] else "") + command[2])
        return list(filter(None, [runner_of(command)])), False
    lexer = shlex.shlex(command.strip().replace("\\\n", " ").replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    runners: list[Invocation] = []
    words: list[str] = []
    masked = is_excused = False  # `set -e` overlooks a failure before `&&`.
    harmless = {"&&", "(", ")", *(("|", "|&") if "pipefail" in command else ())}
    harmless |= {";"} if re.search(r"\bset -[a-z]*e", command) and "set +e" not in command else set()
    try:
        for token in [*lexer, "&&"]:
            if token not in ("&&", "||", "|", "|&", ";", "&", "(", ")"):
                words.append(token)
                continue
            inner, inner_masked = runners_in(words) if words else ([], False)
            runners += inner
            masked |= inner_masked or (bool(runners) and token not in harmless) or (is_excused and token == ";")
            is_excused |= bool(inner) and token == "&&"
            words = []
    except ValueError:  # Quoting that only a real shell can follow.
        return [], False
    return runners, masked
