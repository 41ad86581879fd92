"""A ledger on its way out: verified, scanned, and read as of one event."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from msgspec import Struct

from runcard.ledger.base.errors import LedgerError
from runcard.ledger.runs.lookup import all_runs
from runcard.ledger.store.log import Log
from runcard.ledger.store.verify import Fault, chain_fault

from ..run_view import RunView
from ..tables.catch_up import Progress, snapshot
from ..tables.present import Warn, scanned
from ..tables.rows import rows_of
from ..tables.schema import ALL_COLUMNS, CUT_TEXTS, WHOLE_TEXTS, Row, Rows, as_json
from .withholding import without_text

Values = dict[str, list[list[object]]]  # One run's rows, by view, each in the order of the columns asked for.

_JSON_COLUMNS = ("arguments", "labels", "invalidated_paths", "changed_files")
_NUL_SIGN = "\u2400"
_ESCAPE = re.compile(r"\\(?:u0000|.)")


class Untrusted(LedgerError):
    """The ledger's history was altered, so none of it is sent."""

    def __init__(self, fault: Fault, remedy: str) -> None:
        super().__init__(fault, remedy)
        self.fault = fault
        self.remedy = remedy

    def __str__(self) -> str:
        return f"Refused, because event #{self.fault.seq} cannot be trusted: {self.fault.problem}. {self.remedy}"


class Outgoing(Struct, frozen=True):
    log: Log
    head: int  # The last event that the ledger itself has.
    until: int  # Beyond `head` if a scan found changes that it did not record.

    def runs(self) -> list[str]:
        return all_runs(self.log, self.head)

    def values(self, run: str, *, with_text: bool, columns: Mapping[str, Iterable[str]]) -> Values:
        """From the verified events. The ledger's own tables are outside the chain, so they are not passed on."""
        source = RunView(self.log, run, self.until)
        rows = _with_whole_texts(source) if with_text else without_text(source)
        values = {}
        for view, names in columns.items():
            values[view] = [_typed_row(view, row | {"run": run}, names) for row in rows[view]]
        return values


@contextmanager
def outgoing(log: Log, warn: Warn, progress: Progress = iter) -> Iterator[Outgoing]:
    verified = _verified(log, 0)
    with scanned(log, warn, progress) as current:
        until = _verified(current, verified)
        head = until
        while current.hash_at(head) != log.hash_at(head):  # Events that only a temporary copy has would fork the chain.
            head -= 1
        yield Outgoing(current, head, until)


def _verified(log: Log, after: int) -> int:
    """Returns the head, up to which the chain verifies."""
    with snapshot(log):  # Or an erasure meanwhile would look like lost text.
        head = log.head()
        if fault := chain_fault(log, after + 1, head, text=True):
            raise Untrusted(fault, "Nothing left this machine. Restore the ledger from a backup.")
    return head


def _with_whole_texts(run: RunView) -> Rows:
    rows = rows_of(run)
    events = {record.seq: record.event for record in run.own}
    for view, texts in WHOLE_TEXTS.items():
        for row in rows[view]:
            for name, (seq_column, field) in texts.items():
                row[name] = getattr(events.get(row[seq_column]), field, None)
    for view, names in CUT_TEXTS.items():
        for row in rows[view]:
            for name in names:
                row[name] = _uncut(events[row["seq"]], name)
    return rows


def _uncut(event: object, column: str) -> object:
    value = getattr(event, column)
    if value is not None and column in _JSON_COLUMNS:
        return as_json(value)
    return value


def _typed_row(view: str, row: Row, columns: Iterable[str]) -> list[object]:
    return [_typed(row.get(name), name, ALL_COLUMNS[view][name]) for name in columns]


def _typed(value: object, column: str, kind: type) -> object:
    """Other engines enforce a column's type, and PostgreSQL takes no NUL, whether bare or in JSON."""
    if value is None:
        return None
    if kind is not str:
        return kind(value)
    text = str(value).replace("\0", _NUL_SIGN)
    if column in _JSON_COLUMNS and "\\u0000" in text:
        text = _ESCAPE.sub(_without_nul, text)
    if text.isascii():
        return text
    return text.encode("utf-8", "backslashreplace").decode()


def _without_nul(escape: re.Match[str]) -> str:
    if escape[0] == "\\u0000":
        return _NUL_SIGN
    return escape[0]
