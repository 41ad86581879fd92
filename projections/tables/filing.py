"""Says under which run the view `changes` lists a change that no run recorded, such as a person's between sessions.

It is the run that last worked in that workspace, or the first one if none had yet. A later event never moves a change
to another run, so rows can be replaced run by run, and no change is listed twice.
"""

from collections.abc import Iterator

from runcard.ledger.base.ids import private_workspace
from runcard.ledger.core.events import Recorded
from runcard.ledger.runs.history import AFTERTHOUGHTS
from runcard.ledger.store.log import Log
from runcard.ledger.store.query import Not, Query

_CHANGE = "artifact.changed"


def filed_under(log: Log, run: str, workspace: str, until: int) -> list[Recorded]:
    if workspace == private_workspace(run):
        return []
    own = log.find(run=run, until=until).rows("seq", "workspace")
    seqs = [seq for seq, place in own if place == workspace]
    next_runs_work = _work_in(log, workspace, after=seqs[-1], until=until).first()
    filed = _filed(log, workspace, after=seqs[0] - 1, until=next_runs_work or until)
    wanted = [seq for seq, under in filed if under == run]
    if _work_in(log, workspace, after=0, until=until).first("run") == run:
        # The first scan finds the files that were already there, which is no change.
        wanted += log.by_kind(_CHANGE, workspace=workspace, until=seqs[0] - 1).seqs()[1:]
    return [record for record in map(log.get, sorted(wanted)) if record]


def last_filed(log: Log, after: int, until: int) -> dict[str, int]:
    """The runs that gained such a change between two events, each with the seq of its last."""
    last: dict[str, int] = {}
    for workspace in log.by_kind(_CHANGE, after=after, until=until).distinct("workspace"):
        for seq, run in _filed(log, workspace, after, until):
            last[run] = max(seq, last.get(run, 0))
    return last


def _filed(log: Log, workspace: str, after: int, until: int) -> Iterator[tuple[int, str]]:
    """The seq of each such change, with its run."""
    latest = _work_in(log, workspace, after=0, until=after).last("run")
    for seq, run, kind in log.find(workspace=workspace, after=after, until=until).rows("seq", "run", "kind"):
        if run is None and kind == _CHANGE and latest:
            yield seq, latest
        elif run is not None and kind not in AFTERTHOUGHTS:
            latest = run


def _work_in(log: Log, workspace: str, after: int, until: int) -> Query:
    return log.find(workspace=workspace, run=Not(None), kind=Not(AFTERTHOUGHTS), after=after, until=until)
