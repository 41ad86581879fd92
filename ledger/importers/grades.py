"""Rewards from a grader's report, for runs whose own files have none."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..base.errors import BadInput
from ..transcripts.files.source import SourceFile, read_text
from ..transcripts.transcript import Transcript
from ..transcripts.values import by_name, dig, first_identifier, integer, mapping, number, objects, sequence
from .generic.runs import criteria_in, values_in
from .harnesses.harbor import TRIAL_LABEL, HarborTrial, read_trial

_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv")
_TASK_KEYS = ("task", "task_id", "instance_id", "task_name", "instance", "id")
_HOLDER_KEYS = ("instances", "results", "tasks")
_TRIAL_KEYS = ("trial", "epoch")
_REWARD_KEYS = ("reward", "resolved", "score", "passed", "success")
_WORDS = by_name({1.0: "true yes pass passed resolved c", 0.0: "false no fail failed unresolved i"})
_BLANKS = ("", "-", "na", "n/a", "#n/a", "null", "none", "nan")
# The SWE-bench grader counts an empty patch, and one that broke the evaluation, as not resolved.
_SUMMARY_LISTS = {
    **dict.fromkeys(("unresolved_ids", "empty_patch_ids", "error_ids", "unresolved", "no_generation", "no_logs"), 0.0),
    **dict.fromkeys(("generated", "with_logs", "applied"), 0.0),
    **dict.fromkeys(("resolved_ids", "resolved"), 1.0),
}
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d+,(?:\d{1,2}|\d{4,}))")  # `1,000` could mean either.
_FORMS = (
    "Give a SWE-bench report, Harbor's result.json, JSON that maps each task to its reward, "
    "or JSON Lines or CSV with the columns task and reward."
)


class _Grade(NamedTuple):
    task: str
    trial: int | None
    reward: float
    criteria: dict[str, str]


class Grades:
    def __init__(self, path: Path, grades: dict[tuple[str, int | None], _Grade], trials: list[HarborTrial]) -> None:
        self.path = path
        self.names = [path.stem, *path.stem.split(".")]  # A report is often named for the runs that it grades.
        self.tasks: set[str | None] = {None} if trials else {task for task, _ in grades}  # None stands for any.
        self._grades = grades
        self._trials = {trial.name: trial for trial in trials}

    def covers(self, transcript: Transcript) -> bool:
        """Whether the file has a reward for this run."""
        grade = self._trial_of(transcript) or self._grade_of(transcript)
        return grade is not None and grade.reward is not None

    def apply(self, transcript: Transcript) -> Transcript:
        """The run with its grade, which outranks any that it had. A run that is not covered keeps its own."""
        amendment, own = transcript.amendment, transcript.described
        if trial := self._trial_of(transcript):
            amendment = trial.describe(replace(amendment, task=own.task, stop_reason=own.stop_reason))
        elif grade := self._grade_of(transcript):
            # The criteria of an earlier grade must not pass for those of another reward.
            is_outdated = own.criteria and own.reward != grade.reward
            criteria = grade.criteria or ({} if is_outdated else None)
            amendment = replace(amendment, reward=grade.reward, criteria=criteria)
        return replace(transcript, amendment=amendment)

    def _grade_of(self, transcript: Transcript) -> _Grade | None:
        task, trial = transcript.described.task or "", transcript.described.trial
        return self._grades.get((task, trial), self._grades.get((task, None)))

    def _trial_of(self, transcript: Transcript) -> HarborTrial | None:
        """Harbor's trajectories name no task, so a trial is known by its folder."""
        source, described = Path(transcript.opened.source or ""), transcript.described
        if own := described.labels.get(TRIAL_LABEL):
            return self._trials.get(own)
        if named := next((part for part in reversed(source.parts) if part in self._trials), None):
            return self._trials[named]
        of_task = [trial for trial in self._trials.values() if described.task and trial.task == described.task]
        if len(of_task) == 1:
            return of_task[0]
        is_beside = self.path.absolute().parent in source.parents[:2] and described.task is None
        return next(iter(self._trials.values())) if is_beside and len(self._trials) == 1 else None


def read_reports(path: Path) -> tuple[list[Grades], list[str]]:
    """One report, or those under a folder. With them comes why each other file that could be one was passed over."""
    if not path.is_dir():
        return [read_grades(path)], []
    reports, passed_over = [], []
    for file in sorted(each for each in path.rglob("*") if each.suffix.lower() in _SUFFIXES and each.is_file()):
        try:
            report = read_grades(file)
        except BadInput as error:
            passed_over.append(str(error).removesuffix(f" {_FORMS}"))
        else:
            report.names += file.relative_to(path).parent.parts
            reports.append(report)
    if not reports:
        raise BadInput(" ".join([f"{path} holds no report that can be read.", *passed_over[:1], _FORMS]))
    return reports, passed_over


