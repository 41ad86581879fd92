"""How each client is started without an account, and what its model calls its tools.

In `environment` and `files`, URL stands for the model's address and ROOT for the project. Files are in the home folder.
"""

import json
import shlex
from collections.abc import Callable
from typing import NamedTuple


class Program(NamedTuple):
    client: str
    command: str  # The prompt follows it.
    environment: dict[str, str]
    files: dict[str, str]
    shell: Callable[[str], tuple]
    create: Callable[[str, str], tuple]

    @property
    def words(self):
        return shlex.split(self.command)


def _patch(path, text):
    return "\n".join(
        ["*** Begin Patch", f"*** Add File: {path}", *(f"+{x}" for x in text.splitlines()), "*** End Patch"]
    )


def _in_javascript(tool, given):
    return "exec", f"const result = await tools.{tool}({json.dumps(given)}); text(result);"


_CODEX = "codex exec --sandbox workspace-write --dangerously-bypass-hook-trust"
_CODEX_SETTINGS = {
    ".codex/config.toml": """
model_provider = "local"
allow_login_shell = false
features.plugins = false
model_providers.local = { name = "local", base_url = "URL/v1", wire_api = "responses" }
projects."ROOT".trust_level = "trusted"
"""
}
_OPENCODE_MODEL = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "URL/v1"}, "models": {"scripted": {}}}
_OPENCODE_SETTINGS = {
    ".config/opencode/opencode.json": json.dumps({"provider": {"local": _OPENCODE_MODEL}, "permission": "allow"})
}

PROGRAMS = {
    "claude": Program(
        "claude-code",
        "claude --allowedTools Bash --permission-mode acceptEdits -p",
        {"ANTHROPIC_BASE_URL": "URL", "ANTHROPIC_API_KEY": "none", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
        {},
        lambda command: ("Bash", {"command": command}),
        lambda path, text: ("Write", {"file_path": path, "content": text}),
    ),
    "codex": Program(
        "codex",
        _CODEX,
        {},
        _CODEX_SETTINGS,
        lambda command: _in_javascript("exec_command", {"cmd": command}),
        lambda path, text: _in_javascript("apply_patch", _patch(path, text)),
    ),
    "codex-direct": Program(
        "codex",
        f"{_CODEX} --model gpt-5.5",
        {},
        _CODEX_SETTINGS,
        lambda command: ("exec_command", {"cmd": command}),
        lambda path, text: ("apply_patch", _patch(path, text)),
    ),
    "gemini": Program(
        "gemini-cli",
        "gemini --approval-mode yolo --model gemini-2.5-pro -p",
        {"GOOGLE_GEMINI_BASE_URL": "URL", "GEMINI_API_KEY": "none", "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        {".gemini/settings.json": json.dumps({"security": {"auth": {"selectedType": "gemini-api-key"}}})},
        lambda command: ("run_shell_command", {"command": command}),
        lambda path, text: ("write_file", {"file_path": path, "content": text}),
    ),
    "copilot": Program(
        "copilot-cli",
        "copilot --allow-all -p",
        {
            "COPILOT_PROVIDER_BASE_URL": "URL/v1",
            "COPILOT_MODEL": "scripted",
            "COPILOT_OFFLINE": "true",
            "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS": "true",
        },
        {},
        lambda command: ("bash", {"command": command, "description": "Run it"}),
        lambda path, text: ("create", {"path": path, "file_text": text}),
    ),
    "opencode": Program(
        "opencode",
        "opencode run --model local/scripted",
        {"OPENCODE_DISABLE_MODELS_FETCH": "true", "npm_config_offline": "true"},
        _OPENCODE_SETTINGS,
        lambda command: ("bash", {"command": command, "description": "Run it"}),
        lambda path, text: ("write", {"filePath": path, "content": text}),
    ),
    "opencode2": Program(
        "opencode",
        "opencode2 run --model local/scripted",
        {"OPENCODE_DISABLE_MODELS_FETCH": "true", "npm_config_offline": "true"},
        _OPENCODE_SETTINGS,
        lambda command: ("shell", {"command": command}),
        lambda path, text: ("write", {"path": path, "content": text}),
    ),
    "qwen": Program(
        "qwen-code",
        "qwen --approval-mode yolo --auth-type openai -p",
        {"OPENAI_BASE_URL": "URL/v1", "OPENAI_API_KEY": "none", "OPENAI_MODEL": "scripted"},
        {".qwen/settings.json": json.dumps({"memory": {"enableManagedAutoMemory": False}})},
        lambda command: ("run_shell_command", {"command": command}),
        lambda path, text: ("write_file", {"file_path": path, "content": text}),
    ),
}
