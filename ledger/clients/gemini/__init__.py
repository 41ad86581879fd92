"""Gemini CLI."""

from ..protocol import Client, Hooks, HookSettings, Transcripts


def _hooks() -> Hooks:
    from .hooks import GeminiHooks

    return GeminiHooks()


def _settings() -> HookSettings:
    from .settings import GeminiSettings

    return GeminiSettings(_hooks().events)


def _transcripts() -> Transcripts:
    from .reader import TRANSCRIPTS

    return TRANSCRIPTS


CLIENT = Client(
    home_variable="GEMINI_CLI_HOME",
    home_in_variable=".gemini",
    usual_home=".gemini",
    hooks=_hooks,
    settings=_settings,
    transcripts=_transcripts,
)
