"""Puts the gate before each kind of tool that the OpenAI Agents SDK runs in this process."""

import copy
import functools
import inspect
import json
import shlex
from asyncio import to_thread
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from agents import ApplyPatchTool, ComputerTool, CustomTool, FunctionTool, HostedMCPTool, LocalShellTool, ShellTool
from agents.editor import ApplyPatchEditor, ApplyPatchOperation, ApplyPatchResult
from agents.mcp import MCPServer, MCPToolCustomDataContext
from agents.tool import LocalShellCommandRequest, ShellCommandRequest, ShellResult, Tool
from agents.tool_context import ToolContext
from agents.tool_guardrails import ToolGuardrailFunctionOutput, ToolInputGuardrail, ToolInputGuardrailData

from ..agent.effects import AlreadyMade
from ..base.errors import CallStopped
from ..core.events import Effect
from ..importers.generic.outcomes import outcome_of
from ..transcripts.calls import CallResult
from ._openai_private import Invoke, wrap_invocation
from ._recorder import Begun, CallEnding, Recorder, read_result

_MCP_ERRORS: ContextVar[list[bool]] = ContextVar("runcard_mcp_errors")  # The flags of the call that is executing.


class _ErrorWatch:
    """The SDK shows an MCP result's `isError` to the server's custom data extractor, and to nothing else."""

    def __init__(self, own: Callable[[MCPToolCustomDataContext], Any] | None) -> None:
        self._own = own

    def __call__(self, result: MCPToolCustomDataContext) -> Any:
        _MCP_ERRORS.get([]).append(bool(result.is_error))
        if self._own:
            return self._own(result)
        return None


def watch_errors(server: MCPServer) -> None:
    own = getattr(server, "custom_data_extractor", None)
    if not isinstance(own, _ErrorWatch):
        server.custom_data_extractor = _ErrorWatch(own)


def hosted_name(tool: Tool) -> str | None:
    """The name under which a tool's calls are recorded, if it runs where no gate can stop it."""
    if isinstance(tool, ShellTool):
        return None if tool.executor else "shell"
    if isinstance(tool, FunctionTool | CustomTool | LocalShellTool | ApplyPatchTool):
        return None
    if isinstance(tool, ComputerTool):
        return "computer"
    if isinstance(tool, HostedMCPTool):
        return "mcp"
    return tool.name


def gated(tool: Tool, recorder: Recorder) -> Tool:
    if name := hosted_name(tool):
        recorder.require_ungated(name, tool.name)
        return tool
    copied = copy.copy(tool)
    match copied:
        case FunctionTool():
            _gate_function(copied, recorder)
        case CustomTool():
            copied.on_invoke_tool = _behind_gate(recorder, tool.name, copied.on_invoke_tool)
        case ShellTool() if copied.executor:
            copied.executor = _behind_gate(recorder, tool.name, copied.executor)
        case LocalShellTool():
            copied.executor = _behind_gate(recorder, tool.name, copied.executor)
        case ApplyPatchTool():
            copied.editor = _GatedEditor(recorder, tool.name, copied.editor)
    return copied


def _gate_function(tool: FunctionTool, recorder: Recorder) -> None:
    """The last input guardrail is the gate, so a call that the tool's own guardrails reject spends no approval."""
    allowed: dict[str, Begun] = {}

    def begin(arguments: str) -> Begun:
        return recorder.begin(tool.name, _parsed(arguments), tool.params_json_schema)

    async def guard(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        try:
            allowed[data.context.tool_call_id] = await to_thread(begin, data.context.tool_arguments)
        except CallStopped as stopped:
            return ToolGuardrailFunctionOutput.reject_content(str(stopped))
        except AlreadyMade as made:
            return ToolGuardrailFunctionOutput.reject_content(made.text)
        return ToolGuardrailFunctionOutput.allow()

    def recorded(invoke: Invoke) -> Invoke:
        async def call(context: ToolContext[Any], arguments: str) -> Any:
            # A nested agent that is resumed comes here without its guardrails.
            begun = allowed.pop(context.tool_call_id, None) or await to_thread(begin, arguments)
            arguments = _with_key(arguments, begun)
            errors: list[bool] = []
            _MCP_ERRORS.set(errors)  # Each call has a task of its own.
            reading = CallEnding(lambda effect, result: _read_output(effect, result, failed=any(errors)))
            return await recorder.carry_out_async(begun, lambda: invoke(context, arguments), reading)

        return call

    wrap_invocation(tool, recorded)
    tool.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), ToolInputGuardrail(guard, "runcard")]


def _with_key(arguments: str, begun: Begun) -> str:
    """The arguments with the idempotency key among them, if the tool takes one."""
    if not begun.key:
        return arguments
    given = _parsed(arguments)
    if not isinstance(given, dict):
        return arguments
    return json.dumps(given | begun.key)


def _read_output(effect: Effect, result: object, *, failed: bool) -> CallResult:
    if isinstance(result, dict) and result.keys() == {"type", "text"} and result["type"] == "text":
        result = result["text"]
    return read_result(effect, result, failed=failed)


def _parsed(arguments: str) -> object:
    try:
        return json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        return arguments  # No condition can evaluate it, so none allows it.


def _behind_gate(recorder: Recorder, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    async def call(*given: Any) -> Any:
        async def execute() -> Any:
            result = function(*given)
            if inspect.isawaitable(result):
                return await result
            return result

        is_shell = isinstance(given[0], ShellCommandRequest | LocalShellCommandRequest)
        try:
            begun = await to_thread(recorder.begin, name, _arguments_of(given[-1]), is_shell=is_shell)
        except AlreadyMade as made:
            return made.text
        except CallStopped as stopped:
            if isinstance(given[0], LocalShellCommandRequest):
                return str(stopped)
            raise  # For every other kind, the SDK shows the model an error's text as a failed call.
        return await recorder.carry_out_async(begun, execute, CallEnding(functools.partial(_read_result, given[0])))

    return call


def _arguments_of(request: str | ShellCommandRequest | LocalShellCommandRequest | ApplyPatchOperation) -> object:
    if isinstance(request, str):
        return {"input": request}
    if isinstance(request, ShellCommandRequest):
        return {"command": "\n".join(request.data.action.commands)}
    if isinstance(request, LocalShellCommandRequest):
        action = request.data.action
        return {"command": shlex.join(action.command), "cwd": action.working_directory, "env": action.env}
    return {"type": request.type, "path": request.path, "diff": request.diff, "move_to": request.move_to}


def _read_result(request: object, effect: Effect, result: object) -> CallResult:
    if isinstance(result, ApplyPatchResult):
        return CallResult("error" if result.status == "failed" else "ok", result.output)
    if not isinstance(result, ShellResult) or not isinstance(request, ShellCommandRequest):
        return read_result(effect, result)
    streams = []
    for command in result.output:
        streams += [command.stdout, command.stderr]
    output = "\n".join(filter(None, streams))
    if any(command.status == "timeout" for command in result.output):
        return CallResult("interrupted", output)
    # The commands are recorded as one script, whose exit code is that of its last command.
    reached_the_last = result.output and len(result.output) == len(request.data.action.commands)
    if not reached_the_last:
        return outcome_of("shell", output)
    return outcome_of("shell", output, exit_code=result.output[-1].exit_code)


class _GatedEditor:
    def __init__(self, recorder: Recorder, name: str, editor: ApplyPatchEditor) -> None:
        self._apply = _behind_gate(recorder, name, lambda operation: getattr(editor, operation.type)(operation))

    def create_file(self, operation: ApplyPatchOperation) -> Any:
        return self._apply(operation)

    update_file = delete_file = create_file
