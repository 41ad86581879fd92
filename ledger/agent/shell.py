"""A call as gates see it: a client's tools by what they do, each file as `path`, and each command by itself."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from ..core.contract.model import Contract
from ..core.events import ActionTaken
from ..core.rules.gates import Request

SHELL = "shell"  # The name by which a gate knows every client's shell tool.
SHELL_TOOLS = ("exec", "shell", "bash", "Bash", "run_shell_command", "exec_command")
_JUSTIFICATIONS = ("description", "justification", "instruction")  # A retry words these afresh.


def as_client_call(
    contract: Contract, request: Request, action: ActionTaken, relative: Callable[[str], str]
) -> Request:
    """`relative` gives a file's path from the workspace's root."""
    if action.effect not in ("shell", "edit", "read", "search"):
        return request
    if isinstance(request.arguments, Mapping):
        kept = {name: value for name, value in request.arguments.items() if name not in _JUSTIFICATIONS}
        request = replace(request, arguments=kept)
    if action.effect == "shell":
        if action.command and isinstance(request.arguments, Mapping):  # Some tools have another name for it.
            request = replace(request, arguments={"command": action.command, **request.arguments})
        return as_shell_call(contract, request)
    given = request.arguments if isinstance(request.arguments, Mapping) else {}
    named = [*(action.paths or ()), *(path for edit in action.edits or () for path in (edit.path, edit.to) if path)]
    readings = [{**given, "path": path} for path in dict.fromkeys(map(relative, named))]
    return replace(request, aliases=(action.effect,), readings=readings)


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
    readings = [{**arguments, "command": each} for each in ([None] if commands is None else commands)]
    return replace(request, readings=readings)
