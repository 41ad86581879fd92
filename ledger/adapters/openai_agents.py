"""The OpenAI Agents SDK: `Runner.run(governed(agent, run), prompt)`."""

import copy
from asyncio import to_thread
from typing import Any, TypeVar

from agents import Agent, AgentHooks, Handoff, ModelResponse, RunContextWrapper, Tool, TResponseInputItem

from ..agent.effects import Once
from ..base.errors import BadInput
from ..run import Run
from ..transcripts.calls import CallResult
from ._openai_private import agent_run_by, require_known_sdk, set_target, target_of
from ._openai_tools import gated, hosted_name, watch_errors
from ._recorder import Recorder, latest_prompts

__all__ = ["governed"]

_Context = TypeVar("_Context")
_LOCAL_CALLS = ("function_call", "custom_tool_call", "shell_call", "local_shell_call", "apply_patch_call")


def governed(
    agent: Agent[_Context], run: Run, *, once: Once | None = None, across_runs: bool = False
) -> Agent[_Context]:
    """A copy of `agent`, and of those it hands off to, whose tool calls are gated and recorded in `run`.

    Once the run is closed, the next model request raises RunEnded.
    """
    require_known_sdk()
    return _Team(Recorder(run, once, across_runs)).copy_of(agent)


class _Team:
    """One copy for each agent, since handoffs can lead in a circle."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        # Each original and its copy. The original is kept alive so that no other agent gets its id.
        self._copies: dict[int, tuple[Agent[Any], Agent[Any]]] = {}

    def copy_of(self, agent: Agent[Any]) -> Agent[Any]:
        recorder = self._recorder
        governing_run = _run_of(agent)
        if governing_run == recorder.run.id:  # Two gates in a row would hold an approved call again.
            return agent
        if governing_run:
            raise BadInput(f"The agent {agent.name} is governed by another run. Pass the original agent.")
        if id(agent) in self._copies:
            _, copied = self._copies[id(agent)]
            return copied

        # The runner asks this at each turn, so it also covers MCP tools and tools that are added later.
        async def get_all_tools(copied: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Tool]:
            for server in copied.mcp_servers:
                watch_errors(server)
            tools = await type(agent).get_all_tools(copied, run_context)
            recorder.offer(self._tool_names(tools))
            return await to_thread(lambda: [self._gated(tool) for tool in tools])

        copied = agent.clone(tools=list(agent.tools), hooks=_Hooks(recorder, agent.hooks or AgentHooks()))
        members = {"get_all_tools": get_all_tools, "_runcard_run": recorder.run.id}
        copied.__class__ = type(type(agent).__name__, (type(agent),), members)
        self._copies[id(agent)] = agent, copied
        copied.handoffs = list(map(self._copy_of_handoff, agent.handoffs))
        return copied

    def _tool_names(self, tools: list[Tool]) -> set[str]:
        """The names of these tools, and of those of every agent in the team."""
        names = {tool.name for tool in tools}
        for original, _ in self._copies.values():
            names.update(tool.name for tool in original.tools)
        return names

    def _gated(self, tool: Tool) -> Tool:
        inner = agent_run_by(tool)
        if inner and _run_of(inner) is None and (inner.tools or inner.mcp_servers or inner.handoffs):
            raise BadInput(
                f"The tool {tool.name} runs the agent {inner.name}, whose calls would pass no gate. "
                "Make it with governed(agent, run).as_tool(...)."
            )
        return gated(tool, self._recorder)

    def _copy_of_handoff(self, handoff: Agent[Any] | Handoff[Any, Any]) -> Agent[Any] | Handoff[Any, Any]:
        if not isinstance(handoff, Handoff):
            return self.copy_of(handoff)

        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
            return self.copy_of(await handoff.on_invoke_handoff(context, arguments))

        copied = copy.copy(handoff)
        copied.on_invoke_handoff = invoke
        if target := target_of(handoff):
            set_target(copied, self.copy_of(target))  # A saved run finds its agent again by this.
        return copied


def _run_of(agent: Agent[Any]) -> str | None:
    return getattr(agent, "_runcard_run", None)


class _Hooks(AgentHooks[Any]):
    """Records each model turn, and passes every event on to the agent's own hooks."""

    def __init__(self, recorder: Recorder, own: AgentHooks[Any]) -> None:
        self._recorder = recorder
        self._own = own
        for name in ("on_start", "on_end", "on_handoff", "on_tool_start", "on_tool_end"):
            setattr(self, name, getattr(own, name))

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        await to_thread(self._recorder.require_open)
        for item in latest_prompts(input_items, lambda item: item.get("role") == "user"):
            await to_thread(self._recorder.say, "user", _text_of(item.get("content")))
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        await to_thread(self._record_turn, agent, response)
        await self._own.on_llm_end(context, agent, response)

    def _record_turn(self, agent: Agent[Any], response: ModelResponse) -> None:
        hosted = {f"{name}_call" for name in map(hosted_name, agent.tools) if name}
        for output in response.output:
            item = output.model_dump(exclude_none=True)
            kind = item.get("type", "")
            if kind == "message":
                self._recorder.say("agent", _text_of(item.get("content")))
            elif kind in hosted or (kind.endswith("_call") and kind not in _LOCAL_CALLS):
                self._recorder.report(kind.removesuffix("_call"), item, _hosted_outcome(item))
        used = response.usage
        model = _model_name(agent)
        self._recorder.spend(model, used.input_tokens, used.output_tokens, used.input_tokens_details.cached_tokens)


def _model_name(agent: Agent[Any]) -> str:
    if isinstance(agent.model, str):
        return str(agent.model)
    return str(getattr(agent.model, "model", ""))


def _text_of(content: object) -> str:
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        return ""
    pieces = [part.get("text") or part.get("refusal") for part in content]
    return "\n".join(filter(None, pieces))


def _hosted_outcome(item: dict[str, Any]) -> CallResult:
    if item.get("error") or item.get("status") == "failed":
        return CallResult("error")
    # For these two, the status is that of the request, and the result comes in another item.
    is_done = item.get("status") == "completed" and item["type"] not in ("computer_call", "shell_call")
    return CallResult("ok" if is_done else "unknown")
