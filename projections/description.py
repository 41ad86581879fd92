"""What is known about a run as a whole: who did it, for what, and at what cost."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Recorded
from runcard.ledger.core.rules.state import RunState

from .render.document import one_line


def described_in(records: Sequence[Recorded]) -> ev.SessionDescribed:
    """All that the source said about the run, later statements over earlier ones."""
    merged = ev.SessionDescribed()
    for event in (record.event for record in records if isinstance(record.event, ev.SessionDescribed)):
        given = {name: value for name, value in msgspec.structs.asdict(event).items() if value is not None}
        merged = msgspec.structs.replace(merged, **{**given, "labels": merged.labels | given["labels"]})
    return merged


def completed(described: ev.SessionDescribed, state: RunState) -> ev.SessionDescribed:
    """What the source left unsaid is taken from the run's own events."""
    started, spent = state.started or ev.RunStarted(), state.spent
    models = (started.model, *(turn.model for turn in spent.last_turns.values()))
    return msgspec.structs.replace(
        described,
        agent=described.agent or started.agent,
        model=described.model or next(filter(None, models), None),
        task=described.task or started.task,
        title=started.title or described.title,
        labels=started.labels | described.labels,
        input_tokens=spent.input_tokens if described.input_tokens is None else described.input_tokens,
        output_tokens=spent.output_tokens if described.output_tokens is None else described.output_tokens,
        cost_usd=spent.cost_usd if described.cost_usd is None else described.cost_usd,
        stop_reason=state.closed.cause if state.closed else described.stop_reason,
    )


def first_prompt(records: Sequence[Recorded]) -> str | None:
    events = (record.event for record in records)
    prompts = (e.text for e in events if isinstance(e, ev.MessageSent) and e.speaker == "user" and not e.subagent)
    prompt = next(filter(None, prompts), None)
    return one_line(prompt, 300) if prompt else None
