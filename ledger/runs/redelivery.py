"""An erasure takes a run's key, so that a ticket which comes again starts a new run. That run must not pay again.

So the erasure leaves a keyed digest of the key, by which the new run finds those that it follows.
"""

from collections.abc import Collection

from ..core.events import KeyRetired
from ..store.codec import Draft, name_digest
from ..store.log import Log
from ..store.query import Prefix

_PLACES = "key:"


def _place_of(log: Log, digest: bytes) -> str:
    return f"{_PLACES}{log.key.id}.{log.key.digest(digest.hex())[:32]}"


def retire_keys(log: Log, losing_text: Collection[int]) -> None:
    """Before the text of those events is erased."""
    seqs = set(losing_text)
    drafts = []
    for seq, run, salt in log.by_kind("run.started", has_text=True, body={"keyed": True}).rows("seq", "run", "salt"):
        if seq in seqs and (digest := _key_digest_in(log, seq, salt)):
            drafts.append(Draft(KeyRetired(of_run=run), None, _place_of(log, digest)))
    log.append(drafts)


def _key_digest_in(log: Log, seq: int, salt: bytes) -> bytes | None:
    if len(salt) > 16:
        return bytes(salt[16:32])
    record = log.get(seq)
    key = getattr(record.event, "key", None) if record else None
    return name_digest(key) if key else None


def erased_runs_with_key(log: Log, key: str) -> tuple[str, ...]:
    if not log.by_kind("key.retired").first():
        return ()
    return tuple(log.by_kind("key.retired", workspace=_place_of(log, name_digest(key))).distinct("$.of_run"))


def has_keys_of_another_key(log: Log) -> bool:
    """Whether some erased run's ticket could not be recognised if it came again."""
    retired = log.by_kind("key.retired", workspace=Prefix(_PLACES))
    ends = (retired.min("workspace"), retired.max("workspace"))
    return any(place and not place.startswith(f"{_PLACES}{log.key.id}.") for place in ends)
