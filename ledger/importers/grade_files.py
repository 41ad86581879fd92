"""Parses a grader's report: SWE-bench's, Harbor's, or any JSON or table of tasks and rewards."""

import csv
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..base.errors import BadInput
from ..transcripts.files.source import SourceFile, read_text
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
from .harnesses.harbor import HarborTrial, read_trial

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
FORMS = (
    "Give a SWE-bench report, Harbor's result.json, JSON that maps each task to its reward, "
    "or JSON Lines or CSV with the columns task and reward."
)


class Grade(NamedTuple):
    task: str
    trial: int | None
    reward: float
    criteria: dict[str, str]


GradesByRun = dict[tuple[str, int | None], Grade]  # By task and trial.


def parse_report(path: Path) -> tuple[GradesByRun, list[HarborTrial]]:
    """The file's grades by task and trial or, if Harbor wrote it, its trials."""
    content = read_text(path)
    trials: list[HarborTrial] = []
    grades: list[Grade] = []
    if content.lstrip().startswith(("{", "[")):
        rows = _json_rows(path, content)
        if len(rows) == 1 and _is_report_of_unnamed_task(rows[0]):
            rows = [rows[0] | {"task": _task_in_path(path)}]
        for row in rows:
            trials += _harbor_trials(row)
        if not trials:
            for row in rows:
                grades += _in_object(path, row)
    else:
        grades += _in_table(path, content)
    if not grades and not trials:
        raise BadInput(f"{path} holds no grade. {FORMS}")
    return _by_run(path, grades), trials


def _json_rows(path: Path, content: str) -> list[dict[str, Any]]:
    source = SourceFile(path)
    values = values_in(source)
    if source.damage or not values or not content.rstrip().endswith(("}", "]")):
        raise BadInput(f"{path} holds JSON that is cut off or malformed. Copy it again. {FORMS}")
    rows = []
    for value in values:
        rows += one_or_many(value)
    return rows


def _is_report_of_unnamed_task(row: dict[str, Any]) -> bool:
    return isinstance(row.get("resolved"), bool) and not has_any_key(row, *_TASK_KEYS, *_HOLDER_KEYS)


def _task_in_path(path: Path) -> str:
    """Published SWE-bench results name it only there, as in `logs/TASK/report.json`."""
    stem = SourceFile(path).stem
    if stem.lower() in ("report", "result", "results"):
        return Path(os.path.abspath(path)).parent.name
    return stem.removesuffix(".report")


def _by_run(path: Path, grades: list[Grade]) -> GradesByRun:
    by_run: GradesByRun = {}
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


def _in_object(path: Path, row: dict[str, Any]) -> Iterator[Grade]:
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


def _in_swe_bench_summary(summary: dict[str, Any]) -> Iterator[Grade]:
    last_list_of: dict[str, str] = {}  # A task can be in several lists, and the last one decides.
    for name in _SUMMARY_LISTS:
        for task in sequence(summary.get(name)):
            last_list_of[str(task)] = name
    for task, name in last_list_of.items():
        yield Grade(task, None, _SUMMARY_LISTS[name], {"listed_in": name})


def _in_record(where: str, record: dict[str, Any]) -> Iterator[Grade]:
    fields = {**mapping(record.get("report")), **record}
    task = first_identifier(fields, *_TASK_KEYS)
    column = first_item(key for key in _REWARD_KEYS if key in fields)
    if column is None:
        raise BadInput(f"{where} has no `reward` or `resolved` for {task or 'a task'}. {FORMS}")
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
    yield Grade(task, trial, reward, criteria_in(rest) or {})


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


def _in_table(path: Path, content: str) -> Iterator[Grade]:
    for delimiter in ",;\t|":
        rows = _numbered_rows(content, delimiter)
        for index, (_, cells) in enumerate(rows):  # A title, or Excel's `sep=` line, can come before the header.
            names = _column_names(cells)
            has_task = not set(names).isdisjoint(_TASK_KEYS)
            has_reward = not set(names).isdisjoint(_REWARD_KEYS)
            if has_task and has_reward:
                return _in_rows(path, names, rows[index + 1 :])
    raise BadInput(f"{path} has no header with a task and a reward column. {FORMS}")


def _numbered_rows(content: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """Each row's line number and cells, or no rows if the text cannot be read with this delimiter."""
    reader = csv.reader(io.StringIO(content, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(reader.line_num, list(map(str.strip, row))) for row in reader]
    except csv.Error:
        return []


def _column_names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]


def _in_rows(path: Path, names: list[str], rows: list[tuple[int, list[str]]]) -> Iterator[Grade]:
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
