"""Holds a contract's patterns to the files that are there, since a misspelt one would guard nothing."""

from __future__ import annotations

from ..base.errors import BadInput
from ..base.phrases import listed
from ..core.contract.model import Check
from ..core.paths import matches_any, unmatched
from ..core.rules.passed import label
from ..core.rules.state import CheckState, RunState
from ..workspace.scan import Scan


def require_covered_files(check: Check, scan: Scan | None) -> None:
    if scan and check.covers and not matches_any(check.covers, scan.snapshot.artifacts()):
        raise BadInput(
            f"No file matches what '{check.id}' covers ({listed(check.covers)}), so its result would never go stale. "
            "Correct the patterns: they start at the workspace's root."
        )


def idle_patterns(state: RunState, entries: list[CheckState], scan: Scan) -> list[str]:
    """Warnings, not refusals: a pattern may name a file that is yet to be written."""
    guards = {f"`covers` of {label(entry)}": entry.check.covers for entry in entries if len(entry.check.covers) > 1}
    guards |= {"`protect`": state.contract.protect} if state.contract.protect and not state.verdicts else {}
    paths = [*scan.snapshot.artifacts(), *state.drift] if guards else []
    idle = ((name, pattern) for name, patterns in guards.items() for pattern in unmatched(patterns, paths))
    return [f"No file matches '{pattern}', in {name}. Is it misspelt?" for name, pattern in idle]
