"""Qwen Code."""

from ..protocol import Client, Hooks, HookSettings, Transcripts


def _hooks() -> Hooks:
    from .hooks import QwenHooks

    return QwenHooks()


def _settings() -> HookSettings:
    from .settings import QwenSettings

    return QwenSettings(_hooks().events)


def _transcripts() -> Transcripts:
    from .reader import TRANSCRIPTS

    return TRANSCRIPTS


CLIENT = Client(
    home_variable="QWEN_HOME",
    home_in_variable="",
    usual_home=".qwen",
    hooks=_hooks,
    settings=_settings,
    transcripts=_transcripts,
)
