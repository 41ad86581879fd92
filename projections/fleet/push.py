"""Copies what is new in a ledger to the fleet's database. Each batch commits by itself, so a push can be resumed."""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.core.events import WHOLE_LEDGER, TextErased
from runcard.ledger.custody import checkpoints
from runcard.ledger.runs.history import CHANGES
from runcard.ledger.store import chain, codec, raw
from runcard.ledger.store.log import Log
from runcard.ledger.store.memo import code_version

from ..tables.catch_up import Progress
from ..tables.filing import last_filed
from ..tables.present import Warn
from ..tables.schema import VIEWS
from . import schema
from .outgoing import Outgoing, Untrusted, Values, outgoing
from .reading import head_of
from .server import Server, connected, one

EVENTS_PER_COMMIT = 2000
ROWS_PER_COMMIT = 5000
_TEXTS_PER_COMMIT = 500
_WAIT_FOR_ANOTHER_PUSH = "120s"
_EVENT_COLUMNS = chain.COLUMNS.split(", ")
_CITING_A_CHANGE = {"verdicts": "invalidated_seq", "changes": "seq"}  # A view, and its column.
_DIVERGED = (
    "The server keeps the history that it has. Restore the ledger that was pushed, or move this one aside and "
    "`runcard import` it into a new one."
)


class Pushed(Struct, frozen=True, kw_only=True):
    ledger: str
    as_of: int
    events: int  # How many of each were sent this time.
    runs: int
    texts: int


def set_up(url: str) -> None:
    with connected(url) as server:
        schema.set_up(server)


def push(log: Log, url: str, warn: Warn, *, with_text: bool = False, progress: Progress = iter) -> Pushed:
    with connected(url) as server:
        ledger = checkpoints.take(log).ledger
        schema.prepare_for_push(server)
        began = _take_turn(server, ledger)
        pushed_head = head_of(server, ledger)
        try:
            sent_events = _events_already_sent(log, pushed_head)
            with outgoing(log, warn, progress) as source:
                sender = _Sender(server, ledger, source, with_text)
                events = sender.send_events(sent_events)
                runs = sender.send_runs(progress)
                texts = sender.send_texts() if with_text else 0
        except Untrusted as refusal:
            noted = "UPDATE ledgers SET refused_at = now(), refusal = $2 WHERE ledger = $1"
            server.execute(noted, (ledger, f"#{refusal.fault.seq}: {refusal.fault.problem}"))
            raise
        server.execute("UPDATE ledgers SET as_of = $2, pushed_at = $3 WHERE ledger = $1", (ledger, source.head, began))
        return Pushed(ledger=ledger, as_of=source.head, events=events, runs=runs, texts=texts)


def _events_already_sent(log: Log, pushed_head: checkpoints.Checkpoint | None) -> int:
    """Raises if the ledger does not continue the history that the server has."""
    if pushed_head is None:
        return 0
    if fault := checkpoints.fault_against(log, pushed_head):
        raise Untrusted(fault, _DIVERGED)
    return pushed_head.events


def _take_turn(server: Server, ledger: str) -> object:
    """Waits for any other push of the ledger, and returns the server's time.

    It comes before either head is read: a push that overtook this one would make the ledger look shortened.
    """
    server.execute(f"SET lock_timeout = '{_WAIT_FOR_ANOTHER_PUSH}'")
    server.execute("SELECT pg_advisory_lock(hashtextextended($1, 0))", (f"runcard push {ledger}",))
    others = "SELECT pusher FROM ledgers WHERE ledger = $1 AND pusher <> current_user"
    if pusher := one(server, others, ledger):
        raise BadInput(
            f"This ledger is pushed by the role {pusher[0]}. Connect as that role, or ask the database's owner to "
            "change `pusher` in runcard.ledgers."
        )
    return one(server, "SELECT now()")[0]


