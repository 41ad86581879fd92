"""Shell text as gates see it: one command at a time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..contract.model import Contract

SHELL = "shell"  # The name by which a gate knows every client's shell tool.
SHELL_TOOLS = ("exec", "shell", "bash", "Bash", "run_shell_command", "exec_command")


def readings_of(contract: Contract, arguments: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return []
