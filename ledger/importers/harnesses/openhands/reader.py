"""Finds the runs in an OpenHands file: a list of events, a folder of them, or one run a line."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....base.errors import BadInput
from ....core.events import SessionDescribed
from ....transcripts.files.folders import candidates
from ....transcripts.files.source import SourceFile
from ....transcripts.transcript import Transcript
from ....transcripts.values import (
    dig,
    identifier,
    integer,
    mapping,
    number,
    objects,
    one_or_many,
    sequence,
    text,
    total,
)
from ...generic.dialogue import Dialogue
from ...generic.runs import fingerprint, runs_of_file, whole_document
from .sdk import SdkEvents
from .stream import EventStream

NAME = "openhands"

_EVENT_FILE = re.compile(r"(?:event-)?(\d{1,12})(?:-[\w-]+)?\.json")
_LIMITS = (("maximum iteration", "max_iterations"), ("maximum budget", "max_budget"), ("stuck in a loop", "stuck"))


def recognises(source: SourceFile) -> bool:
    first = source.first
    is_failed_run = first.keys() >= {"instance_id", "test_result", "history"}
    return is_failed_run or _is_event(first) or any(map(_is_event, _events_of(first)[:1]))


def _is_event(row: dict[str, Any]) -> bool:
    if text(row.get("kind")).endswith(("Event", "Observation")):
        return "source" in row and "id" in row
    if isinstance(row.get("action"), str):
        return isinstance(row.get("args"), dict) or "wait_for_response" in row
    return isinstance(row.get("observation"), str) and "extras" in row


def _events_of(run: dict[str, Any]) -> list[dict[str, Any]]:
    rows = run.get("history") or run.get("events") or run.get("trajectory") or run.get("items")
    events = []
    for row in sequence(rows):
        events += one_or_many(row)  # Early evaluations saved pairs of an action and its observation.
    return events


def read(source: SourceFile) -> Iterator[Transcript]:
    if not _is_event(source.first):
        yield from runs_of_file(source, _run_of_each_record(source))
    elif files := _event_files(source):
        yield _run(source, {}, [_stored_event(path) for path in files])
    else:
        yield _run(source, {}, [row for _, row in source.records(dict)], is_whole_file=True)


def _run_of_each_record(source: SourceFile) -> Iterator[Transcript]:
    for _, row in source.records(dict):
        events = _events_of(row)
        if events or "history" in row:
            yield _run(source, row, events)


def _event_files(source: SourceFile) -> list[Path]:
    """A saved conversation has a numbered file for each event."""
    is_named_as_event = source.path.parent.name == "events" and _EVENT_FILE.fullmatch(source.path.name)
    if not is_named_as_event or len(source.head) > 1:
        return []
    numbered = []
    for path in candidates(source.path.parent, recursive=False):
        if name := _EVENT_FILE.fullmatch(path.name):
            numbered.append((int(name[1]), path))
    return [path for _, path in sorted(numbered)]


def _stored_event(path: Path) -> dict[str, Any]:
    try:
        return whole_document(SourceFile(path))
    except BadInput as error:
        return {"unreadable": error}


def side_files(source: SourceFile) -> list[Path]:
    return [path for path in _event_files(source) if path != source.path]


def _run(
    source: SourceFile, run: dict[str, Any], events: list[dict[str, Any]], *, is_whole_file: bool = False
) -> Transcript:
    dialogue = Dialogue()
    is_from_sdk = any("kind" in event for event in events[:3])
    reader = SdkEvents(dialogue) if is_from_sdk else EventStream(dialogue)
    for event in events:
        dialogue.advance(event.get("timestamp"))
        if isinstance(event.get("unreadable"), BadInput):
            dialogue.thread.unreadable(event["unreadable"])
        else:
            reader.read(event)
    if is_whole_file:
        dialogue.report_damage(source)
    if not events:
        dialogue.say("system", text(run.get("error")))
    described = _describe(run, reader.stop_reason)
    session = fingerprint(described.task, described.model, _identifying_content(run, events))
    return dialogue.finish(NAME, session, source, described)


def _identifying_content(run: dict[str, Any], events: list[dict[str, Any]]) -> list[object]:
    """The first event is stamped to the microsecond. The resolver drops the stamps, so its runs need all their text."""
    if events and events[0].get("timestamp"):
        return [events[0].get("id"), events[0]["timestamp"]]
    return [events, dig(run, "metadata", "start_time"), run.get("error")]


def _describe(run: dict[str, Any], stop_reason: str | None) -> SessionDescribed:
    metadata = mapping(run.get("metadata"))
    metrics = mapping(run.get("metrics"))
    usages = objects(metrics.get("token_usages")) or [mapping(metrics.get("accumulated_token_usage"))]
    model = dig(metadata, "llm_config", "model") or dig(metadata, "llm", "model") or metadata.get("model_name")
    patch = text(dig(run, "test_result", "git_patch")) or text(run.get("git_patch"))
    return SessionDescribed(
        agent=NAME,
        model=text(model) or None,
        task=_task(run),
        reward=_reward(run),
        cost_usd=number(metrics.get("accumulated_cost")),
        input_tokens=total(*(usage.get("prompt_tokens") for usage in usages)),
        output_tokens=total(*(usage.get("completion_tokens") for usage in usages)),
        stop_reason=_kind_of_error(text(run.get("error"))) or stop_reason,
        patch=patch.replace("\r\n", "\n") or None,
    )


def _reward(run: dict[str, Any]) -> float | None:
    for report in (run.get("report"), dig(run, "test_result", "report")):
        resolved = dig(report, "resolved")
        if isinstance(resolved, bool):
            return float(resolved)
    return None


def _task(run: dict[str, Any]) -> str | None:
    task = identifier(run.get("instance_id"))
    issue = mapping(run.get("issue"))
    if task is None and integer(issue.get("number")) is not None:
        return f"{text(issue.get('owner'))}/{text(issue.get('repo'))}#{issue['number']}"
    return task


def _kind_of_error(error: str) -> str | None:
    """The rest of an error is free text, which a stop reason may not hold."""
    if not error:
        return None
    for words, name in _LIMITS:
        if words in error:
            return name
    kind = error.partition(":")[0]
    return kind if kind.isidentifier() else "error"
