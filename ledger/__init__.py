"""The ledger: events, the store, the rules, and the edges that feed them.

The names in `__all__` are the public interface. The modules behind them are private, and may change.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .agent.loop import run_loop, run_loop_async
    from .agent.routing import Routed, route
    from .agent.stages import Act, Ending, Finish, Observed, Perception
    from .api import Ledger
    from .checks.outcome import Checked, CheckResult
    from .checks.process import Execution
    from .errors import BadInput, CallDenied, CallHeld, InvalidArguments, LedgerError, Refused, StorageError
    from .events import Handover
    from .importers.ingest import Imported
    from .rules.gates import Ruling
    from .rules.passed import Answer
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
    "Verification",
    "route",
    "run_loop",
    "run_loop_async",
]  # fmt: skip

if not TYPE_CHECKING:
    from .lazy import loader

    __dir__ = __all__.copy
    __getattr__ = loader(
        __name__,
        {
            ".agent.loop": ("run_loop", "run_loop_async"),
            ".agent.routing": ("Routed", "route"),
            ".agent.stages": ("Act", "Ending", "Finish", "Observed", "Perception"),
            ".api": ("Ledger",),
            ".checks.outcome": ("CheckResult", "Checked"),
            ".checks.process": ("Execution",),
            ".errors": (
                "BadInput", "CallDenied", "CallHeld", "InvalidArguments", "LedgerError", "Refused", "StorageError",
            ),
            ".events": ("Handover",),
            ".importers.ingest": ("Imported",),
            ".rules.gates": ("Ruling",),
            ".rules.passed": ("Answer",),
            ".run": ("Run",),
            ".runs.judging": ("Evidence",),
            ".store.verify": ("Verification",),
        },
    )  # fmt: skip
