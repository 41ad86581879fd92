"""tau-bench results: a list of graded conversations."""

from collections.abc import Iterator
from typing import Any

from ...core.events import SessionDescribed
from ...transcripts.files.source import SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import dig, identifier, integer, number, objects, text
from ..generic.dialogue import Dialogue
from ..generic.messages import record_message
from ..generic.runs import criteria_in, fingerprint, runs_of_file

NAME = "tau-bench"


def recognises(source: SourceFile) -> bool:
    return _is_result(source.first)


def _is_result(row: dict[str, Any]) -> bool:
    return "task_id" in row and isinstance(row.get("traj"), list)


def read(source: SourceFile) -> Iterator[Transcript]:
    return runs_of_file(source, (_run(source, row) for _, row in source.records(dict) if _is_result(row)))


def _run(source: SourceFile, result: dict[str, Any]) -> Transcript:
    dialogue = Dialogue()
    for message in objects(result["traj"]):
        record_message(dialogue, message)
    described = SessionDescribed(
        model=text(result.get("model")) or None,
        task=identifier(result["task_id"]),
        trial=integer(result.get("trial")),
        reward=number(result.get("reward")),
        stop_reason="error" if dig(result, "info", "error") else None,
        criteria=criteria_in(dig(result, "info", "reward_info", "info")),
    )
    session = fingerprint(described.task, described.trial, described.model, result["traj"])
    return dialogue.finish(NAME, session, source, described)
