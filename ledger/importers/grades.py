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
from ..transcripts.values import (
    by_name,
    dig,
    first_identifier,
    first_item,
    has_any_key,
    integer,
    mapping,
    number,
    objects,
    one_or_many,
    sequence,
)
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


_GradesByRun = dict[tuple[str, int | None], _Grade]  # By task and trial.


class Grades:
    def __init__(self, path: Path, grades: _GradesByRun, trials: list[HarborTrial]) -> None:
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

    def _grade_of(self, transcript: Transcript) -> _Grade | None:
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
            passed_over.append(str(error).removesuffix(f" {_FORMS}"))
        else:
            report.names += file.relative_to(path).parent.parts
            reports.append(report)
    if not reports:
        raise BadInput(" ".join([f"{path} holds no report that can be read.", *passed_over[:1], _FORMS]))
    return reports, passed_over


def _could_be_report(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and path.is_file()


def read_grades(path: Path) -> Grades:
    content = read_text(path)
    trials: list[HarborTrial] = []
    grades: list[_Grade] = []
    if content.lstrip().startswith(("{", "[")):
        rows = _json_rows(path, content)
        for row in rows:
            trials += _harbor_trials(row)
        if not trials:
            for row in rows:
                grades += _in_object(path, row)
    else:
        grades += _in_table(path, content)
    if not grades and not trials:
        raise BadInput(f"{path} holds no grade. {_FORMS}")
    return Grades(path, _by_run(path, grades), trials)


def _json_rows(path: Path, content: str) -> list[dict[str, Any]]:
    source = SourceFile(path)
    values = values_in(source)
    if source.damage or not values or not content.rstrip().endswith(("}", "]")):
        raise BadInput(f"{path} holds JSON that is cut off or malformed. Copy it again. {_FORMS}")
    rows = []
    for value in values:
        rows += one_or_many(value)
    return rows


def _by_run(path: Path, grades: list[_Grade]) -> _GradesByRun:
    by_run: _GradesByRun = {}
    for grade in grades:
        earlier = by_run.setdefault((grade.task, grade.trial), grade)
        if earlier.reward != grade.reward:
            raise BadInput(
                f"{path} gives task {grade.task} two rewards, {earlier.reward:g} and {grade.reward:g}. "
                "Keep one, or tell them apart with a `trial` column."
            )
    return by_run


def _harbor_trials(row: dict[str, Any]) -> list[HarborTrial]:
    results = [row, *objects(row.get("trial_results"))]
    trials = list(filter(None, map(read_trial, results)))
    return trials or list(_trials_in_job_summary(row))


def _trials_in_job_summary(summary: dict[str, Any]) -> Iterator[HarborTrial]:
    """A job's summary lists the trials that got each reward. A trial is named `TASK__SUFFIX`."""
    for stats in mapping(dig(summary, "stats", "evals")).values():
        for reward, names in mapping(dig(stats, "reward_stats", "reward")).items():
            for name in sequence(names):
                if isinstance(name, str):
                    yield HarborTrial(name, name.rpartition("__")[0] or None, number(reward))


def _in_object(path: Path, row: dict[str, Any]) -> Iterator[_Grade]:
    if isinstance(row.get("resolved_ids", row.get("resolved")), list):
        yield from _in_swe_bench_summary(row)
    elif has_any_key(row, *_TASK_KEYS):
        yield from _in_record(str(path), row)
    elif nested := _nested_results(row):
        for inner in one_or_many(nested):
            yield from _in_object(path, inner)
    else:
        for task, value in row.items():
            fields = value if isinstance(value, dict) else {"reward": value}
            yield from _in_record(str(path), {**fields, "task": task})


def _nested_results(row: dict[str, Any]) -> object:
    for key in _HOLDER_KEYS:
        if isinstance(row.get(key), list | dict):
            return row[key]
    return None


def _in_swe_bench_summary(summary: dict[str, Any]) -> Iterator[_Grade]:
    last_list_of: dict[str, str] = {}  # A task can be in several lists, and the last one decides.
    for name in _SUMMARY_LISTS:
        for task in sequence(summary.get(name)):
            last_list_of[str(task)] = name
    for task, name in last_list_of.items():
        yield _Grade(task, None, _SUMMARY_LISTS[name], {"listed_in": name})


def _in_record(where: str, record: dict[str, Any]) -> Iterator[_Grade]:
    fields = {**mapping(record.get("report")), **record}
    task = first_identifier(fields, *_TASK_KEYS)
    column = first_item(key for key in _REWARD_KEYS if key in fields)
    if column is None:
        raise BadInput(f"{where} has no `reward` or `resolved` for {task or 'a task'}. {_FORMS}")
    given = str(fields[column]).strip().lower()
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
    trial = _trial_number(where, task, fields)
    already_read = (*_TASK_KEYS, *_TRIAL_KEYS, column, "report")
    rest = {key: value for key, value in fields.items() if key not in already_read}
    yield _Grade(task, trial, reward, criteria_in(rest) or {})


def _trial_number(where: str, task: str, fields: dict[str, Any]) -> int | None:
    for key in _TRIAL_KEYS:
        given = fields.get(key)
        if given in (None, ""):
            continue
        trial = integer(number(given))
        if trial is None:
            raise BadInput(f"{where} gives {str(given)[:40]!r} as a trial of {task}. Write a whole number, or nothing.")
        return trial
    return None


def _reward(given: str) -> float | None:
    if given in _WORDS:
        return _WORDS[given]
    digits = given.removesuffix("%").strip().replace("\u2212", "-")
    if _DECIMAL_COMMA.fullmatch(digits):
        digits = digits.replace(",", ".")
    value = number(digits)
    if value is not None and given.endswith("%"):
        return value / 100
    return value


def _in_table(path: Path, content: str) -> Iterator[_Grade]:
    for delimiter in ",;\t|":
        rows = _numbered_rows(content, delimiter)
        for index, (_, cells) in enumerate(rows):  # A title, or Excel's `sep=` line, can come before the header.
            names = _column_names(cells)
            has_task = not set(names).isdisjoint(_TASK_KEYS)
            has_reward = not set(names).isdisjoint(_REWARD_KEYS)
            if has_task and has_reward:
                return _in_rows(path, names, rows[index + 1 :])
    raise BadInput(f"{path} has no header with a task and a reward column. {_FORMS}")


def _numbered_rows(content: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """Each row's line number and cells, or no rows if the text cannot be read with this delimiter."""
    reader = csv.reader(io.StringIO(content, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(reader.line_num, list(map(str.strip, row))) for row in reader]
    except csv.Error:
        return []


def _column_names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]


def _in_rows(path: Path, names: list[str], rows: list[tuple[int, list[str]]]) -> Iterator[_Grade]:
    for line, cells in rows:
        where = f"Line {line} of {path}"
        if any(cells[len(names) :]):
            raise BadInput(f"{where} has more cells than the header. Quote any value that holds the separator.")
        if not any(cells) or _column_names(cells) == names:
            continue  # A blank line, or the header again.
        record = dict.fromkeys(names, "")
        record.update(zip(names, map(_cell_text, cells), strict=False))
        yield from _in_record(where, record)


def _cell_text(cell: str) -> str:
    if cell.startswith('="'):  # `="007"` tells a spreadsheet to keep a number as text.
        return cell.removeprefix('="').removesuffix('"')
    return cell
