"""What every framework's adapter does to a run, in terms that belong to none of them."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from itertools import takewhile
from typing import Any, Literal, NamedTuple, TypeVar

from ..agent import calls
from ..agent.arguments import KEY_PARAMETER
from ..agent.effects import Guarded, Once, by_tool, guarded
from ..agent.lines import as_text
from ..agent.shell import SHELL_TOOLS, as_shell_call
from ..agent.tools import record_refusal
from ..base.errors import BadInput, CallDenied, LedgerError
from ..base.phrases import SHORT_ID
from ..core.events import ActionTaken, Basis, Effect
from ..core.rules.gates import might_stop
from ..importers.generic.outcomes import outcome_of
from ..importers.generic.tools import use_of
from ..run import Run, journal_of
from ..runs.actors import actor_in
from ..transcripts.calls import CallResult

Item = TypeVar("Item")
Result = TypeVar("Result")

# The run whose tool is executing. An agent that a tool starts talks to that tool, not to the user.
_IN_A_TOOL_OF: ContextVar[str | None] = ContextVar("runcard_in_a_tool_of", default=None)


class RunEnded(LedgerError):
    """The run is closed, by a budget, the kill switch, a fatal gate or its owner, so the agent was stopped."""

    def __init__(self, run: str, verdict: str, reason: str | None) -> None:
        super().__init__(run, verdict, reason)
        self.run = run
        self.verdict = verdict
        self.reason = reason

    def __str__(self) -> str:
        why = f" ({self.reason.rstrip('.')})" if self.reason else ""
        return f"Run {self.run[:SHORT_ID]} was closed as {self.verdict}{why}. Start another run to go on."


class Begun(NamedTuple):
    """A call that may run, and whose action is in the log."""

    call: str
    effect: Effect
    began: float
    guard: Guarded | None
    key: dict[str, str | None]  # The argument that the tool is to get its idempotency key in, if it has one.


def read_result(effect: Effect, result: object, *, failed: bool = False) -> CallResult:
    if failed:
        return outcome_of(effect, result, failed=True)
    try:
        output = as_text(result)
    except (RecursionError, ValueError, TypeError):  # The tool has run, so the model must get its result.
        return CallResult("ok", f"<a {type(result).__name__} with no JSON form>")
    if effect in ("shell", "edit"):
        # Such tools report a failure in their text, and the audit must not take it for a success.
        return outcome_of(effect, output or "")
    return CallResult("ok", output)


def read_error(error: BaseException) -> CallResult:
    message = f"{type(error).__name__}: {error}"
    if isinstance(error, Exception):
        return CallResult("error", message)
    return CallResult("interrupted", message)


class CallEnding(NamedTuple):
    """How to read a framework's result of a call, and its errors."""

    result: Callable[[Effect, Any], CallResult] = read_result
    error: Callable[[BaseException], CallResult] = read_error


