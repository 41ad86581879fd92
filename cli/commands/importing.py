"""`import`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, count
from runcard.ledger.runs.lookup import all_runs

from .. import options
from ..context import Context
from ..output import BAD_INPUT, answer, progress, tell

if TYPE_CHECKING:
    from runcard.ledger.importers.grades import Grades
    from runcard.ledger.recording.batch import FileImport
    from runcard.ledger.recording.grading import Graded

_MOST_MESSAGES = 20
_MOST_REASONS = 5


@options.command("import")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False), metavar="[PATH]...")
@options.labels
@click.option(
    "--grades",
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="A grader's report, or a folder of them. With no PATH to import, it grades the ledger's runs.",
)
@options.where
@options.as_json
def import_(
    context: Context, paths: tuple[Path, ...], labels: dict[str, str], grades: Path | None, where: str | None,
    as_json: bool,
) -> None:  # fmt: skip
    """Import transcripts, benchmark runs, a bundle or another ledger.

    Formats are recognised by content. Importing again adds only what is new.

    Example: runcard import saved-sessions/
    """
    from runcard.ledger.custody.copying import copy_runs, ledger_or_bundle
    from runcard.ledger.importers.grades import read_reports
    from runcard.ledger.runs.contracts import note_audit_terms
    from runcard.ledger.transcripts.files.looks import one_pass

    if not paths and (labels or not grades):
        raise click.UsageError("Name a PATH to import. To label runs that are in the ledger, use `runcard annotate`.")
    if where is not None and paths:
        raise click.UsageError("--where chooses the ledger's runs for --grades, so it takes no PATH.")
    (reports, passed_over), project = read_reports(grades) if grades else ([], []), context.project
    for reason in passed_over[:_MOST_REASONS]:
        tell(f"Passed over: {reason}")
    if len(passed_over) > _MOST_REASONS:
        tell(f"Passed over {len(passed_over) - _MOST_REASONS:,} more. Name a file alone to see why.")
    if not paths:
        _grade_recorded(context, reports, where, as_json)
        return
    ours = [path for path in paths if ledger_or_bundle(path) in ("ledger", "bundle")]
    if ours and (labels or grades):
        raise click.UsageError("A copy is kept as it was recorded, so it takes no --label or --grades.")
    paths = tuple(path for path in paths if path not in ours)
    with one_pass():
        outcomes = import_all(context, sources_in(paths), labels)
    runs = [imported for outcome in outcomes for imported in outcome.runs]
    for run in runs:
        note_audit_terms(context.log, run.run, project)
    if reports:
        changed = set(_grade(context, reports, [run.run for run in runs], were_chosen=True).changed)
        runs = [replace(run, added=run.added + (run.run in changed)) for run in runs]
    runs += [copied for path in ours for copied in copy_runs(context.log, path)]
    lines = ((run.run[:SHORT_ID], run.format, count(run.added, "new event"), run.source or "") for run in runs)
    answer(as_json, runs, *lines)
    if is_refused(paths, outcomes):
        sys.exit(BAD_INPUT)


def _grade_recorded(context: Context, reports: Sequence[Grades], where: str | None, as_json: bool) -> None:
    runs = all_runs(context.existing_log) if where is None else context.runs_where(where)
    graded = _grade(context, reports, runs, were_chosen=where is not None)
    answer(as_json, graded)
    if not graded.graded:
        raise BadInput("No run was graded. Check that the reports' tasks are those in `runs.task`.")


def _grade(context: Context, reports: Sequence[Grades], runs: Sequence[str], *, were_chosen: bool) -> Graded:
    from runcard.ledger.recording.grading import grade_runs

    done = grade_runs(context.log, reports, runs, were_chosen=were_chosen)
    if done.graded:
        tell(f"Graded {count(len(done.graded), 'run')}, of which {len(done.changed):,} changed.")
    if done.ungraded:
        tell(f"There is no grade for {count(len(done.ungraded), 'run')}.")
    if done.disputed:
        tell(f"Reports disagree on {count(len(done.disputed), 'run')}, left ungraded. Give one report, with --where.")
    return done


def sources_in(paths: Sequence[Path]) -> list[Path]:
    from runcard.ledger.importers.formats import find_sources

    return list(dict.fromkeys(source for path in paths for source in find_sources(path)))


def import_all(
    context: Context, sources: Sequence[Path], labels: dict[str, str] | None = None, *, only_changed: bool = False
) -> list[FileImport]:
    """Says what it stored, and what it could not read."""
    from runcard.ledger.recording.batch import import_files

    order = {path: index for index, path in enumerate(sources)}
    importing = import_files(context.log, sources, labels, only_changed=only_changed)
    outcomes = sorted(progress(importing, "Importing", len(sources)), key=lambda outcome: order[outcome.path])
    runs = [imported for outcome in outcomes for imported in outcome.runs]
    messages = [each.error for each in outcomes if each.error and (each.trouble != "empty" or not runs)]
    messages += [f"{run.source}: {problem}" for run in runs for problem in run.problems]
    for message in messages[:_MOST_MESSAGES]:
        tell(message)
    if len(messages) > _MOST_MESSAGES:
        tell(f"There were {len(messages) - _MOST_MESSAGES:,} more such problems. Import a file alone to see its own.")
    if runs:
        added = count(sum(run.added for run in runs), "new event")
        tell(f"Read {count(len({run.run for run in runs}), 'run')}, and stored {added} in {context.log.database.path}.")
    return outcomes


def is_refused(named: Sequence[Path], outcomes: Sequence[FileImport]) -> bool:
    """A file that was named must be read. A folder must hold at least one that can be."""
    if named and not outcomes:
        tell(f"There is no transcript in {', '.join(map(str, named))}. Name a file, or a folder that holds some.")
    unread = any(outcome.trouble and outcome.path in named for outcome in outcomes)
    return bool(named) and (unread or not any(outcome.runs for outcome in outcomes))
