"""`runcard check`."""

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
from runcard.ledger.runs.lookup import current_run
from runcard.projections.render.document import Cell, parts_of, quiet, toned

from .. import completion, options
from ..context import Context
from ..output import UNDETERMINED, YES, answer, emit, emit_json, line, pass_through, tell
from ..standing import exit_code_of, has_failed_check

if TYPE_CHECKING:
    from runcard.ledger.checks.against.mutation import Mutation
    from runcard.ledger.checks.outcome import Checked, CheckResult
    from runcard.ledger.run import Run
    from runcard.ledger.runs.journal import Journal
    from runcard.projections.cards.state import StateCard

# The headings of --help, with their options.
_OPTION_SECTIONS = {
    "Everyday options": "--reuse --quiet --json --run --drop --help",
    "The base, and holds": "--against --mutate --mutate-for --no-against --accept --baseline --contract-from",
    "Options of a COMMAND": "--timeout --covers --outputs --junit --coverage --min-tests --expect",
    "Judged checks": (
        "--packet --packet-dir --result --actual --source --accessed --calculation --measurement --from-model "
        "--recheck-owner --recheck-at --tree"
    ),
    "Who, and why": "--as --sign --reason",
}
_COMMAND_SETTINGS = ("timeout_s", "covers", "outputs", "junit", "coverage", "min_tests", "expect")
_EVIDENCE = ("source", "accessed", "calculation", "measurement", "from_model", "recheck_owner", "recheck_at", "tree")


class _WithOptionSections(options.WithCommand):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {}
        for parameter in self.get_params(ctx):
            row = parameter.get_help_record(ctx)
            if row:
                long_flag = max(parameter.opts, key=len)
                rows[long_flag] = row
        for heading, flags in _OPTION_SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([rows[flag] for flag in flags.split()])


@options.command("check", cls=_WithOptionSections)
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=completion.checks)
@click.option("--reuse", is_flag=True, help="Skip the checks that already have a result for the current files.")
@click.option("--quiet", "-q", "silent", is_flag=True, help="Do not show the commands' output.")
@options.as_json
@options.run
@options.named_checks("--drop", "Remove a check that was added with `-- COMMAND`, by its id or its command.")
@click.option("--against", metavar="BASE", help="Compare with this git revision or @SEQ, and say what the tests ran.")
@click.option("--mutate", is_flag=True, help="Also try small breaks in the changed code, to see if a test notices.")
@click.option("--mutate-for", metavar="SPAN", help="As --mutate, and stop trying after this long, such as 5m.")
@click.option("--no-against", is_flag=True, help="Do not compare with a base. The PASS then says so.")
@click.option("--accept", metavar="REASON", help="As a person: accept the change to the tests that was held.")
@click.option("--baseline", is_flag=True, help="Record the results before any work, and judge nothing.")
@click.option("--contract-from", metavar="REV", help="Use the runcard.toml of this git revision.")
@options.timeout("Stop COMMAND after this long.")
@click.option("--covers", metavar="PATTERN", multiple=True, help="COMMAND's result depends only on these paths.")
@click.option("--outputs", metavar="PATTERN", multiple=True, help="COMMAND may write these paths.")
@click.option("--junit", metavar="FILE", help="The JUnit XML report that COMMAND writes.")
@click.option("--coverage", metavar="FILE", help="The LCOV or Cobertura report that COMMAND writes.")
@click.option("--min-tests", type=click.IntRange(0), metavar="N", help="COMMAND must pass at least this many tests.")
@click.option("--expect", metavar="TEXT", help="COMMAND's output must show this.")
@click.option("--packet", is_flag=True, help="Print a packet for whoever judges the work: the goal and the checks.")
@click.option("--packet-dir", metavar="DIR", help="Write that packet, with a copy of the files, to a new folder.")
@click.option("--result", type=click.Choice(get_args(Result)), help="Record this result for the judged check ID.")
@click.option("--actual", metavar="TEXT", help="With --result: what the judge found.")
@click.option("--source", metavar="TEXT", help="With --result: the source that was read.")
@options.time("--accessed", "With --source: the day on which it was read, or `today`.", metavar="DATE")
@click.option("--calculation", metavar="TEXT", help="With --result: the calculation that the judge made.")
@click.option("--measurement", metavar="TEXT", help="With --result: what was measured.")
@click.option("--from-model", is_flag=True, help="With --result: this is a model's opinion, which cannot pass.")
@click.option("--recheck-owner", metavar="NAME", help="With --result time_sensitive: who checks it again.")
@options.time("--recheck-at", "With --recheck-owner: when, as a time or a span such as 7d.")
@click.option("--tree", metavar="DIGEST", help="With --result: refuse unless the files are those of this packet.")
@options.by
@options.reason
def check(context: Context, /, ids: tuple[str, ...], command: list[str] | None, as_json: bool, **given: Any) -> None:
    """Run the checks, and give the verdict that follows.

    A COMMAND is added to the run's checks, and all must pass. If an old test was changed or removed, the base's
    version must pass too. Exits 0 on a full PASS, 1 on a failure, and 3 when the result is unknown or partial, or is
    held for a person.

    Example: runcard check -- pytest -q
    """
    _require_compatible_options(ids, command, given)
    if given["drop"]:
        _drop(context, given, as_json)
        return
    if given["packet"] or given["packet_dir"]:
        _print_packet(context, given, as_json)
        return
    if given["result"]:
        run, checked = _judge(context, ids[0], given)
    else:
        run, checked = _execute(context, ids, command, given)
    card = projections.state_card(run)
    if as_json:
        emit_json(card.to_dict() | {"results": checked.results, "verdict_given": checked.verdict_seq})
    else:
        _report(checked, card, given, can_bisect=not given["result"] and _has_earlier_files(run))
    is_baseline_recorded = given["baseline"] and checked.results and not checked.interrupted
    if not is_baseline_recorded:
        sys.exit(exit_code_of(checked, card))


