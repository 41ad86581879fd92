"""The coding agents that runcard knows. Each is one folder here, and one line below."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .protocol import Client

# Each client's name and package. Readers are tried from last to first, since newer clients copy older ones' formats.
CLIENTS = {
    "claude-code": ".claude",
    "codex": ".codex",
    "gemini-cli": ".gemini",
    "copilot-cli": ".copilot",
    "opencode": ".opencode",
    "qwen-code": ".qwen",
    "cursor": ".cursor",
}
# Where `hooks install` writes in a project. Unless git tracks them, they are not among the project's files.
HOOK_FILES = (
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".gemini/settings.json",
    ".github/hooks/runcard.json",
    ".opencode/plugins/runcard.js",
    ".qwen/settings.json",
    ".cursor/hooks.json",
)
BESIDE_HOOK_FILES = (".opencode/.gitignore", ".qwen/settings.json.orig")  # Clients add these beside our files.
EXAMPLE_CLIENT = next(iter(CLIENTS))


def load_client(name: str) -> Client:
    client: Client = import_module(CLIENTS[name], __name__).CLIENT
    return client


def agent_names() -> set[str]:
    """What the clients' agents may call themselves."""
    return {*CLIENTS, *(package.rpartition(".")[2] for package in CLIENTS.values())}


def is_started_by_an_agent() -> bool:
    """Clients set these for the commands that their agents run."""
    marks = ("CLAUDECODE", "CODEX_SANDBOX", "CODEX_THREAD_ID", "GEMINI_CLI", "QWEN_CODE", "OPENCODE", "CURSOR_AGENT")
    return any(map(os.environ.get, marks))
