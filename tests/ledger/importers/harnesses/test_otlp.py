import base64
import json

import pytest

from runcard.ledger.core.events import MessageSent
from runcard.ledger.importers.formats import EmptyTranscript, read_transcripts
from support.transcripts import HARNESSES, PASSED, Read, sample, save

SPANS = sample("otlp.json")["resourceSpans"][0]["scopeSpans"][0]["spans"]


def plain(span):
    return {pair["key"]: next(iter(pair["value"].values())) for pair in span["attributes"]}


def batch(spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def as_protobuf(span):
    ids = {key: base64.b64encode(bytes.fromhex(span[key])).decode() for key in span if key.endswith("Id")}
    return {**span, **ids, **({"status": {**span["status"], "code": "STATUS_CODE_ERROR"}} if "status" in span else {})}


def as_jaeger(span):
    start, end = int(span["startTimeUnixNano"]) // 1000, int(span["endTimeUnixNano"]) // 1000
    tags = plain(span) | ({"error": True} if "status" in span else {})
    return {
        "traceID": span["traceId"].lstrip("0"),
        "spanID": span["spanId"],
        "references": [{"spanID": span["parentSpanId"]}] if "parentSpanId" in span else [],
        "startTime": start,
        "duration": end - start,
        "tags": [{"key": key, "value": value} for key, value in tags.items()],
        "logs": [{"fields": [{"key": "exception.message", "value": "no route"}]}] if "status" in span else [],
    }


def as_dumped(span):
    return {
        "context": {"trace_id": int(span["traceId"], 16), "span_id": int(span["spanId"], 16)},
        "parent": {"span_id": int(span.get("parentSpanId", "0"), 16)},
        "start_time": int(span["startTimeUnixNano"]),
        "end_time": int(span["endTimeUnixNano"]),
        "attributes": plain(span),
        "status": {"status_code": "error", "description": "no route"} if "status" in span else {},
    }


def spans(*attributes, trace=1):
    return {
        "spans": [
            {"trace_id": trace, "span_id": at, "start_time": (trace * 10 + at) * 10**9, "attributes": each}
            for at, each in enumerate(attributes, 1)
        ]
    }


def test_each_message_call_and_token_counts_once_in_the_order_of_time():
    run = Read(HARNESSES / "otlp.json")
    assert run.messages == [("user", "Refund B2."), ("agent", "Refunded.")]
    assert run.results("c1") + run.results("c2") == [("ok", None, "refunded"), ("error", None, "no route")]
    assert [action.arguments for action in run.actions] == [{"amount": 40}, {"to": "sam"}]
    assert run.facts("agent", "model", "input_tokens", "output_tokens") == ("clerk", "model-a", 30, 5)
    assert (run.opened.session, run.described.stop_reason) == ("0a" * 16, "stop")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("protobuf.json", batch(list(map(as_protobuf, SPANS)))),
        ("batches.jsonl", [{"resourceMetrics": []}, batch(SPANS[:4]), batch(SPANS[3:])]),
        ("tempo.json", {"batches": [{"instrumentationLibrarySpans": [{"spans": SPANS}]}]}),
        ("jaeger.json", {"data": [{"spans": list(map(as_jaeger, SPANS))}]}),
        ("any-agent.json", {"spans": list(map(as_dumped, SPANS))}),
    ],
)
def test_every_envelope_gives_the_same_run(tmp_path, name, value):
    run, wanted = Read(save(tmp_path / name, value)), Read(HARNESSES / "otlp.json")
    assert (run.opened.session, run.described) == (wanted.opened.session, wanted.described)
    assert run.transcript.entries == wanted.transcript.entries


@pytest.mark.parametrize(
    ("tool", "arguments", "result"),
    [
        ("gen_ai.tool.name", "tool_arguments", "tool_response"),
        ("gen_ai.tool.name", "gcp.vertex.agent.tool_call_args", "gcp.vertex.agent.tool_response"),
        ("gen_ai.tool.name", "gen_ai.tool.args", "gen_ai.output"),
        ("tool.name", "tool.parameters", "output.value"),
    ],
)
def test_every_dialect_gives_a_tools_arguments_and_result(tmp_path, tool, arguments, result):
    span = {tool: "bash", arguments: '{"command": "pytest"}', result: json.dumps({"exit_code": 0, "output": PASSED})}
    assert Read(save(tmp_path / "t.json", spans(span))).audit().evidence == "fresh"


def test_a_command_whose_content_was_not_captured_is_unknown(tmp_path):
    run = Read(save(tmp_path / "t.json", spans({"gen_ai.tool.name": "bash"})))
    assert (run.actions[0].arguments, run.outcomes) == (None, [("bash", "unknown", None)])
    assert run.audit().evidence == "unknown"


def model_spans(sent, received, wrap, call):
    def flat(prefix, *messages):
        return {f"{prefix}.{at}.{wrap}{key}": value for at, row in enumerate(messages) for key, value in row.items()}

    user, result = {"role": "user", "content": "Go."}, {"role": "tool", "tool_call_id": "c1", "content": "sent"}
    ask = {"role": "assistant"} | dict(zip(call, ("c1", "email", '{"to": "sam"}'), strict=True))
    model = {"llm.model_name": "model-a"}
    return (
        model | flat(sent, user) | flat(received, ask),
        model | flat(sent, user, ask, result) | flat(received, {"content": "Sent."}),
    )


OPENINFERENCE = model_spans(
    "llm.input_messages",
    "llm.output_messages",
    "message.",
    [f"tool_calls.0.tool_call.{key}" for key in ("id", "function.name", "function.arguments")],
)
INDEXED = model_spans(
    "gen_ai.prompt", "gen_ai.completion", "", [f"tool_calls.0.{k}" for k in ("id", "name", "arguments")]
)


@pytest.mark.parametrize("turns", [OPENINFERENCE, INDEXED])
def test_without_tool_spans_a_result_is_in_the_next_request(tmp_path, turns):
    run = Read(save(tmp_path / "t.json", spans(*turns)))
    assert [(action.tool, action.arguments) for action in run.actions] == [("email", {"to": "sam"})]
    assert (run.results("c1"), run.messages) == ([("ok", None, "sent")], [("user", "Go."), ("agent", "Sent.")])


def test_a_call_that_a_later_trace_repeats_as_history_counts_once(tmp_path):
    path = save(tmp_path / "t.jsonl", [spans(*INDEXED), spans(INDEXED[1], trace=2)])
    assert [(len(Read(path, at).actions), Read(path, at).notes) for at in (0, 1)] == [(1, []), (0, ["gap"])]


def test_spans_that_arrive_later_change_no_earlier_message_or_call(tmp_path):
    part, whole = Read(save(tmp_path / "t.json", batch(SPANS[:5]))), Read(HARNESSES / "otlp.json")
    assert part.actions == whole.actions
    assert part.events(MessageSent) == whole.events(MessageSent)[:1]
    assert set(part.keys) < set(whole.keys)


def test_a_trace_without_an_agents_work_is_not_a_run(tmp_path):
    with pytest.raises(EmptyTranscript):
        list(read_transcripts(save(tmp_path / "t.json", batch(SPANS[:1]))))
