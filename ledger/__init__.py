"""The ledger: events, the store, the rules, and the edges that feed them.

The names in `__all__` are the public interface. The modules behind them are private, and may change.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .agent.loop import run_loop, run_loop_async
    from .agent.routing import route
    from .agent.stages import Act, Ending, Finish, Observed, Perception
    from .api import Ledger
    from .checks.execute import Checked
    from .errors import BadInput, CallDenied, CallHeld, InvalidArguments, LedgerError, Refused, StorageError
    from .events import Handover
    from .judging import Evidence
    from .rules.passed import Answer
    from .run import Run

__all__ = [
    "Act",
    "Answer",
    "BadInput",
    "CallDenied",
    "CallHeld",
    "Checked",
    "Ending",
    "Evidence",
    "Finish",
    "Handover",
    "InvalidArguments",
    "Ledger",
    "LedgerError",
    "Observed",
    "Perception",
    "Refused",
    "Run",
    "StorageError",
    "route",
    "run_loop",
    "run_loop_async",
]  # fmt: skip

_MODULES = {
    "Ledger": "api",
    "Run": "run",
    "Checked": "checks.execute",
    "Answer": "rules.passed",
    "Evidence": "judging",
    "Handover": "events",
    "route": "agent.routing",
    **dict.fromkeys(("run_loop", "run_loop_async"), "agent.loop"),
    **dict.fromkeys(("Act", "Ending", "Finish", "Observed", "Perception"), "agent.stages"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Loads a name on first use, so that a hook pays only for the modules that it needs."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f".{_MODULES.get(name, 'errors')}", __name__), name)

    def __dir__() -> list[str]:
        return list(__all__)
