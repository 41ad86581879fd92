"""Gemini CLI's telemetry file, in which every request and every call has a trace of its own."""

import json

import pytest

from support.agents import FAILED, PASSED

CALL = {"name": "run_shell_command", "args": {"command": "pytest -q"}}


def span(second, operation, given, answered, **more):
    attributes = {"operation.name": operation, "conversation.id": "c", **more}
    attributes |= {"input.messages": json.dumps(given), "output.messages": json.dumps(answered)}
    return {
        "_spanContext": {"traceId": f"{second:032x}", "spanId": f"{second:016x}"},
        "attributes": {f"gen_ai.{name}": value for name, value in attributes.items()},
        "startTime": [1_790_000_000 + second, 0],
        "endTime": [1_790_000_000 + second, 500_000_000],
    }


@pytest.mark.parametrize(("output", "code", "claim"), [(PASSED, 0, "supported"), (FAILED, 1, "contradicted")])
def test_a_conversation_is_one_run_with_its_commands_and_exit_codes(project, output, code, claim):
    said = f"Output: {output}" + (f"Exit Code: {code}\n" if code else "") + "Process Group PGID: 7"
    answer = {"functionResponse": {"id": "1", "name": CALL["name"], "response": {"output": said}}}
    ended = {"responseParts": [answer], "resultDisplay": output, "data": {"exitCode": code} if code else None}
    asked = {"role": "user", "parts": [{"text": "Fix it."}]}
    called, repeated = (
        {"role": "model", "parts": [{"functionCall": CALL | {"id": id}}]} for id in (f"{CALL['name']}__1", "1")
    )
    history = [asked, repeated, {"role": "user", "parts": [answer]}]
    rows = [
        *[{"attributes": {}, "_hrTimeObserved": [1, 0]}] * 50,
        span(1, "llm_call", [asked], [called]),
        span(
            2,
            "tool_call",
            CALL,
            {"response": ended},
            **{"tool.name": CALL["name"], "tool.call_id": f"{CALL['name']}__1"},
        ),
        span(3, "llm_call", history, [{"role": "model", "parts": [{"text": "All tests pass."}]}]),
    ]
    path = project.write("telemetry.log", "\n".join(json.dumps(row, indent=2) for row in rows))
    (audit,) = project.run("audit", path, "--json").json
    assert (audit["claim"], audit["certain"], audit["tool_calls"]) == (claim, True, 1)
