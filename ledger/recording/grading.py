"""Gives runs that are already in the ledger their grades, from one report or a folder of them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..base.errors import BadInput
from ..base.ids import private_workspace
from ..base.phrases import count
from ..core.events import RUNTIME, RunAnnotated, RunStarted, SessionDescribed, SessionOpened
from ..importers.grades import Grades
from ..store.codec import Draft
from ..store.log import Log
from ..transcripts.transcript import Transcript

_DESCRIBING = ("run.started", "session.opened", "session.described", "run.annotated")


class Graded(Struct, kw_only=True):
    graded: list[str] = []
    changed: list[str] = []  # Those of them that did not have that grade already.
    ungraded: list[str] = []
    disputed: list[str] = []  # Reports disagree on these, so they are left as they were.


def grade_runs(log: Log, reports: Sequence[Grades], runs: Sequence[str], *, were_chosen: bool) -> Graded:
    """All of them or none. Unless the runs `were_chosen`, a report that could be of several sets of runs is refused."""
    result, known = Graded(), {run: _as_recorded(log, run) for run in dict.fromkeys(runs)}
    names = {run: _names_of(transcript) for run, transcript in known.items()}
    every_name = set().union(*names.values())
    by_task: dict[str | None, list[Grades]] = {}
    for report in reports:
        for task in report.tasks:
            by_task.setdefault(task, []).append(report)
    drafts = []
    set_ups, attempts = set[object](), Counter[object]()
    for run, transcript in known.items():
        candidates = (*by_task.get(transcript.described.task or "", ()), *by_task.get(None, ()))
        covering = [report for report in candidates if report.covers(transcript)]
        own = _named_for(covering, names[run], every_name)
        # A report that is named for other runs is theirs, unless it is the only one and these runs were chosen for it.
        is_only = were_chosen and len(reports) == 1
        used = own or [each for each in covering if is_only or not every_name & set(each.names)]
        amendments = [report.apply(transcript).amendment for report in used]
        if not amendments:
            result.ungraded.append(run)
            continue
        if len({each.reward for each in amendments}) > 1:
            result.disputed.append(run)
            continue
        result.graded.append(run)
        if None not in used[0].tasks:  # Otherwise the report names each trial.
            said = transcript.described
            attempts[used[0].path, said.task, said.trial] += 1
            if not own:
                set_ups.add((said.agent, said.model))
        grade = max(amendments, key=lambda each: len(each.criteria or ()))
        grade = replace(grade, criteria=log.redactor.value(grade.criteria))  # As it would be read back.
        if transcript.described.overridden_by(grade) != transcript.described:
            result.changed.append(run)
            drafts.append(Draft(grade, run, private_workspace(run), RUNTIME))
    if not were_chosen and (len(set_ups) > 1 or any(times > 1 for times in attempts.values())):
        raise BadInput(
            f"Those grades fit {count(len(result.graded), 'run')}, from more than one model or attempt, so none was "
            "recorded. Say which runs were graded, as in --where \"model = 'NAME'\"."
        )
    log.append(drafts)
    return result


def _named_for(reports: list[Grades], names: set[str], every_name: set[str]) -> list[Grades]:
    """Those that share the most names with the run, and have none that belongs only to other runs."""
    shared = [(len(names & set(each.names)), each) for each in reports if set(each.names) & every_name <= names]
    most = max((number for number, _ in shared), default=0)
    return [each for number, each in shared if number == most > 0]


def _names_of(transcript: Transcript) -> set[str]:
    """What a report of this run may be named after: one of its folders, its file, its model or a label."""
    source, described = Path(transcript.opened.source or ""), transcript.described
    model = (described.model or "").replace("/", "__")  # As the SWE-bench grader writes it.
    names = {*source.parent.parts, source.stem, model, model.rpartition("__")[2], *described.labels.values()}
    return names - {"", described.task}


def _as_recorded(log: Log, run: str) -> Transcript:
    """What the ledger says about the run as a whole, with none of its steps."""
    opened, described = SessionOpened(format="runcard", session=run), SessionDescribed()
    for record in log.find(run=run, kind=_DESCRIBING).records(text=True):
        match event := record.event:
            case SessionOpened():
                opened = event
            case SessionDescribed():
                described = described.overridden_by(event)
            case RunStarted():
                described = SessionDescribed(agent=event.agent, model=event.model, task=event.task, labels=event.labels)
            case RunAnnotated():
                described = described.overridden_by(SessionDescribed(labels=event.labels))
    return Transcript(opened=opened, described=described, entries=[])
