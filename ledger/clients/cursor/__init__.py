"""Cursor. It needs an account, so this follows its documentation and public samples, and has not been run."""

from ..protocol import Client, Hooks, HookSettings, Transcripts


def _hooks() -> Hooks:
    from .hooks import CursorHooks

    return CursorHooks()


def _settings() -> HookSettings:
    from .settings import CursorSettings

    return CursorSettings(_hooks().events)


def _transcripts() -> Transcripts:
    from .reader import TRANSCRIPTS

    return TRANSCRIPTS


CLIENT = Client(
    home_variable="",
    home_in_variable="",
    usual_home=".cursor",
    hooks=_hooks,
    settings=_settings,
    transcripts=_transcripts,
)
