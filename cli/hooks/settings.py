"""Puts our hooks into a client's settings, and takes them out, leaving everything else as it was."""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.files import replacing
from runcard.ledger.base.text import decode_text
from runcard.ledger.recording.payloads import EVENTS
from runcard.ledger.workspace.locate import Workspace

TRUST_STEPS = {
    "claude-code": "Claude Code reads hooks when it starts, so start a new session.",
    "codex": "Codex skips hooks silently until they are trusted. Start it here, trust the project, "
    "and accept them under /hooks.",
    "gemini-cli": "Gemini CLI loads a project's hooks only in a trusted folder. Trust this one when it asks, "
    "or, headless, set GEMINI_CLI_TRUST_WORKSPACE=true.",
}
_TIMEOUT_S = 120


def user_folder(client: str) -> Path:
    if client == "gemini-cli":
        return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
    variable, usual = ("CODEX_HOME", ".codex") if client == "codex" else ("CLAUDE_CONFIG_DIR", ".claude")
    return Path(os.environ.get(variable) or Path.home() / usual).expanduser()


def settings_file(client: str, workspace: Workspace, *, user: bool) -> Path:
    folder = user_folder(client) if user else Path(workspace.root, "." + client.partition("-")[0])
    return folder / ("hooks.json" if client == "codex" else "settings.json")


def our_command(client: str, ledger: str | None, *, record_only: bool = False) -> str:
    """By its full path, since a client's PATH is often not the shell's."""
    script = Path(sys.executable).with_name("runcard")
    words = [str(script)] if script.exists() else [sys.executable, "-m", "runcard.cli"]
    words += ["--ledger", os.path.abspath(ledger)] if ledger else []
    command = shlex.join([*words, "hook", client, *(["--record-only"] if record_only else [])])
    return f"{command} || exit 1" if client == "gemini-cli" else command  # Gemini denies a tool on exit 127.


def read_text(path: Path) -> str | None:
    try:
        return decode_text(path.read_bytes(), "strict", newline="")
    except FileNotFoundError:
        return None
    except UnicodeError:
        raise BadInput(f"{path} is not UTF-8 text, so it was left alone. Save it as UTF-8.") from None


def _parsed(text: str | None, path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(text) if text and text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"{path} is not plain JSON ({error}), so it was left alone. Correct it, or take out its comments, "
            "which would be lost."
        ) from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(hooks, dict) or any(not isinstance(hooks.get(e, []), list) for c in EVENTS.values() for e in c):
        raise BadInput(
            f'{path} does not have the shape {{"hooks": {{EVENT: [...]}}}}, so it was left alone. Correct it.'
        )
    return dict(settings)


def _is_ours(handler: object, client: str) -> bool:
    command = handler.get("command") if isinstance(handler, dict) else None
    return (
        isinstance(command, str)
        and re.search(rf"runcard(?:\.cli)?'? (?:--ledger .+ )?hook {client}\b", command) is not None
    )


def _handlers(group: object) -> list[Any]:
    return group["hooks"] if isinstance(group, dict) and isinstance(group.get("hooks"), list) else []


def installed_commands(client: str, path: Path) -> dict[str, str]:
    """Our command for each event that has one."""
    hooks = _parsed(read_text(path), path).get("hooks", {})
    return {
        event: handler["command"]
        for event in EVENTS[client]
        for group in hooks.get(event, [])
        for handler in _handlers(group)
        if _is_ours(handler, client)
    }


def edited(text: str | None, path: Path, client: str, command: str | None) -> str | None:
    """The settings with our hooks set to `command`, or without them. None means that there should be no file."""
    settings, original = _parsed(text, path), _parsed(text, path)
    hooks = settings.setdefault("hooks", {})
    for event in EVENTS[client]:
        groups = hooks.setdefault(event, [])
        ours = [(group, handler) for group in groups for handler in _handlers(group) if _is_ours(handler, client)]
        if command and ours:  # In place, since Codex ties its trust in every hook to that hook's position.
            ours.pop(0)[1]["command"] = command
        elif command:
            timeout = {"timeout": _TIMEOUT_S * (1000 if client == "gemini-cli" else 1)} if event != "SessionEnd" else {}
            groups.append({"hooks": [{"type": "command", "command": command, **timeout}]})
        for group, handler in ours:
            group["hooks"].remove(handler)
            groups[:] = [each for each in groups if each is not group or group["hooks"]]
        if not groups and original.get("hooks", {}).get(event) != []:
            del hooks[event]
    if not hooks and original.get("hooks") != {}:
        del settings["hooks"]
    if settings == original:
        return text
    indent = re.search(r"\n([ \t]+)\S", text or "")
    written = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=(text or "").isascii()) + "\n"
    return written.replace("\n", "\r\n" if "\r\n" in (text or "") else "\n") if settings else None


def write(path: Path, text: str | None, *, executable: bool = False) -> None:
    """All at once, through a link if the file is one, and with the mode that it had."""
    target = path.resolve()
    if text is None and not path.is_symlink():
        target.unlink(missing_ok=True)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    mode = target.stat().st_mode & 0o7777 if target.exists() else 0o644
    with replacing(target) as partial:
        Path(partial).write_bytes((text or ("#!/bin/sh\n" if executable else "{}\n")).encode())
        os.chmod(partial, mode | (0o111 if executable else 0))
