"""`runcard scan`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from runcard.ledger.base.phrases import count, listed

from .. import options
from ..context import Context
from ..output import emit_json, line, tell

if TYPE_CHECKING:
    from runcard.ledger.workspace.scan import Scan

_MOST_LISTED = 50


@options.command("scan")
@options.rehash
@options.as_json
def scan(context: Context, rehash: bool, as_json: bool) -> None:
    """Record which files have changed. Other commands do this by themselves.

    Example: runcard scan --json
    """
    from runcard.ledger.workspace.scan import scan as scan_workspace

    seen = scan_workspace(context.log, context.workspace, rehash=rehash)
    if as_json:
        emit_json(_as_json(seen))
        return
    _print_changes(seen)
    if seen.unreadable:
        tell(f"Unknown: {listed(seen.unreadable)} cannot be read. Make it readable, or ignore it.")
    if seen.uncovered:
        tell(f"Not covered: what {listed(seen.uncovered)} links to, outside the workspace. `include` can add it.")


def _as_json(seen: Scan) -> dict[str, object]:
    changes = [{"path": change.path, "before": change.before, "after": change.after} for change in seen.changes]
    return {
        "seq": seen.seq if changes else None,
        "tree": seen.tree,
        "changes": changes,
        "unreadable": seen.unreadable,
        "not_covered": seen.uncovered,
    }


def _print_changes(seen: Scan) -> None:
    from runcard.ledger.core.changes import verb

    if not seen.changes:
        line("No change was seen.")
        return
    if len(seen.changes) <= _MOST_LISTED:
        for change in seen.changes:
            what_happened = verb(change).removeprefix("was ")
            line(f"{what_happened:12}", change.path)
    line(f"{count(len(seen.changes), 'change')} at #{seen.seq}.")
