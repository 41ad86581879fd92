# ruff: noqa: E402 (the framework is imported only once it is known to be there)
import asyncio

import pytest

from runcard.ledger import BadInput
from runcard.ledger.core.events import ActionTaken, MessageSent, ObservationMade
from support.frameworks import CONTRACT, PROMPT, Script, Shop, events, needs, openai_agents_model, refund

agents = needs("agents")

from agents import Agent, Runner, function_tool
from agents.mcp import MCPServer
from agents.testing import ScriptedModel, assistant_message
from mcp import types as mcp
from openai.types import responses

from runcard.ledger.adapters.openai_agents import governed

NO_PUSH = {
    "goal": "Fix it",
    "gate": [{"tool": "shell", "where": {"command": {"pattern": "^git push"}}, "decision": "deny"}],
}


def agent_of(shop, *turns, name="support", **options):
    tools = [function_tool(each) for each in shop.tools] if shop else options.pop("tools", [])
    return Agent(name, model=openai_agents_model(Script(*turns)), tools=tools, **options)


def play(agent, given=PROMPT):
    return asyncio.run(Runner.run(agent, given))


def play_items(run, tool, *items):
    """Returns what the model was sent last."""
    model = ScriptedModel([*([item] for item in items), [assistant_message("Done.")]])
    play(governed(Agent("coder", model=model, tools=[tool]), run))
    return str(model.calls[-1].input)


def outcomes(run):
    return [(each.status, each.exit_code) for each in events(run, ObservationMade)]


def test_the_original_agent_is_left_as_it_was(ledger):
    run, shop = ledger.run(CONTRACT), Shop()
    agent = agent_of(shop, refund(900), "It waits.", refund(900), "Refunded.")
    play(governed(agent, run))

    play(agent)

    assert (shop.done, events(run, ActionTaken)) == ([900], [])


def test_governing_twice_gates_once_and_another_run_is_refused(ledger):
    run = ledger.run(CONTRACT, workspace=None)
    once = governed(agent_of(Shop(), refund(9), "Refunded."), run)

    play(governed(once.clone(), run))

    assert len(events(run, ActionTaken)) == 1
    with pytest.raises(BadInput, match="another run"):
        governed(once, ledger.run(workspace=None))


@pytest.mark.parametrize("link", [lambda agent: agent, agents.handoff])
def test_an_agent_that_is_handed_off_to_is_gated(ledger, link):
    run, shop = ledger.run(CONTRACT), Shop()
    billing = agent_of(shop, [refund(9), refund(900)], "One waits.", name="billing")
    triage = agent_of(None, ("transfer_to_billing", {}), handoffs=[link(billing)])
    billing.handoffs.append(link(triage))

    play(governed(triage, run))

    assert shop.done == [9]
    assert [each.text for each in events(run, MessageSent)] == [PROMPT, "One waits."]


def test_an_agent_used_as_a_tool_must_be_governed_itself(ledger):
    run, shop = ledger.run(CONTRACT), Shop()
    billing = agent_of(shop, refund(900), "Held.", name="billing")

    def manager(inner):
        tools = [inner.as_tool("ask_billing", "Asks billing.")]
        return governed(agent_of(None, ("ask_billing", {"input": "Refund it."}), "It waits.", tools=tools), run)

    with pytest.raises(BadInput, match="would pass no gate"):
        play(manager(billing))
    play(manager(governed(billing, run)))

    assert (shop.done, run.state) == ([], "waiting")
    assert [each.text for each in events(run, MessageSent)] == [PROMPT, "It waits."]


def test_the_tools_of_an_mcp_server_are_gated(ledger):
    called = []

    class Server(MCPServer):
        name = "shop"
        connect = cleanup = list_prompts = get_prompt = None

        async def list_tools(self, *_, **__):
            return [mcp.Tool(name="issue_refund", inputSchema={"type": "object", "properties": {}})]

        async def call_tool(self, tool_name, arguments, *_, **__):
            called.append(arguments["amount"])
            return mcp.CallToolResult(content=[mcp.TextContent(type="text", text="no funds")], isError=len(called) > 1)

    run = ledger.run(CONTRACT)

    play(governed(agent_of(None, refund(9), refund(900), refund(8), "Done.", mcp_servers=[Server()]), run))

    assert called == [9, 8]
    assert outcomes(run) == [("ok", None), ("error", None)]


def test_the_agents_own_hooks_and_guardrails_still_work(ledger):
    seen = []

    class Hooks(agents.AgentHooks):
        async def on_llm_start(self, *_):
            seen.append("request")

        async def on_end(self, _context, _agent, output):
            seen.append(output)

    run, shop = ledger.run(CONTRACT), Shop()
    agent = agent_of(shop, refund(9), "Not today.", hooks=Hooks())
    rejection = agents.ToolGuardrailFunctionOutput.reject_content("closed")
    agent.tools[0].tool_input_guardrails = [agents.ToolInputGuardrail(lambda _: rejection)]

    play(governed(agent, run))

    assert seen == ["request", "request", "Not today."]
    assert (shop.done, events(run, ActionTaken)) == ([], [])


def test_a_run_that_the_sdk_paused_for_its_own_approval_is_resumed_and_recorded(ledger):
    run, shop = ledger.run(CONTRACT), Shop()
    tools = [function_tool(shop.tools[0], needs_approval=True)]
    agent = governed(agent_of(None, refund(9), "Refunded.", tools=tools), run)
    state = asyncio.run(agents.RunState.from_json(agent, play(agent).to_state().to_json()))
    state.approve(state.get_interruptions()[0])

    play(agent, state)

    assert (shop.done, outcomes(run)) == ([9], [("ok", None)])


