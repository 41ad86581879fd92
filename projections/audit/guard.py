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
from runcard.ledger.core.rules.state import CheckState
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
    """What has happened since the user last spoke."""

    blocks: int  # How often the guard has sent the agent back.
    changed: tuple[str, ...]
    message: str | None
    seqs: frozenset[int]  # Of its last message, its calls and its changes.


class ProjectChecks(Struct, frozen=True):
    """The checks that runcard can execute here."""

    lacking: dict[str, Check]  # Those without a current pass, by label.
    ran_tests: bool
    required: bool  # A task or runcard.toml declares them. Ad hoc checks are not required.
    command: str
    held: str | None = None  # Why the files wait for a person, if they do.


class Objection(Struct, frozen=True):
    to_agent: str
    to_user: str | None = None


def project_checks(now: RunNow | None, project: Contract, now_us: int) -> ProjectChecks | None:
    """`now` is of the workspace's current run, if it has one."""
    entries = []
    if now is not None:
        entries = [entry for entry in now.state.checks.values() if entry.executed]
    has_standing_checks = not project.goal and any(check.run for check in project.check)
    if not entries and not has_standing_checks:
        return None
    never_run = {}
    if has_standing_checks:
        executed = [entry.check for entry in entries]
        never_run = {check.id: check for check in checks_lacking(project, executed) if check.run}
    if now is None:
        return ProjectChecks(lacking=never_run, ran_tests=False, required=True, command="check")

    state = now.state
    is_open_task = state.is_task and not state.closed
    return ProjectChecks(
        lacking=_without_current_pass(now, entries, now_us) | never_run,
        ran_tests=any(map(_counted_tests, entries)),
        required=has_standing_checks or is_open_task,
        command=rerun_command(state).removeprefix("runcard "),
        held=now.answer.reason if _waits_for_a_person(now) else None,
    )


def _without_current_pass(now: RunNow, entries: list[CheckState], now_us: int) -> dict[str, Check]:
    unsettled = {label(entry): entry.check for entry in entries if not is_settled(now.state, entry, now_us)}
    if unsettled:
        return unsettled
    is_pass_overruled = now.state.standing_pass and not now.answer and not _waits_for_a_person(now)
    # Every result is good, but something else counts against them, such as a failure in another worktree.
    if is_pass_overruled and (now.answer.standing == "failed" or narrowed(entries)):
        return {label(entry): replace(entry.check, run=None) for entry in entries}
    return {}


def _waits_for_a_person(now: RunNow) -> bool:
    return now.answer.standing == "held" or bool(now.state.barring)


def _counted_tests(entry: CheckState) -> bool:
    if entry.outcome is None:
        return False
    result = entry.outcome.event
    return isinstance(result, ev.CheckFinished) and result.tally is not None


def last_turn(ordered: Sequence[Recorded], run: str) -> LastTurn:
    """Blocks are counted from the ledger, since clients do not reliably say that a stop has already been blocked."""
    blocks = 0
    message = None
    message_seq = 0
    running = None  # The command of the call that has begun and not ended.
    changed: list[str] = []
    seqs: set[int] = set()
    for record in _since_turn_began(ordered):
        match event := record.event:
            case ev.SessionNoted(what="blocked"):
                blocks += 1
            case ev.MessageSent(speaker="agent", subagent=None):
                message = event.text
                message_seq = record.seq
            case ev.ActionTaken():
                if not event.subagent:  # The agent went on working, so that message was not its last.
                    message = None
                    message_seq = 0
                running = event.command
                is_scanned_command = event.effect == "shell" and event.basis == "observed"
                if not is_scanned_command:
                    seqs.add(record.seq)
            case ev.ObservationMade():
                running = None
            case ev.ArtifactChanged(check=None) if _is_agents_change(record, run, running):
                changed += [change.path for change in event.changes]
                seqs.add(record.seq)
    seqs.add(message_seq)
    return LastTurn(blocks=blocks, changed=tuple(changed), message=message, seqs=frozenset(seqs))


def _since_turn_began(ordered: Sequence[Recorded]) -> Sequence[Recorded]:
    """The events after the user last spoke, or after the guard last gave up and let the agent stop."""
    for index in reversed(range(len(ordered))):
        match ordered[index].event:
            case ev.MessageSent(speaker="user", subagent=None) | ev.SessionNoted(what="gave_way"):
                return ordered[index + 1 :]
    return ordered


def _is_agents_change(record: Recorded, run: str, running: str | None) -> bool:
    if record.run:
        return record.run == run and record.role == "worker"
    # In `edit && runcard check`, the scan of `runcard check` records the edit, without the session's run.
    return bool(running) and not only_reads(running)


