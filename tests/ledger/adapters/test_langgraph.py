# ruff: noqa: E402 (the framework is imported only once it is known to be there)
from typing import Annotated

import pytest

from runcard.ledger.adapters import RunEnded
from runcard.ledger.core.events import ActionTaken, MessageSent, ObservationMade
from support.frameworks import CONTRACT, PROMPT, Script, Shop, events, graph_of, langgraph_model, needs, refund

needs("langgraph")

from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import InjectedState
from langgraph.types import Command, interrupt

from runcard.ledger.adapters.langgraph import Runcard

ASKED = {"messages": [("user", PROMPT)]}


def test_a_closed_run_stops_a_graph_that_was_given_no_callbacks(ledger):
    run, shop = ledger.run(CONTRACT | {"budget": {"tool_calls": 1}}), Shop()
    graph = graph_of(langgraph_model(Script(*[refund(1)] * 5)), Runcard(run).tool_node(shop.tools))

    with pytest.raises(RunEnded):
        graph.invoke(ASKED)
    assert shop.done == [1]


def test_an_error_that_the_node_handles_is_still_an_error_and_a_closed_run_still_stops(ledger):
    def call_bank() -> str:
        """Calls the bank."""
        raise ConnectionError("closed")

    run = ledger.run(CONTRACT | {"budget": {"tool_calls": 1}})
    card = Runcard(run)
    node = card.tool_node([call_bank], handle_tool_errors=True)

    with pytest.raises(RunEnded):
        graph_of(langgraph_model(Script(*[("call_bank", {})] * 5)), node).invoke(ASKED, {"callbacks": [card]})
    assert [each.status for each in events(run, ObservationMade)] == ["error", "denied"]


def test_injected_state_is_not_an_argument_and_a_commands_reply_is_the_output(ledger):
    def count(state: Annotated[dict, InjectedState], call: Annotated[str, InjectedToolCallId]) -> Command:
        """Counts the messages."""
        return Command(update={"messages": [ToolMessage(str(len(state["messages"])), tool_call_id=call)]})

    run = ledger.run()

    graph_of(langgraph_model(Script(("count", {}), "Two.")), Runcard(run).tool_node([count])).invoke(ASKED)

    assert [each.arguments for each in events(run, ActionTaken)] == [{}]
    assert [(each.status, each.output) for each in events(run, ObservationMade)] == [("ok", "2")]


def test_an_interrupt_passes_through_and_a_thread_records_each_prompt_once(ledger):
    def ask() -> str:
        """Asks the customer."""
        return interrupt("Which order?")

    run = ledger.run()
    card = Runcard(run)
    model = langgraph_model(Script(("ask", {}), "Found it.", "Welcome."))
    graph = graph_of(model, card.tool_node([ask]), checkpointer=InMemorySaver())
    config = {"callbacks": [card], "configurable": {"thread_id": "1"}}

    for given in (ASKED, Command(resume="A-7734"), {"messages": [("user", "Thanks.")]}):
        graph.invoke(given, config)

    assert [each.status for each in events(run, ObservationMade)] == ["unknown", "ok"]
    assert [each.text for each in events(run, MessageSent)] == [PROMPT, "Found it.", "Thanks.", "Welcome."]


def test_a_tool_that_does_not_exist_is_recorded_as_an_error(ledger):
    run = ledger.run()

    graph_of(langgraph_model(Script(("fly", {}), "No.")), Runcard(run).tool_node(Shop().tools)).invoke(ASKED)

    assert [each.status for each in events(run, ObservationMade)] == ["error"]
