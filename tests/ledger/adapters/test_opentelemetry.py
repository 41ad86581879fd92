# ruff: noqa: E402 (the framework is imported only once it is known to be there)
import asyncio
import json
import random

import pytest

from runcard.ledger import StorageError
from runcard.ledger.api import log_of
from runcard.ledger.core.events import ActionTaken, MessageSent, ObservationMade, SessionNoted, UsageReported
from runcard.projections.api import audit_of
from support.frameworks import PROMPT, RECEIVED, SENT, Script, Shop, events, needs, pydantic_ai_model, refund

needs("opentelemetry.sdk")

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from runcard.ledger.adapters import opentelemetry as adapter
from runcard.ledger.adapters.opentelemetry import LedgerExporter

USAGE = {"gen_ai.usage.input_tokens": SENT, "gen_ai.usage.output_tokens": RECEIVED}


def provider_for(processor):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(processor)
    return provider


def tool_span(tracer, name, arguments, result, **options):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    attributes |= {"gen_ai.tool.call.arguments": json.dumps(arguments), "gen_ai.tool.call.result": result}
    tracer.start_span(name, attributes=attributes, **options).end()


def chat_span(tracer, *parts):
    said = json.dumps([{"role": "assistant", "parts": list(parts)}])
    tracer.start_span(
        "chat", attributes={"gen_ai.operation.name": "chat", "gen_ai.output.messages": said, **USAGE}
    ).end()


def work(tracer, context=None):
    """Read by themselves, the first chat would make a call of its own, and the root would count the tokens again."""
    totals = {name: 2 * count for name, count in USAGE.items()}
    with tracer.start_as_current_span("agent", context, attributes={"gen_ai.operation.name": "invoke_agent", **totals}):
        chat_span(tracer, {"type": "tool_call", "name": "bash", "arguments": {"command": "pytest -q"}})
        tool_span(tracer, "bash", {"command": "pytest -q"}, "3 passed in 0.01s")
        tool_span(tracer, "write_file", {"path": "refunds.py", "content": "HOURS = 12"}, "written")
        chat_span(tracer, {"type": "text", "content": "All tests pass."})


def spans_of_work():
    memory = InMemorySpanExporter()
    work(provider_for(SimpleSpanProcessor(memory)).get_tracer("test"))
    return list(memory.get_finished_spans())


def runs_in(ledger):
    rows = log_of(ledger).database.rows("SELECT run FROM events WHERE kind = 'session.opened'")
    return [ledger.resume(run) for (run,) in rows]


def assert_whole(run):
    assert [each.tool for each in events(run, ActionTaken)] == ["bash", "write_file"]
    assert sum(each.input_tokens for each in events(run, UsageReported)) == 2 * SENT
    assert (audit_of(run).claim, events(run, SessionNoted)) == ("stale", [])


@pytest.mark.parametrize(
    "processor", [SimpleSpanProcessor, lambda each: BatchSpanProcessor(each, max_export_batch_size=2)]
)
def test_each_trace_is_a_run_as_soon_as_its_root_is_exported(ledger, processor):
    provider = provider_for(processor(LedgerExporter(ledger)))
    tracer = provider.get_tracer("test")
    caller = trace.NonRecordingSpan(trace.SpanContext(7, 7, is_remote=True, trace_flags=trace.TraceFlags(1)))

    work(tracer)
    work(tracer, trace.set_span_in_context(caller))
    tracer.start_span("GET /health").end()
    provider.force_flush()

    first, second = runs_in(ledger)
    assert_whole(first)
    assert_whole(second)
    provider.shutdown()


@pytest.mark.parametrize("seed", range(8))
def test_any_batching_and_order_of_children_gives_the_same_run_and_a_retry_adds_nothing(ledger, seed):
    *children, root = spans_of_work()
    chance, exporter = random.Random(seed), LedgerExporter(ledger)
    chance.shuffle(children)
    cut = chance.randrange(len(children) + 1)

    exporter.export(children[:cut])
    exporter.force_flush()
    assert runs_in(ledger) == []
    exporter.export([root, *children[cut:]])
    head = log_of(ledger).head()
    exporter.export([*children, root])

    assert_whole(*runs_in(ledger))
    assert log_of(ledger).head() == head


