"""The ledger as the viewer reads it: its tables caught up, and its files scanned before a verdict is called valid."""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import ExitStack, suppress
from hashlib import sha256
from typing import Any, TypeVar

from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.files import read_small
from runcard.ledger.base.ids import private_workspace
from runcard.ledger.base.phrases import listed
from runcard.ledger.base.text import mentions
from runcard.ledger.core.contract.project import read_own_findings
from runcard.ledger.runs.journal import Journal
from runcard.ledger.runs.present_standing import RunNow, present
from runcard.ledger.store.codec import Draft
from runcard.ledger.store.log import Log
from runcard.ledger.workspace.locate import Workspace
from runcard.ledger.workspace.scan import Scan, recorded_workspace, scan_for_reading

from ..tables.catch_up import Progress, can_catch_up, catch_up, caught_up
from ..tables.present import is_checking, restate, runs_to_ask, unrecorded_changes
from ..tables.query import found_by
from ..tables.schema import Row, named

Value = TypeVar("Value")
_MOST_REMEMBERED = 32
_LONGEST_CALL_US = 600 * 10**6  # After this, a call with no result is taken to have been killed.


class Present(Struct, frozen=True):
    """A log with current tables, and what the scans for one page saw."""

    log: Log
    scans: dict[str, Scan]
    busy: dict[str, str]  # Workspaces that were left alone, each with what is going on there.
    now: dict[str, RunNow]  # By run.

    def doubt(self, run: str, workspace: str | None) -> str | None:
        """Why a verdict that nothing in the log has ended is not known to stand now."""
        if workspace in self.busy:
            return self.busy[workspace]
        now = self.now.get(run)
        if now is None:
            has_files = workspace not in (None, private_workspace(run))
            return "the files were not looked at" if has_files else None
        if now.around.altered:
            return f"event #{now.around.altered[0]} was altered"
        if blind := Journal(self.log, run).blind_spots(self.scans.get(workspace or "")):
            return f"{listed(blind)} cannot be read"
        if now.state.has_full_pass and not now.answer:
            return now.answer.reason
        return None

    def notices(self) -> list[str]:
        """For a page that counts verdicts, and so cannot mark each one that is in doubt."""
        notices = []
        for scan in self.scans.values():
            if scan.unreadable:
                notices.append(f"{scan.unreadable[0]} cannot be read, so a verdict may have been invalidated unseen.")
        for why in dict.fromkeys(self.busy.values()):
            notices.append(f"{why.capitalize()}, so its workspace was not looked at.")
        return notices

    @property
    def has_unrecorded(self) -> bool:
        return any(each.unrecorded for each in self.now.values())

    @property
    def mark(self) -> str:
        """It changes whenever a page about the present might change."""
        seen = sorted((workspace, scan.tree, scan.unreadable) for workspace, scan in self.scans.items())
        answers = sorted((run, each.answer.reason) for run, each in self.now.items())
        return sha256(ascii((self.log.head(), seen, self.busy, answers)).encode()).hexdigest()[:16]


