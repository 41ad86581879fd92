"""Settings of the shape `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`, edited so that all else stays as it was."""

import json
import re
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from ..base.errors import BadInput
from ..base.text import decode_text
from ..transcripts.values import dig, objects
from ..transcripts.values import text as text_of
from .protocol import HookSettings, Places

TIMEOUT_S = 120
_COMMENT = re.compile(r"^\s*//.*", re.M)


def read_settings(path: Path) -> str | None:
    try:
        return decode_text(path.read_bytes(), "strict", newline="")
    except FileNotFoundError:
        return None
    except UnicodeError:
        raise BadInput(f"{path} is not UTF-8 text, so it was left alone. Save it as UTF-8.") from None


def deciding(files: Iterable[Path], *keys: str) -> tuple[Any, Path | None]:
    """A setting's value, and the file that decides it: the first that has it."""
    for path in files:
        if keys[-1] in (text := read_settings(path) or ""):
            value = dig(tomllib.loads(text) if path.suffix == ".toml" else json.loads(_COMMENT.sub("", text)), *keys)
            if value is not None:
                return value, path
    return None, None


def switched_off(files: Iterable[Path], *keys: str, by: bool) -> str | None:
    value, path = deciding(files, *keys)
    return f"`{'.'.join(keys)}` is {str(by).lower()} in {path}" if value is by else None


class CommonSettings(HookSettings):
    def __init__(self, events: Collection[str]) -> None:
        self._events = events

    def handler(self, command: str) -> dict[str, Any]:
        return {"type": "command", "command": command, "timeout": TIMEOUT_S}

    def _groups(self, listed: list[Any]) -> list[Any]:
        return listed

    def needed_folder(self, places: Places) -> Path | None:
        return None

    def is_trusted(self, path: Path, places: Places) -> bool:
        return True

    def installed_commands(self, path: Path, client: str) -> dict[str, str]:
        text = read_settings(path) or ""
        hooks = self.parsed(text, path).get("hooks", {}) if "runcard" in text else {}
        return {
            event: ours["command"]
            for event in self._events
            for group, ours in _ours(self._groups(hooks.get(event, [])), client)
            if _always_runs(group, ours)
        }

    def edited(self, text: str | None, path: Path, client: str, command: str | None) -> str | None:
        settings, original = self.parsed(text, path), self.parsed(text, path)
        hooks = settings.setdefault("hooks", {})
        for event in self._events:
            groups = hooks.setdefault(event, [])
            ours = _ours(groups, client)
            if command and ours and _always_runs(*ours[0]):
                # In place, since a client may tie its trust in a hook to that hook's position.
                ours.pop(0)[1]["command"] = self.handler(command)["command"]
            elif command:
                groups.append({"hooks": [handler := self.handler(command)]})
                if event == "SessionEnd":  # The client's own short limit stays, so that leaving is not held up.
                    del handler["timeout"]
            for group, handler in ours:
                group["hooks"].remove(handler)
                groups[:] = [each for each in groups if each is not group or group["hooks"]]
            if not groups and original.get("hooks", {}).get(event) != []:
                del hooks[event]
        if not hooks and original.get("hooks") != {}:
            del settings["hooks"]
        is_only_a_stamp = settings.keys() == {"$version"} != original.keys()  # The client added it to our file.
        return _as_written(None if is_only_a_stamp else settings, text, original)

    def parsed(self, text: str | None, path: Path) -> dict[str, Any]:
        try:
            settings = json.loads(text) if text and text.strip() else {}
        except (ValueError, RecursionError) as error:
            raise BadInput(
                f"{path} is not plain JSON ({error}), so it was left alone. Correct it, or take out its comments, "
                "which would be lost."
            ) from None
        hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
        if not isinstance(hooks, dict) or any(not isinstance(hooks.get(event, []), list) for event in self._events):
            raise BadInput(
                f'{path} does not have the shape {{"hooks": {{EVENT: [...]}}}}, so it was left alone. Correct it.'
            )
        return dict(settings)


class FlatSettings(CommonSettings):
    """The shape `{"version": 1, "hooks": {EVENT: [HANDLER]}}`."""

    def _groups(self, listed: list[Any]) -> list[Any]:
        return [{"matcher": handler.get("matcher"), "hooks": [handler]} for handler in objects(listed)]

    def edited(self, text: str | None, path: Path, client: str, command: str | None) -> str | None:
        settings: dict[str, Any] = {"version": 1} | self.parsed(text, path)
        hooks = settings["hooks"] = dict(settings.get("hooks", {}))
        for event in self._events:
            listed = hooks.get(event, [])
            ours = [handler for _, handler in _ours(self._groups(listed), client)]
            hooks[event] = [each for each in listed if each not in ours] + ([self.handler(command)] if command else [])
            if not hooks[event]:
                del hooks[event]
        return _as_written(None if settings == {"version": 1, "hooks": {}} else settings, text, self.parsed(text, path))


def _as_written(settings: dict[str, Any] | None, text: str | None, original: dict[str, Any]) -> str | None:
    """With the indentation and the line ends that the file had."""
    if settings == original:
        return text
    indent = re.search(r"\n([ \t]+)\S", text or "")
    written = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=(text or "").isascii()) + "\n"
    return written.replace("\n", "\r\n" if "\r\n" in (text or "") else "\n") if settings else None


def _always_runs(group: dict[str, Any], handler: dict[str, Any]) -> bool:
    """For every tool, and in time to deny it."""
    return group.get("matcher") in (None, "", "*", ".*") and not handler.get("async") and not handler.get("if")


def _ours(groups: list[Any], client: str) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each handler that runs runcard's hook, with its group."""
    command = re.compile(rf"runcard(?:\.cli|\.exe)?['\"]? (?:--ledger .+ )?hook {client}\b")
    pairs = ((group, handler) for group in objects(groups) for handler in objects(group.get("hooks")))
    return [(group, handler) for group, handler in pairs if command.search(text_of(handler.get("command")))]
