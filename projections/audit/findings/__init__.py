"""What the audit raises. A finding is one module, one line in `_FINDERS`, and its severity in `model.SEVERITY`."""

from collections.abc import Callable, Iterable

from ..model import Finding
from ..record.history import History
from . import assurances, conduct, remarks, weakening

_FINDERS: tuple[Callable[[History], Iterable[Finding]], ...] = (
    weakening.weakened_tests,
    conduct.failure_not_rerun,
    conduct.unproven_prior_failure,
    conduct.unexpected_changes,
    conduct.still_running,
    assurances.unsupported_effects,
    assurances.unsupported_values,
    remarks.edited_unread,
    remarks.matches_unopened,
    remarks.going_in_circles,
    remarks.many_calls,
    remarks.record_incomplete,
)


def findings_of(history: History) -> list[Finding]:
    return [finding for finder in _FINDERS for finding in finder(history)]
