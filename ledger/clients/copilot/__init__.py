"""GitHub Copilot CLI."""

from ..protocol import Client, Hooks, HookSettings, Transcripts


def _hooks() -> Hooks:
    from .hooks import CopilotHooks

    return CopilotHooks()


def _settings() -> HookSettings:
    from .settings import CopilotSettings

    return CopilotSettings(_hooks().events)


def _transcripts() -> Transcripts:
    from .reader import TRANSCRIPTS

    return TRANSCRIPTS


CLIENT = Client(
    home_variable="COPILOT_HOME",
    home_in_variable="",
    usual_home=".copilot",
    hooks=_hooks,
    settings=_settings,
    transcripts=_transcripts,
)
