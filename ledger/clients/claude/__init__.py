"""Claude Code."""

from ..protocol import Client, Hooks, HookSettings, Transcripts


def _hooks() -> Hooks:
    from .hooks import ClaudeHooks

    return ClaudeHooks()


def _settings() -> HookSettings:
    from .settings import ClaudeSettings

    return ClaudeSettings(_hooks().events)


def _transcripts() -> Transcripts:
    from .reader import TRANSCRIPTS

    return TRANSCRIPTS


CLIENT = Client(
    home_variable="CLAUDE_CONFIG_DIR",
    home_in_variable="",
    usual_home=".claude",
    hooks=_hooks,
    settings=_settings,
    transcripts=_transcripts,
)