class Recorder:
    """Only `carry_out_async` may be called on an event loop: every other method can wait for the ledger."""

    def __init__(self, run: Run, once: Once | None = None, across_runs: bool = False) -> None:
        self.run = run
        self._once = by_tool(once)
        self._across_runs = across_runs
        self._offered: set[str] = set()
        self._journal = journal_of(run)
        self._watch = self._journal.workspace is not None

    def require_open(self) -> None:
        self._journal.enforce_limits()
        if closed := self._journal.state().closed:
            raise RunEnded(self.run.id, closed.verdict, closed.reason)

    def require_ungated(self, *names: str) -> None:
        """Refuse a tool that the contract limits but no gate can stop, so that the contract does not seem to hold."""
        if might_stop(self._journal.state().contract, names):
            raise BadInput(
                f"The contract limits {names[0]}, which runs where runcard cannot stop it. "
                "Take the tool from the agent, or allow it with no conditions."
            )

    def say(self, speaker: Literal["agent", "user"], content: object) -> None:
        if _IN_A_TOOL_OF.get() == self.run.id:
            return
        text = as_text(content)
        if text and text.strip():
            self.run.say(text, speaker)

    def spend(self, model: str | None, sent: int, received: int, cached: int, cost_usd: float | None = None) -> None:
        """Frameworks give zeros when a provider reports nothing, and that is not a free turn."""
        if sent or received or cost_usd:
            tokens = {"input_tokens": sent, "output_tokens": received, "cached_tokens": cached}
            self.run.record({"kind": "usage.reported", "model": model or None, "cost_usd": cost_usd, **tokens})

    def report(self, tool: str, arguments: object, outcome: CallResult) -> None:
        """A call that the model's provider made by itself."""
        call = calls.new_call_id()
        self.run.record(
            {"kind": "action.taken", "call": call, "tool": tool, "arguments": calls.plain(arguments)},
            {"kind": "observation.made", "call": call, "status": outcome.status, "output": outcome.output},
        )

    def refuse(self, tool: str, arguments: object, why: str) -> None:
        record_refusal(self._journal, actor_in(self._journal.state(), None), tool, calls.plain(arguments), why)

    def offer(self, tools: Iterable[str]) -> None:
        """Notes tools that an agent has. Others may come later, so only a likely misspelling in `once` is refused."""
        self._offered.update(tools)
        for name in self._once.keys() - self._offered:
            if near := get_close_matches(name, self._offered - self._once.keys(), 1, 0.5):
                raise BadInput(f"`once` names '{name}', which is not a tool. Did you mean '{near[0]}'?")

    def _guard_of(self, tool: str, arguments: object, properties: Mapping[str, Any]) -> Guarded | None:
        numbers = tuple(name for name, schema in properties.items() if re.search("'(?:integer|number)'", str(schema)))
        once = self._once.get(tool)
        guard = guarded(once, KEY_PARAMETER in properties, numbers, across_runs=self._across_runs and once is not None)
        if not guard:
            return None
        for name in guard.once or ():
            is_given = isinstance(arguments, dict) and name in arguments
            if name in properties and not is_given:  # The tool has the parameter, so the model left it out.
                why = f"it lacks the argument '{name}'"
                self.refuse(tool, arguments, why)
                raise CallDenied("", tool, why)
        return guard

    def begin(
        self, tool: str, arguments: object, schema: Mapping[str, Any] | None = None, *, is_shell: bool = False
    ) -> Begun:
        """Raises CallDenied, CallHeld or AlreadyMade, whose text is what the model should be told."""
        journal = self._journal
        properties = (schema or {}).get("properties") or {}
        takes_key = KEY_PARAMETER in properties
        arguments = calls.plain(_with_defaults(arguments, properties))
        guard = self._guard_of(tool, arguments, properties)
        if takes_key and isinstance(arguments, dict):  # A model would invent a new key for each call.
            arguments.pop(KEY_PARAMETER, None)
        request = calls.request_for(journal, tool, arguments)
        if is_shell and tool not in SHELL_TOOLS:
            request = as_shell_call(journal.state().contract, request)
        use = use_of("shell" if is_shell else tool, arguments)
        basis: Basis = "observed" if self._watch else "reported"
        action = ActionTaken(
            call="",
            tool=tool,
            effect=use.effect,
            basis=basis,
            arguments=arguments,
            command=use.command,
            cwd=use.cwd or None,
            paths=use.paths or None,
            edits=use.edits or None,
        )
        action = calls.begin(journal, actor_in(journal.state(), None), action, request, watch=self._watch, guard=guard)
        key = {}
        if takes_key:
            key[KEY_PARAMETER] = action.idempotency_key
        return Begun(action.call, use.effect, time.monotonic(), guard, key)

    def carry_out(self, begun: Begun, execute: Callable[[], Result], reading: CallEnding) -> Result:
        try:
            with self._in_a_tool():
                result = execute()
        except BaseException as error:
            self._finish(begun, _failed(begun, error, reading))
            raise
        self._finish(begun, reading.result(begun.effect, result))
        return result

    async def carry_out_async(
        self, begun: Begun, execute: Callable[[], Awaitable[Result]], reading: CallEnding
    ) -> Result:
        try:
            with self._in_a_tool():
                result = await execute()
        except BaseException as error:
            await asyncio.shield(asyncio.to_thread(self._finish, begun, _failed(begun, error, reading)))
            raise
        await asyncio.shield(asyncio.to_thread(lambda: self._finish(begun, reading.result(begun.effect, result))))
        return result

    @contextmanager
    def _in_a_tool(self) -> Iterator[None]:
        token = _IN_A_TOOL_OF.set(self.run.id)
        try:
            yield
        finally:
            _IN_A_TOOL_OF.reset(token)

    def _finish(self, begun: Begun, outcome: CallResult) -> None:
        if outcome.status == "error" and begun.guard and begun.guard.leaves_unknown(outcome.output or ""):
            outcome = CallResult("unknown", outcome.output)
        duration_ms = round((time.monotonic() - begun.began) * 1000)
        observation = outcome.as_event(begun.call, basis="observed", duration_ms=duration_ms)
        calls.finish(self._journal, actor_in(self._journal.state(), None), observation, watch=self._watch)


def _failed(begun: Begun, error: BaseException, reading: CallEnding) -> CallResult:
    outcome = reading.error(error)
    if begun.guard and begun.guard.leaves_unknown(error):
        return CallResult("unknown", outcome.output)
    return outcome


def _with_defaults(arguments: object, properties: Mapping[str, Any]) -> Any:
    """A gate must see what the tool will see, so what the model left out is filled in from the JSON schema."""
    if not isinstance(arguments, Mapping):
        return arguments
    defaults = {}
    for name, schema in properties.items():
        if isinstance(schema, Mapping) and "default" in schema:
            defaults[name] = schema["default"]
    return {**defaults, **arguments}


def latest_prompts(history: Sequence[Item], is_users: Callable[[Item], bool]) -> list[Item]:
    """The user's messages at the end of a request. The rest is history, which every later request repeats."""
    prompts = list(takewhile(is_users, reversed(history)))
    prompts.reverse()
    return prompts
