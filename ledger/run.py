"""A run, as programs use it."""

import os
import subprocess
from collections.abc import Callable, Collection, Mapping, Sequence
from types import TracebackType
from typing import Any, Literal, Self, TypeVar, cast

from msgspec.structs import replace

from .agent import calls, effects
from .agent.commands import run_command
from .agent.effects import UnfinishedCall
from .agent.in_flight import is_anywhere
from .agent.lines import build_line
from .agent.reported import record_lines
from .agent.tools import Tool, tool_for
from .base.errors import BadInput, LedgerError
from .base.process import Command, Execution, Sink
from .checks import adhoc
from .checks.against.mutation import Mutation
from .checks.checker import Checker
from .checks.measuring import measure
from .checks.outcome import Checked, conclude_judged
from .checks.verdicts import compare_if_due, give_verdict
from .core import events as ev
from .core.events import RUNTIME, Actor, Handover, Result, VerdictValue, WorkingNote
from .core.rules import checking, lifecycle
from .core.rules.approvals import decide_approval, decide_rejection, hold_named
from .core.rules.gates import Ruling
from .core.rules.lifecycle import decide_close
from .core.rules.roles import without_ownership
from .core.rules.standing import Answer
from .core.rules.state import Phase
from .core.rules.verdicts import decide_verdict
from .runs import gated_tools
from .runs.actors import actor_in
from .runs.contracts import ContractSource, as_stored, load
from .runs.journal import Journal
from .runs.judging import Evidence, is_durable, judgement, one_of
from .runs.present_standing import present
from .workspace.scan import open_workspace

OnError = Literal["fail", "stop"]
Function = TypeVar("Function", bound=Callable[..., Any])


