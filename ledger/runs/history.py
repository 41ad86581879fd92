"""Finding runs, and the events that bear on one."""

from __future__ import annotations

from collections.abc import Iterator
from heapq import merge
from itertools import chain

from ..custody.owner import authenticated
from ..errors import BadInput
from ..events import KINDS, WHOLE_LEDGER, ArtifactChanged, Recorded, RunStarted, SessionOpened, Step
from ..ids import CLIENTS, derived_id, private_workspace
from ..phrases import SHORT_ID
from ..rules.evolve import evolve, fold
from ..rules.state import RunState
from ..store.log import END, Log
from ..store.schema import BY_KIND

CHECKING = ("check.started", "check.finished", "check.judged", "verdict.given")

_QUARANTINE = ("tree.quarantined", "tree.released")
_UNREAD = f"critical AND kind NOT IN {tuple(KINDS)}"
_OF_THE_LEDGER = f"run IS NULL AND ifnull(workspace, '{WHOLE_LEDGER}') = '{WHOLE_LEDGER}' AND {_UNREAD}"
_SHARED = f"workspace = ? AND run IS NOT ? AND (kind IN {('artifact.changed', *_QUARANTINE)} OR {_UNREAD})"
_FIRST_CLAIM = f"SELECT min(seq) {BY_KIND} AND kind = 'call.claimed' AND run = ?"


def opening_of(log: Log, run: str) -> Recorded | None:
    rows = log.database.rows("SELECT min(seq) FROM events WHERE run = ?", (run,))
    return log.get(rows[0][0]) if rows and rows[0][0] else None


def history(
    log: Log, opening: Recorded, *, after: int = 0, until: int = END, text: bool = False, only: str = "1"
) -> Iterator[Recorded]:
    """A run's own events, with those of its workspace that can end its verdicts. `only` is SQL that picks its own."""
    run, workspace = opening.run or "", opening.workspace or ""
    own = log.select(f"run = ? AND ({only})", (run,), after=after, until=until, text=text)
    if not isinstance(opening.event, RunStarted):
        return own
    since = max(after, opening.seq)
    streams = [own, log.select(_OF_THE_LEDGER, after=since, until=until)]
    if workspace != private_workspace(run):
        streams.append(log.select(_SHARED, (workspace, run), after=since, until=until))
    if after == 0:
        places = {workspace, *_earlier_workspaces(log, opening.event)}
        streams += [log.of_kind(kind, place, until=opening.seq) for kind in _QUARANTINE for place in places]
    return authenticated(log, _merged(streams))


def folded(log: Log, opening: Recorded, until: int) -> RunState:
    """Observations are half of a run, and the rules read one only to learn how a claimed call ended."""
    ((first_claim,),) = log.database.rows(_FIRST_CLAIM, (opening.run,))
    needed = f"kind != 'observation.made' OR critical OR seq > {first_claim or END}"
    return fold(RunState(run=opening.run or ""), history(log, opening, until=until, only=needed))


def whole_history(log: Log, opening: Recorded, until: int = END) -> list[Recorded]:
    """With its text. A hooked session gains the changes that others' scans saw while it went on."""
    records = list(history(log, opening, until=until, text=True))
    openings = (record for record in records if isinstance(record.event, SessionOpened))
    hooked = next((each for each in openings if each.workspace not in (None, private_workspace(each.run or ""))), None)
    if hooked is None:
        return records
    ended = max(record.seq for record in records if isinstance(record.event, Step | ArtifactChanged | SessionOpened))
    changes = log.of_kind("artifact.changed", hooked.workspace or "", after=hooked.seq, until=ended)
    return list(_merged([iter(records), (change for change in changes if change.run != opening.run)]))


def records_of(log: Log, run: str, until: int = END, *, to_invalidation: bool = False) -> list[Recorded]:
    """A run's history with its text.

    With `to_invalidation`, it stops once the run's own events are over and it has no verdict left to lose.
    """
    if (opening := opening_of(log, run)) is None:
        return []
    if to_invalidation and isinstance(opening.event, RunStarted):
        ((last,),) = log.database.rows("SELECT max(seq) FROM events WHERE run = ? AND seq <= ?", (run, until))
        records = list(history(log, opening, until=last, text=True))
        state = fold(RunState(run=run), records)
        while state.verdict and state.verdict.valid and (change := next_change(log, opening, records[-1].seq, until)):
            records.append(change)
            evolve(state, change)
        return records
    return whole_history(log, opening, until)


