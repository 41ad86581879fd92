"""A tool call and its result, in the terms that every format is read into."""

import os
import re
from hashlib import sha256
from typing import Any

from msgspec import Struct

from ..core.events import ActionTaken, Edit, Effect, Lost, ObservationMade, Status
from .values import text

_SHELL = r"(?i)(?:^|[/\\])(?:(?:ba|z|da|k)?sh|pwsh|powershell|cmd)(?:\.exe)?$"
_OPTION = r"-.+|/[A-Za-z]"
_RUNS_NEXT_WORD = r"-[a-z]*c|-Command|/c"


class ToolUse(Struct, frozen=True):
    tool: str
    effect: Effect
    arguments: Any
    cwd: str | None = None
    command: str | None = None
    paths: tuple[str, ...] | None = None
    edits: tuple[Edit, ...] | None = None

    def as_event(
        self, call: str, subagent: str | None, position: int | None = None, turn: str | None = None
    ) -> ActionTaken:
        return ActionTaken(
            subagent=subagent,
            position=position,
            call=call,
            tool=self.tool or "unknown",
            effect=self.effect,
            turn=turn,
            arguments=self.arguments,
            command=self.command,
            cwd=self.cwd or None,
            paths=self.paths or None,
            edits=self.edits or None,
        )


class CallResult(Struct, frozen=True, gc=False):
    status: Status
    output: str | None = None
    exit_code: int | None = None
    lost: Lost = None
    cwd: str | None = None  # Where a persistent shell was left.
    process: str | None = None  # The id by which a command that goes on running is polled.

    def as_event(self, call: str, **more: Any) -> ObservationMade:
        return ObservationMade(
            call=call, status=self.status, exit_code=self.exit_code, lost=self.lost, output=self.output, **more
        )


def exited(code: int | None, output: str | None = None, lost: Lost = None) -> CallResult:
    if code is None:
        return CallResult("unknown", output, None, lost)
    return CallResult("error" if code else "ok", output, code, lost)


def shell_text(command: object) -> str | None:
    """A command as shell text, whether it is text, a list of words, or a shell that is given text."""
    if not isinstance(command, list):
        return text(command) or None
    if not all(isinstance(word, str) for word in command):
        return None
    is_shell_with_options = len(command) >= 3 and re.search(_SHELL, command[0]) and re.fullmatch(_OPTION, command[1])
    if is_shell_with_options and re.fullmatch(_RUNS_NEXT_WORD, command[-2]):
        return text(command[-1])
    import shlex

    return shlex.join(command) or None


def likeness(action: ActionTaken) -> str:
    """What a hook and a transcript agree on about a call when they share no id for it."""
    paths = list(action.paths or ())
    paths += [edit.path for edit in action.edits or ()]
    names = sorted(set(map(os.path.basename, paths)))
    what = action.tool if action.effect == "other" else action.effect
    return sha256(ascii((what, action.command, names)).encode()).hexdigest()[:10]
