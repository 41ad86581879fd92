"""Sends a job to one of several allowed workflows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from ..agent.tools import Tool, record_refusal
from ..base.errors import BadInput, CallDenied, CallHeld
from ..base.phrases import nearest
from ..run import Run, journal_of
from ..runs.actors import actor_in

Job = Mapping[str, Any]


class Routed(Struct, frozen=True, kw_only=True):
    """`unrouted` is an honest answer: no rule matched, and nothing allowed was chosen."""

    status: Literal["done", "held", "denied", "unrouted"]
    workflow: str | None
    why: str
    result: Any = None  # For an async workflow, await it: that is when it is gated and run.
    call: str | None = None


def route(
    run: Run,
    job: Job,
    workflows: Mapping[str, Callable[..., Any]],
    rules: Sequence[tuple[Callable[[Job], object], str]] = (),
    choose: Callable[[Job, tuple[str, ...]], str | None] | None = None,
) -> Routed:
    """The first rule whose test holds names the workflow. Only if none does is `choose`, such as a model, asked.

    The workflow is then called like any tool, with the job's fields as its arguments, so its gate comes first.
    """
    for _, name in rules:
        if name not in workflows:
            raise BadInput(f"A rule names the workflow '{name}', which is not given. {nearest(name, workflows)}")
    matched = next(((name, f"rule {n}") for n, (test, name) in enumerate(rules, 1) if test(job)), None)
    chosen, why = matched or (choose(job, tuple(workflows)) if choose else None, "the chooser")
    journal = journal_of(run)
    worker = actor_in(journal.state(), None)
    if not isinstance(chosen, str) or chosen not in workflows:
        why = "no rule matched" + (f", and '{chosen}' is not an allowed workflow" if chosen else "")
        record_refusal(journal, worker, "route", dict(job), why)
        return Routed(status="unrouted", workflow=None, why=why)
    run.say(f"Routed to {chosen} by {why}.", "system")
    tool = Tool(journal, worker, workflows[chosen], chosen)
    try:
        return Routed(status="done", workflow=chosen, why=why, result=tool.wrapper()(**job))
    except (CallHeld, CallDenied) as stopped:
        is_held = isinstance(stopped, CallHeld)
        return Routed(status="held" if is_held else "denied", workflow=chosen, why=stopped.why, call=stopped.call)