def _purposes(command: list[str] | None, given: dict[str, Any]) -> list[str]:
    """The separate jobs that were asked for, as an error message names them."""
    purposes = []
    if given["drop"]:
        purposes.append("--drop")
    if given["packet"] or given["packet_dir"]:
        purposes.append("--packet")
    if given["result"]:
        purposes.append("--result")
    # The rest are all one job: running the checks.
    if given["baseline"]:
        purposes.append("--baseline")
    elif given["reuse"]:
        purposes.append("--reuse")
    elif command is not None:
        purposes.append("a command")
    return purposes


def _require_compatible_options(ids: tuple[str, ...], command: list[str] | None, given: dict[str, Any]) -> None:
    purposes = _purposes(command, given)
    if len(purposes) > 1:
        raise click.UsageError(f"Give {purposes[0]} or {purposes[1]}, not both.")
    if given["baseline"] and given["reuse"]:
        raise click.UsageError("Give --baseline or --reuse, not both.")
    if given["result"] and len(ids) != 1:
        raise click.UsageError("--result is for one check. Name it: runcard check ID --result RESULT")
    for name in ("actual", *_EVIDENCE):
        if given[name] and not given["result"]:
            raise click.UsageError(f"{options.flag_of(name)} goes with --result.")
    mutates = given["mutate"] or given["mutate_for"] is not None
    if mutates and given["no_against"]:
        raise click.UsageError("--mutate breaks what has changed since the base. Leave out --no-against.")
    needs_comparison = given["against"] or given["accept"] is not None or mutates
    can_compare = not purposes or purposes[0] in ("a command", "--reuse")
    if needs_comparison and not can_compare:
        raise click.UsageError(
            f"--against, --mutate and --accept go with running the checks, and not with {purposes[0]}."
        )
    if given["against"] and given["no_against"]:
        raise click.UsageError("Give --against or --no-against, not both.")
    if given["contract_from"] and given["run_name"]:
        raise click.UsageError("Give --contract-from or --run, not both.")


