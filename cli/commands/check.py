"""`check`, and `supervise`, which checks after each of a worker's turns."""

from __future__ import annotations

import os
import shutil
import sys
from typing import TYPE_CHECKING, Any, get_args

import click

from runcard import projections
from runcard.ledger.base import system
from runcard.ledger.base.errors import BadInput
from runcard.ledger.core.events import Result
from runcard.ledger.core.rules.standing import EXIT_CODES, HOLDS
from runcard.ledger.runs.lookup import current_run
from runcard.projections.render.document import parts_of, quiet, toned

from .. import completion, options
from ..context import Context
from ..output import NO, UNDETERMINED, YES, answer, emit, emit_json, line, pass_through, tell

if TYPE_CHECKING:
    from runcard.ledger.checks.outcome import Checked
    from runcard.ledger.run import Run
    from runcard.ledger.runs.journal import Journal
    from runcard.projections.cards.state import StateCard

_OF_A_COMMAND = ("timeout_s", "covers", "outputs", "junit", "min_tests", "expect")
_EVIDENCE = ("source", "accessed", "calculation", "measurement", "from_model", "recheck_owner", "recheck_at", "tree")


@options.command("check", cls=options.WithCommand)
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=completion.checks)
@options.run
@click.option("--reuse", is_flag=True, help="Skip the checks that already have a result for the current files.")
@click.option("--baseline", is_flag=True, help="Record the results before any work, and judge nothing.")
@options.named_checks("--drop", "Remove a check that was added with `-- COMMAND`, by its id or its command.")
@click.option("--contract-from", metavar="REV", help="Use the runcard.toml of this git revision.")
@click.option("--against", metavar="BASE", help="Compare with this git revision or @SEQ, and say what new tests prove.")
@click.option("--no-against", is_flag=True, help="Do not compare with a base. The PASS then says so.")
@click.option("--accept", metavar="REASON", help="As a person: accept the change to the tests that was held.")
@click.option("--quiet", "-q", "silent", is_flag=True, help="Do not show the commands' output.")
@options.timeout("Stop COMMAND after this long.")
@click.option("--covers", metavar="PATTERN", multiple=True, help="COMMAND's result depends only on these paths.")
@click.option("--outputs", metavar="PATTERN", multiple=True, help="COMMAND may write these paths.")
@click.option("--junit", metavar="FILE", help="The JUnit XML report that COMMAND writes.")
@click.option("--min-tests", type=click.IntRange(0), metavar="N", help="COMMAND must pass at least this many tests.")
@click.option("--expect", metavar="TEXT", help="COMMAND's output must show this.")
@click.option("--packet", is_flag=True, help="Print a packet for whoever judges the work: the goal and the checks.")
@click.option("--packet-dir", metavar="DIR", help="Write that packet, with a copy of the files, to a new folder.")
@click.option("--result", type=click.Choice(get_args(Result)), help="Record this result for the judged check ID.")
@click.option("--actual", metavar="TEXT", help="With --result: what the judge found.")
@click.option("--source", metavar="TEXT", help="With --result: the source that was read.")
@click.option("--accessed", metavar="DATE", help="With --source: the day on which it was read, or `today`.")
@click.option("--calculation", metavar="TEXT", help="With --result: the calculation that the judge made.")
@click.option("--measurement", metavar="TEXT", help="With --result: what was measured.")
@click.option("--from-model", is_flag=True, help="With --result: this is a model's opinion, which cannot pass.")
@click.option("--recheck-owner", metavar="NAME", help="With --result time_sensitive: who checks it again.")
@click.option("--recheck-at", metavar="TIME", help="With --recheck-owner: when, as a time or a span such as 7d.")
@click.option("--tree", metavar="DIGEST", help="With --result: refuse unless the files are those of this packet.")
@options.decision
def check(context: Context, /, ids: tuple[str, ...], command: list[str] | None, as_json: bool, **given: Any) -> None:
    """Run the checks, and give the verdict that follows.

    A COMMAND is added to the run's checks, and all must pass. If an old test was changed or removed, the base's
    version must pass too. Exits 0 on a full PASS, 1 on a failure, and 3 when the result is unknown or partial, or is
    held for a person.

    Example: runcard check -- pytest -q
    """
    _require_one_purpose(ids, command, given)
    if given["drop"]:
        run = context.run(given["run_name"])
        for name in given["drop"]:
            run.drop(name, reason=given["reason"], by=given["by"])
        card = projections.state_card(run)
        answer(as_json, card, f"Dropped {', '.join(given['drop'])}. Next: {card.next_action}")
        return
    if given["packet"] or given["packet_dir"]:
        from runcard.projections.exports.packet import checker_packet

        emit(checker_packet(context.run(given["run_name"]), given["packet_dir"]), "json" if as_json else None)
        return
    run, checked = _judge(context, ids[0], given) if given["result"] else _execute(context, ids, command, given)
    card = projections.state_card(run)
    if as_json:
        emit_json(card.to_dict() | {"results": checked.results, "verdict_given": checked.verdict_seq})
    else:
        _report(checked, card, given)
    if given["baseline"] and checked.results and not checked.interrupted:
        return
    sys.exit(_exit_code(checked, card))