class ViewerLedger:
    """For one thread at a time."""

    def __init__(self, log: Log, workspace: Workspace | None = None) -> None:
        self.log = log
        self.workspace = workspace  # Where it was started, whose branch can be reviewed.
        self._projected = _PrivateCopy()  # For a ledger that cannot take the tables.
        self._changed = _PrivateCopy()  # With the changes that scans saw and did not record.
        self._stamp: object = None
        self._remembered: dict[Hashable, Any] = {}

    def close(self) -> None:
        self._changed.close()
        self._projected.close()

    def look_again(self) -> None:
        """A read-only file is opened as one that never changes, so it is opened again when it has."""
        database = self.log.database
        if not database.writable:
            stamp = [_stamp(database.path + suffix) for suffix in ("", "-wal")]
            if stamp != self._stamp:
                self._stamp = stamp
                self.close()
                database.close()

    def tables(self, progress: Progress = iter) -> Log:
        """With no scan. A ledger that cannot take the tables, or does not exist yet, is copied once for many pages."""
        log = self.log
        if can_catch_up(log):
            catch_up(log, progress)
            return log
        return self._projected.of(log, (), progress)

    def present(self, workspaces: Iterable[str] | None = None) -> Present:
        """After a scan of these workspaces, or by default of every one where a run may stand otherwise now."""
        to_ask = runs_to_ask(self.tables())
        if workspaces is None:
            workspaces = to_ask
        scans = {}
        busy = {}
        now = {}
        for name in sorted(workspaces):
            if why := self.at_work(name):
                busy[name] = why
                continue
            if workspace := recorded_workspace(self.log, name):
                scans[name] = scan_for_reading(self.log, workspace)
            for run in to_ask.get(name, ()):
                now[run] = present(Journal(self.log, run), scans.get(name))
        log = self.tables()
        unrecorded = unrecorded_changes(now)
        if unrecorded or not restate(log, now):
            log = self._changed.of(log, unrecorded)
            restate(log, now)
        return Present(log, scans, busy, now)

    def at_work(self, workspace: str) -> str | None:
        """A scan now could spoil a check's result, or take a change from the tool call that is making it."""
        if is_checking(self.log, workspace):
            return "a check has begun and not ended"
        log = self.tables()
        sql = "SELECT run FROM runs WHERE workspace = ? AND state = 'running' ORDER BY last_seq DESC LIMIT 10"
        for (run,) in log.database.rows(sql, (workspace,)):
            if _is_in_a_call(log, run):
                return "a tool call has begun and not ended"
        return None

    def without_a_scan(self, journal: Journal) -> int | None:
        """While a scan could do harm, the latest event. A view of a named event makes no scan."""
        if self.at_work(journal.opening.workspace or ""):
            return self.log.head()
        return None

    def own_findings(self, log: Log, run: str) -> list[Row]:
        """What the project's `[[finding]]`s say of a run whose workspace has just been scanned."""
        try:
            found = self.all_own_findings(log)
        except BadInput as error:  # The rest of the page is still true.
            return [{"run": run, "kind": "runcard.toml", "level": "note", "message": str(error), "events": "[]"}]
        return [row for row in found if row["run"] == run]

    def all_own_findings(self, log: Log) -> list[Row]:
        rules = read_own_findings(self.workspace.project_file) if self.workspace else ()
        return self.remembered((log, log.hash_at(log.head()), rules), lambda: found_by(rules, log, True))

    def has_own_findings(self) -> bool:
        return self.workspace is not None and mentions(read_small(self.workspace.project_file), b"finding")

    def remembered(self, key: Hashable, work: Callable[[], Value]) -> Value:
        """Keeps the latest results. The key must name everything that one depends on."""
        if key not in self._remembered:
            self._remembered[key] = work()
        value: Value = self._remembered.pop(key)  # It is put back as the latest.
        self._remembered[key] = value
        if len(self._remembered) > _MOST_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        return value


def _is_in_a_call(log: Log, run: str) -> bool:
    begun = set()
    ended = set()
    for kind, call, at_us in log.find(run=run).rows("kind", "$.call", "recorded_us", latest_first=True, limit=20):
        if at_us <= log.clock() - _LONGEST_CALL_US:
            continue
        if kind == "action.taken":
            begun.add(call)
        elif kind == "observation.made":
            ended.add(call)
    return bool(begun - ended)


class _PrivateCopy:
    """A private copy with some events added, which lasts until the ledger or those events differ."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._current: tuple[object, Log] | None = None

    def of(self, log: Log, drafts: Sequence[Draft], progress: Progress = iter) -> Log:
        key = (log.hash_at(log.head()), list(drafts))
        if self._current is None or self._current[0] != key:
            self.close()
            self._current = (key, self._stack.enter_context(caught_up(log, progress, drafts, in_a_copy=True)))
        return self._current[1]

    def close(self) -> None:
        self._current = None
        self._stack.close()


def rows(log: Log, columns: str, rest: str, *parameters: object) -> list[Row]:
    """`SELECT columns rest`, by name."""
    return named(columns.split(", "), log.database.rows(f"SELECT {columns} {rest}", parameters))


def _stamp(path: str) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None
