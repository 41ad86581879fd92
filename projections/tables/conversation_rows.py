"""A run's rows in the views `messages`, `outputs`, `turns` and `notes`."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import asdict

from runcard.ledger.core import events as ev
from runcard.ledger.core.rules.state import Spending
from runcard.ledger.core.rules.usage import TOKEN_COUNTS, add_usage

from ..render.document import time_of
from ..run_view import RunView
from .schema import Row, Rows, as_json


def add_conversation(rows: Rows, view: RunView) -> None:
    """`rows` must already have the steps. Each is given its turn."""
    steps = {row["call"]: row for row in rows["steps"]}
    rows["messages"] = _messages(view)
    rows["outputs"] = _outputs(view, steps)
    rows["turns"] = _turns(view, rows["messages"])
    _add_tokens(rows["turns"], view)
    rows["notes"] = _notes(view)
    for record, turn in _with_turns(view):
        if isinstance(record.event, ev.ActionTaken):
            steps[record.event.call].setdefault("turn", turn)


def _with_turns(view: RunView) -> Iterator[tuple[ev.Recorded, int | None]]:
    """Each record of the timeline, with the number of its turn."""
    turns = view.audit.turns if view.audit else ()
    begun_at = {turn.seq: turn.number for turn in turns}
    number = turns[0].number if turns else None
    for record in view.timeline:
        number = begun_at.get(record.seq, number)
        yield record, number


def _messages(view: RunView) -> list[Row]:
    rows = []
    for record, turn in _with_turns(view):
        event = record.event
        if isinstance(event, ev.MessageSent):
            rows.append(
                {
                    "seq": record.seq,
                    "at": time_of(record.occurred_us),
                    "turn": turn,
                    "speaker": event.speaker,
                    "subagent": event.subagent,
                }
            )
    return rows


def _outputs(view: RunView, steps: dict[str, Row]) -> list[Row]:
    """If a hook and the transcript both have a call's output, only the transcript's is kept."""
    in_transcript = set()
    for record in view.own:
        event = record.event
        if isinstance(event, ev.ObservationMade) and event.position is not None and event.output:
            in_transcript.add(event.call)

    rows = []
    for record in view.timeline:
        event = record.event
        if not isinstance(event, ev.ObservationMade):
            continue
        is_from_hook = event.position is None
        if is_from_hook and event.call in in_transcript:
            continue
        step = steps.get(event.call, {})
        rows.append(
            {
                "seq": record.seq,
                "step": step.get("step"),
                "call": event.call,
                "tool": step.get("tool"),
                "status": event.status,
                "exit_code": event.exit_code,
            }
        )
    return rows


def _turns(view: RunView, messages: list[Row]) -> list[Row]:
    if not view.audit:
        return []
    times = {message["seq"]: message["at"] for message in messages}
    rows = []
    for turn in view.audit.turns:
        rows.append(
            {
                "turn": turn.number,
                "seq": turn.seq,
                "at": times.get(turn.seq),
                "asked": turn.asked,
                "tool_calls": turn.tool_calls,
                "changed_files": as_json(turn.changed_files),
                "test_runs": len(turn.test_runs),
                "answer_seq": turn.answer_seq,
                "gave_up": turn.gave_up if turn.answer_seq else None,
                "disputed": turn.disputed if turn.answer_seq else None,
            }
        )
    return rows


def _add_tokens(turns: list[Row], view: RunView) -> None:
    """A subagent's tokens count in the turn during which it used them."""
    spending = {row["turn"]: Spending() for row in turns}
    latest: dict[str | None, tuple[str | None, int]] = {}  # By conversation: its last reply, and that reply's turn.
    for record, turn in _with_turns(view):
        event = record.event
        if turn is None or not isinstance(event, ev.UsageReported):
            continue
        reply, counted_in = latest.get(event.subagent, (None, turn))
        is_replacement = reply is not None and reply == event.turn
        if not is_replacement:
            counted_in = turn
        latest[event.subagent] = (event.turn, counted_in)
        add_usage(spending[counted_in], event)
    for row in turns:
        spent = spending[row["turn"]]
        for name in TOKEN_COUNTS:
            row[name] = spent.total(name)
        row["output_tokens_at_least"] = spent.output_tokens


def _notes(view: RunView) -> list[Row]:
    notes = []
    criteria = []
    for record in view.own:
        event = record.event
        if isinstance(event, ev.RunAnnotated | ev.RunClosed):
            for field in event.ERASABLE:
                for kind, text in _texts_in(field, getattr(event, field)):
                    notes.append(_note(record, kind=kind, text=text))
        elif isinstance(event, ev.SessionDescribed) and event.criteria is not None:
            # A later grade replaces the criteria of an earlier one.
            criteria = [_note(record, kind="criterion", name=name, text=text) for name, text in event.criteria.items()]
    return notes + criteria


def _note(record: ev.Recorded, **columns: object) -> Row:
    return {"seq": record.seq, "at": time_of(record.occurred_us), "actor": record.actor, **columns}


def _texts_in(name: str, value: object) -> Iterator[tuple[str, str]]:
    """Each value inside a field, with the name of the innermost field that holds it."""
    if isinstance(value, Struct):
        for field, inner in asdict(value).items():
            yield from _texts_in(field, inner)
    elif isinstance(value, tuple):
        for inner in value:
            yield from _texts_in(name, inner)
    elif isinstance(value, str):
        yield name, value
    elif value is not None:
        yield name, as_json(value)