def _drop(context: Context, given: dict[str, Any], as_json: bool) -> None:
    run = context.run(given["run_name"])
    for name in given["drop"]:
        run.drop(name, reason=given["reason"], by=given["by"])
    card = projections.state_card(run)
    answer(as_json, card, f"Dropped {', '.join(given['drop'])}. Next: {card.next_action}")


def _print_packet(context: Context, given: dict[str, Any], as_json: bool) -> None:
    from runcard.projections.exports.packet import checker_packet

    packet = checker_packet(context.run(given["run_name"]), given["packet_dir"])
    emit(packet, "json" if as_json else None)


def _judge(context: Context, name: str, given: dict[str, Any]) -> tuple[Run, Checked]:
    from runcard.ledger.runs.judging import Evidence

    run = context.run(given["run_name"])
    evidence = Evidence(**{field: given[field] for field in _EVIDENCE})
    actual = given["actual"] or given["reason"]
    checked = run.judge(name, given["result"], actual, evidence=evidence, by=given["by"])
    return run, checked


def _execute(
    context: Context, ids: tuple[str, ...], command: list[str] | None, given: dict[str, Any]
) -> tuple[Run, Checked]:
    from runcard.ledger.checks.adhoc import normal_form
    from runcard.ledger.checks.checker import Checker
    from runcard.ledger.run import Run
    from runcard.ledger.runs.actors import actor_in

    if command is not None:
        normal_form(command)  # Refuses an empty command before a run is started for it.
    journal = _journal_to_check(context, ids, command is not None, given)
    settings = {name: given[name] for name in _COMMAND_SETTINGS}
    if command is not None:
        settings["cwd"] = _current_folder(journal)
    elif ids:
        _hint_if_program(journal, ids)
    by = given["by"] or _person_who_accepts(journal, given)
    checker = Checker(
        journal=journal,
        actor=actor_in(journal.state(), by),
        reuse=given["reuse"],
        against=False if given["no_against"] else given["against"],
        accept=given["accept"],
        mutation=_mutation(given),
        baseline=given["baseline"],
        warn=tell,
    )
    if not given["silent"]:
        checker.output = pass_through
        if command is None:
            checker.on_start = lambda name: tell(f"Running {name}")
    return Run(journal), checker.run(ids, command, settings)


def _mutation(given: dict[str, Any]) -> Mutation | None:
    from runcard.ledger.base.times import span_us
    from runcard.ledger.checks.against.mutation import Mutation

    if not given["mutate"] and given["mutate_for"] is None:
        return None
    budget_s = None
    if given["mutate_for"] is not None:
        budget_us = span_us(given["mutate_for"])
        if not budget_us:
            raise click.UsageError(
                f"--mutate-for {given['mutate_for']!r} is not a span of time. Write it as 90s or 5m."
            )
        budget_s = budget_us / 1e6
    if given["silent"] and not sys.stderr.isatty():
        return Mutation(budget_s)
    return Mutation(budget_s, lambda number, total: tell(f"Trying break {number} of {total}"))


def _journal_to_check(context: Context, ids: tuple[str, ...], has_command: bool, given: dict[str, Any]) -> Journal:
    from runcard.ledger.run import journal_of
    from runcard.ledger.runs.default_run import run_for_checks
    from runcard.ledger.workspace.locate import is_root

    if given["run_name"] is not None:
        return journal_of(context.run(given["run_name"]))
    log = context.log
    workspace = context.workspace
    is_first_use = not os.path.lexists(workspace.project_file) and not current_run(log, workspace.id)
    brings_checks = has_command or given["contract_from"]
    if is_first_use and not brings_checks:
        if ids:
            raise BadInput(f"There is no check '{ids[0]}'. To run a command: runcard check -- {' '.join(ids)}")
        tell("There is nothing to check yet. Run `runcard check -- COMMAND`, or draft checks with `runcard init`.")
        sys.exit(UNDETERMINED)
    if is_first_use and not is_root(workspace.root):
        tell(f"Watching only {workspace.root}, since no folder above it has a runcard.toml or is a git repository.")
    return run_for_checks(log, workspace, given["by"], given["contract_from"])


