"""The rows for what was said in a run: its turns, messages, outputs and notes."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import asdict

from runcard.ledger.core import events as ev

from ..render.document import time_of
from ..run_view import RunView
from .schema import Row, Rows, as_json


def add_conversation(rows: Rows, view: RunView) -> None:
    """`rows` already has the steps, which gain their turn."""
    turns = view.audit.turns if view.audit else ()
    begun_at = {turn.seq: turn.number for turn in turns}
    steps = {row["call"]: row for row in rows["steps"]}
    observations = (record.event for record in view.own if isinstance(record.event, ev.ObservationMade))
    in_transcript = {each.call for each in observations if each.position is not None and each.output}
    times, turn = {}, turns[0].number if turns else None
    for record in view.timeline:
        event, turn = record.event, begun_at.get(record.seq, turn)
        if isinstance(event, ev.MessageSent):
            times[record.seq] = at = time_of(record.occurred_us)
            rows["messages"].append(
                {"seq": record.seq, "at": at, "turn": turn, "speaker": event.speaker, "subagent": event.subagent}
            )
        elif isinstance(event, ev.ActionTaken):
            steps[event.call].setdefault("turn", turn)
        # Where a hook and the transcript both tell of a call, the transcript's is kept.
        elif isinstance(event, ev.ObservationMade) and (event.position is not None or event.call not in in_transcript):
            step = steps.get(event.call, {})
            rows["outputs"].append({
                "seq": record.seq, "step": step.get("step"), "call": event.call, "tool": step.get("tool"),
                "status": event.status, "exit_code": event.exit_code,
            })  # fmt: skip
    for each in turns:
        rows["turns"].append({
            "turn": each.number, "seq": each.seq, "at": times.get(each.seq or 0), "asked": each.asked,
            "tool_calls": each.tool_calls, "changed_files": as_json(each.changed_files),
            "test_runs": len(each.test_runs), "answer_seq": each.answer_seq,
            "gave_up": each.gave_up if each.answer_seq else None,
        })  # fmt: skip
    rows["notes"] += _notes(view)


def _notes(view: RunView) -> Iterator[Row]:
    criteria: list[Row] = []
    for record in view.own:
        event = record.event
        if not isinstance(event, ev.RunAnnotated | ev.RunClosed | ev.SessionDescribed):
            continue
        source = {"seq": record.seq, "at": time_of(record.occurred_us), "actor": record.actor}
        if not isinstance(event, ev.SessionDescribed):
            parts = (part for name in event.ERASABLE for part in _parts(name, getattr(event, name)))
            yield from (source | {"kind": kind, "text": text} for kind, text in parts)
        elif event.criteria is not None:  # The latest grade stands.
            criteria = [source | {"kind": "criterion", "name": n, "text": text} for n, text in event.criteria.items()]
    yield from criteria


def _parts(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, Struct):
        for field, inner in asdict(value).items():
            yield from _parts(field, inner)
    elif isinstance(value, tuple):
        for inner in value:
            yield from _parts(name, inner)
    elif value is not None:
        yield name, value if isinstance(value, str) else as_json(value)
