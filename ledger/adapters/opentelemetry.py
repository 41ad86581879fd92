"""OpenTelemetry: `provider.add_span_processor(BatchSpanProcessor(LedgerExporter(ledger)))`."""

import logging
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from ..api import Ledger, log_of
from ..base.errors import LedgerError
from ..importers.harnesses.otlp.envelopes import Span, spans_in
from ..importers.harnesses.otlp.reader import NAME, Trace
from ..recording.ingest import ingest, labelled
from ..transcripts.files.source import SourceFile

__all__ = ["LedgerExporter"]

_logger = logging.getLogger("runcard")


class _Gathered:
    """The spans of one trace that have ended so far."""

    def __init__(self) -> None:
        self.spans: dict[str, Span] = {}
        self.awaited: set[str] = set()  # Parents in this process that have not ended.
        self.calls: set[str | None] = set()

    def add(self, span: Span, parent_is_local: bool) -> None:
        self.spans[span.id] = span
        self.awaited.discard(span.id)
        if parent_is_local and span.parent not in self.spans:
            self.awaited.add(span.parent)


class LedgerExporter(SpanExporter):
    """Writes each trace that holds an agent's work as a run, as `runcard import` would. It gates nothing.

    A span's meaning depends on its relatives, and events cannot be taken back, so a trace is written once its
    outermost span has ended. At shutdown, or past `max_spans` in memory, an unfinished one is written with a gap.
    """

    def __init__(self, ledger: Ledger, *, labels: Mapping[str, str] | None = None, max_spans: int = 20_000) -> None:
        self._ledger = ledger
        self._labels = dict(labels or {})
        self._max_spans = max_spans
        self._lock = threading.Lock()
        self._traces: dict[str, _Gathered] = {}  # Ordered by when each last got a span.
        self._unwritten: dict[str, None] = {}  # An ordered set.
        self._span_count = 0

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        with self._lock:
            for given in spans:
                parent_is_local = given.parent is not None and not given.parent.is_remote
                for span in spans_in(_as_row(given)):
                    self._add(span, parent_is_local)
            written = self._write_finished()
            kept = self._make_room()
        if written and kept:
            return SpanExportResult.SUCCESS
        return SpanExportResult.FAILURE

    def _add(self, span: Span, parent_is_local: bool) -> None:
        gathered = self._traces.pop(span.trace, _Gathered())
        self._traces[span.trace] = gathered  # This moves it to the end.
        if span.id not in gathered.spans:
            self._span_count += 1
        gathered.add(span, parent_is_local)
        self._unwritten[span.trace] = None

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        with self._lock:
            return self._write_finished()

    def shutdown(self) -> None:
        with self._lock:
            for name in list(self._unwritten):  # This is the last chance, so one failure must not stop the rest.
                self._write(name)

    def _write_finished(self) -> bool:
        """Stops at the first failure, since each write to a busy ledger would wait as long again."""
        for name in list(self._unwritten):
            is_finished = not self._traces[name].awaited
            if is_finished and not self._write(name):
                return False
        return True

    def _next_to_drop(self) -> str:
        """Written traces go first: they are kept only for spans that outlive their parents."""
        for name in self._traces:
            if name not in self._unwritten:
                return name
        return next(iter(self._traces))

    def _make_room(self) -> bool:
        """False if a trace had to be dropped that could not be written."""
        nothing_lost = True
        while self._traces and self._span_count > self._max_spans:
            name = self._next_to_drop()
            if name in self._unwritten and not self._write(name):
                nothing_lost = False
                del self._unwritten[name]
            self._span_count -= len(self._traces.pop(name).spans)
        return nothing_lost

    def _write(self, name: str) -> bool:
        gathered = self._traces[name]
        trace = Trace(gathered.spans)

        def is_made_elsewhere(call: str | None) -> bool:
            return any(call in other.calls for other in self._traces.values() if other is not gathered)

        described = trace.record(is_made_elsewhere)
        gathered.calls = trace.call_ids - {None}
        if trace.dialogue.run.keys:
            if gathered.awaited:
                detail = "The trace was written before it had ended, so steps may be missing."
                trace.dialogue.thread.note("gap", detail, record="unfinished")
            transcript = trace.dialogue.finish(NAME, name, SourceFile(self._ledger.path), described)
            transcript = replace(transcript, opened=replace(transcript.opened, source=None))  # There is no file.
            try:
                ingest(log_of(self._ledger), labelled(transcript, self._labels))
            except LedgerError as error:
                _logger.warning("Trace %s was not written to the ledger: %s", name, error)
                return False
        del self._unwritten[name]
        return True


def _as_row(span: ReadableSpan) -> dict[str, Any]:
    """Not `to_json`, which rounds times: a time is a step's key, and must match an import of the same trace."""
    return {
        "trace_id": span.context and span.context.trace_id,
        "span_id": span.context and span.context.span_id,
        "parent_span_id": span.parent and span.parent.span_id,
        "name": span.name,
        "start_time": span.start_time,
        "end_time": span.end_time,
        "attributes": _plain(span.attributes or {}),
        "status": {"code": span.status.status_code.name, "message": span.status.description},
        "events": [{"attributes": _plain(event.attributes or {})} for event in span.events],
    }


def _plain(value: object) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value
