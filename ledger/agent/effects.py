"""Calls whose effect must survive a crash: finding the earlier one, and those that never got a result."""

import os
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec
from msgspec import Struct

from ..base.errors import BadInput, CallDenied, InvalidArguments, LedgerError
from ..core.events import ActionTaken, Actor, ObservationMade, Recorded
from ..core.rules.repeats import RESULTS, EarlierCall, is_unfinished
from ..runs.history import opening_of
from ..runs.journal import Journal
from ..store.log import END, Log
from ..store.query import Not
from . import in_flight
from .lines import as_text

Once = Mapping[str, Sequence[str]]  # For each tool, the arguments that say which effect a call has.
# In the names of errors that say nothing of what the other side did.
_LOST_REPLY = (
    r"Time(?:out|dOut)|Connect|Transport|Network|Protocol|Disconnect|Incomplete|Unavailable|Deadline|Gateway|Operational"
    r"|InternalServer|Rpc|OSError|URLError|EOFError"
)


class Guarded(Struct, frozen=True):
    """How a tool's repeats are known: by the arguments that `once` names, or else by all of them."""

    once: tuple[str, ...] | None
    takes_key: bool
    numbers: tuple[str, ...] = ()  # The arguments that a framework will turn into numbers.
    across_runs: bool = False

    def identity(self, tool: str, arguments: Any) -> object:
        has_address = re.compile(r" at 0x[0-9a-fA-F]+>").search  # Another order may come to have the same one.
        if self.once is None:
            return os.urandom(8).hex() if has_address(str(arguments)) else arguments
        for name in self.once:
            if not isinstance(arguments, dict) or name not in arguments:
                raise InvalidArguments(f"`once` names '{name}', which this call of {tool} lacks. Give it.")
            if has_address(str(arguments[name])):
                raise BadInput(f"`once` names '{name}', an object that cannot be known again. Name an id instead.")
        return {name: _one_spelling(arguments[name], name in self.numbers) for name in self.once}

    def leaves_unknown(self, error: BaseException | str) -> bool:
        """A lost reply does not say that nothing happened. With a key, the other side will know the repeat."""
        return self.once is not None and not self.takes_key and _may_have_arrived(error)


def _one_spelling(value: object, is_number: bool) -> object:
    if isinstance(value, bool) or not (
        isinstance(value, int | float | Decimal) or (is_number and isinstance(value, str))
    ):
        return value
    try:
        digits = f"{Decimal(str(value)):f}"
    except InvalidOperation:
        return value
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits


def _may_have_arrived(error: BaseException | str | None, depth: int = 10) -> bool:
    """Text is a framework's account of an error that it caught."""
    if error is None or isinstance(error, str) or not depth:
        return isinstance(error, str) and re.search(_LOST_REPLY, error) is not None
    answer = getattr(error, "response", error)
    status = getattr(answer, "status_code", None) or getattr(answer, "status", None)
    if isinstance(status, int) and 400 <= status < 600:
        return status >= 500 or status == 408
    behind = (error.__cause__ or error.__context__, *getattr(error, "exceptions", ()))
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    return _may_have_arrived(names) or any(_may_have_arrived(each, depth - 1) for each in behind)


def by_tool(once: Once | None) -> Once:
    if not isinstance(once or {}, Mapping):
        raise BadInput('Here `once` goes by tool, as in once={"issue_refund": ["order_id"]}.')
    return once or {}


def guarded(
    once: Sequence[str] | None, takes_key: bool, numbers: tuple[str, ...] = (), *, across_runs: bool = False
) -> Guarded | None:
    if once is None and across_runs:
        raise BadInput('`across_runs` goes with `once`, as in once=["order_id"].')
    if once is None:
        return Guarded(None, takes_key) if takes_key else None
    return Guarded((once,) if isinstance(once, str) else tuple(once), takes_key, numbers, across_runs)


class AlreadyMade(LedgerError):
    """Not an error: it carries a recorded result out to the code that would have called the tool."""

    def __init__(self, result: ObservationMade) -> None:
        self.text = result.output or ""
        try:
            self.value = msgspec.json.decode(result.output or "") if result.is_json else result.output
        except msgspec.DecodeError:  # Redaction cut across it.
            self.value = result.output


class UnfinishedCall(Struct, frozen=True, kw_only=True):
    """It began and has no result. Its process has died, or its reply was lost, unless it is `running`."""

    call: str
    run: str
    seq: int
    tool: str
    arguments: Any
    idempotency_key: str | None
    running: bool = False


def attempts(log: Log, run: str, until: int = END) -> list[str]:
    """A run, those that it follows, their other attempts, and those that had its key: none must pay again."""
    family = _linked_attempts(log, run, until)
    for attempt in list(family):
        opening = opening_of(log, attempt)
        for erased in getattr(opening.event, "redelivers", ()) if opening else ():
            family = [*_linked_attempts(log, erased, until), erased, *family]
    return list(dict.fromkeys(family))


def _linked_attempts(log: Log, run: str, until: int) -> list[str]:
    """The oldest first."""
    first = opening_of(log, run)
    while first and (after := getattr(first.event, "after", None)):
        if not (earlier := opening_of(log, after)) or earlier.seq >= first.seq:
            break
        first = earlier
    if first is None or first.run == run:
        return [run]
    family = [first.run or ""]
    later = log.by_kind("run.started", after=first.seq, until=until, body={"after": Not(None)})
    for each, after in later.rows("run", "$.after"):
        if after in family:
            family.append(each)
    return family


def earlier_call(log: Log, seq: int | None) -> EarlierCall | None:
    """The call that began at that event, with what came of it."""
    record = log.get(seq)
    if record is None or not isinstance(action := record.event, ActionTaken):
        return None
    results = log.find(run=record.run, kind="observation.made", after=record.seq, body={"call": action.call})
    ending = log.get(results.last())
    result = ending.event if ending and isinstance(ending.event, ObservationMade) else None
    is_erased = bool(ending and log.find(seq=ending.seq, erased=True).first())
    return EarlierCall(action, result, in_flight.is_here(action.call), is_erased, record.run or "")


def recorded_result(earlier: EarlierCall) -> LedgerError:
    assert earlier.result is not None
    if earlier.is_erased:
        return CallDenied(earlier.action.call, earlier.action.tool, "it was made before, and its result was erased")
    return AlreadyMade(earlier.result)


def unfinished(log: Log, run: str, until: int = END) -> list[UnfinishedCall]:
    """The oldest first. A repeat stands in for the call whose key it has."""
    latest: dict[str, tuple[int, str | None]] = {}
    for attempt in attempts(log, run, until):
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
        call=action.call,
        run=record.run or "",
        seq=record.seq,
        tool=action.tool,
        arguments=action.arguments,
        idempotency_key=action.idempotency_key,
    )


def resolve(journal: Journal, actor: Actor, call: str, happened: bool, result: object) -> None:
    with journal.log.database:
        found = next((each for each in unfinished(journal.log, journal.run) if each.call == call), None)
        if found is None:
            raise BadInput(f"This run has no unfinished call {call}. `run.unfinished()` lists them.")
        if in_flight.is_anywhere(journal.log, call):
            raise BadInput(f"Call {call} is still running. Wait for it to end.")
        output = as_text(result) if happened or result is not None else "It did not take effect."
        seen = ObservationMade(call=call, status="ok" if happened else "error", output=output, is_json=is_data(result))
        Journal(journal.log, found.run).record([seen], actor)


def is_data(result: object) -> bool:
    return result is not None and not isinstance(result, str)
