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
from ....transcripts.values import dig, identifier, integer, mapping, number, objects, sequence, text, total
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
    rows = next((run[key] for key in ("history", "events", "trajectory", "items") if run.get(key)), None)
    # Early evaluations saved pairs of an action and its observation.
    return [event for row in sequence(rows) for event in (objects(row) or objects([row]))]


def read(source: SourceFile) -> Iterator[Transcript]:
    if not _is_event(source.first):
        rows = (row for _, row in source.records(dict) if "history" in row or _events_of(row))
        yield from runs_of_file(source, (_run(source, row, _events_of(row)) for row in rows))
    elif files := _event_files(source):
        yield _run(source, {}, [_stored_event(path) for path in files])
    else:
        yield _run(source, {}, [row for _, row in source.records(dict)], is_whole_file=True)


def _event_files(source: SourceFile) -> list[Path]:
    """A saved conversation has a numbered file for each event."""
    if source.path.parent.name != "events" or not _EVENT_FILE.fullmatch(source.path.name) or len(source.head) > 1:
        return []
    found = ((_EVENT_FILE.fullmatch(path.name), path) for path in candidates(source.path.parent, recursive=False))
    return [path for _, path in sorted((int(name[1]), path) for name, path in found if name)]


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
    reader = SdkEvents(dialogue) if any("kind" in event for event in events[:3]) else EventStream(dialogue)
    for event in events:
        dialogue.advance(event.get("timestamp"))
        if isinstance(error := event.get("unreadable"), BadInput):
            dialogue.thread.unreadable(error)
        else:
            reader.read(event)
    if is_whole_file:
        dialogue.report_damage(source)
    if not events and (error := text(run.get("error"))):
        dialogue.say("system", error)
    described = _describe(run, reader.stop_reason)
    # The first event is stamped to the microsecond. The resolver drops the stamps, so its runs need their whole text.
    stamped = [events[0].get(key) for key in ("id", "timestamp")] if events and events[0].get("timestamp") else None
    marks = stamped or [events, dig(run, "metadata", "start_time"), run.get("error")]
    return dialogue.finish(NAME, fingerprint(described.task, described.model, marks), source, described)


def _describe(run: dict[str, Any], stop_reason: str | None) -> SessionDescribed:
    metadata, metrics = mapping(run.get("metadata")), mapping(run.get("metrics"))
    usages = objects(metrics.get("token_usages")) or objects([metrics.get("accumulated_token_usage")])
    reports = (run.get("report"), dig(run, "test_result", "report"))
    resolved = next((found for report in reports if isinstance(found := dig(report, "resolved"), bool)), None)
    model = dig(metadata, "llm_config", "model") or dig(metadata, "llm", "model") or metadata.get("model_name")
    patch = text(dig(run, "test_result", "git_patch")) or text(run.get("git_patch"))
    return SessionDescribed(
        agent=NAME,
        model=text(model) or None,
        task=_task(run),
        reward=None if resolved is None else float(resolved),
        cost_usd=number(metrics.get("accumulated_cost")),
        input_tokens=total(*(usage.get("prompt_tokens") for usage in usages)),
        output_tokens=total(*(usage.get("completion_tokens") for usage in usages)),
        stop_reason=_kind_of_error(text(run.get("error"))) or stop_reason,
        patch=patch.replace("\r\n", "\n") or None,
    )


def _task(run: dict[str, Any]) -> str | None:
    task, issue = identifier(run.get("instance_id")), mapping(run.get("issue"))
    if task is None and integer(issue.get("number")) is not None:
        return f"{text(issue.get('owner'))}/{text(issue.get('repo'))}#{issue['number']}"
    return task


def _kind_of_error(error: str) -> str | None:
    """The rest of an error is free text, which a stop reason may not hold."""
    if not error:
        return None
    kind = error.partition(":")[0]
    limits = (name for words, name in _LIMITS if words in error)
    return next(limits, kind if kind.isidentifier() else "error")