def _exit_code(checked: Checked | None, card: StateCard) -> int:
    if checked is None or card.altered_seq is not None:
        return NO
    has_failed = checked.verdict not in (None, "pass") or any(each.result == "fail" for each in checked.results)
    if checked and card.standing == "passed":
        return YES
    if checked.verdict == "pass":
        return EXIT_CODES[HOLDS[card.standing]] or UNDETERMINED
    return NO if has_failed and not checked.interrupted else UNDETERMINED


def _require_one_purpose(ids: tuple[str, ...], command: list[str] | None, given: dict[str, Any]) -> None:
    running = "--baseline" if given["baseline"] else "--reuse" if given["reuse"] else "a command"
    purposes = {
        "--drop": given["drop"],
        "--packet": given["packet"] or given["packet_dir"],
        "--result": given["result"],
        running: command is not None or given["baseline"] or given["reuse"],
    }
    if len(chosen := [name for name, wanted in purposes.items() if wanted]) > 1:
        raise click.UsageError(f"Give {chosen[0]} or {chosen[1]}, not both.")
    if given["baseline"] and given["reuse"]:
        raise click.UsageError("Give --baseline or --reuse, not both.")
    if given["result"] and len(ids) != 1:
        raise click.UsageError("--result is for one check. Name it: runcard check ID --result RESULT")
    if not given["result"] and (stray := [name for name in ("actual", *_EVIDENCE) if given[name]]):
        raise click.UsageError(f"--{stray[0].replace('_', '-')} goes with --result.")
    if (given["against"] or given["accept"] is not None) and chosen not in ([], ["a command"], ["--reuse"]):
        raise click.UsageError(f"--against and --accept go with running the checks, and not with {chosen[0]}.")
    if given["against"] and given["no_against"]:
        raise click.UsageError("Give --against or --no-against, not both.")
    if given["contract_from"] and given["run_name"]:
        raise click.UsageError("Give --contract-from or --run, not both.")


def _execute(
    context: Context, ids: tuple[str, ...], command: list[str] | None, given: dict[str, Any]
) -> tuple[Run, Checked]:
    from runcard.ledger.checks.adhoc import named, normal_form
    from runcard.ledger.checks.checker import Checker
    from runcard.ledger.run import Run
    from runcard.ledger.runs.actors import actor_in

    words = None if command is None else normal_form(command)
    journal = _journal_to_check(context, ids, words is not None, given)
    if ids and not words and shutil.which(ids[0]) and named(journal.state(), ids[0]) not in journal.state().checks:
        tell(f"To run a command, put it after two dashes: runcard check -- {' '.join(ids)}")
    settings = {name: given[name] for name in _OF_A_COMMAND}
    if words:
        settings["cwd"] = system.relative(os.getcwd(), journal.workspace.root) if journal.workspace else os.getcwd()
    checker = Checker(
        journal=journal,
        actor=actor_in(journal.state(), given["by"] or _person_who_accepts(journal, given)),
        reuse=given["reuse"],
        against=False if given["no_against"] else given["against"],
        accept=given["accept"],
        baseline=given["baseline"],
        output=None if given["silent"] else pass_through,
        on_start=None if given["silent"] or words else lambda name: tell(f"Running {name}"),
        warn=tell,
    )
    return Run(journal), checker.run(ids, command, settings)


def _person_who_accepts(journal: Journal, given: dict[str, Any]) -> str | None:
    """Git's user, at a terminal. Some agents run their commands in a terminal too, and mark the environment."""
    from runcard.ledger.clients import is_started_by_an_agent
    from runcard.ledger.workspace import git

    if given["accept"] is None or not (sys.stdin.isatty() and sys.stdout.isatty()) or is_started_by_an_agent():
        return None
    return os.fsdecode(git.ask(journal.root, "config", "user.name") or b"").strip() or None


