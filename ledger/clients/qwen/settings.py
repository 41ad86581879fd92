"""Where Qwen Code is told to run our hooks. It began as Gemini CLI, and keeps its files as that does."""

import os
from pathlib import Path

from ..common_settings import setting, switched_off
from ..gemini.settings import GeminiSettings, is_trusted_folder
from ..protocol import Places
from .hooks import HOOKS


class QwenSettings(GeminiSettings):
    program = "qwen"
    trust_step = "Qwen Code reads hooks when it starts. If you have turned folder trust on, trust this folder."

    def why_off(self, path: Path, places: Places) -> str | None:
        system = Path(os.environ.get("QWEN_CODE_SYSTEM_SETTINGS_PATH") or "/etc/qwen-code/settings.json")
        files = [system, *self.project_files(places), self.user_file(places.home)]
        return switched_off(files, "disableAllHooks", by=True)

    def is_trusted(self, path: Path, places: Places) -> bool:
        user_file = self.user_file(places.home)
        if path == user_file:
            return True
        asks_for_trust = setting([user_file], "security", "folderTrust", "enabled") is True
        return not asks_for_trust or is_trusted_folder(places)


SETTINGS = QwenSettings(HOOKS.events)
