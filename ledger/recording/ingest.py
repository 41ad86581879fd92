"""Appends what is new in a transcript."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import asdict, replace

from ..base.ids import HOOKED, derived_id, private_workspace
from ..core.events import RUNTIME, USER, Actor, ArtifactChanged, MessageSent, SessionDescribed
from ..importers.formats import read_parents
from ..store.codec import Draft, holds_a_secret, seal
from ..store.log import Log
from ..store.query import PAGE
from ..transcripts.files.looks import once
from ..transcripts.transcript import Transcript, is_fingerprint
from .forks import FORKED_FROM, without_copied_history

_CRITERIA = "criteria"
_SEALED_AHEAD = 10_000  # Before the lock is taken. Sealing all of a huge run at once would double its memory.


class Imported(Struct, frozen=True, kw_only=True):
    run: str
    source: str | None
    format: str
    added: int  # Events that the ledger did not have.
    problems: tuple[str, ...] = ()


def run_of(transcript: Transcript) -> str:
    return derived_id(transcript.opened.format, transcript.opened.session)


def _safely_named(log: Log, transcript: Transcript) -> Transcript:
    """A session with no id is named by a digest of what it says. If that holds a secret, the digest is keyed."""
    opened = transcript.opened
    if not is_fingerprint(opened.session) or log.seq_of(run_of(transcript), "opened"):
        return transcript
    if not any(holds_a_secret(entry.event, log.redactor) for entry in transcript.entries):
        return transcript
    return replace(transcript, opened=replace(opened, session=log.key.in_place_of(opened.session)))


def labelled(transcript: Transcript, labels: Mapping[str, str]) -> Transcript:
    amendment = transcript.amendment
    return replace(transcript, amendment=replace(amendment, labels={**amendment.labels, **labels}))


def _drafts_of(log: Log, transcript: Transcript, known: set[str]) -> list[Draft]:
    run, agent = run_of(transcript), Actor(transcript.described.agent or transcript.opened.format, "worker")
    workspace = private_workspace(run)  # A transcript says nothing about today's files.
    began_us = next((entry.occurred_us for entry in transcript.entries if entry.occurred_us is not None), None)
    drafts = [Draft(transcript.opened, run, workspace, RUNTIME, "opened", began_us)]
    for key, described in _new_descriptions(log, transcript, known):
        drafts.append(Draft(described, run, workspace, RUNTIME, key, began_us))
    for entry in transcript.entries:
        event, actor = entry.event, agent if entry.by_agent else RUNTIME
        if isinstance(event, MessageSent) and event.speaker != "agent":
            actor = USER if event.speaker == "user" else RUNTIME
        place = workspace if isinstance(event, ArtifactChanged) else None
        drafts.append(Draft(event, run, place, actor, entry.key, entry.occurred_us))
    return [draft for draft in drafts if draft.key not in known]


def _new_descriptions(log: Log, transcript: Transcript, known: set[str]) -> Iterator[tuple[str, SessionDescribed]]:
    """What the file says is stored once. An amendment is stored again if anything has been said over it since."""
    digest = _digest(transcript.described)
    key = f"described:{digest}"
    if key not in known and (transcript.described.title or transcript.described.patch):  # Those can be erased.
        key = f"described:{log.key.digest(digest)[:16]}"
    described = replace(transcript.described, criteria=None)
    is_new = described != SessionDescribed() and key not in known
    if is_new:
        yield key, described
    if (criteria := transcript.described.criteria) and _CRITERIA not in known:
        yield _CRITERIA, SessionDescribed(criteria=criteria)
    if transcript.amendment != SessionDescribed():
        earlier, digest = sum(each.startswith("amended:") for each in known), _digest(transcript.amendment)
        if is_new or f"amended:{earlier}:{digest}" not in known:
            yield f"amended:{earlier + 1}:{digest}", transcript.amendment


def _digest(described: SessionDescribed) -> str:
    # Keys that were stored before `criteria` existed must stay the same.
    said = tuple(value for name, value in asdict(described).items() if name != "criteria")
    return sha256(ascii(said).encode()).hexdigest()[:16]


def ingest(log: Log, transcript: Transcript, forks: frozenset[str] = frozenset()) -> Imported:
    """A fork's parent is imported first, if its file is at hand. `forks` are the runs that wait for this one."""
    log.learn_erasures()
    transcript = _safely_named(log, transcript)
    run, opened = run_of(transcript), transcript.opened
    known = log.keys(run)
    forks |= {run}
    found = read_parents(transcript) if _may_be_a_new_fork(log, transcript, known) else ()
    parents = [ingest(log, parent, forks) for parent in found if run_of(parent) not in forks]
    named = {key.removeprefix(FORKED_FROM) for key in known if key.startswith(FORKED_FROM)}
    entries = transcript.entries
    if HOOKED in known:
        from .pairing import unrecorded

        entries = unrecorded(log, run, entries, known)
        known.add("opened")

    def relatives_after(seq: int) -> set[str]:
        if not opened.family or all(entry.key in known for entry in entries):
            return set()
        return {other for at, other in _family(log, opened.family) if at > seq and other != run}

    while True:  # It goes round again only if another process stores a related session meanwhile.
        head, own = log.head(), entries
        if relatives := relatives_after(0) | {parent.run for parent in parents} | named:
            own = without_copied_history(log, entries, relatives, known, is_original=opened.family == opened.session)
        drafts = _drafts_of(log, replace(transcript, entries=own), known)
        if (added := _store(log, drafts, is_outdated=partial(relatives_after, head))) is not None:
            added += sum(parent.added for parent in parents)
            return Imported(
                run=run, source=opened.source, format=opened.format, added=added, problems=transcript.problems
            )


def _family(log: Log, name: str) -> list[tuple[int, str]]:
    """Where each of its runs was opened. A pass reads each opening only once."""
    read_until, families = once(log, lambda: ([0], defaultdict[str, list[tuple[int, str]]](list)))
    # The index goes by workspace before seq, so a short stretch of the log is quicker to read itself.
    since = log.find(kind="session.opened", after=read_until[0]) if read_until[0] else log.by_kind("session.opened")
    head = log.head()
    for seq, run, family in replace(since, until=head).rows("seq", "run", "$.family"):
        families[family].append((seq, run))
    read_until[0] = head
    return families[name]


def _store(log: Log, drafts: list[Draft], is_outdated: Callable[[], object]) -> int | None:
    """One transaction a run, so that no run is ever half there. None if another process stored a relative first."""
    if not drafts:
        return 0
    sealed = [seal(draft, log.redactor) for draft in drafts[:_SEALED_AHEAD]]
    with log.database:
        if is_outdated():
            return None
        before = log.head()
        log.append_sealed(sealed)
        for start in range(_SEALED_AHEAD, len(drafts), PAGE):
            log.append(drafts[start : start + PAGE])
        return log.head() - before


def _may_be_a_new_fork(log: Log, transcript: Transcript, known: set[str]) -> bool:
    """Looking for a parent reads the heads of many files, so a session that began under the hooks is spared it."""
    if not transcript.opened.family or any(key.startswith("described:") for key in known):
        return False
    hooked = log.get(log.seq_of(run_of(transcript), HOOKED) or 0) if HOOKED in known else None
    return hooked is None or (transcript.entries[0].occurred_us or 0) < hooked.recorded_us
