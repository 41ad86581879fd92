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
    doubts = []
    for entry in entries:
        name, covers = f"`covers` of {label(entry)}", entry.check.covers
        if len(covers) > 1:  # `require_covered_files` refuses a single one that matches nothing.
            doubts += _misspelt(name, covers, state, scan)
        doubts += _links_out(name, covers, root, scan)
    protect = state.contract.protect
    if protect and not state.verdicts:
        inherited = state.started.protect if state.started else ()
        doubts += _misspelt("`protect`", protect, state, scan)
        doubts += _links_out("`protect`", (*protect, *inherited), root, scan)
    return doubts


def _misspelt(name: str, patterns: tuple[str, ...], state: RunState, scan: Scan) -> list[str]:
    paths = [*scan.snapshot.artifacts(), *state.drift]
    return [f"No file matches '{pattern}', in {name}. Is it misspelt?" for pattern in unmatched(patterns, paths)]


def _links_out(name: str, patterns: tuple[str, ...], root: str, scan: Scan) -> list[str]:
    links = scan.snapshot.behind_links(patterns, root).items()
    return [f"{link} is a link to {behind[0]}, which {name} leaves out. Add it there." for link, behind in links]
