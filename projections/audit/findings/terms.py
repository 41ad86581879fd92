"""Changes that the run's contract does not allow."""

from collections.abc import Iterator

from runcard.ledger.core.paths import matches

from ...timeline import START
from ..evidence.latest import real_changes
from ..model import Finding, problem
from ..record.history import History, some_files


def unexpected_changes(history: History) -> Iterator[Finding]:
    expected = history.contract.expect_changes
    if not expected:
        return
    outside = [each for each in real_changes(history, START, history.end) if not matches(expected, each.shown)]
    if not outside:
        return
    names = some_files([f"{change.shown} (#{change.seq})" for change in outside], 4)
    message = f"{names} changed outside the expected files ({', '.join(expected)})."
    events = tuple(dict.fromkeys(change.seq for change in outside))
    yield problem("unexpected_change", "against_terms", message, events, "file")
