"""Holds a contract's patterns to the files that are there, since a misspelt one would guard nothing."""

from __future__ import annotations

import os

from ..base import system
from ..base.errors import BadInput
from ..base.phrases import listed
from ..core.contract.model import Check
from ..core.paths import matches, matches_any, unmatched
from ..core.rules.passed import label
from ..core.rules.state import CheckState, RunState
from ..workspace.locate import path_bytes, path_text
from ..workspace.scan import Scan


def require_covered_files(check: Check, scan: Scan | None) -> None:
    if scan and check.covers and not matches_any(check.covers, scan.snapshot.artifacts()):
        raise BadInput(
            f"No file matches what '{check.id}' covers ({listed(check.covers)}), so its result would never go stale. "
            "Correct the patterns: they start at the workspace's root."
        )


def links_leaving(patterns: tuple[str, ...], root: str, scan: Scan | None) -> dict[str, str]:
    """The links that the patterns take in, each with a file of the workspace behind it that they leave out."""
    artifacts = scan.snapshot.artifacts() if scan and patterns else {}
    found = {}
    for link in (path for path, state in artifacts.items() if state.startswith("link:") and matches(patterns, path)):
        base = os.fsencode(root)
        target = path_text(system.relative(os.path.realpath(os.path.join(base, path_bytes(link))), base))
        behind = [target] if target in artifacts else (path for path in artifacts if path.startswith(f"{target}/"))
        if left_out := next((path for path in behind if not matches(patterns, path)), None):
            found[link] = left_out
    return found


def doubts_about_patterns(state: RunState, entries: list[CheckState], root: str, scan: Scan) -> list[str]:
    guards = {f"`covers` of {label(entry)}": entry.check.covers for entry in entries}
    guards |= {} if state.verdicts else {"`protect`": state.contract.protect}
    return _idle_patterns(state, entries, scan) + [
        f"{link} is a link to {target}, which {name} leaves out. Add it there."
        for name, patterns in guards.items()
        for link, target in links_leaving(patterns, root, scan).items()
    ]


def _idle_patterns(state: RunState, entries: list[CheckState], scan: Scan) -> list[str]:
    """Warnings, not refusals: a pattern may name a file that is yet to be written."""
    guards = {f"`covers` of {label(entry)}": entry.check.covers for entry in entries if len(entry.check.covers) > 1}
    guards |= {"`protect`": state.contract.protect} if state.contract.protect and not state.verdicts else {}
    paths = [*scan.snapshot.artifacts(), *state.drift] if guards else []
    idle = ((name, pattern) for name, patterns in guards.items() for pattern in unmatched(patterns, paths))
    return [f"No file matches '{pattern}', in {name}. Is it misspelt?" for name, pattern in idle]