def test_a_handmade_tool_that_times_out_is_recorded_as_interrupted(ledger):
    async def wait(_context, _arguments):
        await asyncio.Event().wait()

    run = ledger.run()
    tool = agents.FunctionTool("wait", "Waits.", {}, wait, timeout_seconds=0.01)

    play(governed(agent_of(None, ("wait", {}), "It hung.", tools=[tool]), run))

    assert outcomes(run) == [("interrupted", None)]


def test_each_command_of_the_shell_tool_is_gated_and_its_exit_code_recorded(ledger):
    run, ran = ledger.run(NO_PUSH), []

    def execute(request):
        ran.extend(request.data.action.commands)
        return agents.ShellResult([agents.ShellCommandOutput("1 failed", outcome=agents.ShellCallOutcome("exit", 1))])

    def call(name, *commands):
        action = {"commands": list(commands)}
        return responses.ResponseFunctionShellToolCall(
            id=name, call_id=name, type="shell_call", status="completed", action=action
        )

    told = play_items(run, agents.ShellTool(execute), call("a", "pytest"), call("b", "ls", "git push"))

    assert (ran, outcomes(run)) == (["pytest"], [("error", 1), ("denied", None)])
    assert "was denied" in told


def test_the_local_shell_tool_is_known_to_gates_as_a_shell(ledger):
    run, ran = ledger.run(NO_PUSH), []
    action = {"type": "exec", "command": ["git", "push"], "env": {}}
    call = responses.response_output_item.LocalShellCall(
        id="a", call_id="a", type="local_shell_call", status="completed", action=action
    )

    assert "was denied" in play_items(run, agents.LocalShellTool(ran.append), call)
    assert ran == []


def test_patches_are_gated_by_their_path(ledger):
    gate = {"tool": "apply_patch", "where": {"path": {"pattern": "^tests/"}}, "decision": "deny"}
    run, deleted = ledger.run({"goal": "Fix it", "gate": [gate]}), []

    class Editor:
        def delete_file(self, operation):
            deleted.append(operation.path)

    def call(path):
        operation = {"type": "delete_file", "path": path}
        return responses.ResponseApplyPatchToolCall(
            id=path, call_id=path, type="apply_patch_call", status="completed", operation=operation
        )

    told = play_items(run, agents.ApplyPatchTool(Editor()), call("old.py"), call("tests/test_old.py"))

    assert (deleted, outcomes(run)) == (["old.py"], [("ok", None), ("denied", None)])
    assert "was denied" in told


def test_a_custom_tool_is_gated(ledger):
    run, ran = ledger.run(CONTRACT), []
    tool = agents.CustomTool("delete_order", "Deletes.", lambda _context, text: ran.append(text))
    call = responses.ResponseCustomToolCall(call_id="a", type="custom_tool_call", name="delete_order", input="A-7734")

    assert "kept for the auditors" in play_items(run, tool, call)
    assert ran == []


def test_a_hosted_tool_is_recorded_unless_the_contract_limits_it(ledger):
    action = {"type": "search", "query": "kettle"}
    call = responses.ResponseFunctionWebSearch(id="a", type="web_search_call", status="completed", action=action)
    run = ledger.run(CONTRACT, workspace=None)
    limited = ledger.run({"goal": "Stay home", "gate": [{"tool": "web_*", "decision": "hold"}]}, workspace=None)

    play_items(run, agents.WebSearchTool(), call)

    assert [(each.tool, each.basis) for each in events(run, ActionTaken)] == [("web_search", "reported")]
    with pytest.raises(BadInput, match="cannot stop it"):
        play_items(limited, agents.WebSearchTool(), call)


@pytest.mark.parametrize(
    ("owner", "maker", "forget", "unseen"),
    [
        (Agent, "as_tool", lambda tool: delattr(tool, "_agent_instance"), "which agent a tool runs"),
        (Agent, "as_tool", lambda tool: setattr(tool, "on_invoke_tool", print), "whether a tool raised"),
        (agents, "handoff", lambda handoff: delattr(handoff, "_agent_ref"), "which agent a handoff leads to"),
    ],
)
def test_an_sdk_that_lacks_a_private_attribute_governs_no_agent(ledger, monkeypatch, owner, maker, forget, unseen):
    make = getattr(owner, maker)

    def make_without_it(*given):
        made = make(*given)
        forget(made)
        return made

    monkeypatch.setattr(owner, maker, make_without_it)

    with pytest.raises(BadInput, match=f"cannot see {unseen}, so it governs no agent"):
        governed(agent_of(Shop(), refund(900), "Refunded."), ledger.run(CONTRACT))


def test_the_agents_own_hooks_hear_of_its_start_its_tools_and_its_handoff(ledger):
    heard = []

    def hears(name):
        async def hook(*_, **__):
            heard.append(name)

        return hook

    names = ["on_handoff", "on_start", "on_tool_start", "on_tool_end", "on_end"]
    vars(hooks := agents.AgentHooks()).update({name: hears(name) for name in names})
    billing = agent_of(Shop(), refund(9), "Refunded.", name="billing", hooks=hooks)
    triage = agent_of(None, ("transfer_to_billing", {}), handoffs=[billing], hooks=hooks)

    play(governed(triage, ledger.run(CONTRACT, workspace=None)))

    assert heard == ["on_start", *names]
