"""Where Codex is told to run our hooks."""

import re
from pathlib import Path
from typing import Any

from ...transcripts.values import dig, mapping
from ..common_settings import CommonSettings, setting, switched_off
from ..protocol import Places
from .hooks import HOOKS


class CodexSettings(CommonSettings):
    program = "codex"
    trust_step = (
        "Codex skips hooks silently until they are trusted. Start it here, trust the project, "
        "and accept them under /hooks."
    )

    def user_file(self, home: Path) -> Path:
        return home / "hooks.json"

    def project_files(self, places: Places) -> list[Path]:
        """In a linked worktree, the main checkout's file stands in for the worktree's own."""
        folders = [folder.relative_to(places.top) for folder in _from_top_to_start(places)]
        return [places.main / folder / ".codex/hooks.json" for folder in folders]

    def needed_folder(self, places: Places) -> Path | None:
        folders = [folder / ".codex" for folder in _from_top_to_start(places)]
        return next(filter(Path.is_dir, folders), folders[0])

    def why_off(self, path: Path, places: Places) -> str | None:
        user = places.home / "config.toml"
        if any(state.get("enabled") is False for state in self._states(path, places)):
            return f"one of them is disabled in {user}"
        files = [folder / ".codex/config.toml" for folder in reversed(_from_top_to_start(places))]
        files.append(user)
        if setting(files, "features", "hooks") is None:
            return switched_off(files, "features", "codex_hooks", by=False)
        return switched_off(files, "features", "hooks", by=False)

    def is_trusted(self, path: Path, places: Places) -> bool:
        is_loaded = _trust_level(places) == "trusted" or path == self.user_file(places.home)
        return is_loaded and all("trusted_hash" in state for state in self._states(path, places))

    def _states(self, path: Path, places: Places) -> list[dict[str, Any]]:
        """What Codex has noted of each of our hooks, which it knows by file, event and position."""
        noted = mapping(setting([places.home / "config.toml"], "hooks", "state"))
        states = []
        for event, groups in mapping(setting([path], "hooks")).items():
            for group_index, group in enumerate(groups):
                for handler_index, handler in enumerate(group.get("hooks", ())):
                    if _is_ours(handler):
                        key = f"{path}:{_snake_case(event)}:{group_index}:{handler_index}"
                        states.append(mapping(noted.get(key)))
        return states


def _trust_level(places: Places) -> object:
    """That of the worktree, or else that of the main checkout."""
    projects = setting([places.home / "config.toml"], "projects")
    return dig(projects, str(places.top), "trust_level") or dig(projects, str(places.main), "trust_level")


def _is_ours(handler: dict[str, Any]) -> bool:
    command = handler.get("command", "")
    return "runcard" in command and " hook " in command


def _snake_case(event: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", event).lower()


def _from_top_to_start(places: Places) -> list[Path]:
    from_root = [*reversed(places.start.parents), places.start]
    return [folder for folder in from_root if folder.is_relative_to(places.top)]


SETTINGS = CodexSettings(HOOKS.events)