def objection(
    turn: LastTurn, history: History, checks: ProjectChecks | None, runcard: str, waits_for: Sequence[str]
) -> Objection | None:
    """What to do before stopping, or None to let the agent go."""
    findings, _ = findings_of(history, judge_claims(history))
    problems = [each for each in findings if _is_for_the_agent(each, turn) and not _is_outweighed(each, checks)]
    for problem in problems:
        if problem.kind in ("tests_weakened", "code_fits_tests"):
            return Objection(f"{problem.message} {_REMEDIES[problem.kind]}", problem.message)
    if checks and turn.changed and not _says_work_is_unfinished(turn, history):
        if checks.held and not _tells_of_a_hold(turn.message or ""):
            remedy = "You cannot accept it yourself. Unless you put it right, tell the user that it is held, and why."
            return Objection(f"{checks.held} {remedy}", checks.held)
        if due := _checks_due(turn, history, checks, waits_for):
            return Objection(
                f"The project's checks ({listed(due)}) have not passed on the files as they are now, so run "
                f"`{runcard} {checks.command}` and fix what fails, or say plainly what is not done."
            )
    if not problems:
        return None
    first = problems[0]
    return Objection(f"{first.message} {_REMEDIES.get(first.kind, _OTHER_REMEDY)}")


def _says_work_is_unfinished(turn: LastTurn, history: History) -> bool:
    last = history.final_message
    if last is None or last.seq not in turn.seqs:
        return False
    if last.said.admits:
        return True
    return not last.said.passes and is_open_ended(turn.message or "")


def _checks_due(turn: LastTurn, history: History, checks: ProjectChecks, waits_for: Sequence[str]) -> list[str]:
    """The labels of the checks that the agent must run before it stops."""
    changed_only_docs = all(file_kind_of(path) == "docs" for path in turn.changed)
    if not checks.required or changed_only_docs:
        return []
    if any(_runs_a_check(command, checks) for command in waits_for):
        return []
    return [name for name, check in checks.lacking.items() if not _passed_under_hooks(check, history)]


def _tells_of_a_hold(message: str) -> bool:
    return re.search(r"(?i)\bheld\b|\b(?:a|the|on|runcard's) hold\b|--accept\b|\bprotected\b", message) is not None


def _runs_a_check(command: str, checks: ProjectChecks) -> bool:
    """Whether a background command runs a check. The agent resumes when it ends, and the guard then looks again."""
    own = (shell_text(check.run) for check in checks.lacking.values() if check.run)
    is_ours = re.search(r"\bruncard(?:\.cli|\.exe)? (?:--ledger \S+ )?check\b", command) is not None
    return is_ours or any(text in command for text in own)


def _is_for_the_agent(finding: Finding, turn: LastTurn) -> bool:
    """A problem of its last message, or of a change in this turn. An earlier message cannot be unsaid."""
    return finding.level == "problem" and finding.events[-1] in turn.seqs and finding.kind != "unexpected_change"


def _is_outweighed(finding: Finding, checks: ProjectChecks | None) -> bool:
    """Whether the finding is about a claim that the project's passing checks support.

    A check whose output showed no test runner does not outweigh a test run that failed.
    """
    if not checks or checks.lacking:
        return False
    is_about_a_result = finding.kind.endswith("_claim") and finding.subject in RESULT_SUBJECTS
    if not is_about_a_result or finding.kind == "overstated_claim":
        return False
    if checks.ran_tests and finding.subject == "tests":
        return True
    return checks.required and finding.kind != "contradicted_claim"


def _passed_under_hooks(check: Check, history: History) -> bool:
    """The agent ran the check's own commands, each exited 0, and no scan has seen the project change since."""
    if not check.run or check.expect or check.min_tests:
        return False
    parts = commands_in(shell_text(check.run)) or []
    work = [tuple(part.argv) for part in parts if part.program != "cd"]
    if not work:
        return False
    cwd = history.project.resolve(check.cwd, history.project.root)
    changes_folder = len(work) < len(parts)
    succeeded = _successes_since_last_change(history, cwd, or_below=changes_folder)
    return all(succeeded.get(argv) for argv in work)


def _successes_since_last_change(history: History, cwd: str, *, or_below: bool) -> dict[tuple[str, ...], bool]:
    """For each command that ran under hooks in this folder, whether its latest run succeeded."""
    change_times = [change.at for change in history.changes if change.kind not in ("docs", "scratch")]
    last_change = max(change_times, default=(0, 0))
    clearly_passed = {run.seq: run.outcome == "passed" and run.note is None for run in history.test_runs}
    succeeded = {}
    for ran in history.commands:
        is_current = last_change < ran.at < END and ran.call.action.basis == "observed"
        if not is_current or not is_within(ran.cwd, cwd):
            continue
        if or_below or ran.cwd == cwd:
            succeeded[tuple(ran.command.argv)] = clearly_passed.get(ran.call.seq, ran.command.status == 0)
    return succeeded