def read_grades(path: Path) -> Grades:
    source, content = SourceFile(path), read_text(path)
    trials: list[HarborTrial] = []
    if content.lstrip().startswith(("{", "[")):
        values = values_in(source)
        if source.damage or not values or not content.rstrip().endswith(("}", "]")):
            raise BadInput(f"{path} holds JSON that is cut off or malformed. Copy it again. {_FORMS}")
        rows = [row for value in values for row in objects(value) or objects([value])]
        trials = [trial for row in rows for trial in _harbor_trials(row)]
        grades = [] if trials else [grade for row in rows for grade in _in_object(path, row)]
    else:
        grades = list(_in_table(path, content))
    rewards: dict[tuple[str, int | None], _Grade] = {}
    for grade in grades:
        if (earlier := rewards.setdefault((grade.task, grade.trial), grade)).reward != grade.reward:
            raise BadInput(
                f"{path} gives task {grade.task} two rewards, {earlier.reward:g} and {grade.reward:g}. "
                "Keep one, or tell them apart with a `trial` column."
            )
    if not (rewards or trials):
        raise BadInput(f"{path} holds no grade. {_FORMS}")
    return Grades(path, rewards, trials)


def _harbor_trials(row: dict[str, Any]) -> list[HarborTrial]:
    if trials := [trial for result in [row, *objects(row.get("trial_results"))] if (trial := read_trial(result))]:
        return trials
    return [  # A job's summary lists the trials that got each reward. A trial is named `TASK__SUFFIX`.
        HarborTrial(name, name.rpartition("__")[0] or None, number(reward))
        for stats in mapping(dig(row, "stats", "evals")).values()
        for reward, names in mapping(dig(stats, "reward_stats", "reward")).items()
        for name in sequence(names)
        if isinstance(name, str)
    ]


def _in_object(path: Path, row: dict[str, Any]) -> Iterator[_Grade]:
    if isinstance(row.get("resolved_ids", row.get("resolved")), list):
        listed = {str(task): key for key in _SUMMARY_LISTS for task in sequence(row.get(key))}
        yield from (_Grade(task, None, _SUMMARY_LISTS[key], {"listed_in": key}) for task, key in listed.items())
    elif not row.keys().isdisjoint(_TASK_KEYS):
        yield from _in_record(str(path), row)
    elif holder := next((row[key] for key in _HOLDER_KEYS if isinstance(row.get(key), list | dict)), None):
        for inner in objects(holder) or objects([holder]):
            yield from _in_object(path, inner)
    else:
        for task, value in row.items():
            fields = value if isinstance(value, dict) else {"reward": value}
            yield from _in_record(str(path), {**fields, "task": task})


def _in_record(where: str, record: dict[str, Any]) -> Iterator[_Grade]:
    fields = {**mapping(record.get("report")), **record}
    task = first_identifier(fields, *_TASK_KEYS)
    column = next((key for key in _REWARD_KEYS if key in fields), None)
    if column is None:
        raise BadInput(f"{where} has no `reward` or `resolved` for {task or 'a task'}. {_FORMS}")
    given = "" if fields[column] is None else str(fields[column]).strip().lower()
    if given in _BLANKS:
        return  # Not graded, which is not a zero.
    reward = _reward(given)
    if reward is None:
        raise BadInput(
            f"{where} gives {given[:40]!r} as the reward of {task}. Write a number such as 0.5, true or false."
        )
    if task is None:
        raise BadInput(f"{where} has a reward without a task. Name the task, or remove the row.")
    if "\ufffd" in task:
        raise BadInput(f"{where} names a task, {task}, in text that is not Unicode. Save the file as UTF-8.")
    trial = next((fields[key] for key in _TRIAL_KEYS if fields.get(key) not in (None, "")), None)
    if trial is not None and integer(number(trial)) is None:
        raise BadInput(f"{where} gives {str(trial)[:40]!r} as a trial of {task}. Write a whole number, or nothing.")
    said = {key: value for key, value in fields.items() if key not in (*_TASK_KEYS, *_TRIAL_KEYS, column, "report")}
    yield _Grade(task, integer(number(trial)), reward, criteria_in(said) or {})


def _reward(given: str) -> float | None:
    digits = given.removesuffix("%").strip().replace("\u2212", "-")
    value = _WORDS.get(given, number(digits.replace(",", ".") if _DECIMAL_COMMA.fullmatch(digits) else digits))
    return value / 100 if value is not None and given.endswith("%") else value


def _in_table(path: Path, content: str) -> Iterator[_Grade]:
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(content, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error:
            continue
        for index, (_, cells) in enumerate(rows):  # A title, or Excel's `sep=` line, can come before the header.
            names = _names(cells)
            if not set(names).isdisjoint(_TASK_KEYS) and not set(names).isdisjoint(_REWARD_KEYS):
                return _in_rows(path, names, rows[index + 1 :])
    raise BadInput(f"{path} has no header with a task and a reward column. {_FORMS}")


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]


def _in_rows(path: Path, names: list[str], rows: list[tuple[int, list[str]]]) -> Iterator[_Grade]:
    for line, cells in rows:
        where = f"Line {line} of {path}"
        if any(cells[len(names) :]):
            raise BadInput(f"{where} has more cells than the header. Quote any value that holds the separator.")
        if any(cells) and _names(cells) != names:
            # `="007"` is how a spreadsheet is told to keep a number as text.
            values = (cell.removeprefix('="').removesuffix('"') if cell.startswith('="') else cell for cell in cells)
            yield from _in_record(where, dict.fromkeys(names, "") | dict(zip(names, values, strict=False)))
