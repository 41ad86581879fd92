"""Where Copilot CLI is told to run our hooks. It reads every file in a `hooks` folder, so we have our own."""

import os
from pathlib import Path
from typing import Any

from ..common_settings import TIMEOUT_S, FlatSettings, deciding, switched_off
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
        names = ("settings.local.json", "settings.json")
        files = [places.top / folder / name for folder in (".github/copilot", ".claude") for name in names]
        merged = switched_off([*files, places.home / "settings.json"], "disableAllHooks", by=True)
        return merged or switched_off([path], "disableAllHooks", by=True)

    def is_trusted(self, path: Path, places: Places) -> bool:
        variables = ("GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS", "COPILOT_ALLOW_ALL")
        if path == self.user_file(places.home) or "true" in map(os.environ.get, variables):
            return True
        return any(map(places.start.is_relative_to, deciding([places.home / "config.json"], "trustedFolders")[0] or ()))


SETTINGS = CopilotSettings(HOOKS.events)
