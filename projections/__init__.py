"""Views, rebuilt from the log. They add no event, though one about the present has the ledger scan first.

The names in `__all__` are the public interface. The modules behind them are private, and may change.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import audit_of, events_of, query, rebuild, runs_of, scorecard, state_card
    from .audit.model import Audit
    from .cards.scorecard import Scorecard
    from .cards.state import StateCard
    from .diff.compare import diff_runs
    from .diff.view import Diff
    from .replay.policy import PolicyReplay, replay_policy

__all__ = [
    "Audit",
    "Diff",
    "PolicyReplay",
    "Scorecard",
    "StateCard",
    "audit_of",
    "diff_runs",
    "events_of",
    "query",
    "rebuild",
    "replay_policy",
    "runs_of",
    "scorecard",
    "state_card",
]

if not TYPE_CHECKING:
    from runcard.ledger.base.lazy import loader

    __dir__ = __all__.copy
    _MODULES = ".api .cards.state .audit.model .cards.scorecard .diff.view .diff.compare .replay.policy"
    __getattr__ = loader(__name__, __all__, _MODULES)
