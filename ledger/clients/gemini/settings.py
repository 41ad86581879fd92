"""Where Gemini CLI is told to run our hooks."""

import json
import os
from pathlib import Path
from typing import Any

from ...base.system import WINDOWS
from ..common_settings import TIMEOUT_S, CommonSettings, deciding, read_settings, switched_off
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
        command += "" if WINDOWS else " || exit 1"  # Windows PowerShell has no `||`, and exits 1 by itself.
        return {"type": "command", "command": command, "timeout": TIMEOUT_S * 1000}

    def _merged(self, places: Places) -> list[Path]:
        system = os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or "/etc/gemini-cli/settings.json"
        return [Path(system), *self.project_files(places), self.user_file(places.home)]

    def why_off(self, path: Path, places: Places) -> str | None:
        for file in self._merged(places):  # These lists are joined, not overridden.
            if any("runcard" in name for name in deciding([file], "hooksConfig", "disabled")[0] or ()):
                return f"`hooksConfig.disabled` lists them in {file}"
        return switched_off(self._merged(places), "hooksConfig", "enabled", by=False)

    def is_trusted(self, path: Path, places: Places) -> bool:
        asks = deciding([self.user_file(places.home)], "security", "folderTrust", "enabled")[0] is not False
        return not asks or os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true" or is_trusted_folder(places)


def is_trusted_folder(places: Places) -> bool:
    """The rule for the nearest folder decides."""
    rules = json.loads(read_settings(places.home / "trustedFolders.json") or "{}").items()
    levels = {Path(at).parent if level == "TRUST_PARENT" else Path(at): level for at, level in rules}
    nearest = next((levels[at] for at in (places.start, *places.start.parents) if at in levels), "DO_NOT_TRUST")
    return bool(nearest != "DO_NOT_TRUST")


SETTINGS = GeminiSettings(HOOKS.events)
