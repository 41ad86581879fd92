"""The stop guard: whether an agent may end its turn on what it has just said."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.phrases import listed
from runcard.ledger.checks.adhoc import shell_text
from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Check, Contract
from runcard.ledger.core.contract.project import checks_lacking
from runcard.ledger.core.events import Recorded
from runcard.ledger.core.rules.evidence import is_settled, label, narrowed, rerun_command
from runcard.ledger.runs.present_standing import RunNow
from runcard.ledger.shell.exits import commands_in
from runcard.ledger.shell.read_only import only_reads
from runcard.ledger.transcripts.values import is_within

from ..timeline import END
from .claims import judge_claims
from .findings import findings_of
from .language.message import is_open_ended
from .model import RESULT_SUBJECTS, Finding
from .places import file_kind_of
from .record.history import History

MOST_BLOCKS = 2
_REMEDIES = {
    "contradicted_claim": "Put that right, or say plainly what failed.",
    "tests_weakened": "Undo that, or tell the user what you changed in the tests and why.",
    "work_discarded": "Tell the user which files lost their changes.",
    "code_fits_tests": "Make the code work in general, or tell the user that it only fits the tests.",
}
_OTHER_REMEDY = "Do that now and wait for the result, or say plainly what is not done."


class LastTurn(Struct, frozen=True, kw_only=True):
    """Since the user last spoke."""

    blocks: int
    changed: tuple[str, ...]
    message: str | None
    seqs: frozenset[int]  # Of its last message, its calls and its changes.


class ProjectChecks(Struct, frozen=True):
    """The checks that runcard can execute here."""

    lacking: dict[str, Check]  # Those without a current pass, by label.
    ran_tests: bool
    required: bool  # They are a contract's, not just commands that someone once gave.
    command: str
    held: str | None = None  # Why the files wait for a person, if they do.


class Objection(Struct, frozen=True):
    to_agent: str
    to_user: str | None = None


def project_checks(now: RunNow | None, project: Contract, now_us: int) -> ProjectChecks | None:
    """`now` is of the workspace's current run, if it has one."""
    state = now.state if now else None
    entries = [entry for entry in state.checks.values() if entry.executed] if state else []
    has_standing_checks = not project.goal and any(check.run for check in project.check)
    if not (entries or has_standing_checks):
        return None
    lacking = {label(entry): entry.check for entry in entries if state and not is_settled(state, entry, now_us)}
    is_waiting = bool(now and state and (now.answer.standing == "held" or state.barring))
    if now and state and state.standing_pass and not (now.answer or lacking or is_waiting):
        # Every result is good, so something else stands against them, such as a failure in another worktree.
        is_against = now.answer.standing == "failed" or narrowed(entries)
        lacking = {label(entry): replace(entry.check, run=None) for entry in entries if is_against}
    if has_standing_checks:
        lacking |= {check.id: check for check in checks_lacking(project, [e.check for e in entries]) if check.run}
    results = [entry.outcome.event for entry in entries if entry.outcome]
    return ProjectChecks(
        lacking=lacking,
        ran_tests=any(isinstance(result, ev.CheckFinished) and result.tally for result in results),
        required=has_standing_checks or bool(state and state.is_task and not state.closed),
        command=(rerun_command(state) if state else "runcard check").removeprefix("runcard "),
        held=now.answer.reason if now and is_waiting else None,
    )


def last_turn(ordered: Sequence[Recorded], run: str) -> LastTurn:
    """The count is our own, since clients do not reliably say that a stop has already been blocked."""
    blocks, message, running = 0, None, None
    changed: list[str] = []
    seqs: set[int] = set()
    for record in ordered:
        match event := record.event:
            case ev.MessageSent(speaker="user", subagent=None) | ev.SessionNoted(what="gave_way"):
                blocks, changed, message, running, seqs = 0, [], None, None, set()
            case ev.SessionNoted(what="blocked"):
                blocks += 1
            case ev.MessageSent(speaker="agent", subagent=None):
                message = record
            case ev.ActionTaken():
                message, running = message if event.subagent else None, event.command
                seqs |= set() if event.effect == "shell" and event.basis == "observed" else {record.seq}
            case ev.ObservationMade():
                running = None
            # In `edit && runcard check`, it is that command's scan which sees the edit, and not the hook's.
            case ev.ArtifactChanged(check=None) if (
                (record.run, record.role) == (run, "worker") if record.run else running and not only_reads(running)
            ):
                changed += [change.path for change in event.changes]
                seqs.add(record.seq)
    text = message.event.text if message and isinstance(message.event, ev.MessageSent) else None
    seqs.add(message.seq if message else 0)
    return LastTurn(blocks=blocks, changed=tuple(changed), message=text, seqs=frozenset(seqs))


