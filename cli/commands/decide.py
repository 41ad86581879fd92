"""What people decide about a run: `verdict`, `close`, `defer`, `amend`, `annotate`, `quarantine` and `stop`."""

from __future__ import annotations

from functools import wraps
from typing import TYPE_CHECKING, Any, get_args

import click

from runcard import projections
from runcard.ledger.base.phrases import SHORT_ID, count
from runcard.ledger.core.events import Handover, VerdictValue

from .. import completion, options
from ..context import Context
from ..output import answer, tell

if TYPE_CHECKING:
    from runcard.ledger.run import Run

_ENDINGS = [value for value in get_args(VerdictValue) if value != "revise"]
_HANDOVER = {
    "uncertainty": "What is still not known.",
    "human_decision": "The decision that stayed with a person.",
    "next_owner": "Who takes it from here.",
    "plan_missed": "Postmortem: what the first plan missed.",
    "evidence_changed": "Postmortem: what evidence changed the work.",
    "outside_authority": "Postmortem: what stays outside the system's authority.",
}


def _handover(handler: options.Handler) -> options.Handler:
    @wraps(handler)
    def merged(*given: Any, **named: Any) -> Any:
        return handler(*given, handover=Handover(**{part: named.pop(part) for part in _HANDOVER}), **named)

    flags = (click.option(f"--{part.replace('_', '-')}", metavar="TEXT", help=said) for part, said in _HANDOVER.items())
    return options.together(*flags)(merged)


def _done(run: Run, message: str, as_json: bool) -> None:
    card = projections.state_card(run)
    answer(as_json, card, message, f"Next: {card.next_action}")


@options.command("verdict")
@click.argument("value", type=click.Choice(get_args(VerdictValue), case_sensitive=False), metavar="VERDICT")
@options.named_checks("--only", "Give a partial PASS, on these checks alone.")
@options.run
@options.decision
def verdict(context: Context, /, value: VerdictValue, run_name: str | None, as_json: bool, **given: Any) -> None:
    """Give a verdict, if the rules allow it.

    VERDICT is pass or revise; or fail, blocked, human_decision, timebox or insufficient_evidence, which close the run.

    Example: runcard verdict insufficient_evidence --reason "It needs a GPU" --as dana
    """
    run = context.run(run_name)
    seq = run.verdict(value, **given)
    record = context.log.get(seq)
    _done(run, f"verdict {getattr(record and record.event, 'value', value).upper()} at #{seq}", as_json)


@options.command("close")
@options.run_argument
@click.option("--verdict", type=click.Choice(_ENDINGS), help="How the run ended. Default: its valid PASS.")
@_handover
@options.decision
def close(context: Context, /, run_name: str | None, as_json: bool, **given: Any) -> None:
    """End a run for good, with notes for whoever takes over.

    Example: runcard close --as dana --next-owner support
    """
    run = context.run(run_name)
    run.close(**given)
    _done(run, f"Run {run.id[:SHORT_ID]} is closed: {run.state}.", as_json)
    if blank := [f"--{part.replace('_', '-')}" for part in _HANDOVER if not getattr(given["handover"], part)]:
        tell(f"Blank in the handover: {', '.join(blank)}. The owner can add them with `runcard annotate`.")


@options.command("defer")
@click.argument("check", metavar="ID", shell_complete=completion.checks)
@click.option("--to", required=True, metavar="URL|FILE", help="The ticket or file that tracks the check from now on.")
@options.run
@options.decision
def defer(context: Context, /, check: str, run_name: str | None, as_json: bool, **given: Any) -> None:
    """Put a check off until later, and record who agreed to that.

    Example: runcard defer wording --to docs/follow-ups.md --as dana
    """
    run = context.run(run_name)
    run.defer(check, **given)
    _done(run, f"Deferred {check} to {given['to']}.", as_json)


@options.command("amend")
@click.argument("file", required=False)
@click.option("--contract", metavar="FILE", help="The new contract. Default: the file that the run began with.")
@options.run
@options.decision
def amend(
    context: Context, /, file: str | None, contract: str | None, run_name: str | None, as_json: bool, **given: Any
) -> None:
    """Replace a task's contract, as its owner. This invalidates verdicts.

    Example: runcard amend task.toml --reason "One more round" --as dana
    """
    run = context.run(run_name)
    changed = run.amend(file or contract, **given)
    _done(run, "The contract is amended." if changed else "That is already the run's contract.", as_json)


@options.command("annotate")
@click.argument("note", required=False)
@click.option("--evidence", metavar="TEXT", help="Something that is now known.")
@click.option("--question", metavar="TEXT", help="Open this question, or with --answer, some words of an open one.")
@click.option("--answer", metavar="TEXT", help="Close a question.")
@click.option("--next", "next_action", metavar="TEXT", help="What to do next, until the next verdict.")
@click.option("--revised", metavar="TEXT", help="What this round revised.")
@click.option("--why", metavar="TEXT", help="With --revised: the reason.")
@_handover
@options.labels
@options.run
@options.where
@options.by
@options.as_json
def annotate(context: Context, /, run_name: str | None, where: str | None, as_json: bool, **given: Any) -> None:
    """Add a note, a label or a part of the handover, or bring the state card up to date.

    A label replaces the run's earlier one of that KEY, and `--label KEY=` takes it off.

    Example: runcard annotate --label cause=timeout --where "stop_reason = 'max_steps'"
    """
    if where is None:
        run = context.run(run_name, reading=True)
        run.annotate(**given)
        _done(run, f"Noted on run {run.id[:SHORT_ID]}.", as_json)
        return
    if run_name is not None:
        raise click.UsageError("Give --run or --where, not both.")
    runs = context.runs_where(where)
    with context.log.database:  # All of them, or none.
        for name in runs:
            context.run(name).annotate(**given)
    answer(as_json, {"runs": runs}, f"Noted on {count(len(runs), 'run')}.")


@options.command("quarantine")
@options.run_argument
@click.option("--release", is_flag=True, help="As the owner, lift this run's quarantine, so those files can pass.")
@options.decision
def quarantine(context: Context, /, run_name: str | None, release: bool, as_json: bool, **given: Any) -> None:
    """Mark the current files as a failed attempt, which can get no PASS.

    Example: runcard quarantine --reason "It drops the tax line"
    """
    run = context.run(run_name)
    run.release(**given) if release else run.quarantine(**given)
    _done(run, "Released." if release else "These files are in quarantine, and get no PASS.", as_json)


@options.command("stop")
@options.run_argument
@click.option("--all", "everything", is_flag=True, help="Stop every open run in the ledger.")
@options.decision
def stop(context: Context, /, run_name: str | None, everything: bool, as_json: bool, **given: Any) -> None:
    """The kill switch: close a run as blocked, and deny its later calls.

    Example: runcard stop --all --reason "It is refunding twice"
    """
    if everything and run_name:
        raise click.UsageError("Give a run or --all, not both.")
    if everything:
        stopped = context.ledger.stop_all(**given)
    else:
        run = context.run(run_name, reading=True)
        stopped = [run.id] if run.stop(**given) else []
    names = ": " + ", ".join(run[:SHORT_ID] for run in stopped) if 0 < len(stopped) <= 10 else ""
    answer(as_json, {"stopped": stopped}, f"Stopped {count(len(stopped), 'open run')}{names}.")
