"""Drives the loop's state machine with a policy and its tools, recording each step."""

import inspect
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from ..agent.effects import Once, by_tool
from ..agent.leases import RETRY_S, Lease, require_unbroken
from ..agent.lines import as_text
from ..agent.tools import Tool, record_refusal, tool_for
from ..base.errors import BadInput, CallDenied, CallHeld, InvalidArguments, StorageError
from ..base.phrases import nearest
from ..checks.measuring import Measures, would_pass
from ..checks.outcome import Checked
from ..core.events import RUNTIME, ActionTaken, Event, MessageSent, ObservationMade
from ..core.rules.guidance import next_action
from ..core.rules.lifecycle import decide_timebox
from ..core.rules.state import RunState
from ..run import Run, end_on_error, journal_of
from ..runs.actors import actor_in
from .stages import Act, Ending, Finish, Limits, Machine, Observed, Perception, advance

NextStep = Act | Finish
Tools = Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]]


def run_loop(
    run: Run,
    policy: Callable[[Perception], NextStep],
    tools: Tools,
    prompt: str | None = None,
    *,
    max_steps: int = 100,
    max_errors: int = 5,
    once: Once | None = None,
    across_runs: bool = False,
    check_each_turn: bool = False,
    measures: Measures | None = None,
) -> Ending:
    """Runs until the goal is met, the policy has no more to do, a call is held, or a budget or an error ends it.

    A budget closes the run as `timebox` and an error as `fail`, whatever the policy says. After a held call is
    approved, call this again: the history is read back from the log. With `check_each_turn`, the checks are tried
    after each call, and the loop ends as soon as they pass. `once` and `across_runs` are `Run.tool`'s, with `once`
    for each tool by name.
    `measures` are functions for `Run.measure`, by check, beside those that this `run` has been given.

    It holds the run's lease, so a second worker waits until it has ended or died.
    """
    loop = _Loop(run, tools, Limits(max_steps, max_errors), by_tool(once), across_runs, measures or {})
    if any(tool.is_async for tool in loop.tools.values()):
        raise BadInput("One of the tools is async. Use run_loop_async.")
    lease = Lease(journal_of(run).log, run.id)
    with lease.kept():
        while not lease.take():
            time.sleep(RETRY_S)
        return loop.begin(prompt, lease.waited_from) or _drive(loop, policy, check_each_turn)


def _drive(loop: "_Loop", policy: Callable[[Perception], NextStep], check_each_turn: bool) -> Ending:
    while perception := loop.perceive():
        try:
            decision = policy(perception)
        except Exception as error:
            loop.fail(error)
            continue
        if tool := loop.decided(decision):
            assert isinstance(decision, Act)
            try:
                loop.observe(decision, tool.call((), decision.arguments), None)
            except Exception as error:
                loop.observe(decision, None, error)
            if check_each_turn:
                loop.look()
    return loop.end()


async def run_loop_async(
    run: Run,
    policy: Callable[[Perception], NextStep | Awaitable[NextStep]],
    tools: Tools,
    prompt: str | None = None,
    *,
    max_steps: int = 100,
    max_errors: int = 5,
    once: Once | None = None,
    across_runs: bool = False,
    check_each_turn: bool = False,
    measures: Measures | None = None,
) -> Ending:
    """`run_loop` for a policy or tools that are async. Writes, checks and sync tools run off the event loop."""
    from asyncio import sleep, to_thread

    loop = await to_thread(_Loop, run, tools, Limits(max_steps, max_errors), by_tool(once), across_runs, measures or {})
    lease = Lease(run._journal.log, run.id)
    with lease.kept():
        while not await to_thread(lease.take):
            await sleep(RETRY_S)
        ending = await to_thread(loop.begin, prompt, lease.waited_from)
        return ending or await _drive_async(loop, policy, check_each_turn)


