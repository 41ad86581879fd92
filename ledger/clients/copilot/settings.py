"""Where Copilot CLI is told to run our hooks. It reads every file in a `hooks` folder, so we have our own."""

import os
from pathlib import Path
from typing import Any

from ..common_settings import TIMEOUT_S, FlatSettings, setting, switched_off
from ..protocol import Places
from .hooks import HOOKS


class CopilotSettings(FlatSettings):
    program = "copilot"
    trust_step = (
        "Copilot CLI loads a repository's hooks only in a trusted folder. Trust this one when it asks, "
        "or, headless, set GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS=true."
    )

    def user_file(self, home: Path) -> Path:
        return home / "hooks/runcard.json"

    def project_files(self, places: Places) -> list[Path]:
        return [places.top / ".github/hooks/runcard.json"]

    def handler(self, command: str) -> dict[str, Any]:
        """Any other exit code than 0 denies the call, as it would once runcard had been removed."""
        return {"type": "command", "command": f"{command} || exit 0", "timeout": TIMEOUT_S}

    def why_off(self, path: Path, places: Places) -> str | None:
        files = [
            places.top / ".github/copilot/settings.local.json",
            places.top / ".github/copilot/settings.json",
            places.top / ".claude/settings.local.json",
            places.top / ".claude/settings.json",
            places.home / "settings.json",
        ]
        return switched_off(files, "disableAllHooks", by=True) or switched_off([path], "disableAllHooks", by=True)

    def is_trusted(self, path: Path, places: Places) -> bool:
        variables = ("GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS", "COPILOT_ALLOW_ALL")
        if path == self.user_file(places.home) or "true" in map(os.environ.get, variables):
            return True
        trusted_folders = setting([places.home / "config.json"], "trustedFolders") or ()
        return any(map(places.start.is_relative_to, trusted_folders))


SETTINGS = CopilotSettings(HOOKS.events)
