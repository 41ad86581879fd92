"""Where Claude Code is told to run our hooks."""

from __future__ import annotations

from pathlib import Path

from ..common_settings import CommonSettings, read_settings


class ClaudeSettings(CommonSettings):
    trust_step = "Claude Code reads hooks when it starts, so start a new session."

    def file(self, home: Path, project: Path | None) -> Path:
        return (project / ".claude" if project else home) / "settings.json"

    def why_skipped(self, path: Path, home: Path, project: Path) -> str | None:
        return "`disableAllHooks` is set" if self.parsed(read_settings(path), path).get("disableAllHooks") else None
