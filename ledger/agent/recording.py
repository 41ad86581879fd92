"""Facts that a harness reports."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.events import USER, Actor, ArtifactChanged, Change, Event
from ..runs.contracts import stand_ins
from ..runs.journal import Journal
from ..store.query import Not, Prefix
from .calls import was_gated
from .lines import Action, Artifact, Line, Message, event_of


def record_lines(journal: Journal, worker: Actor, lines: Sequence[Line]) -> list[int | None]:
    """All or nothing. Each line's seq, or None for an artifact whose digest is the one already known."""
    log = journal.log
    seqs: list[int | None] = []
    with log.database:
        for line in lines:
            actor = USER if isinstance(line, Message) and line.speaker == "user" else worker
            actor = Actor(line.actor, actor.role) if line.actor else actor
            key = line.key and f"line:{line.key}"
            event = _artifact_event(journal, line) if isinstance(line, Artifact) else _step_event(journal, line)
            seqs += log.append([journal.draft(event, actor, key, line.occurred_us)]) if event else [None]
    journal.enforce_limits()
    return seqs


def _step_event(journal: Journal, line: Line) -> Event:
    assert not isinstance(line, Artifact)
    return event_of(line, gated=isinstance(line, Action) and was_gated(journal, line.call))


def _artifact_event(journal: Journal, line: Artifact) -> Event | None:
    name = stand_ins(journal.log).text(line.name.encode("utf-8", "backslashreplace").decode())
    reports = journal.log.by_kind(
        "artifact.changed",
        workspace=journal.opening.workspace,
        key=Not(Prefix("scan:")),
        body={"changes[0].path": name},
    )
    before, after = reports.last("$.changes[0].after"), f"named:{line.digest}"
    return None if before == after else ArtifactChanged(changes=(Change(name, before, after),), basis="reported")
