"""Where OpenCode loads our plugin. It has no hooks that run a command."""

import json
import os
import re
from pathlib import Path

from ...base.errors import BadInput
from ..common_settings import CommonSettings, read_settings
from ..protocol import Places
from .hooks import HOOKS

_COMMAND = re.compile(r'^const command = (".*");\r?$', re.M)


class OpenCodeSettings(CommonSettings):
    program = "opencode"
    trust_step = "OpenCode loads plugins when it starts, so start it again."

    def user_file(self, home: Path) -> Path:
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")
        return Path(os.environ.get("OPENCODE_CONFIG_DIR") or usual, "plugins/runcard.js")

    def project_files(self, places: Places) -> list[Path]:
        return [places.top / ".opencode/plugins/runcard.js"]

    def edited(self, text: str | None, path: Path, client: str, command: str | None) -> str | None:
        if text and not _COMMAND.search(text):
            if command:
                raise BadInput(f"{path} is not runcard's plugin, so it was left alone. Rename it.")
            return text
        if not command:
            return None
        plugin = read_settings(Path(__file__).with_name("plugin.js")) or ""
        return _COMMAND.sub(lambda _: f"const command = {json.dumps(command)};", plugin)

    def installed_commands(self, path: Path, client: str) -> dict[str, str]:
        found = _COMMAND.search(read_settings(path) or "")
        if found is None:
            return {}
        return dict.fromkeys(self._events, json.loads(found[1]))

    def why_off(self, path: Path, places: Places) -> str | None:
        variables = ["OPENCODE_PURE"]
        if path != self.user_file(places.home):
            variables += ["OPENCODE_DISABLE_PROJECT_CONFIG", "OPENCODE_CONFIG_PROJECT_DISABLE"]
        for name in variables:
            if os.environ.get(name) in ("1", "true"):
                return f"{name} is set"
        if "export default" not in (read_settings(path) or ""):
            return "OpenCode 2 rejects this plugin of an older runcard; run `runcard hooks install opencode` again"
        return None


SETTINGS = OpenCodeSettings(HOOKS.events)
