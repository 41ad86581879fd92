"""Read-only views, rebuilt from the log.

The names in `__all__` are the public interface. The modules behind them are private, and may change.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .card import StateCard
    from .diff.compare import diff_runs
    from .replay.policy import replay_policy
    from .runs import audit_of, scorecard, state_card
    from .scorecard_view import Scorecard
    from .whole import events_of, rebuild, runs_of

__all__ = [
    "Scorecard",
    "StateCard",
    "audit_of",
    "diff_runs",
    "events_of",
    "rebuild",
    "replay_policy",
    "runs_of",
    "scorecard",
    "state_card",
]

_MODULES = {
    **dict.fromkeys(("events_of", "runs_of", "rebuild"), "whole"),
    "StateCard": "card",
    "Scorecard": "scorecard_view",
    "diff_runs": "diff.compare",
    "replay_policy": "replay.policy",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Loads a name on first use, so that a hook pays only for the modules that it needs."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f".{_MODULES.get(name, 'runs')}", __name__), name)

    def __dir__() -> list[str]:
        return list(__all__)