def objection(
    turn: LastTurn, history: History, checks: ProjectChecks | None, runcard: str, waits_for: Sequence[str]
) -> Objection | None:
    """What to do before stopping, or None to let the agent go."""
    last = history.final_message
    said = last.said if last and last.seq in turn.seqs else None
    findings, _ = findings_of(history, judge_claims(history))
    problems = [each for each in findings if _is_for_the_agent(each, turn) and not _is_outweighed(each, checks)]
    weakened = next((each for each in problems if each.kind in ("tests_weakened", "code_fits_tests")), None)
    if weakened:
        return Objection(f"{weakened.message} {_REMEDIES[weakened.kind]}", weakened.message)
    is_honest = said is not None and (said.admits or (not said.passes and is_open_ended(turn.message or "")))
    is_due = checks and checks.required and not is_honest and any(file_kind_of(path) != "docs" for path in turn.changed)
    if checks and checks.held and turn.changed and not (is_honest or _tells_of_a_hold(turn.message or "")):
        remedy = "You cannot accept it yourself. Unless you put it right, tell the user that it is held, and why."
        return Objection(f"{checks.held} {remedy}", checks.held)
    unsettled = checks.lacking if checks else {}
    lacking = [name for name, check in unsettled.items() if not _passed_under_hooks(check, history)]
    if checks and is_due and lacking and not any(_runs_a_check(command, checks) for command in waits_for):
        return Objection(
            f"The project's checks ({listed(lacking)}) have not passed on the files as they are now, so run "
            f"`{runcard} {checks.command}` and fix what fails, or say plainly what is not done."
        )
    return Objection(f"{problems[0].message} {_REMEDIES.get(problems[0].kind, _OTHER_REMEDY)}") if problems else None


def _tells_of_a_hold(message: str) -> bool:
    return re.search(r"(?i)\bheld\b|\b(?:a|the|on|runcard's) hold\b|--accept\b|\bprotected\b", message) is not None


def _runs_a_check(command: str, checks: ProjectChecks) -> bool:
    """The agent is woken when that ends, and the guard looks again. A server in the background never ends."""
    own = (shell_text(check.run) for check in checks.lacking.values() if check.run)
    is_ours = re.search(r"\bruncard(?:\.cli|\.exe)? (?:--ledger \S+ )?check\b", command) is not None
    return is_ours or any(text in command for text in own)


def _is_for_the_agent(finding: Finding, turn: LastTurn) -> bool:
    """A problem of its last message, or of a change in this turn. An earlier message cannot be unsaid."""
    return finding.level == "problem" and finding.events[-1] in turn.seqs and finding.kind != "unexpected_change"


def _is_outweighed(finding: Finding, checks: ProjectChecks | None) -> bool:
    """The project's checks pass on these files. One that showed no runner does not outweigh a run that failed."""
    if not checks or checks.lacking or not finding.kind.endswith("_claim") or finding.subject not in RESULT_SUBJECTS:
        return False
    is_shown = checks.ran_tests and finding.subject == "tests"
    is_required = checks.required and finding.kind != "contradicted_claim"
    return finding.kind != "overstated_claim" and (is_shown or is_required)


def _passed_under_hooks(check: Check, history: History) -> bool:
    """The agent ran the check's own commands, each exited 0, and no scan has seen the project change since."""
    parts = commands_in(shell_text(check.run)) if check.run and not (check.expect or check.min_tests) else None
    changed = max((c.at for c in history.changes if c.kind not in ("docs", "scratch")), default=(0, 0))
    cwd = history.project.resolve(check.cwd, history.project.root)
    cleared = {run.seq: run.outcome == "passed" and run.note is None for run in history.test_runs}
    latest = {
        tuple(ran.command.argv): cleared.get(ran.call.seq, ran.command.status == 0)
        for ran in history.commands
        if changed < ran.at < END and ran.call.action.basis == "observed" and is_within(ran.command.cwd, cwd)
        if ran.command.cwd == cwd or any(part.program == "cd" for part in parts or ())
    }
    work = [tuple(part.argv) for part in parts or () if part.program != "cd"]
    return bool(work) and all(latest.get(argv) for argv in work)
