"""Pydantic AI: `agent.run(prompt, capabilities=[Runcard(run)])`."""

from asyncio import to_thread
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import ValidationError
from pydantic_ai import AgentRunResult, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
from pydantic_ai.messages import ModelResponse, NativeToolCallPart, NativeToolReturnPart, ToolCallPart, ToolReturn
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from ..agent.effects import AlreadyMade, Once
from ..agent.lines import as_text
from ..base.errors import CallStopped
from ..core.events import Effect
from ..run import Run
from ..transcripts.calls import CallResult
from ._recorder import CallEnding, Recorder, read_error, read_result

__all__ = ["Runcard"]


class Runcard(AbstractCapability[Any]):
    """A capability that gates and records each tool call of an agent, with its messages and usage.

    Once the run is closed, the next model request raises RunEnded.
    """

    def __init__(self, run: Run, *, once: Once | None = None, across_runs: bool = False) -> None:
        self._recorder = Recorder(run, once, across_runs)

    @classmethod
    def get_serialization_name(cls) -> None:
        """A run cannot be written in an agent's spec."""

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        # Not `wrap_tool_execute`: other capabilities can still rewrite the arguments after that.
        return _GatedToolset(toolset, self._recorder)

    async def before_run(self, ctx: RunContext[Any]) -> None:
        parts = ctx.prompt or []
        if isinstance(parts, str):
            parts = [parts]
        await to_thread(self._recorder.say, "user", "\n".join(part for part in parts if isinstance(part, str)))

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        await to_thread(self._recorder.require_open)
        self._recorder.offer(tool.name for tool in request_context.model_request_parameters.function_tools)
        for tool in request_context.model_request_parameters.native_tools:
            await to_thread(self._recorder.require_ungated, tool.kind)
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        await to_thread(self._record_turn, response)
        return response

    def _record_turn(self, response: ModelResponse) -> None:
        returns = {part.tool_call_id: part for part in response.parts if isinstance(part, NativeToolReturnPart)}
        for part in response.parts:
            if isinstance(part, NativeToolCallPart):
                self._recorder.report(part.tool_name, part.args, _native_outcome(returns.get(part.tool_call_id)))
        if response.tool_calls:  # The final answer is recorded by `after_run`, once it has passed validation.
            self._recorder.say("agent", response.text)
        used = response.usage
        cost_usd = None if used.cost is None else float(used.cost)
        tokens = used.input_tokens, used.output_tokens, used.cache_read_tokens
        self._recorder.spend(response.model_name, *tokens, cost_usd)

    async def on_tool_validate_error(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: str | dict[str, Any],
        error: ValidationError | ModelRetry,
    ) -> dict[str, Any]:
        await to_thread(self._recorder.refuse, call.tool_name, args, str(error))
        raise error

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        if not isinstance(result.output, DeferredToolRequests):
            await to_thread(self._recorder.say, "agent", result.output)
        return result


@dataclass
class _GatedToolset(WrapperToolset[Any]):
    recorder: Recorder

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        try:
            begun = await to_thread(self.recorder.begin, name, tool_args, tool.tool_def.parameters_json_schema)
        except AlreadyMade as made:
            return made.text
        except CallStopped as stopped:
            raise ToolFailed(str(stopped)) from None  # Unlike ModelRetry, it does not ask for the call again.
        execute = partial(self.wrapped.call_tool, name, tool_args | begun.key, ctx, tool)
        return await self.recorder.carry_out_async(begun, execute, CallEnding(_read_result, _read_error))


def _read_result(effect: Effect, result: object) -> CallResult:
    if isinstance(result, ToolReturn):
        result = result.return_value
    return read_result(effect, result)


def _read_error(error: BaseException) -> CallResult:
    if isinstance(error, ApprovalRequired | CallDeferred):
        return CallResult("unknown", "The tool deferred this call.")
    return read_error(error)


def _native_outcome(part: NativeToolReturnPart | None) -> CallResult:
    if part is None:
        return CallResult("unknown")
    return CallResult("ok" if part.outcome == "success" else "error", as_text(part.content))
