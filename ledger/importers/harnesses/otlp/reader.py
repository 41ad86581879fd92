"""Gathers spans from a file's batches, and makes a run of each trace that has an agent's work in it."""

from __future__ import annotations

from collections.abc import Iterator

from ....transcripts.files.source import FileFormat, SourceFile
from ....transcripts.transcript import Transcript
from .dialects import run_of
from .envelopes import Span, is_envelope, spans_in
from .trace import Trace

NAME = "otlp"


def recognises(source: SourceFile) -> bool:
    return any(map(is_envelope, source.head))  # A collector's file can begin with metrics or logs.


def read(source: SourceFile) -> Iterator[Transcript]:
    by_trace: dict[str, dict[str, Span]] = {}
    for _, row in source.records(dict):
        for span in spans_in(row):
            by_trace.setdefault(run_of(span), {})[span.id] = span  # A batch that is sent again adds nothing.
    starts = {name: min(span.start_us for span in spans.values()) for name, spans in by_trace.items()}
    earlier_calls: set[str | None] = set()
    for name in sorted(by_trace, key=starts.__getitem__):
        trace = Trace(by_trace[name])
        described = trace.record(earlier_calls.__contains__)
        earlier_calls |= trace.made - {None}
        if trace.dialogue.run.keys:
            trace.dialogue.report_damage(source)  # A damaged batch could have held a span of any trace.
            yield trace.dialogue.finish(NAME, name, source, described)


OTLP = FileFormat(NAME, recognises, read)
