"""The three private attributes of the OpenAI Agents SDK that the adapter needs. None has a public equivalent."""

import copy
import functools
import weakref
from collections.abc import Awaitable, Callable
from typing import Any

import agents
from agents import Agent, FunctionTool, Handoff, Tool
from agents.tool_context import ToolContext

from ..base.errors import BadInput

Invoke = Callable[[ToolContext[Any], str], Awaitable[Any]]


def agent_run_by(tool: Tool) -> Agent[Any] | None:
    """The agent behind a tool that `as_tool` made."""
    agent = getattr(tool, "_agent_instance", None)
    return agent if isinstance(agent, Agent) else None


def target_of(handoff: Handoff[Any, Any]) -> Agent[Any] | None:
    """None for a handmade handoff, which chooses its agent when it is invoked."""
    reference = getattr(handoff, "_agent_ref", None)
    if not callable(reference):
        return None
    agent = reference()
    return agent if isinstance(agent, Agent) else None


def set_target(handoff: Handoff[Any, Any], agent: Agent[Any]) -> None:
    handoff._agent_ref = weakref.ref(agent)


def wrap_invocation(tool: FunctionTool, wrap: Callable[[Invoke], Invoke]) -> None:
    """The SDK's invoker turns an exception into ordinary text, so only from inside it can a failure be seen."""
    invoker: Any = tool.on_invoke_tool
    if inner := _inside_of(tool):
        invoker._invoke_tool_impl = functools.wraps(inner)(wrap(inner))
    else:  # A handmade tool, whose exceptions nothing catches.
        tool.on_invoke_tool = wrap(invoker)


def _inside_of(tool: FunctionTool) -> Invoke | None:
    return getattr(tool.on_invoke_tool, "_invoke_tool_impl", None)


def require_known_sdk() -> None:
    """Try each attribute on a sample. To the functions above, one that has gone looks like one that is not set."""
    agent: Agent[Any] = Agent("sample")
    tool = agent.as_tool("sample", "A sample.")
    has_its_own_invoker = copy.copy(tool).on_invoke_tool is not tool.on_invoke_tool
    can_see = {
        "which agent a tool runs": agent_run_by(tool) is agent,
        "which agent a handoff leads to": target_of(agents.handoff(agent)) is agent,
        "whether a tool raised": _inside_of(tool) is not None and has_its_own_invoker,
    }
    unseen = [what for what, is_seen in can_see.items() if not is_seen]
    if unseen:
        raise BadInput(
            f"In openai-agents {agents.__version__}, runcard cannot see {' or '.join(unseen)}, so it governs no agent. "
            "Upgrade runcard, or install openai-agents 0.28."
        )