async def _drive_async(
    loop: "_Loop", policy: Callable[[Perception], NextStep | Awaitable[NextStep]], check_each_turn: bool
) -> Ending:
    from asyncio import to_thread

    while perception := await to_thread(loop.perceive):
        try:
            reply = policy(perception)
            decision = await reply if inspect.isawaitable(reply) else reply
        except Exception as error:
            loop.fail(error)
            continue
        if tool := await to_thread(loop.decided, decision):
            assert isinstance(decision, Act)
            given = decision.arguments
            try:
                result = await (tool.call_async((), given) if tool.is_async else to_thread(tool.call, (), given))
                loop.observe(decision, result, None)
            except Exception as error:
                loop.observe(decision, None, error)
            if check_each_turn:
                await to_thread(loop.look)
    return await to_thread(loop.end)


class _Loop:
    def __init__(
        self, run: Run, tools: Tools, limits: Limits, once: Once, across_runs: bool, measures: Measures
    ) -> None:
        self._run = run
        self._journal = journal_of(run)
        self._measures = {**run._measures, **measures}
        self._worker = actor_in(self._journal.state(), None)
        self._machine = Machine(limits=limits)
        self._prompt: str | None = None
        self.tools: dict[str, Tool] = {}
        named = tools.items() if isinstance(tools, Mapping) else ((None, function) for function in tools)
        for name, function in named:
            its_once = once.get(name or getattr(function, "__name__", ""))
            tool = tool_for(self._journal, self._worker, function, name, its_once, across_runs=across_runs)
            self.tools[tool.name] = tool
        if stray := sorted(once.keys() - self.tools.keys()):
            raise BadInput(f"`once` names '{stray[0]}', which is not a tool. {nearest(stray[0], self.tools)}")

    def begin(self, prompt: str | None, waited_from: int | None) -> Ending | None:
        """Once it has the lease. Returns an ending if the worker that it waited for has done this very work."""
        self._journal.log.database.catch_up()
        self._recall()
        if prompt and self._journal.log.redactor.text(prompt) != self._prompt:
            self._run.say(prompt, "user")
        elif waited_from is not None and (answer := self._answer_since(waited_from)) is not None:
            ending = _ending_of(self._journal.state()) or Ending("goal" if self._run.passed() else "message", answer)
            return replace(ending, is_repeat=True)
        self._prompt = prompt or self._prompt
        return None

    def _answer_since(self, seq: int) -> str | None:
        """A final message, after which its loop ended cleanly."""
        log, state = self._journal.log, self._journal.state()
        last = log.get(log.find(run=self._run.id, kind=("message.sent", "action.taken"), after=seq).last())
        if last is None or not isinstance(last.event, MessageSent) or last.event.speaker != "agent":
            return None
        is_judged = not state.checks or (state.verdict is not None and state.verdict.event.value == "pass")
        has_stopped = (
            log.find(run=self._run.id, kind="run.stopped", after=last.seq).first() and state.crashed_at is None
        )
        return (last.event.text or "") if is_judged or has_stopped else None

    def _recall(self) -> None:
        log = self._journal.log
        self._last_erasure = log.by_kind("text.erased").last()
        events = [record.event for record in log.of_run(self._run.id, text=True)]
        earlier = [event.text for event in events if isinstance(event, MessageSent) and event.speaker == "user"]
        self._history, self._prompt = _history_in(events), earlier[-1] if earlier else None

    def _signal(self, signal: Perception | NextStep | Observed | Ending | None) -> None:
        self._machine = advance(self._machine, signal)

    def perceive(self) -> Perception | None:
        if self._machine.stage == "ended":
            return None
        self._journal.scan_for_deciding()
        if self._last_erasure != self._journal.log.by_kind("text.erased").last():
            self._recall()  # Or the policy could write erased text back.
        state = self._journal.state()
        perception = Perception(
            goal=state.contract.goal,
            prompt=self._prompt,
            tools=tuple(self.tools),
            history=tuple(self._history),
            next_action=next_action(state, self._journal.log.clock()),
        )
        self._signal(_ending_of(state) or perception)
        return None if self._machine.ending else perception

    def fail(self, error: Exception) -> None:
        self._signal(Ending("error", f"The policy raised {type(error).__name__}: {error}"))

    def decided(self, decision: NextStep) -> Tool | None:
        """The tool to call, if the decision is to call one that exists. Any other decision is dealt with here."""
        self._signal(decision if isinstance(decision, Act | Finish) else None)
        if self._machine.ending:
            return None
        if isinstance(decision, Finish):
            self._finish(decision)
        elif decision.tool not in self.tools or not isinstance(decision.arguments, Mapping):
            why = f"There is no tool '{decision.tool}'. {nearest(str(decision.tool), self.tools)}"
            why = why if decision.tool not in self.tools else "The arguments must be a mapping of names to values."
            record_refusal(self._journal, self._worker, str(decision.tool), decision.arguments, why)
            self._observed(Observed(decision, "denied", why))
        else:
            return self.tools[decision.tool]
        return None

    def observe(self, act: Act, result: object, error: Exception | None) -> None:
        match error:
            case None:
                self._observed(Observed(act, "ok", as_text(result)))
            case StorageError():
                raise error
            case CallHeld() if error.tool == act.tool:
                self._signal(Ending("waiting", error.call))
            case CallDenied():
                self._observed(Observed(act, "denied", error.why))
            case InvalidArguments():
                self._observed(Observed(act, "denied", str(error)))
            case _:
                self._observed(Observed(act, "error", f"{type(error).__name__}: {error}"))

    def look(self) -> None:
        """Reaching the goal counts even on the last step."""
        if would_pass(self._journal, self._measures):
            self._check()
        if self._journal.state().standing_pass and (said := self._run.passed()):
            self._machine = replace(self._machine, stage="ended", ending=Ending("goal", said.reason))

    def _check(self) -> Checked | None:
        """Takes each measure, and then executes the other checks, for as long as the run is open."""
        has_commands = any(entry.executed for entry in self._journal.state().checks.values())
        checked = None
        for name, function in self._measures.items():
            if not self._journal.state().closed:
                checked = self._run.measure(name, function)
        if has_commands and not self._journal.state().closed:
            checked = self._run.check()
        return checked

    def _observed(self, observed: Observed) -> None:
        self._history.append(observed)
        self._signal(observed)
        self._signal(None)

    def _finish(self, finish: Finish) -> None:
        with self._journal.log.database:
            require_unbroken(self._run.id)
            self._run.say(finish.message)
        checked, state = self._check(), self._journal.state()
        if checked is not None and checked.verdict == "revise":
            self._observed(Observed(finish, "revise", next_action(state, self._journal.log.clock())))
        else:
            self._signal(_ending_of(state) or Ending("goal" if checked else "message", finish.message))

    def end(self) -> Ending:
        ending = self._machine.ending
        assert ending is not None
        if closed := _ending_of(self._journal.state()):
            return closed
        if ending.cause == "error":
            end_on_error(self._run, ending.detail)
        elif ending.cause == "budget":
            self._journal.commit("stop", RUNTIME, lambda state, _: decide_timebox(state, ending.detail))
        else:
            self._run.__exit__(None, None, None)
        return ending


def _ending_of(state: RunState) -> Ending | None:
    if state.closed is None:
        return None
    return Ending("budget" if state.closed.cause == "budget" else "closed", state.closed.reason)


def _history_in(events: list[Event]) -> list[Observed]:
    results = {event.call: event for event in events if isinstance(event, ObservationMade)}
    return [observed_in(event, results.get(event.call)) for event in events if isinstance(event, ActionTaken)]


def observed_in(action: ActionTaken, result: ObservationMade | None) -> Observed:
    act = Act(action.tool, action.arguments if isinstance(action.arguments, Mapping) else {})
    if result is None:
        return Observed(act, "unknown")
    known = result.status == "ok" or result.status == "error" or result.status == "denied"
    return Observed(act, result.status if known else "unknown", result.output)  # type: ignore[arg-type]
