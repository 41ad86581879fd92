# ruff: noqa: E402 (the framework is imported only once it is known to be there)
import asyncio

import pytest

from runcard.ledger import BadInput
from runcard.ledger.core.events import ActionTaken, MessageSent, ObservationMade, UsageReported
from support.frameworks import CONTRACT, PROMPT, Script, Shop, events, needs, pydantic_ai_model, refund

needs("pydantic_ai")

from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.capabilities import AbstractCapability, NativeTool
from pydantic_ai.messages import ModelResponse, NativeToolCallPart, NativeToolReturnPart, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel as CannedModel
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.toolsets import FunctionToolset

from runcard.ledger.adapters.pydantic_ai import Runcard


def test_the_gate_sees_arguments_as_other_capabilities_leave_them(ledger):
    class InCents(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return {**args, "amount": args["amount"] * 100}

    run, shop = ledger.run(CONTRACT), Shop()
    agent = Agent(pydantic_ai_model(Script(refund(9), "It waits.")), tools=shop.tools, capabilities=[Runcard(run)])

    asyncio.run(agent.run(PROMPT, capabilities=[InCents()]))

    assert (shop.done, run.state) == ([], "waiting")


def test_a_toolset_that_is_given_for_one_run_is_gated_too(ledger):
    run, shop = ledger.run(CONTRACT), Shop()
    agent = Agent(pydantic_ai_model(Script([refund(9), refund(900)], "Done.")), capabilities=[Runcard(run)])

    asyncio.run(agent.run(PROMPT, toolsets=[FunctionToolset(shop.tools)]))

    assert shop.done == [9]


def test_a_streamed_run_is_recorded(ledger):
    run, shop = ledger.run(CONTRACT), Shop()
    agent = Agent(CannedModel(custom_output_text="It is settled."), tools=shop.tools, capabilities=[Runcard(run)])

    async def stream():
        async with agent.run_stream(PROMPT) as result:
            await result.get_output()

    asyncio.run(stream())

    assert shop.done == [20]
    assert [each.text for each in events(run, MessageSent)] == [PROMPT, "It is settled."]
    assert len(events(run, UsageReported)) == 2


def test_an_agent_inside_a_tool_is_gated_and_does_not_speak_for_the_user(ledger):
    run, shop = ledger.run(CONTRACT), Shop()
    inner = Agent(pydantic_ai_model(Script(refund(900), "Held.")), tools=shop.tools, capabilities=[Runcard(run)])

    async def ask_billing() -> str:
        return (await inner.run("Refund it.")).output

    outer = Agent(pydantic_ai_model(Script(("ask_billing", {}), "It waits.")), tools=[ask_billing])
    asyncio.run(outer.run(PROMPT, capabilities=[Runcard(run)]))

    assert (shop.done, run.state) == ([], "waiting")
    assert [each.text for each in events(run, MessageSent)] == [PROMPT, "It waits."]


def test_a_call_that_awaits_the_frameworks_own_approval_is_recorded_when_it_runs(ledger):
    run, shop = ledger.run(CONTRACT), Shop()
    agent = Agent(
        pydantic_ai_model(Script(refund(9), "Refunded.")),
        tools=[Tool(shop.tools[0], requires_approval=True)],
        output_type=[str, DeferredToolRequests],
        capabilities=[Runcard(run)],
    )
    paused = asyncio.run(agent.run(PROMPT))
    assert events(run, ActionTaken) == []

    approvals = paused.output.build_results(approve_all=True)
    asyncio.run(agent.run(message_history=paused.all_messages(), deferred_tool_results=approvals))

    assert shop.done == [9]
    assert [each.text for each in events(run, MessageSent)] == [PROMPT, "Refunded."]


def test_a_cancelled_call_is_recorded_as_interrupted(ledger):
    run = ledger.run()

    async def cancel_midway():
        started = asyncio.Event()

        async def wait() -> None:
            started.set()
            await asyncio.Event().wait()

        agent = Agent(pydantic_ai_model(Script(("wait", {}))), tools=[wait], capabilities=[Runcard(run)])
        task = asyncio.create_task(agent.run(PROMPT))
        await started.wait()
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(cancel_midway())

    assert [each.status for each in events(run, ObservationMade)] == ["interrupted"]


def searching_agent():
    def respond(_messages, _info):
        call = NativeToolCallPart("web_search", {"query": "kettle"}, "w1")
        return ModelResponse([call, NativeToolReturnPart("web_search", "a recall", "w1"), TextPart("Recalled.")])

    return Agent(FunctionModel(respond), capabilities=[NativeTool(WebSearchTool())])


def test_a_call_that_the_provider_made_is_recorded_as_reported(ledger):
    run = ledger.run(CONTRACT)

    asyncio.run(searching_agent().run(PROMPT, capabilities=[Runcard(run)]))

    assert [(each.status, each.basis, each.output) for each in events(run, ObservationMade)] == [
        ("ok", "reported", "a recall")
    ]


def test_a_providers_tool_that_the_contract_limits_is_refused_before_any_request(ledger):
    run = ledger.run(CONTRACT | {"allowed_tools": ["issue_refund", "delete_order"]})

    with pytest.raises(BadInput, match="web_search, which runs where runcard cannot stop it"):
        asyncio.run(searching_agent().run(PROMPT, capabilities=[Runcard(run)]))
    assert events(run, UsageReported) == []
