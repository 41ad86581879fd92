"""A run's rows in the views `changes` and `artifacts`."""

from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Recorded
from runcard.ledger.store.log import END

from ..audit import Audit
from ..audit.places import file_kind_of, is_temporary
from ..render.document import time_of
from ..run_view import RunView
from .filing import filed_under
from .schema import Row, Rows


def add_changes(rows: Rows, view: RunView, last_work: int) -> None:
    """`artifacts` sums up all that changed while the run worked. `changes` has each change under only one run."""
    during = _rows_of_records([record for record in view.records if record.seq <= last_work])
    during = _without_repeats(during)
    if view.audit:
        _add_audited_changes(during, view.audit)
    _add_kinds(during, view.audit)
    rows["artifacts"] = _artifact_rows(during)

    filed: list[Row] = []
    for workspace in dict.fromkeys(record.workspace for record in view.own):
        if workspace is not None:
            filed += _rows_of_records(filed_under(view.log, view.run, workspace, view.until))
    _add_kinds(filed, view.audit)
    own = [row for row in during if row["basis"] == "inferred" or row["recorded_by"] == view.run]
    rows["changes"] = sorted([*own, *filed], key=lambda row: row.get("seq") or END)


def _rows_of_records(records: list[Recorded]) -> list[Row]:
    rows = []
    for record in records:
        if isinstance(record.event, ev.ArtifactChanged):
            rows += _change_rows(record, record.event)
    return rows


def _without_repeats(changes: list[Row]) -> list[Row]:
    """A transcript reports an edit that a hook's scan may already have observed."""
    observed: dict[str, list[str]] = {}  # Paths, by call.
    for row in changes:
        if row["basis"] == "observed" and row["call"]:
            observed.setdefault(row["call"], []).append("/" + row["path"])
    kept = []
    for row in changes:
        reported_path = "/" + row["path"].replace("\\", "/")
        is_repeat = row["basis"] == "reported" and reported_path.endswith(tuple(observed.get(row["call"], ())))
        if not is_repeat:
            kept.append(row)
    return kept


def _made_by(record: Recorded, event: ev.ArtifactChanged) -> str:
    if event.check:
        return "check"
    if event.call or record.role == "worker":  # It names no call if several were running.
        return "agent"
    return "unknown"


def _change_rows(record: Recorded, event: ev.ArtifactChanged) -> list[Row]:
    at = time_of(record.occurred_us)
    if event.basis == "observed":
        at = time_of(record.occurred_us or record.recorded_us)
    rows = []
    for change in event.changes:
        is_named = (change.after or change.before or "").startswith("named:")
        rows.append(
            {
                "seq": record.seq,
                "at": at,
                "basis": event.basis,
                "call": event.call,
                "check_id": event.check,
                "made_by": _made_by(record, event),
                "recorded_by": record.run,
                "workspace": record.workspace,
                "path": change.path,
                "change": _change_word(is_added=change.before is None, is_removed=change.after is None),
                "kind": "named" if is_named else None,
                "state": change.after,
            }
        )
    return rows


def _change_word(*, is_added: bool, is_removed: bool) -> str:
    if is_removed:
        return "removed"
    if is_added:
        return "added"
    return "modified"


def _add_audited_changes(changes: list[Row], audit: Audit) -> None:
    """Makes reported paths relative to the project, and adds the files that only the audit knows to have changed."""
    for row in changes:
        if audit.project and row["basis"] == "reported":
            row["path"] = row["path"].removeprefix(audit.project.rstrip("/") + "/")
    known = {row["path"] for row in changes}
    for path in audit.changed_files:
        if path not in known:
            changes.append({"path": path, "basis": "inferred", "made_by": "agent"})


def _add_kinds(changes: list[Row], audit: Audit | None) -> None:
    audited_kinds = audit.file_kinds if audit else {}
    for row in changes:
        row["kind"] = row.get("kind") or audited_kinds.get(row["path"]) or _kind_by_name(row["path"])


def _kind_by_name(path: str) -> str:
    if is_temporary(path):
        return "scratch"
    return file_kind_of(path)


def _artifact_rows(changes: list[Row]) -> list[Row]:
    """One for each path, which sums up its changes."""
    by_path: dict[tuple[str, str], list[Row]] = {}
    for row in changes:
        by_path.setdefault((row["path"], row["kind"]), []).append(row)
    rows = []
    for (path, kind), of_path in by_path.items():
        first, last = of_path[0], of_path[-1]
        change = None  # An inferred change does not say which it was.
        if last.get("change"):
            change = _change_word(is_added=first.get("change") == "added", is_removed=last["change"] == "removed")
        state = last.get("state")
        rows.append(
            {
                "path": path,
                "kind": kind,
                "changes": len(of_path),
                "first_seq": first.get("seq"),
                "change": change,
                "last_seq": last.get("seq"),
                "made_by": last["made_by"],
                "state": None if state == ev.UNSEEN else state,
            }
        )
    return rows
