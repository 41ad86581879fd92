"""`runcard import`."""

from __future__ import annotations

import sys
from collections import Counter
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
from ..importing import import_all, is_refused, runs_in, sources_in
from ..output import BAD_INPUT, answer, tell

if TYPE_CHECKING:
    from runcard.ledger.importers.grades import Grades
    from runcard.ledger.recording.grading import Graded
    from runcard.ledger.recording.ingest import Imported

_MOST_REASONS = 5
_MOST_NAMED_RUNS = 5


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
    context: Context,
    paths: tuple[Path, ...],
    labels: dict[str, str],
    grades: Path | None,
    where: str | None,
    as_json: bool,
) -> None:
    """Import transcripts, benchmark runs, a bundle or another ledger.

    Formats are recognised by content. Importing again adds only what is new.

    Example: runcard import saved-sessions/
    """
    from runcard.ledger.custody.copying import copy_runs, ledger_or_bundle
    from runcard.ledger.importers.grades import read_reports
    from runcard.ledger.runs.contracts import note_audit_terms
    from runcard.ledger.transcripts.files.compression import within_memory
    from runcard.ledger.transcripts.files.looks import one_pass

    only_grades = grades and not labels
    if not paths and not only_grades:
        raise click.UsageError("Name a PATH to import. To label runs that are in the ledger, use `runcard annotate`.")
    if where is not None and paths:
        raise click.UsageError("--where chooses the ledger's runs for --grades, so it takes no PATH.")
    reports: Sequence[Grades] = []
    passed_over: Sequence[str] = []
    if grades:
        reports, passed_over = read_reports(grades)
    project = context.project  # A broken runcard.toml is reported before anything is stored.
    _tell_passed_over(passed_over)
    if not paths:
        _grade_recorded(context, reports, where, as_json)
        return

    copies = [path for path in paths if ledger_or_bundle(path) in ("ledger", "bundle")]
    transcripts = [path for path in paths if path not in copies]
    if copies and (labels or grades):
        raise click.UsageError("A copy is kept as it was recorded, so it takes no --label or --grades.")
    with one_pass():
        outcomes = import_all(context, sources_in(transcripts), labels)
    runs = runs_in(outcomes)
    for run in runs:
        note_audit_terms(context.log, run.run, project)
    if reports:
        runs = _grade_imported(context, reports, runs)
    for path in copies:
        with within_memory(path):
            runs.extend(copy_runs(context.log, path))
    answer(as_json, runs, *_lines(runs))
    if is_refused(transcripts, outcomes):
        sys.exit(BAD_INPUT)


def _lines(runs: Sequence[Imported]) -> list[tuple[str, ...]]:
    """A few runs are named. More are summed up by format."""
    if len(runs) <= _MOST_NAMED_RUNS:
        return [(run.run[:SHORT_ID], run.format, count(run.added, "new event"), run.source or "") for run in runs]
    added: dict[str, Counter[str]] = {}  # By format, then by run, since several files can hold one run.
    for run in runs:
        added.setdefault(run.format, Counter())[run.run] += run.added
    lines: list[tuple[str, ...]] = []
    for name, by_run in sorted(added.items()):
        lines.append((name, count(len(by_run), "run"), count(by_run.total(), "new event")))
    lines.append(("Next: `runcard runs` lists them, and `runcard report` sums them up.",))
    return lines


def _tell_passed_over(reasons: Sequence[str]) -> None:
    for reason in reasons[:_MOST_REASONS]:
        tell(f"Passed over: {reason}")
    if len(reasons) > _MOST_REASONS:
        tell(f"Passed over {len(reasons) - _MOST_REASONS:,} more. Name a file alone to see why.")


def _grade_imported(context: Context, reports: Sequence[Grades], runs: list[Imported]) -> list[Imported]:
    """Returns the runs, with each new grade counted as one more added event."""
    graded = _grade(context, reports, [run.run for run in runs], were_chosen=True)
    changed = set(graded.changed)
    counted = []
    for run in runs:
        if run.run in changed:
            counted.append(replace(run, added=run.added + 1))
        else:
            counted.append(run)
    return counted


def _grade_recorded(context: Context, reports: Sequence[Grades], where: str | None, as_json: bool) -> None:
    if where is None:
        graded = _grade(context, reports, all_runs(context.existing_log), were_chosen=False)
    else:
        graded = _grade(context, reports, context.runs_where(where), were_chosen=True)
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
