"""Where Codex is told to run our hooks."""

from __future__ import annotations

import tomllib
from pathlib import Path

from ..common_settings import CommonSettings, read_settings


class CodexSettings(CommonSettings):
    trust_step = (
        "Codex skips hooks silently until they are trusted. Start it here, trust the project, "
        "and accept them under /hooks."
    )

    def file(self, home: Path, project: Path | None) -> Path:
        return (project / ".codex" if project else home) / "hooks.json"

    def why_skipped(self, path: Path, home: Path, project: Path) -> str | None:
        state = tomllib.loads(read_settings(home / "config.toml") or "").get("hooks", {}).get("state", {})
        is_trusted = any(name.startswith(f"{path}:") and "trusted_hash" in entry for name, entry in state.items())
        return None if is_trusted else f"no trust in it is on record. {self.trust_step}"
