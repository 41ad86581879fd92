"""OpenCode."""

from ..protocol import Client, Hooks, HookSettings, Transcripts


def _hooks() -> Hooks:
    from .hooks import OpenCodeHooks

    return OpenCodeHooks()


def _settings() -> HookSettings:
    from .settings import OpenCodeSettings

    return OpenCodeSettings(_hooks().events)


def _transcripts() -> Transcripts:
    from .reader import TRANSCRIPTS

    return TRANSCRIPTS


CLIENT = Client(
    home_variable="XDG_DATA_HOME",
    home_in_variable="opencode",
    usual_home=".local/share/opencode",
    hooks=_hooks,
    settings=_settings,
    transcripts=_transcripts,
)
