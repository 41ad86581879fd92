"""The ledger as the viewer reads it."""

from runcard.ledger.api import log_of
from runcard.projections.pages.source import Present


def test_each_reason_for_not_scanning_is_told_once_in_the_order_of_the_workspaces(ledger):
    busy = {f"workspace {number}": f"reason {number % 12}" for number in range(24)}

    notices = Present(log_of(ledger), {}, busy, {}).notices()

    assert notices == [f"Reason {number}, so its workspace was not looked at." for number in range(12)]