def _current_folder(journal: Journal) -> str:
    if journal.workspace:
        return system.relative(os.getcwd(), journal.workspace.root)
    return os.getcwd()


def _hint_if_program(journal: Journal, ids: tuple[str, ...]) -> None:
    """`runcard check pytest` most likely meant `runcard check -- pytest`."""
    from runcard.ledger.checks.adhoc import named

    if not shutil.which(ids[0]):
        return
    state = journal.state()
    if named(state, ids[0]) not in state.checks:
        tell(f"To run a command, put it after two dashes: runcard check -- {' '.join(ids)}")


def _person_who_accepts(journal: Journal, given: dict[str, Any]) -> str | None:
    """Git's user, at a terminal. Some agents run their commands in a terminal too, and mark the environment."""
    from runcard.ledger.clients import is_started_by_an_agent
    from runcard.ledger.workspace import git

    if given["accept"] is None:
        return None
    is_at_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if not is_at_terminal or is_started_by_an_agent():
        return None
    name = git.ask(journal.root, "config", "user.name") or b""
    return os.fsdecode(name).strip() or None


def _has_earlier_files(run: Run) -> bool:
    from runcard.ledger.run import journal_of

    journal = journal_of(run)
    scans = journal.log.by_kind("artifact.changed", workspace=journal.opening.workspace)
    return journal.workspace is not None and not system.WINDOWS and len(scans.rows("seq", limit=2)) > 1


def _report(checked: Checked, card: StateCard, given: dict[str, Any], *, can_bisect: bool) -> None:
    for result in checked.results:
        _print_result(result, card)
    if given["baseline"]:
        line("Recorded as the baseline. Nothing was judged.")
        return
    # A comparison that nobody asked for would distract from a failure.
    if given["against"] or not has_failed_check(checked):
        _print_comparison(card)
    _print_verdict(checked, card)
    if exit_code_of(checked, card) != YES:
        line(f"Next: {card.next_action}")
    if can_bisect and has_failed_check(checked):
        line(quiet("To find the step that broke it: runcard bisect"))


def _print_result(result: CheckResult, card: StateCard) -> None:
    tests_by_check = {entry.id: entry.tests for entry in card.checks}
    tests = tests_by_check.get(result.id)
    notes = []
    if result.actual:
        notes.append(result.actual)
    if result.reused:
        notes.append(f"reused from #{result.seq}")
    elif tests:
        notes.append(str(tests))
    remark = f"({'; '.join(notes)})" if notes else ""
    line(toned(result.result), result.label, quiet(remark))


def _print_comparison(card: StateCard) -> None:
    from runcard.projections.cards.against import against_rows

    if not card.against or card.against.standing != "valid":
        return
    for mark, *cells in against_rows(card.against):
        parts: list[Cell] = []
        for cell in cells:
            parts.extend(parts_of(cell))
        line(mark or " " * 6, *parts)


def _print_verdict(checked: Checked, card: StateCard) -> None:
    if not checked.verdict:
        line(toned("unknown", "no verdict"))
        return
    name = f"verdict {checked.verdict.upper()} at #{checked.verdict_seq}"
    if checked.partial:
        line(toned("partial", f"{name} (partial)"))
    elif checked.verdict == "pass" and card.standing != "passed":
        line(toned(card.standing, f"{name}, which does not stand"))
    elif card.not_compared:
        line(toned(checked.verdict, name), quiet("(not compared with a base)"))
    else:
        line(toned(checked.verdict, name))