class Run:
    """Safe to share between threads and tasks, and across a fork. Get one from `Ledger.run` or `Ledger.resume`.

    `by` names who acts. Without it, the actor is the worker.

    Leaving its `with` block marks the run `stopped` and keeps it open. An error of your own closes it as `fail`,
    unless the run was opened with `on_error="stop"`.
    """

    def __init__(self, journal: Journal, on_error: OnError = "fail") -> None:
        self._journal = journal
        self._on_error = on_error
        self._measures: dict[str, Callable[[], object]] = {}  # For a loop to take again.
        self.id = journal.run

    def __repr__(self) -> str:
        return f"<Run {self.id}>"

    @property
    def state(self) -> Phase:
        return self._journal.state().phase

    @property
    def key(self) -> str | None:
        """The one that it was started with, unless that has been erased."""
        started = self._journal.state().started
        return started.key if started else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: TracebackType | None) -> None:
        if isinstance(error, Exception) and not isinstance(error, LedgerError):
            end_on_error(self, f"{type(error).__name__}: {error}")
        elif self.state == "running":
            stopped = ev.RunStopped(reason=type(error).__name__ if error else None, by_error=error is not None)
            self._journal.record([stopped], self._actor())

    def _actor(self, by: str | None = None) -> Actor:
        with self._journal.log.database.mutex:
            return actor_in(self._journal.state(), by)

    # Facts

    def record(self, *lines: Mapping[str, Any]) -> list[int | None]:
        """Appends facts in the form that `runcard record` reads, all or none. Returns each one's seq."""
        parsed = [build_line(dict(line), f"Event {number}") for number, line in enumerate(lines, 1)]
        return record_lines(self._journal, self._actor(), parsed)

    def say(self, text: str, speaker: Literal["agent", "user", "system"] = "agent") -> None:
        self.record({"kind": "message.sent", "speaker": speaker, "text": text})

    def spend(
        self,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cost_usd: float | None = None,
        model: str | None = None,
    ) -> None:
        """Counts one model turn against the budget."""
        used = {"input_tokens": input_tokens, "output_tokens": output_tokens, "cost_usd": cost_usd, "model": model}
        self.record({"kind": "usage.reported", **used})

    def artifact(self, name: str, digest: str | None = None, *, content: Any = None, shared: bool = False) -> None:
        """States the `content`, or a `digest`, of a thing outside the workspace. A change ends verdicts and approvals.

        If it is `shared`, so does a change that another run or `Ledger.artifact` reports.
        """
        self.record({"kind": "artifact.changed", "name": name, "digest": digest, "content": content, "shared": shared})

    def exec(
        self, command: Command, *, cwd: str | None = None, timeout_s: float | None = None, output: Sink | None = None
    ) -> Execution:
        """Runs a command as an action: gated, and recorded with the files that it changed."""
        folder = os.path.join(self._journal.root, cwd or ".")
        return run_command(
            self._journal,
            self._actor(),
            adhoc.normal_form(command),
            folder,
            stdout=output,
            stdin=subprocess.DEVNULL,
            timeout_s=timeout_s,
        )

    # Tools

    def tool(
        self,
        function: Function,
        name: str | None = None,
        *,
        writes: bool = True,
        unrecorded: Collection[str] = (),
        once: Sequence[str] | None = None,
        across_runs: bool = False,
    ) -> Function:
        """Wraps a sync or async function, so that each call is validated, gated and recorded.

        A call that is stopped raises InvalidArguments, CallDenied or CallHeld. A parameter named `idempotency_key`
        receives the call's id. `writes=False` skips the scans around it; `unrecorded` names parameters, such as a
        database handle, that are neither stored nor gated.

        `once` names the arguments that say which effect a call has. A repeat then gives the recorded result, or is held
        while the first call has none. With `across_runs`, that holds for the whole ledger, and not only for this run.
        """
        wrapped = Tool(
            self._journal,
            self._actor(),
            function,
            name,
            writes=writes,
            unrecorded=unrecorded,
            once=once,
            across_runs=across_runs,
        )
        return cast("Function", wrapped.wrapper())

    def unfinished(self) -> list[UnfinishedCall]:
        """The calls that began and have no result. A call with an effect is listed from earlier attempts too."""
        log = self._journal.log
        log.database.catch_up()
        return [replace(each, running=is_anywhere(log, each.call)) for each in effects.unfinished(log, self.id)]

    def resolve(
        self, call: str | UnfinishedCall, happened: bool = True, result: Any = None, *, by: str | None = None
    ) -> None:
        """Says what became of an unfinished call. If it `happened`, a repeat gives `result`; if not, it runs again."""
        if not isinstance(happened, bool):
            raise BadInput(f"`happened` is {happened!r}. Give True or False, and what came back as `result`.")
        actor = without_ownership(self._actor(by))
        effects.resolve(self._journal, actor, call if isinstance(call, str) else call.call, happened, result)

    def gate(self, tool: str, arguments: Mapping[str, Any]) -> Ruling:
        """Asks whether a call may run. Asking again once it is approved claims that approval."""
        return calls.gate(self._journal, calls.request_for(self._journal, tool, calls.plain(dict(arguments))))

    def carry_out(self, call: str, function: Callable[..., Any]) -> Any:
        """Makes an approved call with its stored arguments. Only one process ever does; the others are refused."""
        held = hold_named(self._journal.state(), call).event
        if not isinstance(held.arguments, dict):
            raise BadInput(f"The arguments of call {call} were erased. Call the tool with them to claim it.")
        tool = tool_for(self._journal, self._actor(), function, held.tool, held.once, across_runs=held.across_runs)
        return (tool.call_async if tool.is_async else tool.call)((), held.arguments, call)

    def approve(self, call: str, *, by: str, expires_minutes: float | None = None, reason: str | None = None) -> None:
        journal, actor, span = self._journal, self._actor(by), expires_minutes
        journal.enforce_limits()
        journal.commit("approve", actor, lambda run, now: decide_approval(run, actor, now, call, span, reason))

    def reject(self, call: str, *, by: str, reason: str | None = None) -> None:
        actor = self._actor(by)
        self._journal.commit("reject", actor, lambda state, _: decide_rejection(state, actor, call, reason))

    # Checks and verdicts

    def check(
        self,
        *only: str,
        command: Command | None = None,
        reuse: bool = False,
        baseline: bool = False,
        by: str | None = None,
        output: Sink | None = None,
        against: str | bool | None = None,
        accept: str | None = None,
        mutate: bool = False,
        **options: Any,
    ) -> Checked:
        """Executes the run's checks, those named, or one more `command`; then gives the verdict that follows.

        `options` are a check's keys in a contract, such as `timeout_s`, `covers` or `cwd`, and go with `command`.
        The files must also pass the tests of their base, unless a person gives a reason to `accept` them. `against`
        names another base, a git revision or `@SEQ`, and False turns the comparison off. `mutate` also tries small
        breaks in the changed code, to see whether a test notices.
        """
        checker = Checker(
            journal=self._journal,
            actor=self._actor(by),
            baseline=baseline,
            reuse=reuse,
            output=output,
            against=against,
            accept=accept,
            mutation=Mutation() if mutate else None,
        )
        return checker.run(only, command, options)

    def judge(
        self,
        check: str,
        result: Result,
        actual: str | None = None,
        *,
        evidence: Evidence | None = None,
        by: str | None = None,
    ) -> Checked:
        """Records the result of a check that someone compared with its condition, and the verdict that follows."""
        journal, actor, given = self._journal, self._actor(by), evidence or Evidence()
        journal.scan_for_verdict("check", actor)
        judged = judgement(journal, check, result, actual, given)
        journal.commit("check", actor, lambda run, now: checking.decide_judgement(run, actor, now, judged, given.tree))
        return conclude_judged(journal, actor, check)

    def measure(self, check: str, function: Callable[[], object], *, by: str | None = None) -> Checked:
        """Calls a function as a check. True passes and False fails; an exception, or any other value, is unknown."""
        self._measures[check] = function
        return measure(self._journal, self._actor(by), check, function)

    def passed(self) -> Answer:
        """Whether this run's full PASS holds now."""
        return present(self._journal, self._journal.scan_for_reading()).answer

    def drop(self, check: str, *, reason: str | None = None, by: str | None = None) -> None:
        """Removes an ad-hoc check, named by its id or its command. The scorecard keeps the removal."""
        actor, name = self._actor(by), adhoc.named(self._journal.state(), check)
        self._journal.commit("drop", actor, lambda state, _: checking.decide_drop(state, actor, name, reason))

    def verdict(
        self, value: VerdictValue, *, reason: str | None = None, only: Sequence[str] = (), by: str | None = None
    ) -> int:
        """Gives a verdict if the rules allow it, and returns its seq. A PASS on `only` some checks is partial."""
        journal, actor = self._journal, self._actor(by)
        one_of("verdict", value, VerdictValue)
        journal.scan_for_verdict("verdict", actor, may_pass=value == "pass")
        compared = compare_if_due(journal, journal.scan()) if value == "pass" else None
        given, _ = give_verdict(
            journal, "verdict", actor, lambda run, now: decide_verdict(run, actor, now, value, reason, only), compared
        )
        return given[0]

    def defer(self, check: str, *, to: str, by: str, reason: str | None = None) -> None:
        """Accepts that a check is settled elsewhere: `to` is a URL, or a file of the workspace."""
        journal, actor = self._journal, self._actor(by)
        durable = is_durable(to, journal.scan_for_deciding(), journal.state())
        deferral = ev.CheckDeferred(check=check, to=to, reason=reason)
        journal.commit("defer", actor, lambda state, _: checking.decide_deferral(state, actor, deferral, durable))

    # The run as a whole

    def amend(self, contract: ContractSource, *, by: str, reason: str | None = None) -> bool:
        """Replaces the contract, which invalidates verdicts. False if nothing differs."""
        journal, actor = self._journal, self._actor(by)
        amended, path = load(contract or journal.state().contract_path, journal.workspace)
        event = ev.ContractAdopted(contract=as_stored(journal.log, amended), contract_path=path, reason=reason)
        journal.scan_for_deciding()
        changed = journal.commit("amend", actor, lambda state, _: lifecycle.decide_amendment(state, actor, event))
        if changed and journal.workspace and amended:
            open_workspace(journal.log, journal.workspace, amended.include)
            gated_tools.note(journal.log.database.path, journal.workspace, amended)
        return bool(changed)

    def annotate(
        self,
        note: str | None = None,
        *,
        handover: Handover | None = None,
        labels: Mapping[str, str] | None = None,
        evidence: str | None = None,
        question: str | None = None,
        answer: str | None = None,
        next_action: str | None = None,
        revised: str | None = None,
        why: str | None = None,
        by: str | None = None,
    ) -> None:
        """Adds a note, parts of the handover or labels, even after the close. An empty value takes a label off.

        The rest keep the state card current: `evidence` that was found, a `question` or the `answer` to one, the
        `next_action`, and what this round `revised` and `why`. None of them invalidates a verdict.
        """
        said = WorkingNote(
            evidence=evidence, question=question, answer=answer, next_action=next_action, revised=revised, why=why
        )
        working = None if said == WorkingNote() else said
        if not (note or labels or working or (handover and handover != Handover())):
            raise BadInput("There is nothing to add. Give a note, a label, or a part of the handover.")
        if not all(key and isinstance(key, str) and isinstance(value, str) for key, value in (labels or {}).items()):
            raise BadInput("A label's key and value must be text, as in {'cause': 'timeout'}.")
        actor = self._actor(by)
        event = ev.RunAnnotated(
            note=note, handover=None if handover == Handover() else handover, labels=dict(labels or {}), working=working
        )
        self._journal.commit("annotate", actor, lambda state, _: lifecycle.decide_annotation(state, actor, event))

    def quarantine(self, *, reason: str | None = None, by: str | None = None) -> None:
        """Marks these exact files, or for a closed run those that it closed on, so that they get no PASS."""
        self._journal.scan_for_deciding()
        self._journal.commit("quarantine", self._actor(by), lambda state, _: lifecycle.decide_quarantine(state, reason))

    def release(self, *, by: str, reason: str | None = None) -> None:
        actor = self._actor(by)
        self._journal.scan_for_deciding()
        self._journal.commit("release", actor, lambda state, _: lifecycle.decide_release(state, actor, reason))

    def stop(self, *, reason: str | None = None, by: str | None = None) -> bool:
        """The kill switch: closes the run as `blocked`, and every later call is denied. False if it was closed."""
        why = reason or "Stopped by the kill switch."
        actor = without_ownership(self._actor(by))  # Nobody should have to hunt for a key to stop a run.
        return bool(self._journal.commit("stop", actor, lambda state, _: lifecycle.decide_halt(state, "blocked", why)))

    def close(
        self,
        verdict: VerdictValue | None = None,
        *,
        by: str | None = None,
        reason: str | None = None,
        handover: Handover | None = None,
    ) -> None:
        """Ends the run for good: on its valid PASS, or on the verdict that is given."""
        journal, actor, parts = self._journal, self._actor(by), handover or Handover()
        one_of("verdict", verdict or "pass", VerdictValue)
        journal.scan_for_verdict("close", actor, may_pass=verdict in (None, "pass"))
        gives_a_pass = verdict == "pass" and not journal.state().has_full_pass
        compared = compare_if_due(journal, journal.scan()) if gives_a_pass else None
        give_verdict(
            journal, "close", actor, lambda run, now: decide_close(run, actor, now, verdict, reason, parts), compared
        )


def end_on_error(run: Run, why: str | None) -> None:
    if run._on_error == "fail":
        run._journal.commit("stop", RUNTIME, lambda state, _: lifecycle.decide_halt(state, "fail", why))
    elif not run._journal.state().closed:
        run._journal.record([ev.RunStopped(reason=why, by_error=True)], run._actor())


def journal_of(run: Run) -> Journal:
    """For runcard's own projections and commands."""
    run._journal.log.database.catch_up()
    return run._journal