def _merged(streams: list[Iterator[Recorded]]) -> Iterator[Recorded]:
    live = [chain((first,), stream) for stream in streams if (first := next(stream, None))]
    return live[0] if len(live) == 1 else merge(*live, key=lambda record: record.seq)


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
    sql = f"SELECT min(seq) {BY_KIND} AND kind = 'artifact.changed' AND workspace = ? AND seq > ? AND seq <= ?"
    ((seq,),) = log.database.rows(sql, (opening.workspace, after, until))
    return log.get(seq) if seq else None


def state_of(log: Log, run: str, until: int = END) -> RunState:
    opening = opening_of(log, run)
    if opening is None or opening.seq > until:
        raise BadInput(f"Run {run[:SHORT_ID]} had not begun at #{until}. `runcard log` shows its events.")
    return folded(log, opening, min(until, log.head()))


def find_run(log: Log, name: str) -> str:
    """A run goes by a unique prefix of its id, by its key, or by its client's session id."""
    for run in (derived_id("key", name), *(derived_id(client, name) for client in CLIENTS)):
        if log.database.rows("SELECT 1 FROM events WHERE run = ? LIMIT 1", (run,)):
            return run
    prefix = name.lower().encode("ascii", "replace").decode()
    sql = "SELECT min(run) FROM events WHERE run >= ?1 AND run < ?1 || '~' UNION SELECT max(run) FROM events"
    found = [run for (run,) in log.database.rows(sql + " WHERE run >= ?1 AND run < ?1 || '~'", (prefix,)) if run]
    if not found or not name:
        raise BadInput(f"There is no run '{name}' in {log.database.path}. `runcard runs` lists them.")
    if len(found) > 1:
        raise BadInput(f"'{name}' could be run {found[0]} or {found[1]}. Give more of the id.")
    return str(found[0])


def current_run(log: Log, workspace: str, until: int = END, *, or_without_files: bool = False) -> str | None:
    """The run that was started or checked last in a workspace; failing that, perhaps the last one, if it has none."""
    if record := log.latest(("run.started", *CHECKING), workspace, until=until):
        return record.run
    last = log.latest(("run.started",), None, until=until) if or_without_files else None
    is_own = last and isinstance(last.event, RunStarted) and not last.event.copied_from
    return last.run if is_own and last and last.workspace == private_workspace(last.run or "") else None


def default_run(log: Log, workspace: str, *, reading: bool, until: int = END, anywhere: bool = False) -> str:
    """Another workspace's run is taken only with `anywhere`: a project that was copied has its original's ledger."""
    if run := current_run(log, workspace, until, or_without_files=True):
        return run
    others = [("session.opened", workspace), ("session.opened", None), *([("run.started", None)] * anywhere)]
    for kind, place in others if reading else ():
        if (record := log.latest((kind,), place, until=until)) and record.run:
            return record.run
    when = "yet" if until == END else f"as of #{until}"
    raise BadInput(f"There is no run here {when}. Begin one with `runcard check -- COMMAND` or `runcard start`.")


def all_runs(log: Log, until: int = END) -> list[str]:
    sql = f"SELECT run {BY_KIND} AND kind IN ('run.started', 'session.opened') AND seq <= ? ORDER BY seq"
    return list(dict.fromkeys(run for (run,) in log.database.rows(sql, (until,))))


def open_runs(log: Log) -> list[str]:
    """Runs that could still act: not closed, not merely imported or copied, and not a session that has ended."""
    live = "kind = 'run.started' OR (kind = 'session.opened' AND workspace != 'run:' || run)"
    sql = f"SELECT run {BY_KIND} AND kind IN ('run.started', 'session.opened') AND ({live})"
    unclosed = log.database.rows(f"{sql} EXCEPT SELECT run {BY_KIND} AND kind IN ('run.closed', 'run.copied')")
    last = """SELECT json_extract(body, '$.what') FROM events WHERE run = ? AND json_extract(body, '$.position') IS NULL
        AND kind IN ('session.noted', 'message.sent', 'action.taken') ORDER BY seq DESC LIMIT 1"""
    return [run for (run,) in unclosed if log.database.rows(last, (run,)) != [("ended",)]]
