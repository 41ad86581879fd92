"""Spans out of the envelopes of OTLP, protobuf's JSON, Tempo, Jaeger and the Python SDK."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ....transcripts.values import dig, first_given, first_item, first_text, mapping, microseconds, objects, text

_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_HEX = re.compile(r"(?:0x)?([0-9a-fA-F]{1,32})")
_FAILED = (2, "2", "STATUS_CODE_ERROR", "ERROR", "error")
_LATEST_US = 1 << 53


class Span(Struct, kw_only=True):
    trace: str
    id: str
    parent: str
    name: str
    start_us: int
    end_us: int
    attributes: dict[str, Any]
    failed: bool
    error: str  # What its status or its exception event says.


def is_envelope(row: dict[str, Any]) -> bool:
    """The JavaScript SDK's dump can begin with any number of log records."""
    return "_hrTimeObserved" in row or any(map(_is_span, _raw_spans(row)))


def spans_in(row: dict[str, Any]) -> Iterator[Span]:
    return (_span(raw) for raw in _raw_spans(row) if _is_span(raw))


def _raw_spans(row: dict[str, Any]) -> Iterator[dict[str, Any]]:
    holder = mapping(row.get("trace") or row.get("result")) or row  # The later query APIs of Tempo and Jaeger.
    for resource in objects(first_given(holder, *_RESOURCES)):
        for scope in objects(first_given(resource, *_SCOPES)):
            yield from objects(scope.get("spans"))
    for trace in [*objects(row.get("data")), row]:
        yield from objects(trace.get("spans"))
    if "attributes" in row and "_hrTimeObserved" not in row:
        yield row


def _is_span(raw: dict[str, Any]) -> bool:
    return None not in _ids(raw)


def _ids(raw: dict[str, Any]) -> tuple[Any, Any]:
    """Of the trace, and of the span."""
    holder = mapping(first_given(raw, "context", "_spanContext")) or raw
    return first_given(holder, "traceId", "trace_id", "traceID"), first_given(holder, "spanId", "span_id", "spanID")


def _times_us(raw: dict[str, Any]) -> tuple[int, int]:
    if "spanID" in raw:  # Jaeger counts microseconds.
        start = _microseconds(raw.get("startTime"), 1)
        return start, start + _microseconds(raw.get("duration"), 1)
    start = _microseconds(first_given(raw, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime"))
    end = _microseconds(first_given(raw, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    return start, max(start, end)


def _span(raw: dict[str, Any]) -> Span:
    attributes = _attributes(first_given(raw, "attributes", "tags"))
    trace, span = _ids(raw)
    start_us, end_us = _times_us(raw)
    return Span(
        trace=_hex(trace, 32),
        id=_hex(span, 16),
        parent=_hex(_parent_id(raw), 16),
        name=first_text(raw, "name", "operationName"),
        start_us=start_us,
        end_us=end_us,
        attributes=attributes,
        failed=_has_failed(raw, attributes),
        error=_error_message(raw),
    )


def _parent_id(raw: dict[str, Any]) -> object:
    return (
        first_given(raw, "parentSpanId", "parent_span_id", "parent_id")
        or dig(raw, "parent", "span_id")
        or dig(raw, "parentSpanContext", "spanId")
        or dig(first_item(objects(raw.get("references"))), "spanID")
    )


def _has_failed(raw: dict[str, Any], attributes: dict[str, Any]) -> bool:
    status = mapping(raw.get("status"))
    codes = (first_given(status, "code", "status_code"), raw.get("status_code"), attributes.get("otel.status_code"))
    return any(code in _FAILED for code in codes) or attributes.get("error") is True or "error.type" in attributes


def _error_message(raw: dict[str, Any]) -> str:
    if message := first_text(mapping(raw.get("status")), "message", "description"):
        return message
    for event in objects(first_given(raw, "events", "logs")):
        details = _attributes(first_given(event, "attributes", "fields"))
        if message := text(details.get("exception.message")):
            return message
    return ""


def _hex(value: object, digits: int) -> str:
    """An id in OTLP's own spelling, so that a trace is the same run in every envelope."""
    if isinstance(value, int):
        return f"{value:0{digits}x}"
    given = text(value)
    if found := _HEX.fullmatch(given):
        return found[1].lower().zfill(digits)
    try:
        decoded = base64.b64decode(given, validate=True).hex()
    except ValueError:
        return given
    return decoded if len(decoded) == digits else given


def _microseconds(value: object, per_microsecond: int = 1000) -> int:
    if isinstance(value, list) and list(map(type, value)) == [int, int]:
        seconds, nanoseconds = value
        value = seconds * 10**9 + nanoseconds
    if isinstance(value, int | float):
        count = int(value // per_microsecond)
    elif isinstance(value, str) and value.isdecimal() and len(value) < 25:
        count = int(value) // per_microsecond
    else:
        count = microseconds(value) or 0
    return count if 0 < count < _LATEST_US else 0


def _attributes(given: object, depth: int = 20) -> dict[str, Any]:
    if isinstance(given, dict):
        return given
    return {text(pair.get("key")): _value(pair.get("value"), depth) for pair in objects(given)}


def _value(value: object, depth: int) -> Any:
    if not isinstance(value, dict):
        return value
    if not depth:
        return None
    for kind, inner in value.items():
        if kind.startswith("array"):
            return [_value(item, depth - 1) for item in objects(dig(inner, "values"))]
        if kind.startswith("kvlist"):
            return _attributes(dig(inner, "values"), depth - 1)
        if kind.startswith("int") and isinstance(inner, str) and re.fullmatch(r"-?[0-9]{1,19}", inner):
            return int(inner)
        if inner is not None:
            return inner
    return None
