"""Codex."""

from ..protocol import Client, Hooks, HookSettings, Transcripts


def _hooks() -> Hooks:
    from .hooks import CodexHooks

    return CodexHooks()


def _settings() -> HookSettings:
    from .settings import CodexSettings

    return CodexSettings(_hooks().events)


def _transcripts() -> Transcripts:
    from .rollout import TRANSCRIPTS

    return TRANSCRIPTS


CLIENT = Client(
    home_variable="CODEX_HOME",
    home_in_variable="",
    usual_home=".codex",
    hooks=_hooks,
    settings=_settings,
    transcripts=_transcripts,
)
