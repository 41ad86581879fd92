"""Rewards from a grader's report, for runs whose own files have none."""

from __future__ import annotations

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
from ..transcripts.values import dig, first_identifier, integer, mapping, number, objects, sequence
from .generic.runs import values_in
from .harnesses.harbor import TRIAL_LABEL, HarborTrial, read_trial

_TASK_KEYS = ("task", "task_id", "instance_id", "task_name", "instance", "id")
_HOLDER_KEYS = ("instances", "results", "tasks")
_TRIAL_KEYS = ("trial", "epoch")
_REWARD_KEYS = ("reward", "resolved", "score", "passed", "success")
_WORDS = {
    **dict.fromkeys(("true", "yes", "pass", "passed", "resolved", "c"), 1.0),
    **dict.fromkeys(("false", "no", "fail", "failed", "unresolved", "i"), 0.0),
}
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


class Grades:
    def __init__(self, path: Path, rewards: dict[tuple[str, int | None], float], trials: list[HarborTrial]) -> None:
        self.path = path
        self._rewards = rewards
        self._trials = {trial.name: trial for trial in trials}

    def covers(self, transcript: Transcript) -> bool:
        """Whether the file has a reward for this run."""
        trial = self._trial_of(transcript)
        return (trial.reward if trial else self._reward_of(transcript)) is not None

    def apply(self, transcript: Transcript) -> Transcript:
        """The run with its grade, which outranks any that it had. A run that is not covered keeps its own."""
        amendment, own = transcript.amendment, transcript.described
        if trial := self._trial_of(transcript):
            amendment = trial.describe(replace(amendment, task=own.task, stop_reason=own.stop_reason))
        elif (reward := self._reward_of(transcript)) is not None:
            amendment = replace(amendment, reward=reward)
        return replace(transcript, amendment=amendment)

    def _reward_of(self, transcript: Transcript) -> float | None:
        task, trial = transcript.described.task or "", transcript.described.trial
        return self._rewards.get((task, trial), self._rewards.get((task, None)))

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
    rewards: dict[tuple[str, int | None], float] = {}
    for task, trial, reward in grades:
        if rewards.setdefault((task, trial), reward) != reward:
            raise BadInput(
                f"{path} gives task {task} two rewards, {rewards[task, trial]:g} and {reward:g}. "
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
        listed = {str(task): reward for key, reward in _SUMMARY_LISTS.items() for task in sequence(row.get(key))}
        yield from (_Grade(task, None, reward) for task, reward in listed.items())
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
    yield _Grade(task, integer(number(trial)), reward)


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
