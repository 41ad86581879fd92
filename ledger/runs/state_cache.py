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

    data = msgpack.encode(state)
    if msgpack.decode(data, type=RunState) != state:
        return None
    (memo := Memo(log, FOLDING_CODE)).put(("state", state.run), data := os.urandom(_SALT_BYTES) + data)
    memo.save()
    return _KEY + sha256(data).hexdigest()


def load(log: Log, opening: Recorded, until: int) -> tuple[RunState, int] | None:
    """The state that was saved last, with the seq after which the fold goes on."""
    marks = log.find(run=opening.run, key=Prefix(_KEY)).last_by("key")
    if not marks or is_signed(log, opening):
        return None
    from ..store.memo import Memo

    data = Memo(log, FOLDING_CODE).get(("state", opening.run)) or b""
    seq = marks.get(_KEY + sha256(data).hexdigest())
    return (msgpack.decode(data[_SALT_BYTES:], type=RunState), seq - 1) if seq and seq <= until else None


def is_signed(log: Log, opening: Recorded) -> bool:
    """Its owner's acts count only with their signatures, which a saved state would get round."""
    terms = log.by_kind("run.started", "contract.adopted", run=opening.run, body={"contract.owner_key": Not(None)})
    return terms.first("run") is not None
