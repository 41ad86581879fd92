"""A Python function as a tool: validate, gate, record the action, call, record the observation."""

from __future__ import annotations

import functools
import inspect
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ..base.errors import InvalidArguments
from ..core.events import ActionTaken, Actor, Basis, ObservationMade, Status
from ..runs.journal import Journal
from . import calls
from .arguments import KEY_PARAMETER, Signature
from .lines import as_text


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
    ) -> None:
        self.name = name or getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        self.is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self._journal = journal
        self._actor = actor
        self._function = function
        self._watch = writes and journal.workspace is not None
        self._signature = Signature(function, self.name, unrecorded)

    def wrapper(self) -> Callable[..., Any]:
        """It keeps the function's name, signature and docstring, from which frameworks describe a tool."""

        def call(*positional: Any, **named: Any) -> Any:
            return self.call(positional, named)

        async def call_async(*positional: Any, **named: Any) -> Any:
            return await self.call_async(positional, named)

        return functools.wraps(self._function)(call_async if self.is_async else call)

    def call(self, positional: tuple[Any, ...], named: Mapping[str, Any], claiming: str | None = None) -> Any:
        call, bound = self._begin(positional, named, claiming)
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

        call, bound = await asyncio.to_thread(self._begin, positional, named, claiming)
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
        journal = self._journal
        try:
            bound = self._signature.bind(positional, named)
        except InvalidArguments as error:
            given = {**{str(index): value for index, value in enumerate(positional)}, **named}
            record_refusal(journal, self._actor, self.name, given, str(error))
            raise
        arguments = calls.plain(self._signature.named(bound))
        basis: Basis = "observed" if self._watch else "reported"
        action = ActionTaken(call="", tool=self.name, basis=basis, arguments=arguments)
        request = calls.request_for(journal, self.name, arguments)
        call = calls.begin(journal, self._actor, action, request, watch=self._watch, claiming=claiming)
        if self._signature.takes_key:
            bound.arguments[KEY_PARAMETER] = call
        return call, bound

    def _finish(self, call: str, began: float, result: object, *, failed: bool) -> None:
        status: Status = "ok" if not failed else "error" if isinstance(result, Exception) else "interrupted"
        try:
            output = f"{type(result).__name__}: {result}" if failed else as_text(result)
        except (RecursionError, ValueError, TypeError):  # The tool has run, so its caller must get the result.
            output = f"<a {type(result).__name__} with no JSON form>"
        duration_ms = round((time.monotonic() - began) * 1000)
        observation = ObservationMade(
            call=call, status=status, basis="observed", duration_ms=duration_ms, output=output
        )
        calls.finish(self._journal, self._actor, observation, watch=self._watch)


def record_refusal(journal: Journal, actor: Actor, tool: str, arguments: object, why: str) -> None:
    """A call that could not even be made still counts, or a policy could make it for ever."""
    call = calls.new_call_id()
    action = ActionTaken(call=call, tool=tool, arguments=arguments)
    journal.record([action, ObservationMade(call=call, status="denied", output=why)], actor)
    journal.enforce_limits()