class _Sender:
    def __init__(self, server: Server, ledger: str, source: Outgoing, with_text: bool) -> None:
        self._server = server
        self._ledger = ledger
        self._source = source
        self._with_text = with_text
        self._readers = code_version()
        server.execute("INSERT INTO ledgers (ledger) VALUES ($1) ON CONFLICT DO NOTHING", (ledger,))
        self._as_of, self._texts_as_of = one(server, "SELECT as_of, texts_as_of FROM ledgers WHERE ledger = $1", ledger)

    def send_events(self, after: int) -> int:
        log = self._source.log
        head = self._source.head
        for start in range(after, head, EVENTS_PER_COMMIT):
            page = log.find(after=start, until=min(start + EVENTS_PER_COMMIT, head)).rows(*_EVENT_COLUMNS)
            self._copy("events", _EVENT_COLUMNS, map(_with_escapes, page))
        return head - after

    def send_texts(self) -> int:
        sent = 0
        for page in raw.text_pages(self._source.log, self._texts_as_of, self._source.head, _TEXTS_PER_COMMIT):
            with self._server.transaction():
                unpacked = ((seq, salt, codec.unpack(data).decode()) for seq, salt, data in page)
                self._copy("texts", ("seq", "salt", "data"), unpacked)
                moved = "UPDATE ledgers SET texts_as_of = $2 WHERE ledger = $1"
                self._server.execute(moved, (self._ledger, page[-1][0]))
            sent += len(page)
        return sent

    def send_runs(self, progress: Progress) -> int:
        due = self._runs_due()
        batch: dict[str, Values] = {}
        row_count = 0
        for run in progress(due):
            batch[run] = self._source.values(run, with_text=self._with_text, columns=VIEWS)
            row_count += sum(map(len, batch[run].values()))
            if row_count >= ROWS_PER_COMMIT or run == due[-1]:
                self._replace(batch)
                batch = {}
                row_count = 0
        return len(due)

    def _runs_due(self) -> list[str]:
        """The runs whose rows the server lacks, or has from before an event that could change them."""
        source = self._source
        last_touched = self._last_touched()
        last_change = source.log.by_kind(*CHANGES, until=source.until).last_by("workspace")
        # A change in a run's workspace matters only until its verdict is invalidated.
        sent = """SELECT run, as_of, CASE WHEN standing <> 'invalidated' THEN workspace END FROM sent
            JOIN runs USING (ledger, run) WHERE ledger = $1 AND readers = $2 AND with_text >= $3"""
        up_to_date = set()
        for run, as_of, workspace in self._server.execute(sent, (self._ledger, self._readers, self._with_text)):
            if as_of >= last_touched.get(run, 0) and as_of >= last_change.get(workspace, 0):
                up_to_date.add(run)
        return [run for run in source.runs() if run not in up_to_date]

    def _last_touched(self) -> dict[str, int]:
        """For each run, its last event, or a later change that is listed under it, or erasure of any of its text."""
        head = self._source.head
        touched = self._source.log.find(until=head).last_by("run")
        for run, seq in last_filed(self._source.log, self._as_of, self._source.until).items():
            touched[run] = max(touched[run], seq)
        for record in self._source.log.of_kind("text.erased", WHOLE_LEDGER, after=self._as_of, until=head):
            # An erasure that cannot be read may have taken any text before it.
            spans = record.event.texts if isinstance(record.event, TextErased) else ((1, record.seq),)
            for first, last in spans:
                for run in self._source.log.find(after=first - 1, until=last).distinct("run"):
                    touched[run] = max(touched[run], record.seq)
        return touched

    def _replace(self, batch: dict[str, Values]) -> None:
        with self._server.transaction():
            for table in (*map(schema.table_for, VIEWS), "sent"):
                delete = f"DELETE FROM {table} WHERE ledger = $1 AND run = ANY($2)"
                self._server.execute(delete, (self._ledger, list(batch)))
            for view, columns in VIEWS.items():
                rows = []
                for values in batch.values():
                    rows += values[view]
                if rows:
                    self._copy(schema.table_for(view), columns, rows)
            sent = [(run, self._current_as_of(values), self._readers, self._with_text) for run, values in batch.items()]
            self._copy("sent", ("run", "as_of", "readers", "with_text"), sent)

    def _current_as_of(self, values: Values) -> int:
        """0 for rows that cite a change which the ledger has not recorded, so that the next push looks again."""
        for view, column in _CITING_A_CHANGE.items():
            place = list(VIEWS[view]).index(column)
            for row in values[view]:
                seq = row[place]
                if isinstance(seq, int) and seq > self._source.head:
                    return 0
        return self._source.head

    def _copy(self, table: str, columns: Iterable[str], rows: Iterable[Sequence[object]]) -> None:
        with self._server.cursor().copy(f"COPY {table} (ledger, {schema.quoted(columns)}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row((self._ledger, *row))


def _with_escapes(row: chain.EventRow) -> list[object]:
    """The header's strings as the chain hashed them, which is how the server can check it."""
    values: list[object] = []
    for name, value in zip(_EVENT_COLUMNS, row, strict=True):
        if isinstance(value, str) and name != "body":
            quoted = msgspec.json.encode(value).decode()
            values.append(quoted[1:-1])
        else:
            values.append(value)
    return values
