"""The ledger: events, the store, the rules, and the edges that feed them.

The names in `__all__` are the public interface. The modules behind them are private, and may change.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .agent.effects import UnfinishedCall
    from .api import Ledger
    from .base.errors import BadInput, CallDenied, CallHeld, InvalidArguments, LedgerError, Refused, StorageError
    from .base.process import Execution
    from .checks.outcome import Checked, CheckResult
    from .core.events import Handover
    from .core.rules.gates import Ruling
    from .core.rules.standing import Answer
    from .custody.erasure import Erased
    from .loop.driver import run_loop, run_loop_async
    from .loop.routing import Routed, route
    from .loop.stages import Act, Ending, Finish, Observed, Perception
    from .recording.ingest import Imported
    from .run import Run
    from .runs.judging import Evidence
    from .store.verify import Verification

__all__ = [
    "Act",
    "Answer",
    "BadInput",
    "CallDenied",
    "CallHeld",
    "CheckResult",
    "Checked",
    "Ending",
    "Erased",
    "Evidence",
    "Execution",
    "Finish",
    "Handover",
    "Imported",
    "InvalidArguments",
    "Ledger",
    "LedgerError",
    "Observed",
    "Perception",
    "Refused",
    "Routed",
    "Ruling",
    "Run",
    "StorageError",
    "UnfinishedCall",
    "Verification",
    "route",
    "run_loop",
    "run_loop_async",
]

if not TYPE_CHECKING:
    from .base.lazy import loader

    __dir__ = __all__.copy
    _LIGHT = ".base.errors .api .run .base.process .checks.outcome"
    __getattr__ = loader(__name__, __all__, f"{_LIGHT} .loop.stages .loop.driver .loop.routing .custody.erasure")