def _journal_to_check(context: Context, ids: tuple[str, ...], has_command: bool, given: dict[str, Any]) -> Journal:
    from runcard.ledger.run import journal_of
    from runcard.ledger.runs.default_run import run_for_checks
    from runcard.ledger.workspace.locate import is_root

    if given["run_name"] is not None:
        return journal_of(context.run(given["run_name"]))
    log, workspace = context.log, context.workspace
    is_first = not (os.path.lexists(workspace.project_file) or current_run(log, workspace.id))
    if is_first and not (has_command or given["contract_from"]):
        if ids:
            raise BadInput(f"There is no check '{ids[0]}'. To run a command: runcard check -- {' '.join(ids)}")
        tell("There is nothing to check yet. Run `runcard check -- COMMAND`, or draft checks with `runcard init`.")
        sys.exit(UNDETERMINED)
    if is_first and not is_root(workspace.root):
        tell(f"Watching only {workspace.root}, since no folder above it has a runcard.toml or is a git repository.")
    return run_for_checks(log, workspace, given["by"], given["contract_from"])


def _judge(context: Context, name: str, given: dict[str, Any]) -> tuple[Run, Checked]:
    from runcard.ledger.runs.judging import Evidence

    run = context.run(given["run_name"])
    evidence = Evidence(**{field: given[field] for field in _EVIDENCE})
    return run, run.judge(name, given["result"], given["actual"] or given["reason"], evidence=evidence, by=given["by"])


def _report(checked: Checked, card: StateCard, given: dict[str, Any]) -> None:
    from runcard.projections.cards.against import against_rows

    baseline = given["baseline"]
    against = card.against if card.against and card.against.standing == "valid" and not baseline else None
    if any(result.result == "fail" for result in checked.results) and not given["against"]:
        against = None  # The failure comes first.
    since = {each.id: each.tests for each in card.checks}
    for result in checked.results:
        tests = since.get(result.id)
        notes = [result.actual, f"reused from #{result.seq}" if result.reused else str(tests) if tests else None]
        said = "; ".join(filter(None, notes))
        line(toned(result.result), result.label, quiet(f"({said})" if said else ""))
    for mark, *cells in against_rows(against):
        line(mark or " " * 6, *(part for cell in cells for part in parts_of(cell)))
    if baseline:
        line("Recorded as the baseline. Nothing was judged.")
    elif checked.verdict:
        name = f"verdict {checked.verdict.upper()} at #{checked.verdict_seq}"
        if checked.partial:
            line(toned("partial", f"{name} (partial)"))
        elif checked.verdict == "pass" and card.standing != "passed":
            line(toned(card.standing, f"{name}, which does not stand"))
        else:
            line(toned(checked.verdict, name), *([quiet("(not compared with a base)")] if card.not_compared else []))
    else:
        line(toned("unknown", "no verdict"))
    if not baseline and _exit_code(checked, card) != YES:
        line(f"Next: {card.next_action}")


@options.command("supervise", cls=options.WithCommand)
@click.option("--contract", metavar="FILE", help="Start a run on this contract. Default: the current run.")
@options.run
@options.timeout("End each of the worker's turns after this long.")
@options.as_json
def supervise(
    context: Context,
    command: list[str] | None,
    contract: str | None,
    run_name: str | None,
    timeout_s: float | None,
    as_json: bool,
) -> None:
    """Run a command-line agent until its work passes, or the rounds are spent.

    Each turn, the worker gets the output of `status`, and the worst failure, on stdin. After a PASS, the run stays
    open for its owner. Exits as `check` does.

    Example: runcard supervise --contract task.toml -- ./agent.sh
    """
    from runcard.ledger.agent.supervision import Supervisor
    from runcard.ledger.checks.adhoc import normal_form
    from runcard.ledger.run import Run, journal_of
    from runcard.ledger.runs.default_run import run_for_checks

    worker = normal_form(command or [], "supervise")
    if contract and run_name:
        raise click.UsageError("Give --contract or --run, not both.")
    if contract or run_name:
        run = context.ledger.run(contract) if contract else context.run(run_name)
    else:
        run = Run(run_for_checks(context.log, context.workspace, None))

    def report(checked: Checked) -> None:
        for result in checked.results:
            tell(f"{result.result}  {result.label}  ({result.actual})")

    checked = Supervisor(
        journal=journal_of(run), worker=worker, card=lambda: str(projections.state_card(run)), cwd=os.getcwd(),
        timeout_s=timeout_s, output=pass_through, on_checked=report,
    ).run()  # fmt: skip
    card = projections.state_card(run)
    judged = card.verdict if card.verdict and not card.verdict.invalidated_by else None
    name = f"verdict {judged.value.upper()} at #{judged.seq}" if judged else "no verdict"
    answer(as_json, card, (name, (judged and judged.reason) or ""), f"Next: {card.next_action}")
    sys.exit(_exit_code(checked, card))
