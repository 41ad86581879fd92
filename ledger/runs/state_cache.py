"""Saves the state of a long run now and then, so that a command folds only the events since.

The state is kept outside the log, but its digest is the key of the next event. So it can no more be altered unseen than
an event can, and one that is lost only costs time.
"""

import os
from hashlib import sha256

from msgspec import msgpack

from ..core.events import Recorded
from ..core.rules.state import RunState
from ..store.log import Log
from ..store.query import Not, Prefix

VERDICTS_APART = 50
FOLDING_CODE = ("ledger/base", "ledger/core", "ledger/runs", "ledger/store")
_KEY = "state:"
_SALT_BYTES = 16  # Or the digest would confirm a guess at text that has been erased.


def save(log: Log, state: RunState) -> str | None:
    """Returns the key for the run's next event, or None if the state would not come back just as it is."""
    from ..store.memo import Memo

    encoded = msgpack.encode(state)
    if msgpack.decode(encoded, type=RunState) != state:
        return None
    salted = os.urandom(_SALT_BYTES) + encoded
    memo = Memo(log, FOLDING_CODE)
    memo.put(("state", state.run), salted)
    memo.save()
    return _KEY + sha256(salted).hexdigest()


def load(log: Log, opening: Recorded, until: int) -> tuple[RunState, int] | None:
    """The state that was saved last, with the seq after which the fold goes on."""
    seqs_by_key = log.find(run=opening.run, key=Prefix(_KEY)).last_by("key")
    if not seqs_by_key or is_signed(log, opening):
        return None
    from ..store.memo import Memo

    salted = Memo(log, FOLDING_CODE).get(("state", opening.run)) or b""
    seq = seqs_by_key.get(_KEY + sha256(salted).hexdigest())
    if seq is None or seq > until:
        return None
    return msgpack.decode(salted[_SALT_BYTES:], type=RunState), seq - 1


def is_signed(log: Log, opening: Recorded) -> bool:
    """Its owner's acts count only with their signatures, which a saved state would get round."""
    terms = log.by_kind("run.started", "contract.adopted", run=opening.run, body={"contract.owner_key": Not(None)})
    return terms.first("run") is not None
