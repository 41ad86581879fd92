"""What the evidence of a run shows, beside what its agent said. docs/audit.md defines the terms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .model import Audit, Finding

if TYPE_CHECKING:
    from runcard.ledger.core.contract.model import Contract
    from runcard.ledger.core.events import Recorded

__all__ = ["Audit", "Finding", "audit_run"]


def audit_run(records: Sequence[Recorded], contract: Contract | None = None) -> Audit:
    """Audit one run from its events, with their text, in the order of recording."""
    from .assemble import assemble  # The readers compile many patterns, which most commands never need.

    return assemble(records, contract)
