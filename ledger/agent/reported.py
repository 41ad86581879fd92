"""Facts that a harness reports, among them the things outside the workspace that verdicts and approvals depend on."""

import json
from collections.abc import Sequence
from hashlib import sha256

from ..base.errors import BadInput
from ..base.ids import private_workspace
from ..core.events import USER, Actor, ArtifactChanged, ArtifactShared, Change
from ..runs.contracts import stand_ins
from ..runs.journal import Journal
from ..runs.shared_artifacts import place_of
from ..store import raw
from ..store.codec import Draft
from ..store.log import Log
from ..store.query import Not, Prefix
from .calls import plain, was_gated
from .lines import Action, Artifact, Line, Message, event_of
from .marks import canonical

_NOT_A_SCAN = Not(Prefix("scan:"))


def report(log: Log, journal: Journal | None, actor: Actor, line: Artifact) -> dict[str, int]:
    """For each run to which it is a change, the seq of that event. `journal` is the run that reports it, if any."""
    name = stand_ins(log).text(line.name.encode("utf-8", "backslashreplace").decode())
    state, plain_state = _states_of(log, line)

    def changed(run: Journal, before: str | None, place: str | None) -> dict[str, int]:
        if before in (state, plain_state):
            return {}
        event = ArtifactChanged(changes=(Change(name, before, state),), basis="reported", content=line.content)
        key = line.key and run is journal and f"line:{line.key}"
        at_us = line.occurred_us or log.clock()
        return {run.run: log.append([Draft(event, run.run, place, actor, key or None, at_us)])[0]}

    with log.database:
        if journal and line.key and (repeated := log.seq_of(journal.run, f"line:{line.key}")):
            return {journal.run: repeated}
        if journal is None and line.key and log.seq_of(None, f"line:{line.key}"):
            return {}
        if journal and not line.shared:
            place = journal.opening.workspace
            own = log.by_kind("artifact.changed", workspace=place, key=_NOT_A_SCAN, body={"changes[0].path": name})
            return changed(journal, own.last("$.changes[0].after"), place)
        seqs: dict[str, int] = {}
        raw.index_strays(log)
        for each in _to_tell(log, journal, actor, name, state, None if journal or not line.key else f"line:{line.key}"):
            # Under the run's own name, so that other runs in its workspace are not touched.
            seqs |= changed(each, each.state().named.get(name), private_workspace(each.run))
        return seqs


def _states_of(log: Log, line: Artifact) -> tuple[str, str]:
    """Its state, and the same as format 1 may have it. A digest of its content is keyed, since that can be erased."""
    if (line.digest is None) == (line.content is None):
        raise BadInput(f"Give the artifact '{line.name}' either its `content` or a `digest` of it.")
    if line.digest:
        return f"named:{line.digest}", f"named:{line.digest}"
    digest = sha256(json.dumps(canonical(plain(line.content)), sort_keys=True).encode()).hexdigest()
    return f"named:{log.key.in_place_of(digest)}", f"named:{digest}"


def _to_tell(log: Log, journal: Journal | None, actor: Actor, name: str, state: str, key: str | None) -> list[Journal]:
    """Each name has a list of the runs that depend on it, so the cost follows those runs and no others."""
    place = place_of(name)
    reporter = [journal] if journal else []
    last = log.latest(["artifact.shared"], place)
    since, last_state = 1, None
    if last and isinstance(last.event, ArtifactShared):
        since, last_state = last.event.since or last.seq, last.event.state
    if state == last_state:  # Nothing has changed, so the reporter only joins the list.
        own = tuple(each.run for each in reporter)
        is_listed = log.by_kind("artifact.shared", workspace=place, after=since - 1, containing="".join(own)).first()
        if key or not is_listed:
            log.append(
                [Draft(ArtifactShared(state=state, runs=own, since=since), None, place, actor, key, log.clock())]
            )
        return reporter
    dependents: dict[str, None] = {}
    for record in log.of_kind("artifact.shared", place, after=since - 1):
        dependents |= dict.fromkeys(getattr(record.event, "runs", ()))
    if journal:
        dependents.pop(journal.run, None)
    told = [Journal(log, run) for run in dependents] + reporter
    # One change ends a closed run's verdict for good, so it needs to hear of no other.
    still_open = tuple(each.run for each in told if not each.state().closed)
    log.append([Draft(ArtifactShared(state=state, runs=still_open), None, place, actor, key, log.clock())])
    return told


def record_lines(journal: Journal, worker: Actor, lines: Sequence[Line]) -> list[int | None]:
    """All or nothing. Each line's seq, or None for an artifact that is as it was known to be."""
    log = journal.log
    seqs: list[int | None] = []
    with log.database:
        for line in lines:
            actor = USER if isinstance(line, Message) and line.speaker == "user" else worker
            actor = Actor(line.actor, actor.role) if line.actor else actor
            if isinstance(line, Artifact):
                seqs.append(report(log, journal, actor, line).get(journal.run))
            else:
                event = event_of(line, gated=isinstance(line, Action) and was_gated(journal, line.call))
                seqs += log.append([journal.draft(event, actor, line.key and f"line:{line.key}", line.occurred_us)])
    journal.enforce_limits()
    return seqs
