"""Where Claude Code is told to run our hooks."""

import sys
from pathlib import Path

from ..common_settings import CommonSettings, switched_off
from ..protocol import Places
from .hooks import HOOKS

_MANAGED_FOLDERS = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}


class ClaudeSettings(CommonSettings):
    program = "claude"
    trust_step = "Claude Code reads hooks when it starts, so start a new session."

    def user_file(self, home: Path) -> Path:
        return home / "settings.json"

    def project_files(self, places: Places) -> list[Path]:
        """Only the main checkout's local file is read from every subfolder and worktree."""
        local = ".claude/settings.local.json"
        return [places.main / local, places.start / local, places.start / ".claude/settings.json"]

    def why_off(self, path: Path, places: Places) -> str | None:
        folder = Path(_MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code"))
        managed = [*sorted(folder.glob("managed-settings.d/*.json"), reverse=True), folder / "managed-settings.json"]
        files = [*managed, *self.project_files(places), self.user_file(places.home)]
        only_managed = switched_off(managed, "allowManagedHooksOnly", by=True)
        return only_managed or switched_off(files, "disableAllHooks", by=True)


SETTINGS = ClaudeSettings(HOOKS.events)
