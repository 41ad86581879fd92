"""Facts that a harness reports."""

from collections.abc import Sequence

from ..core.events import USER, Actor
from ..runs.journal import Journal
from . import artifacts
from .calls import was_gated
from .lines import Action, Artifact, Line, Message, event_of


def record_lines(journal: Journal, worker: Actor, lines: Sequence[Line]) -> list[int | None]:
    """All or nothing. Each line's seq, or None for an artifact that is as it was known to be."""
    log = journal.log
    seqs: list[int | None] = []
    with log.database:
        for line in lines:
            actor = USER if isinstance(line, Message) and line.speaker == "user" else worker
            actor = Actor(line.actor, actor.role) if line.actor else actor
            if isinstance(line, Artifact):
                seqs.append(artifacts.report(log, journal, actor, line).get(journal.run))
            else:
                event = event_of(line, gated=isinstance(line, Action) and was_gated(journal, line.call))
                seqs += log.append([journal.draft(event, actor, line.key and f"line:{line.key}", line.occurred_us)])
    journal.enforce_limits()
    return seqs
