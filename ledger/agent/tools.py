"""A Python function as a tool: validate, gate, record the action, call, record the observation."""

from __future__ import annotations

import copy
import functools
import inspect
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from ..base.errors import InvalidArguments
from ..core.events import ActionTaken, Actor, Basis, ObservationMade, Status
from ..runs.journal import Journal
from . import calls
from .arguments import KEY_PARAMETER, Signature
from .effects import AlreadyMade, guarded, is_data
from .lines import as_text

WRAPPED: WeakKeyDictionary[Callable[..., Any], Tool] = WeakKeyDictionary()  # So that none is wrapped twice.


class Tool:
    def __init__(
        self,
        journal: Journal,
        actor: Actor,
        function: Callable[..., Any],
        name: str | None = None,
        *,
        writes: bool = True,
        unrecorded: Collection[str] = (),
        once: Sequence[str] | None = None,
        across_runs: bool = False,
    ) -> None:
        self.name = name or getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        self.is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self._journal = journal
        self._actor = actor
        self._function = function
        self._watch = writes and journal.workspace is not None
        self._signature = Signature(function, self.name, unrecorded)
        self.run = journal.run
        self._guard = guarded(once, self._signature.takes_key, across_runs=across_runs)

    def wrapper(self) -> Callable[..., Any]:
        """It keeps the function's name, signature and docstring, from which frameworks describe a tool."""

        def call(*positional: Any, **named: Any) -> Any:
            return self.call(positional, named)

        async def call_async(*positional: Any, **named: Any) -> Any:
            return await self.call_async(positional, named)

        wrapper = functools.wraps(self._function)(call_async if self.is_async else call)
        WRAPPED[wrapper] = self
        return wrapper

    def call(self, positional: tuple[Any, ...], named: Mapping[str, Any], claiming: str | None = None) -> Any:
        try:
            call, bound = self._begin(positional, named, claiming)
        except AlreadyMade as made:
            return made.value
        began = time.monotonic()
        try:
            result = self._function(*bound.args, **bound.kwargs)
        except BaseException as error:
            self._finish(call, began, error, failed=True)
            raise
        if inspect.isawaitable(result):  # A plain function that hands back a coroutine has not done its work yet.
            return self._awaited(call, began, lambda: result)
        self._finish(call, began, result, failed=False)
        return result

    async def call_async(
        self, positional: tuple[Any, ...], named: Mapping[str, Any], claiming: str | None = None
    ) -> Any:
        import asyncio  # Slow to load, and already loaded wherever this is reached.

        try:
            call, bound = await asyncio.to_thread(self._begin, positional, named, claiming)
        except AlreadyMade as made:
            return made.value
        return await self._awaited(call, time.monotonic(), lambda: self._function(*bound.args, **bound.kwargs))

    async def _awaited(self, call: str, began: float, start: Callable[[], Any]) -> Any:
        import asyncio

        try:
            result = await start()
        except BaseException as error:
            await asyncio.shield(asyncio.to_thread(self._finish, call, began, error, failed=True))
            raise
        await asyncio.shield(asyncio.to_thread(self._finish, call, began, result, failed=False))
        return result

    def _begin(
        self, positional: tuple[Any, ...], named: Mapping[str, Any], claiming: str | None
    ) -> tuple[str, inspect.BoundArguments]:
        journal, actor = self._journal, self._actor
        try:
            bound = self._signature.bind(positional, named)
        except InvalidArguments as error:
            given = {**{str(index): value for index, value in enumerate(positional)}, **named}
            record_refusal(journal, actor, self.name, given, str(error))
            raise
        arguments = calls.plain(self._signature.named(bound))
        basis: Basis = "observed" if self._watch else "reported"
        action = ActionTaken(call="", tool=self.name, basis=basis, arguments=arguments)
        request = calls.request_for(journal, self.name, arguments)
        action = calls.begin(journal, actor, action, request, watch=self._watch, claiming=claiming, guard=self._guard)
        if self._signature.takes_key:
            bound.arguments[KEY_PARAMETER] = action.idempotency_key
        return action.call, bound

    def _finish(self, call: str, began: float, result: object, *, failed: bool) -> None:
        """If it `failed`, the result is what it raised."""
        try:
            output = f"{type(result).__name__}: {result}" if failed else as_text(result)
        except (RecursionError, ValueError, TypeError):  # The tool has run, so its caller must get the result.
            output = f"<a {type(result).__name__} with no JSON form>"
        observation = ObservationMade(
            call=call,
            status=self._status_after(result) if failed else "ok",
            basis="observed",
            duration_ms=round((time.monotonic() - began) * 1000),
            output=output,
            is_json=bool(self._guard) and not failed and is_data(result),
        )
        calls.finish(self._journal, self._actor, observation, watch=self._watch)

    def _status_after(self, raised: object) -> Status:
        if not isinstance(raised, Exception):
            return "interrupted"
        if self._guard and self._guard.leaves_unknown(raised):
            return "unknown"
        return "error"


def tool_for(
    journal: Journal,
    actor: Actor,
    function: Callable[..., Any],
    name: str | None,
    once: Sequence[str] | None,
    *,
    across_runs: bool = False,
) -> Tool:
    """A function that `Run.tool` has wrapped for this run stays the tool that it is."""
    own = WRAPPED.get(function) if inspect.isfunction(function) else None
    if own is None or own.run != journal.run or name not in (None, own.name):
        return Tool(journal, actor, function, name, once=once, across_runs=across_runs and once is not None)
    if once is not None:
        across_runs = across_runs or (own._guard is not None and own._guard.across_runs)
        own = copy.copy(own)
        own._guard = guarded(once, own._signature.takes_key, across_runs=across_runs)
    return own


def record_refusal(journal: Journal, actor: Actor, tool: str, arguments: object, why: str) -> None:
    """A call that could not even be made still counts, or a policy could make it for ever."""
    call = calls.new_call_id()
    action = ActionTaken(call=call, tool=tool, arguments=arguments)
    journal.record([action, ObservationMade(call=call, status="denied", output=why)], actor)
    journal.enforce_limits()
