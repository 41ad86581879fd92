"""Finds runs: by name, by workspace, and by whether they can still act."""

from ..base.errors import BadInput
from ..base.ids import derived_id, private_workspace
from ..clients import CLIENTS
from ..core.events import RunStarted
from ..store import raw
from ..store.log import END, Log
from ..store.query import EventFilters, Not, Prefix

CHECKING = ("check.started", "check.finished", "check.judged", "verdict.given")
OPENING = ("run.started", "session.opened")


def find_run(log: Log, name: str) -> str:
    """A run goes by a unique prefix of its id, by its key, or by its client's session id."""
    if not (found := _runs_named(log, name)):
        raise BadInput(f"There is no run '{name}' in {log.database.path}. `runcard runs` lists them.")
    if len(found) > 1:
        raise BadInput(f"'{name}' could be run {found[0]} or {found[1]}. Give more of the id.")
    return str(found[0])


def has_run(log: Log, name: str) -> bool:
    return bool(_runs_named(log, name))


def runs_with_key(log: Log, key: str) -> list[str]:
    """The attempts whose key has not been erased, with the one that the key now names last."""
    attempts = raw.runs_by_key_digest(log, key)
    derived = derived_id("key", key)  # A stored ledger may have runs whose id was made from their key.
    if log.find(run=derived).first("has_text"):
        return [derived, *attempts]
    return attempts


def _runs_named(log: Log, name: str) -> list[str]:
    """At most two, which is enough to tell that a name is ambiguous."""
    if attempts := runs_with_key(log, name):
        return attempts[-1:]
    for client in CLIENTS:
        session = derived_id(client, name)
        if log.find(run=session).first():
            return [session]
    if not name:
        return []
    named = log.find(run=Prefix(name.lower().encode("ascii", "replace").decode()))
    return sorted({named.min("run"), named.max("run")} - {None})


def current_run(log: Log, workspace: str, until: int = END, *, or_without_files: bool = False) -> str | None:
    """The run that was started or checked last in a workspace.

    With `or_without_files`, it is otherwise the ledger's last run, if that has no workspace.
    """
    if record := log.latest(("run.started", *CHECKING), workspace, until=until):
        return record.run
    if not or_without_files:
        return None
    last = log.latest(("run.started",), None, until=until)
    if last is None or not isinstance(last.event, RunStarted) or last.event.copied_from:
        return None
    if last.workspace != private_workspace(last.run or ""):
        return None
    return last.run


def default_run(log: Log, workspace: str, *, reading: bool, until: int = END, anywhere: bool = False) -> str:
    """Another workspace's run is taken only with `anywhere`: a project that was copied has its original's ledger."""
    if run := current_run(log, workspace, until, or_without_files=True):
        return run
    fallbacks: list[tuple[str, str | None]] = []
    if reading:
        fallbacks += [("session.opened", workspace), ("session.opened", None)]
    if reading and anywhere:
        fallbacks.append(("run.started", None))
    for kind, place in fallbacks:
        record = log.latest((kind,), place, until=until)
        if record and record.run:
            return record.run
    when = "yet" if until == END else f"as of #{until}"
    raise BadInput(f"There is no run here {when}. Begin one with `runcard check -- COMMAND` or `runcard start`.")


def all_runs(log: Log, until: int = END) -> list[str]:
    return log.by_kind(*OPENING, until=until).distinct("run")


def latest_tasks(log: Log, workspace: str, limit: int) -> list[str]:
    """A follow-up is left out: it only checks a task that is done, and stands in no later run's way."""
    tasks = log.by_kind("run.started", workspace=workspace, body={"contract.goal": Not(None), "follow_up": None})
    return [run for (run,) in tasks.rows("run", latest_first=True, limit=limit)]


def open_runs(log: Log) -> list[str]:
    """Runs that could still act: not closed, not merely imported or copied, and not a session that has ended."""
    openings = log.by_kind(*OPENING).rows("run", "kind", "workspace")
    live = {run for run, kind, workspace in openings if kind == "run.started" or workspace != private_workspace(run)}
    unclosed = sorted(live.difference(log.by_kind("run.closed", "run.copied").distinct("run")))
    steps: EventFilters = {"kind": ("session.noted", "message.sent", "action.taken"), "body": {"position": None}}
    return [run for run in unclosed if log.find(any_of=[steps], run=run).last("$.what") != "ended"]


def runs_with_no_clock(log: Log) -> set[str]:
    """Those from a transcript that does not say when anything happened."""
    undated = [run for run, at_us in log.by_kind("session.opened").rows("run", "occurred_us") if at_us is None]
    return {run for run in undated if log.find(run=run, kind=Not("run.annotated")).max("occurred_us") is None}
