"""Shell text as gates see it: one command at a time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from ..contract.model import Contract
from ..rules.gates import Request

SHELL = "shell"  # The name by which a gate knows every client's shell tool.
SHELL_TOOLS = ("exec", "shell", "bash", "Bash", "run_shell_command", "exec_command")


def as_shell_call(contract: Contract, request: Request) -> Request:
    """Text that cannot be read is a command that no condition can evaluate, so it is never allowed by one."""
    request = replace(request, aliases=(SHELL,))
    arguments = request.arguments
    if not any("command" in gate.where for gate in contract.gate) or not isinstance(arguments, Mapping):
        return request
    import shlex

    from ..shell.listing import simple_commands  # The parser is slow to load, and most contracts never need it.

    text = arguments.get("command")
    if isinstance(text, list) and all(isinstance(word, str) for word in text):
        text = shlex.join(text)
    commands: list[Any] | None = simple_commands(text) if isinstance(text, str) else None
    return replace(
        request, readings=[{**arguments, "command": each} for each in ([None] if commands is None else commands)]
    )
