"""Where Cursor is told to run our hooks."""

from pathlib import Path

from ..common_settings import FlatSettings
from ..protocol import Places
from .hooks import HOOKS


class CursorSettings(FlatSettings):
    program = "cursor-agent"
    trust_step = "Cursor runs a project's hooks only in a trusted workspace."

    def user_file(self, home: Path) -> Path:
        return home / "hooks.json"

    def project_files(self, places: Places) -> list[Path]:
        return [places.start / ".cursor/hooks.json"]

    def why_off(self, path: Path, places: Places) -> str | None:
        return None


SETTINGS = CursorSettings(HOOKS.events)
