"""Appends what is new in a transcript."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import astuple, replace

from ..base.ids import HOOKED, derived_id, private_workspace
from ..core.events import RUNTIME, USER, Actor, ArtifactChanged, MessageSent, SessionDescribed
from ..store.codec import Draft, Sealed, seal
from ..store.log import Log
from ..transcripts.transcript import Transcript


class Imported(Struct, frozen=True, kw_only=True):
    run: str
    source: str | None
    format: str
    added: int  # Events that the ledger did not have.
    problems: tuple[str, ...] = ()


def run_of(transcript: Transcript) -> str:
    return derived_id(transcript.opened.format, transcript.opened.session)


def labelled(transcript: Transcript, labels: Mapping[str, str]) -> Transcript:
    amendment = transcript.amendment
    return replace(transcript, amendment=replace(amendment, labels={**amendment.labels, **labels}))


def _drafts_of(transcript: Transcript, known: set[str]) -> list[Draft]:
    run, agent = run_of(transcript), Actor(transcript.described.agent or transcript.opened.format, "worker")
    workspace = private_workspace(run)  # A transcript says nothing about today's files.
    began_us = next((entry.occurred_us for entry in transcript.entries if entry.occurred_us is not None), None)
    drafts = [Draft(transcript.opened, run, workspace, RUNTIME, "opened", began_us)]
    for key, described in _new_descriptions(transcript, known):
        drafts.append(Draft(described, run, workspace, RUNTIME, key, began_us))
    for entry in transcript.entries:
        event, actor = entry.event, agent
        if isinstance(event, MessageSent) and event.speaker != "agent":
            actor = USER if event.speaker == "user" else RUNTIME
        place = workspace if isinstance(event, ArtifactChanged) else None
        drafts.append(Draft(event, run, place, actor, entry.key, entry.occurred_us))
    return [draft for draft in drafts if draft.key not in known]


def _new_descriptions(transcript: Transcript, known: set[str]) -> Iterator[tuple[str, SessionDescribed]]:
    """What the file says is stored once. An amendment is stored again if anything has been said over it since."""
    key = f"described:{_digest(transcript.described)}"
    is_new = transcript.described != SessionDescribed() and key not in known
    if is_new:
        yield key, transcript.described
    if transcript.amendment != SessionDescribed():
        earlier, digest = sum(each.startswith("amended:") for each in known), _digest(transcript.amendment)
        if is_new or f"amended:{earlier}:{digest}" not in known:
            yield f"amended:{earlier + 1}:{digest}", transcript.amendment


def _digest(described: SessionDescribed) -> str:
    return sha256(ascii(astuple(described)).encode()).hexdigest()[:16]


def ingest(log: Log, transcript: Transcript) -> Imported:
    run = run_of(transcript)
    known = log.keys(run)
    log.learn_erasures()
    if HOOKED in known:
        from .pairing import unrecorded

        transcript = replace(transcript, entries=unrecorded(log, run, transcript.entries, known))
        known.add("opened")
    sealed = [seal(draft, log.redactor) for draft in _drafts_of(transcript, known)]
    opened = transcript.opened
    return Imported(
        run=run, source=opened.source, format=opened.format, added=_store(log, sealed), problems=transcript.problems
    )


def _store(log: Log, sealed: list[Sealed]) -> int:
    """One transaction a run, so that no run is ever half there."""
    if not sealed:
        return 0
    with log.database:
        before = log.head()
        log.append_sealed(sealed)
        return log.head() - before
