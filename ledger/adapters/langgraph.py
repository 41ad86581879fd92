"""LangGraph: `Runcard(run).tool_node(tools)` in a graph, and the same object among its callbacks."""

from __future__ import annotations

from asyncio import to_thread
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
from langgraph.types import Command

from ..agent.effects import AlreadyMade, Once
from ..base.errors import CallStopped
from ..core.events import Effect
from ..run import Run
from ..transcripts.calls import CallResult
from ._recorder import Begun, CallEnding, Recorder, latest_prompts, read_error, read_result

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware

__all__ = ["Runcard"]

_Reply = ToolMessage | Command[Any]


class Runcard(BaseCallbackHandler):
    """`tool_node` or `middleware` gates and records tool calls. As a callback, this records messages and usage.

    Once the run is closed, the next model request or tool call raises RunEnded.
    """

    raise_error = True  # Otherwise LangChain only logs the error for a closed run, and goes on.

    def __init__(self, run: Run, *, once: Once | None = None, across_runs: bool = False) -> None:
        self._recorder = Recorder(run, once, across_runs)
        self._heard: set[str] = set()

    def tool_node(self, tools: Sequence[BaseTool | Callable[..., Any]], **options: Any) -> ToolNode:
        """Takes ToolNode's options, except its two wrappers. A wrapper of your own can call `wrap_tool_call`."""
        return ToolNode(tools, wrap_tool_call=self.wrap_tool_call, awrap_tool_call=self.awrap_tool_call, **options)

    def middleware(self) -> AgentMiddleware[Any, Any]:
        """For LangChain's `create_agent`. Put it last, so that it sees the arguments that the tool will get."""
        from langchain.agents.middleware import AgentMiddleware

        wrappers = {name: staticmethod(getattr(self, name)) for name in ("wrap_tool_call", "awrap_tool_call")}
        made: AgentMiddleware[Any, Any] = type("Runcard", (AgentMiddleware,), wrappers)()
        return made

    def wrap_tool_call(self, request: ToolCallRequest, execute: Callable[[ToolCallRequest], _Reply]) -> _Reply:
        """Gates and records one call. Make it the innermost wrapper, so that it sees the final arguments."""
        begun = self._begin(request)
        if isinstance(begun, ToolMessage):
            return begun
        return self._recorder.carry_out(begun, lambda: execute(_with_key(request, begun)), _READING)

    async def awrap_tool_call(
        self, request: ToolCallRequest, execute: Callable[[ToolCallRequest], Awaitable[_Reply]]
    ) -> _Reply:
        """The same, in an async graph."""
        begun = await to_thread(self._begin, request)
        if isinstance(begun, ToolMessage):
            return begun
        return await self._recorder.carry_out_async(begun, lambda: execute(_with_key(request, begun)), _READING)

    def _begin(self, request: ToolCallRequest) -> Begun | ToolMessage:
        call = request.tool_call
        self._recorder.offer(tool.name for tool in getattr(request.runtime, "tools", ()))
        try:
            return self._recorder.begin(call["name"], call["args"], _schema_of(request.tool))
        except AlreadyMade as made:
            return ToolMessage(made.text, name=call["name"], tool_call_id=call["id"])
        except CallStopped as stopped:
            self._recorder.require_open()  # The graph may have been given no callbacks to stop it.
            return ToolMessage(str(stopped), name=call["name"], tool_call_id=call["id"], status="error")

    # In an async graph, LangChain calls these two on a thread.

    def on_chat_model_start(self, serialized: dict[str, Any], messages: list[list[BaseMessage]], **_: Any) -> None:
        self._recorder.require_open()
        for history in messages:
            for message in latest_prompts(history, lambda message: isinstance(message, HumanMessage)):
                identity = message.id or message.text
                if identity not in self._heard:  # Many nodes can read one prompt.
                    self._heard.add(identity)
                    self._recorder.say("user", str(message.text))

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        for candidates in filter(None, response.generations):
            first = candidates[0]
            if isinstance(first, ChatGeneration) and isinstance(first.message, AIMessage):
                self._record_reply(first.message)

    def _record_reply(self, reply: AIMessage) -> None:
        self._recorder.say("agent", str(reply.text))
        if used := reply.usage_metadata:
            cached = used.get("input_token_details", {}).get("cache_read", 0)
            model = reply.response_metadata.get("model_name")
            self._recorder.spend(model, used["input_tokens"], used["output_tokens"], cached)


def _with_key(request: ToolCallRequest, begun: Begun) -> ToolCallRequest:
    if not begun.key:
        return request
    call = request.tool_call
    return request.override(tool_call={**call, "args": call["args"] | begun.key})


def _schema_of(tool: BaseTool | None) -> dict[str, Any]:
    if not tool:
        return {}
    schema: Any = tool.tool_call_schema  # It leaves out injected state, which is not the model's.
    if isinstance(schema, dict):
        return schema
    as_json_schema = getattr(schema, "model_json_schema", schema.schema)  # Pydantic 2's name, or else Pydantic 1's.
    json_schema: dict[str, Any] = as_json_schema()
    return json_schema


def _read_result(effect: Effect, reply: object) -> CallResult:
    messages = _messages_in(reply)
    if not messages:
        return CallResult("unknown" if effect == "shell" else "ok")
    last = messages[-1]
    return read_result(effect, last.content, failed=last.status == "error")


def _messages_in(reply: object) -> list[ToolMessage]:
    """A Command holds its tool's reply among the rest of a state update, which is not the tool's output."""
    if isinstance(reply, ToolMessage):
        return [reply]
    if isinstance(reply, Command) and isinstance(reply.update, dict):
        return _messages_in(list(reply.update.values()))
    if isinstance(reply, Command):
        return _messages_in(reply.update)
    messages = []
    if isinstance(reply, list):
        for item in reply:
            messages += _messages_in(item)
    return messages


def _read_error(error: BaseException) -> CallResult:
    if isinstance(error, GraphBubbleUp):
        return CallResult("unknown", "The tool paused or left the graph.")
    return read_error(error)


_READING = CallEnding(_read_result, _read_error)
