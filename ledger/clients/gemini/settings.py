"""Where Gemini CLI is told to run our hooks."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from ..common_settings import TIMEOUT_S, CommonSettings, read_settings


class GeminiSettings(CommonSettings):
    trust_step = (
        "Gemini CLI loads a project's hooks only in a trusted folder. Trust this one when it asks, "
        "or, headless, set GEMINI_CLI_TRUST_WORKSPACE=true."
    )

    def file(self, home: Path, project: Path | None) -> Path:
        return (project / ".gemini" if project else home) / "settings.json"

    def handler(self, command: str) -> dict[str, Any]:
        """Gemini counts in milliseconds, and denies a tool if its hook exits 127, as it would without runcard."""
        return {"type": "command", "command": f"{command} || exit 1", "timeout": TIMEOUT_S * 1000}

    def why_skipped(self, path: Path, home: Path, project: Path) -> str | None:
        rules = json.loads(read_settings(home / "trustedFolders.json") or "{}").items()
        roots = [Path(at).parent if level == "TRUST_PARENT" else at for at, level in rules if level != "DO_NOT_TRUST"]
        is_trusted = any(map(project.is_relative_to, roots)) or os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true"
        return None if is_trusted else f"no trust in it is on record. {self.trust_step}"
