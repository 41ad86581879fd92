"""The events that bear on a run, and the state that they fold to."""

from collections.abc import Iterator
from heapq import merge
from itertools import chain
from typing import Unpack

from ..base.errors import BadInput
from ..base.ids import private_workspace
from ..base.phrases import SHORT_ID
from ..core.events import WHOLE_LEDGER, ArtifactChanged, Recorded, RunStarted, SessionOpened, Step
from ..core.rules.evolve import evolve, fold
from ..core.rules.state import RunState
from ..store.log import END, Log
from ..store.query import Between, EventFilters, Not
from . import state_cache
from .actors import authenticated

AFTERTHOUGHTS = ("run.annotated", "session.described")  # Notes, labels and grades can come long after the work.
_QUARANTINE = ("tree.quarantined", "tree.released")
CHANGES = ("artifact.changed", "inputs.changed")  # Each ends a verdict.
_SHARED: list[EventFilters] = [{"kind": (*CHANGES, *_QUARANTINE)}, {"unreadable": True}]


def opening_of(log: Log, run: str) -> Recorded | None:
    return log.get(log.find(run=run).first())


def history(
    log: Log, opening: Recorded, *, after: int = 0, until: int = END, text: bool = False, **only: Unpack[EventFilters]
) -> Iterator[Recorded]:
    """A run's own events, with those of its workspace that can end its verdicts. `only` filters its own."""
    run, workspace = opening.run or "", opening.workspace or ""
    only["run"] = run
    own = log.find(after=after, until=until, **only).records(text=text)
    if not isinstance(opening.event, RunStarted):
        return own
    since = max(after, opening.seq)
    nowhere = log.find(run=None, workspace=None, unreadable=True, after=since, until=until).records()
    everywhere = log.find(workspace=WHOLE_LEDGER, unreadable=True, after=since, until=until).records()
    streams = [own, nowhere, (record for record in everywhere if record.run is None)]
    if workspace != private_workspace(run):
        streams.append(log.find(workspace=workspace, run=Not(run), any_of=_SHARED, after=since, until=until).records())
    if after == 0:
        places = {workspace, *_earlier_workspaces(log, opening.event)}
        streams += [log.of_kind(kind, place, until=opening.seq) for kind in _QUARANTINE for place in places]
    return authenticated(log, _merged(streams))


def folded(log: Log, opening: Recorded, until: int) -> tuple[RunState, int]:
    """A run's state, and the seq up to which it came from a saved one.

    Observations are half of a run, and the rules read one only to learn how a claimed call ended.
    """
    state, after = state_cache.load(log, opening, until) or (RunState(run=opening.run or ""), 0)
    since_a_claim = Between(log.by_kind("call.claimed", run=opening.run).first() or END)
    needed: list[EventFilters] = [{"kind": Not("observation.made")}, {"critical": True}, {"seq": since_a_claim}]
    return fold(state, history(log, opening, after=after, until=until, any_of=needed)), after


def relied_on(log: Log, opening: Recorded, saved_at: int) -> list[int]:
    """The events that a state rests on. Those behind a saved state were verified when it was saved."""
    terms = log.by_kind("run.started", "contract.adopted", run=opening.run, until=saved_at).seqs()
    return terms + [record.seq for record in history(log, opening, after=saved_at, critical=True) if record.critical]


def whole_history(log: Log, opening: Recorded, until: int = END) -> list[Recorded]:
    """With its text. A hooked session gains the changes that others' scans saw while it went on."""
    records = list(history(log, opening, until=until, text=True))
    hooked = next(filter(_ties_a_session_to_files, records), None)
    if hooked is None:
        return records
    ended = max(record.seq for record in records if isinstance(record.event, Step | ArtifactChanged | SessionOpened))
    changes = log.of_kind("artifact.changed", hooked.workspace or "", after=hooked.seq, until=ended)
    by_others = (change for change in changes if change.run != opening.run)
    return list(_merged([iter(records), by_others]))


def _ties_a_session_to_files(record: Recorded) -> bool:
    has_files = record.workspace not in (None, private_workspace(record.run or ""))
    return isinstance(record.event, SessionOpened) and has_files


def records_of(log: Log, run: str, until: int = END, *, to_invalidation: bool = False) -> list[Recorded]:
    """A run's history with its text.

    With `to_invalidation`, it stops once the run's own events are over and it has no verdict left to lose.
    """
    opening = opening_of(log, run)
    if opening is None:
        return []
    if to_invalidation and isinstance(opening.event, RunStarted):
        return _up_to_invalidation(log, opening, until)
    return whole_history(log, opening, until)


def _up_to_invalidation(log: Log, opening: Recorded, until: int) -> list[Recorded]:
    run = opening.run or ""
    everything = list(history(log, opening, until=log.find(run=run, until=until).last(), text=True))
    # A later note or grade does not make the changes that came before it this run's.
    last_work = max(each.seq for each in everything if each.run == run and each.kind not in AFTERTHOUGHTS)
    records = [each for each in everything if each.seq <= last_work]
    afterthoughts = [each for each in everything if each.seq > last_work and each.run == run]
    state = fold(RunState(run=run), records)
    while state.verdict and state.verdict.valid:
        change = next_change(log, opening, records[-1].seq, until)
        if change is None:
            break
        records.append(change)
        evolve(state, change)
    return list(_merged([iter(records), iter(afterthoughts)]))


def _merged(streams: list[Iterator[Recorded]]) -> Iterator[Recorded]:
    """Most runs have only one stream with anything in it, and merging would double the cost of reading it."""
    live: list[Iterator[Recorded]] = []
    for stream in streams:
        if first := next(stream, None):
            live.append(chain((first,), stream))
    if len(live) == 1:
        return live[0]
    return merge(*live, key=lambda record: record.seq)


def _earlier_workspaces(log: Log, started: RunStarted) -> set[str]:
    """An attempt with no files has a workspace of its own, but inherits what those before it quarantined."""
    found: set[str] = set()
    while started.after and private_workspace(started.after) not in found:
        found.add(private_workspace(started.after))
        opening = opening_of(log, started.after)
        if opening is None or not isinstance(opening.event, RunStarted):
            break
        started = opening.event
    return found


def next_change(log: Log, opening: Recorded, after: int, until: int) -> Recorded | None:
    """The first change in a run's workspace after an event."""
    return log.get(log.by_kind(*CHANGES, workspace=opening.workspace, after=after, until=until).first())


def state_of(log: Log, run: str, until: int = END) -> RunState:
    opening = opening_of(log, run)
    if opening is None or opening.seq > until:
        raise BadInput(f"Run {run[:SHORT_ID]} had not begun at #{until}. `runcard log` shows its events.")
    return folded(log, opening, min(until, log.head()))[0]
