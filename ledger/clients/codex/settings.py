"""Where Codex is told to run our hooks."""

import re
from pathlib import Path
from typing import Any

from ...transcripts.values import mapping
from ..common_settings import CommonSettings, deciding, switched_off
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
        return [places.main / folder.relative_to(places.top) / ".codex/hooks.json" for folder in _down_to(places)]

    def needed_folder(self, places: Places) -> Path | None:
        folders = [folder / ".codex" for folder in _down_to(places)]
        return next(filter(Path.is_dir, folders), folders[0])

    def why_off(self, path: Path, places: Places) -> str | None:
        user = places.home / "config.toml"
        files = [*(folder / ".codex/config.toml" for folder in reversed(_down_to(places))), user]
        if any(state.get("enabled") is False for state in self._states(path, places)):
            return f"one of them is disabled in {user}"
        feature = "codex_hooks" if deciding(files, "features", "hooks")[0] is None else "hooks"
        return switched_off(files, "features", feature, by=False)

    def is_trusted(self, path: Path, places: Places) -> bool:
        projects = mapping(deciding([places.home / "config.toml"], "projects")[0])
        levels = (mapping(projects.get(str(folder))).get("trust_level") for folder in (places.top, places.main))
        is_loaded = path == self.user_file(places.home) or next(filter(None, levels), None) == "trusted"
        return is_loaded and all("trusted_hash" in state for state in self._states(path, places))

    def _states(self, path: Path, places: Places) -> list[dict[str, Any]]:
        """What Codex has noted of each of our hooks, which it knows by file, event and position."""
        states = mapping(deciding([places.home / "config.toml"], "hooks", "state")[0])
        return [
            mapping(states.get(f"{path}:{re.sub('(?<=.)(?=[A-Z])', '_', event).lower()}:{group}:{handler}"))
            for event, groups in mapping(deciding([path], "hooks")[0]).items()
            for group, each in enumerate(groups)
            for handler, hook in enumerate(each.get("hooks", ()))
            if "runcard" in hook.get("command", "") and " hook " in hook["command"]
        ]


def _down_to(places: Places) -> list[Path]:
    return [folder for folder in (*reversed(places.start.parents), places.start) if folder.is_relative_to(places.top)]


SETTINGS = CodexSettings(HOOKS.events)
