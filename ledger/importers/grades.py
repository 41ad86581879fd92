"""Finds graders' reports, and matches their rewards to runs."""

from pathlib import Path

from msgspec.structs import replace

from ..base.errors import BadInput
from ..transcripts.files.compression import within_memory
from ..transcripts.transcript import Transcript
from ..transcripts.values import first_item
from .grade_files import FORMS, Grade, GradesByRun, parse_report
from .harnesses.harbor import TRIAL_LABEL, HarborTrial

_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv")


class Grades:
    def __init__(self, path: Path, grades: GradesByRun, trials: list[HarborTrial]) -> None:
        self.path = path
        self.names = [path.stem, *path.stem.split(".")]  # A report is often named for the runs that it grades.
        self.tasks: set[str | None]
        if trials:
            self.tasks = {None}  # Any task, since Harbor's trials are matched by their folders.
        else:
            self.tasks = {task for task, _ in grades}
        self._grades = grades
        self._trials = {trial.name: trial for trial in trials}

    def covers(self, transcript: Transcript) -> bool:
        """Whether the file has a reward for this run."""
        grade = self._trial_of(transcript) or self._grade_of(transcript)
        return grade is not None and grade.reward is not None

    def apply(self, transcript: Transcript) -> Transcript:
        """The run with its grade, which outranks any that it had. A run that is not covered keeps its own."""
        amendment = transcript.amendment
        own = transcript.described
        if trial := self._trial_of(transcript):
            amendment = trial.describe(replace(amendment, task=own.task, stop_reason=own.stop_reason))
        elif grade := self._grade_of(transcript):
            criteria = grade.criteria or None
            is_outdated = own.criteria and own.reward != grade.reward
            if criteria is None and is_outdated:
                criteria = {}  # Clears those of an earlier grade, which explain another reward.
            amendment = replace(amendment, reward=grade.reward, criteria=criteria)
        return replace(transcript, amendment=amendment)

    def _grade_of(self, transcript: Transcript) -> Grade | None:
        task = transcript.described.task or ""
        of_this_trial = self._grades.get((task, transcript.described.trial))
        return of_this_trial or self._grades.get((task, None))

    def _trial_of(self, transcript: Transcript) -> HarborTrial | None:
        """Harbor's trajectories name no task, so a trial is known by its folder."""
        source = Path(transcript.opened.source or "")
        described = transcript.described
        if name := described.labels.get(TRIAL_LABEL):
            return self._trials.get(name)
        for folder in reversed(source.parts):
            if folder in self._trials:
                return self._trials[folder]
        if described.task:
            of_task = [trial for trial in self._trials.values() if trial.task == described.task]
            if len(of_task) == 1:
                return of_task[0]
        is_beside_the_report = self.path.absolute().parent in source.parents[:2]
        if is_beside_the_report and described.task is None and len(self._trials) == 1:
            return first_item(self._trials.values())
        return None


def read_reports(path: Path) -> tuple[list[Grades], list[str]]:
    """One report, or those under a folder, and the reason why each other JSON or CSV file there was passed over."""
    if not path.is_dir():
        return [read_grades(path)], []
    reports = []
    passed_over = []
    for file in sorted(filter(_could_be_report, path.rglob("*"))):
        try:
            report = read_grades(file)
        except BadInput as error:
            passed_over.append(str(error).removesuffix(f" {FORMS}"))
        else:
            report.names += file.relative_to(path).parent.parts
            reports.append(report)
    if not reports:
        raise BadInput(" ".join([f"{path} holds no report that can be read.", *passed_over[:1], FORMS]))
    return reports, passed_over


def _could_be_report(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and path.is_file()


def read_grades(path: Path) -> Grades:
    with within_memory(path):
        grades, trials = parse_report(path)
    return Grades(path, grades, trials)
