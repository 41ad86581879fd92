"""Importing transcripts, for `import` and `audit`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runcard.ledger.base.phrases import count

from .context import Context
from .output import progress, tell

if TYPE_CHECKING:
    from runcard.ledger.importers.discovery import Place
    from runcard.ledger.recording.batch import FileImport
    from runcard.ledger.recording.ingest import Imported

_MOST_MESSAGES = 20


def sources_in(paths: Sequence[Path]) -> list[Path]:
    """The transcripts at or under the paths, each once."""
    from runcard.ledger.importers.formats import find_sources

    sources: list[Path] = []
    for path in paths:
        sources.extend(find_sources(path))
    return list(dict.fromkeys(sources))


def discovered(project: Path | None, since_us: int | None) -> list[Path]:
    """The sessions that the clients have saved for the project, or for all. Says where it looked."""
    from runcard.ledger.importers.discovery import discover

    places = discover(project, os.environ, since_us)
    existing = [place for place in places if place.exists]
    sources: list[Path] = []
    for place in existing or places:
        tell(f"Looked in {place.folder} ({place.client}): {_found_in(place)}.")
        sources += place.transcripts
    return sources


def _found_in(place: Place) -> str:
    if not place.exists:
        return "no such folder"
    found = count(len(place.transcripts), "transcript")
    if not place.unplaced:
        return found
    left_out = f"{count(place.unplaced, 'session')} of no known project, which --all-projects includes"
    if not place.transcripts:
        return left_out
    return f"{found}, and {left_out}"


def import_all(
    context: Context, sources: Sequence[Path], labels: dict[str, str] | None = None, *, only_changed: bool = False
) -> list[FileImport]:
    """Says what it stored, and what it could not read."""
    from runcard.ledger.recording.batch import import_files

    importing = import_files(context.log, sources, labels, only_changed=only_changed)
    outcomes = list(progress(importing, "Importing", len(sources)))
    order = {path: index for index, path in enumerate(sources)}
    outcomes.sort(key=lambda outcome: order[outcome.path])
    _tell_problems(outcomes)
    runs = runs_in(outcomes)
    if runs:
        read = count(len({run.run for run in runs}), "run")
        added = count(sum(run.added for run in runs), "new event")
        tell(f"Read {read}, and stored {added} in {context.log.database.path}.")
    return outcomes


def runs_in(outcomes: Sequence[FileImport]) -> list[Imported]:
    runs: list[Imported] = []
    for outcome in outcomes:
        runs.extend(outcome.runs)
    return runs


def _tell_problems(outcomes: Sequence[FileImport]) -> None:
    runs = runs_in(outcomes)
    messages = []
    for outcome in outcomes:
        if outcome.trouble == "empty" and runs:
            continue  # An empty file is worth a message only when nothing else was read.
        if outcome.error:
            messages.append(outcome.error)
    for run in runs:
        for problem in run.problems:
            messages.append(f"{run.source}: {problem}")
    for message in messages[:_MOST_MESSAGES]:
        tell(message)
    if len(messages) > _MOST_MESSAGES:
        tell(f"There were {len(messages) - _MOST_MESSAGES:,} more such problems. Import a file alone to see its own.")


def is_incomplete(named: Sequence[Path], outcomes: Sequence[FileImport]) -> bool:
    """Whether a session may have gone unread. Unlike a client's folder, one that is named can hold any other file."""
    troubles = {outcome.trouble for outcome in outcomes}
    return "unreadable" in troubles or ("unknown format" in troubles and not named)


def is_refused(named: Sequence[Path], outcomes: Sequence[FileImport]) -> bool:
    """A file that was named must be read. A folder must hold at least one that can be."""
    if not named:
        return False
    if not outcomes:
        tell(f"There is no transcript in {', '.join(map(str, named))}. Name a file, or a folder that holds some.")
        return True
    for outcome in outcomes:
        if outcome.trouble and outcome.path in named:
            return True
    return not runs_in(outcomes)