def test_a_span_that_outlives_its_root_joins_the_run(ledger):
    tracer = provider_for(SimpleSpanProcessor(LedgerExporter(ledger))).get_tracer("test")
    with tracer.start_as_current_span("request") as root:
        tool_span(tracer, "bash", {"command": "pytest -q"}, "3 passed in 0.01s")
    assert audit_of(*runs_in(ledger)).evidence == "fresh"

    tool_span(tracer, "write_file", {"path": "a.py", "content": ""}, "ok", context=trace.set_span_in_context(root))

    assert audit_of(*runs_in(ledger)).evidence == "stale"


@pytest.mark.parametrize("max_spans", [1, 100])
def test_an_unfinished_trace_is_written_with_a_gap_when_it_can_wait_no_longer(ledger, max_spans):
    exporter = LedgerExporter(ledger, max_spans=max_spans)

    exporter.export(spans_of_work()[:2])
    assert len(runs_in(ledger)) == (max_spans == 1)
    exporter.shutdown()

    (run,) = runs_in(ledger)
    assert [each.what for each in events(run, SessionNoted)] == ["gap"]
    assert not audit_of(run).certain


def test_a_failed_write_is_reported_and_tried_again(ledger, monkeypatch, caplog):
    def full(*_):
        raise StorageError("The disk is full.")

    exporter = LedgerExporter(ledger)
    with monkeypatch.context() as patch:
        patch.setattr(adapter, "ingest", full)
        assert exporter.export(spans_of_work()) is SpanExportResult.FAILURE
    assert "The disk is full." in caplog.text

    assert exporter.force_flush()
    assert_whole(*runs_in(ledger))


def test_at_shutdown_a_failed_write_does_not_cost_the_other_traces(ledger, monkeypatch):
    ingest, failures = adapter.ingest, [StorageError("The ledger is busy.")] * 2

    def busy_twice(*given):
        if failures:
            raise failures.pop()
        return ingest(*given)

    monkeypatch.setattr(adapter, "ingest", busy_twice)
    exporter = LedgerExporter(ledger)
    exporter.export(spans_of_work() + spans_of_work())

    exporter.shutdown()

    assert_whole(*runs_in(ledger))


def test_importing_the_same_trace_from_a_collector_adds_nothing(ledger, tmp_path):
    spans = spans_of_work()
    LedgerExporter(ledger).export(spans)
    rows = [
        {
            "traceId": f"{span.context.trace_id:032x}",
            "spanId": f"{span.context.span_id:016x}",
            "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
            "name": span.name,
            "startTimeUnixNano": str(span.start_time),
            "endTimeUnixNano": str(span.end_time),
            "attributes": dict(span.attributes),
        }
        for span in spans
    ]
    file = tmp_path / "traces.json"
    file.write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": rows}]}]}))

    assert [each.added for each in ledger.import_runs(file)] == [0]


def test_a_span_that_raised_is_a_failed_call(ledger):
    tracer = provider_for(SimpleSpanProcessor(LedgerExporter(ledger))).get_tracer("test")

    with pytest.raises(ConnectionError), tracer.start_as_current_span("pay", attributes={"gen_ai.tool.name": "pay"}):
        raise ConnectionError("the bank is closed")

    (seen,) = events(*runs_in(ledger), ObservationMade)
    assert (seen.status, seen.output) == ("error", "ConnectionError: the bank is closed")


def test_a_real_frameworks_spans_are_read(ledger):
    model = pydantic_ai_model(Script(refund(9), "Refunded."))
    from pydantic_ai import Agent, InstrumentationSettings
    from pydantic_ai.capabilities import Instrumentation

    provider = provider_for(BatchSpanProcessor(LedgerExporter(ledger), max_export_batch_size=1))
    traced = Instrumentation(InstrumentationSettings(tracer_provider=provider))
    asyncio.run(Agent(model, tools=Shop().tools, capabilities=[traced]).run(PROMPT))
    provider.shutdown()

    (run,) = runs_in(ledger)
    assert [(each.tool, each.arguments) for each in events(run, ActionTaken)] == [refund(9)]
    assert [each.text for each in events(run, MessageSent)] == [PROMPT, "Refunded."]
    assert sum(each.input_tokens for each in events(run, UsageReported)) == 2 * SENT
