"""Holds a contract's patterns to the files that are there, since a misspelt one would guard nothing."""

from ..base.errors import BadInput
from ..base.phrases import listed
from ..core.contract.model import Check
from ..core.paths import matches_any, unmatched
from ..core.rules.evidence import label
from ..core.rules.state import CheckState, RunState
from ..workspace.scan import Scan


def require_covered_files(check: Check, scan: Scan | None) -> None:
    if scan and check.covers and not matches_any(check.covers, scan.snapshot.artifacts()):
        raise BadInput(
            f"No file matches what '{check.id}' covers ({listed(check.covers)}), so its result would never go stale. "
            "Correct the patterns: they start at the workspace's root."
        )


def doubts_about_patterns(state: RunState, entries: list[CheckState], root: str, scan: Scan) -> list[str]:
    """Warnings, not refusals: a pattern may name a file that is yet to be written."""
    guards = {f"`covers` of {label(entry)}": entry.check.covers for entry in entries if entry.check.covers}
    guards |= {"`protect`": state.contract.protect} if state.contract.protect and not state.verdicts else {}
    paths, doubts = [*scan.snapshot.artifacts(), *state.drift] if guards else [], []
    for name, patterns in guards.items():
        is_protect = name == "`protect`"
        idle = unmatched(patterns, paths) if is_protect or len(patterns) > 1 else ()
        doubts += [f"No file matches '{pattern}', in {name}. Is it misspelt?" for pattern in idle]
        added = state.started.protect if is_protect and state.started else ()
        for link, behind in scan.snapshot.behind_links((*patterns, *added), root).items():
            doubts.append(f"{link} is a link to {behind[0]}, which {name} leaves out. Add it there.")
    return doubts
