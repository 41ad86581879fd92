"""One script, played by each real agent framework through a scripted model.

A script is a list of turns: the final text, one `(tool, arguments)` call, or a list of calls made together.
"""

import asyncio
import importlib
import itertools
import os

import pytest

from runcard.ledger.run import journal_of

PROMPT = "Order A-7734 arrived broken."
SENT, RECEIVED = 100, 10  # Tokens in each turn.
CONTRACT = {
    "goal": "Settle the ticket",
    "owner": "dana",
    "gate": [
        {"tool": "issue_refund", "where": {"amount": {"min": 0, "max": 100}}, "decision": "allow"},
        {"tool": "issue_refund", "decision": "hold"},
        {"tool": "delete_order", "decision": "deny", "reason": "orders are kept for the auditors"},
    ],
}
_ids = (f"call-{number}" for number in itertools.count())


def needs(module):
    """Imports a framework with its tracing off, so that nothing leaves the machine."""
    for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_", "LOGFIRE_", "OTEL_"))]:
        del os.environ[name]
    os.environ["PYDANTIC_AI_NO_BANNER"] = "1"
    found = pytest.importorskip(module, reason=f"{module} is not installed: pip install -e '.[adapters]'")
    if module == "agents":
        found.set_trace_processors([])
        found.set_tracing_disabled(True)
    if module == "pydantic_ai":
        importlib.import_module("pydantic_ai.models").ALLOW_MODEL_REQUESTS = False
    return found


def events(run, kind):
    records = journal_of(run).log.of_run(run.id, text=True)
    return [record.event for record in records if isinstance(record.event, kind)]


class Shop:
    def __init__(self):
        self.done = []

        def issue_refund(order_id: str, amount: float = 20.0) -> str:
            """Refunds an order."""
            self.done.append(amount)
            return f"refunded {amount:g}"

        def delete_order(order_id: str) -> str:
            """Deletes an order."""
            self.done.append("deleted")
            return "deleted"

        self.tools = [issue_refund, delete_order]


def refund(amount):
    return "issue_refund", {"order_id": "A-7734", "amount": amount}


class Script:
    def __init__(self, *turns):
        self._turns = iter(turns)
        self.requests = 0
        self.told = []  # The tool results in the model's latest request.

    def turn(self, told):
        self.requests += 1
        self.told = [str(each) for each in told]
        turn = next(self._turns)
        calls = [] if isinstance(turn, str) else turn if isinstance(turn, list) else [turn]
        return turn if isinstance(turn, str) else "", [(next(_ids), *call) for call in calls]


def pydantic_ai_model(script):
    needs("pydantic_ai")
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.usage import RequestUsage

    def respond(messages, _info):
        text, calls = script.turn(p.content for m in messages for p in m.parts if isinstance(p, ToolReturnPart))
        parts = [ToolCallPart(tool, arguments, call) for call, tool, arguments in calls] or [TextPart(text)]
        return ModelResponse(parts, usage=RequestUsage(input_tokens=SENT, output_tokens=RECEIVED))

    return FunctionModel(respond)


def openai_agents_model(script):
    agents = needs("agents")
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    def respond(request):
        text, calls = script.turn(item["output"] for item in request.input if "output" in item)
        output = [function_call(tool, arguments, call_id=call) for call, tool, arguments in calls]
        usage = agents.Usage(requests=1, input_tokens=SENT, output_tokens=RECEIVED, total_tokens=SENT + RECEIVED)
        return ModelStep(output=output or [assistant_message(text, item_id=next(_ids))], usage=usage)

    return ScriptedModel([ModelStep.respond(respond)] * 20)


def langgraph_model(script):
    needs("langgraph")
    from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage, ToolMessage

    class Scripted(FakeMessagesListChatModel):
        def bind_tools(self, tools, **_):
            return self

        def _generate(self, messages, *rest, **named):
            text, calls = script.turn(each.content for each in messages if isinstance(each, ToolMessage))
            usage = {"input_tokens": SENT, "output_tokens": RECEIVED, "total_tokens": SENT + RECEIVED}
            asked = [{"id": call, "name": tool, "args": arguments} for call, tool, arguments in calls]
            self.responses = [AIMessage(text, tool_calls=asked, usage_metadata=usage)]
            return super()._generate(messages, *rest, **named)

    return Scripted(responses=[])


def play_pydantic_ai(run, tools, script, **options):
    model = pydantic_ai_model(script)
    from pydantic_ai import Agent

    from runcard.ledger.adapters.pydantic_ai import Runcard

    return asyncio.run(Agent(model, tools=tools).run(PROMPT, capabilities=[Runcard(run, **options)])).output


def play_openai_agents(run, tools, script, streamed=False, **options):
    model = openai_agents_model(script)
    from agents import Agent, Runner, function_tool

    from runcard.ledger.adapters.openai_agents import governed

    agent = governed(Agent("support", model=model, tools=[function_tool(each) for each in tools]), run, **options)

    async def stream():
        result = Runner.run_streamed(agent, PROMPT)
        async for _ in result.stream_events():
            pass
        return result

    return asyncio.run(stream() if streamed else Runner.run(agent, PROMPT)).final_output


def graph_of(model, tool_node, **options):
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import tools_condition

    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", tool_node)
    graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
    return graph.compile(**options)


def play_langgraph(run, tools, script, is_async=True, prebuilt=False, **options):
    model = langgraph_model(script)
    from runcard.ledger.adapters.langgraph import Runcard

    card = Runcard(run, **options)
    if prebuilt:
        graph = needs("langchain.agents").create_agent(model, tools, middleware=[card.middleware()])
    else:
        graph = graph_of(model, card.tool_node(tools))
    given = {"messages": [("user", PROMPT)]}, {"callbacks": [card]}
    return (asyncio.run(graph.ainvoke(*given)) if is_async else graph.invoke(*given))["messages"][-1].content


PLAYERS = {
    "pydantic-ai": play_pydantic_ai,
    "openai-agents": play_openai_agents,
    "openai-agents-streamed": lambda *given, **named: play_openai_agents(*given, **named, streamed=True),
    "langgraph": play_langgraph,
    "langgraph-sync": lambda *given, **named: play_langgraph(*given, **named, is_async=False),
    "langchain": lambda *given, **named: play_langgraph(*given, **named, prebuilt=True),
}
