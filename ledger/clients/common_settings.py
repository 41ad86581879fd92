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
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/', re.S)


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
        text = read_settings(path) or ""
        if keys[-1] not in text:
            continue
        value = dig(_parse_by_suffix(path, text), *keys)
        if value is not None:
            return value, path
    return None, None


def setting(files: Iterable[Path], *keys: str) -> Any:
    """A setting's value in the first file that has it."""
    value, _ = deciding(files, *keys)
    return value


def _parse_by_suffix(path: Path, text: str) -> object:
    if path.suffix == ".toml":
        return tomllib.loads(text)
    return json.loads(_without_comments(text))


def _without_comments(text: str) -> str:
    """Some clients allow comments in JSON. Such a file can be read, though not edited."""
    return _STRING_OR_COMMENT.sub(r"\1", text)


def switched_off(files: Iterable[Path], *keys: str, by: bool) -> str | None:
    """Where the setting has the value `by`, as a phrase, or None if it has another."""
    value, path = deciding(files, *keys)
    if value is not by:
        return None
    return f"`{'.'.join(keys)}` is {str(by).lower()} in {path}"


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
        if "runcard" not in text:
            return {}
        hooks = self.parsed(_without_comments(text), path).get("hooks", {})
        commands = {}
        for event in self._events:
            for group, handler in _our_handlers(self._groups(hooks.get(event, [])), client):
                if _always_runs(group, handler):
                    commands[event] = handler["command"]
        return commands

    def edited(self, text: str | None, path: Path, client: str, command: str | None) -> str | None:
        original = self.parsed(text, path)
        settings = self.parsed(text, path)
        hooks = settings.setdefault("hooks", {})
        for event in self._events:
            groups = hooks.setdefault(event, [])
            self._set_our_handler(event, groups, client, command)
            was_an_empty_list = original.get("hooks", {}).get(event) == []
            if not groups and not was_an_empty_list:
                del hooks[event]
        if not hooks and original.get("hooks") != {}:
            del settings["hooks"]
        # A client may add its version stamp to a file that we made. That is no reason to keep the file.
        is_only_the_stamp_left = settings.keys() == {"$version"} and original.keys() != {"$version"}
        if is_only_the_stamp_left:
            return None
        return _as_written(settings, text, original)

    def _set_our_handler(self, event: str, groups: list[Any], client: str, command: str | None) -> None:
        """Leave exactly one handler of ours in `groups`, or none if there is no command."""
        ours = _our_handlers(groups, client)
        if command and ours and _always_runs(*ours[0]):
            # In place, since a client may tie its trust in a hook to that hook's position.
            _, kept = ours.pop(0)
            kept["command"] = self.handler(command)["command"]
        elif command:
            added = self.handler(command)
            if event == "SessionEnd":  # The client's own short limit stays, so that leaving is not held up.
                del added["timeout"]
            groups.append({"hooks": [added]})
        for group, handler in ours:
            group["hooks"].remove(handler)
            if not group["hooks"]:
                groups[:] = [other for other in groups if other is not group]

    def parsed(self, text: str | None, path: Path) -> dict[str, Any]:
        if not text or not text.strip():
            return {}
        try:
            settings = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise BadInput(
                f"{path} is not plain JSON ({error}), so it was left alone. Correct it, or take out its comments, "
                "which would be lost."
            ) from None
        if not self._has_known_shape(settings):
            raise BadInput(
                f'{path} does not have the shape {{"hooks": {{EVENT: [...]}}}}, so it was left alone. Correct it.'
            )
        return dict(settings)

    def _has_known_shape(self, settings: object) -> bool:
        if not isinstance(settings, dict):
            return False
        hooks = settings.get("hooks", {})
        return isinstance(hooks, dict) and all(isinstance(hooks.get(event, []), list) for event in self._events)


class FlatSettings(CommonSettings):
    """The shape `{"version": 1, "hooks": {EVENT: [HANDLER]}}`."""

    def _groups(self, listed: list[Any]) -> list[Any]:
        return [{"matcher": handler.get("matcher"), "hooks": [handler]} for handler in objects(listed)]

    def edited(self, text: str | None, path: Path, client: str, command: str | None) -> str | None:
        original = self.parsed(text, path)
        hooks = dict(original.get("hooks", {}))
        for event in self._events:
            listed = hooks.get(event, [])
            ours = [handler for _, handler in _our_handlers(self._groups(listed), client)]
            hooks[event] = [handler for handler in listed if handler not in ours]
            if command:
                hooks[event].append(self.handler(command))
            if not hooks[event]:
                del hooks[event]
        settings = {"version": 1, **original, "hooks": hooks}
        if settings == {"version": 1, "hooks": {}}:
            return None
        return _as_written(settings, text, original)


def _as_written(settings: dict[str, Any], text: str | None, original: dict[str, Any]) -> str | None:
    """The settings as text, with the indentation and the line ends that the file had. None if nothing is left."""
    if settings == original:
        return text
    if not settings:
        return None
    text = text or ""
    indented = re.search(r"\n([ \t]+)\S", text)
    indent = indented[1] if indented else "  "
    written = json.dumps(settings, indent=indent, ensure_ascii=text.isascii()) + "\n"
    if "\r\n" in text:
        return written.replace("\n", "\r\n")
    return written


def _always_runs(group: dict[str, Any], handler: dict[str, Any]) -> bool:
    """Whether the handler runs for every tool, and in time to deny it."""
    return group.get("matcher") in (None, "", "*", ".*") and not handler.get("async") and not handler.get("if")


def _our_handlers(groups: list[Any], client: str) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each handler that runs runcard's hook, after its group."""
    our_command = re.compile(rf"runcard(?:\.cli|\.exe)?['\"]? (?:--ledger .+ )?hook {client}\b")
    found = []
    for group in objects(groups):
        for handler in objects(group.get("hooks")):
            if our_command.search(text_of(handler.get("command"))):
                found.append((group, handler))
    return found
