"""Where Gemini CLI is told to run our hooks."""

import json
import os
from pathlib import Path
from typing import Any

from ...base.system import WINDOWS
from ..common_settings import TIMEOUT_S, CommonSettings, read_settings, setting, switched_off
from ..protocol import Places
from .hooks import HOOKS


class GeminiSettings(CommonSettings):
    program = "gemini"
    trust_step = (
        "Gemini CLI loads a project's hooks only in a trusted folder. Trust this one when it asks, "
        "or, headless, set GEMINI_CLI_TRUST_WORKSPACE=true."
    )

    def user_file(self, home: Path) -> Path:
        return home / "settings.json"

    def project_files(self, places: Places) -> list[Path]:
        return [places.start / f".{self.program}/settings.json"]

    def handler(self, command: str) -> dict[str, Any]:
        """Gemini counts in milliseconds, and denies a tool if its hook exits 127, as it would without runcard."""
        if not WINDOWS:  # Windows PowerShell has no `||`, and exits 1 by itself.
            command += " || exit 1"
        return {"type": "command", "command": command, "timeout": TIMEOUT_S * 1000}

    def _files_by_precedence(self, places: Places) -> list[Path]:
        system = os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or "/etc/gemini-cli/settings.json"
        return [Path(system), *self.project_files(places), self.user_file(places.home)]

    def why_off(self, path: Path, places: Places) -> str | None:
        files = self._files_by_precedence(places)
        for file in files:  # These lists are joined, not overridden.
            disabled = setting([file], "hooksConfig", "disabled") or ()
            if any("runcard" in name for name in disabled):
                return f"`hooksConfig.disabled` lists them in {file}"
        return switched_off(files, "hooksConfig", "enabled", by=False)

    def is_trusted(self, path: Path, places: Places) -> bool:
        if setting([self.user_file(places.home)], "security", "folderTrust", "enabled") is False:
            return True
        return os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true" or is_trusted_folder(places)


def is_trusted_folder(places: Places) -> bool:
    """The rule for the nearest folder decides."""
    rules = json.loads(read_settings(places.home / "trustedFolders.json") or "{}")
    levels = {}
    for name, level in rules.items():
        folder = Path(name)
        if level == "TRUST_PARENT":
            folder = folder.parent
        levels[folder] = level
    for folder in (places.start, *places.start.parents):
        if folder in levels:
            return bool(levels[folder] != "DO_NOT_TRUST")
    return False


SETTINGS = GeminiSettings(HOOKS.events)
