"""`runcard rebuild`."""

from runcard.ledger.base.phrases import count

from .. import options
from ..context import Context
from ..output import answer, projecting


@options.command("rebuild")
@options.as_json
def rebuild(context: Context, as_json: bool) -> None:
    """Rebuild the tables behind `query` and `report` from the events.

    Example: runcard rebuild
    """
    from runcard.projections.tables import catch_up

    log = context.existing_log
    runs = catch_up.rebuild(log, projecting)
    events = log.head()
    answer(as_json, {"runs": runs, "events": events}, f"Rebuilt {count(runs, 'run')} from {count(events, 'event')}.")
