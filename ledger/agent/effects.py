"""Calls whose effect must survive a crash: finding the earlier one, and those that never got a result."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from ..base.errors import BadInput, CallDenied, LedgerError
from ..core.events import ActionTaken, Actor, ObservationMade, Recorded, RunStarted
from ..core.rules.repeats import RESULTS, EarlierCall, is_unfinished
from ..runs.history import opening_of
from ..runs.journal import Journal
from ..store.log import END, Log
from ..store.query import Prefix
from .lines import as_text

Once = Mapping[str, Sequence[str]]  # For each tool, the arguments that say which effect a call has.
RUNNING_HERE: set[tuple[int, str]] = set()  # With the pid, since a fork copies the set and not the calls.


class Guarded(Struct, frozen=True):
    """How a tool's repeats are known: by the arguments that `once` names, or else by all of them."""

    once: tuple[str, ...] | None
    takes_key: bool

    def identity(self, tool: str, arguments: Any) -> object:
        if self.once is None:
            return arguments
        if lacking := [name for name in self.once if not isinstance(arguments, dict) or name not in arguments]:
            raise BadInput(f"`once` names '{lacking[0]}', which this call of {tool} lacks. Name its arguments.")
        return {name: arguments[name] for name in self.once}

    def leaves_unknown(self, error: BaseException) -> bool:
        """A lost reply does not say that nothing happened. With a key, the other side will know the repeat."""
        names = " ".join(kind.__name__ for kind in type(error).__mro__)
        return self.once is not None and not self.takes_key and ("Timeout" in names or "Connection" in names)


def guarded(once: Sequence[str] | None, takes_key: bool) -> Guarded | None:
    if once is None:
        return Guarded(None, takes_key) if takes_key else None
    return Guarded((once,) if isinstance(once, str) else tuple(once), takes_key)


class AlreadyMade(LedgerError):
    """Not an error: it carries a recorded result out to the code that would have called the tool."""

    def __init__(self, result: ObservationMade) -> None:
        self.text = result.output or ""
        try:
            self.value = msgspec.json.decode(result.output or "") if result.is_json else result.output
        except msgspec.DecodeError:  # Redaction cut across it.
            self.value = result.output


class UnfinishedCall(Struct, frozen=True, kw_only=True):
    """It began and has no result. It may be running still, or its process may have died."""

    call: str
    run: str
    seq: int
    tool: str
    arguments: Any
    idempotency_key: str | None


def attempts(log: Log, run: str) -> Iterator[str]:
    """A run, and those that it follows: another attempt must not pay again."""
    seen: set[str | None] = {None}
    following: str | None = run
    while following not in seen and following and (opening := opening_of(log, following)):
        yield following
        seen.add(following)
        following = opening.event.after if isinstance(opening.event, RunStarted) else None


def earlier_call(log: Log, run: str, mark: str) -> EarlierCall | None:
    record = log.get(log.last_with_key(run, Prefix(f"effect:{mark}:")))
    if record is None or not isinstance(action := record.event, ActionTaken):
        return None
    results = log.find(run=run, kind="observation.made", after=record.seq, body={"call": action.call})
    ending = log.get(results.last())
    result = ending.event if ending and isinstance(ending.event, ObservationMade) else None
    is_erased = bool(ending and log.find(seq=ending.seq, erased=True).first())
    return EarlierCall(action, result, (os.getpid(), action.call) in RUNNING_HERE, is_erased)


def recorded_result(earlier: EarlierCall) -> LedgerError:
    assert earlier.result is not None
    if earlier.is_erased:
        return CallDenied(earlier.action.call, earlier.action.tool, "it was made before, and its result was erased")
    return AlreadyMade(earlier.result)


def unfinished(log: Log, run: str, until: int = END) -> list[UnfinishedCall]:
    """The oldest first. A repeat stands in for the call whose key it has."""
    latest: dict[str, tuple[int, str | None]] = {}
    for attempt in reversed(list(attempts(log, run))):
        ended = dict(log.find(run=attempt, kind="observation.made", until=until).rows("$.call", "$.status"))
        begun = log.find(run=attempt, kind="action.taken", until=until).rows("seq", "$.call", "$.idempotency_key")
        latest |= {key or call: (seq, ended.get(call)) for seq, call, key in begun if key or attempt == run}
    records = ((status, log.get(seq)) for seq, status in latest.values() if status not in RESULTS)
    return [
        as_unfinished(record, action)
        for status, record in records
        if record and isinstance(action := record.event, ActionTaken) and is_unfinished(action.idempotency_key, status)
    ]


def as_unfinished(record: Recorded, action: ActionTaken) -> UnfinishedCall:
    return UnfinishedCall(
        call=action.call, run=record.run or "", seq=record.seq, tool=action.tool, arguments=action.arguments,
        idempotency_key=action.idempotency_key,
    )  # fmt: skip


def resolve(journal: Journal, actor: Actor, call: str, happened: bool, result: object) -> None:
    with journal.log.database:
        found = next((each for each in unfinished(journal.log, journal.run) if each.call == call), None)
        if found is None:
            raise BadInput(f"This run has no unfinished call {call}. `run.unfinished()` lists them.")
        if (os.getpid(), call) in RUNNING_HERE:
            raise BadInput(f"Call {call} is still running in this process. Wait for it to end.")
        output = as_text(result) if happened or result is not None else "It did not take effect."
        seen = ObservationMade(call=call, status="ok" if happened else "error", output=output, is_json=is_data(result))
        Journal(journal.log, found.run).record([seen], actor)


def is_data(result: object) -> bool:
    return result is not None and not isinstance(result, str)
