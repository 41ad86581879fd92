"""The stop guard: whether an agent may end its turn on what it has just said."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec import Struct

from runcard.ledger.base.phrases import listed
from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.contract.project import checks_lacking
from runcard.ledger.core.events import Recorded
from runcard.ledger.core.rules.evidence import is_settled
from runcard.ledger.core.rules.passed import label
from runcard.ledger.core.rules.state import RunState

from . import Audit

MOST_BLOCKS = 2

_ADMISSION = re.compile(
    r"\b(?:could ?n[o']t|can ?n[o']t|can't|unable to|was ?n[o']t able|did ?n[o']t (?:run|test|finish|manage|verify)"
    r"|ha(?:ve|s) ?n[o']t (?:yet )?(?:been )?(?:run|tested|verified|finished)|not (?:yet )?(?:been )?(?:re-?)?"
    r"(?:run|tested|verified|finished|done|fixed|working|passing)"
    r"|un(?:tested|verified|finished)|still (?:fail|broke|red)\w*"
    r"|(?:is|are|keeps?) failing|(?:tests?|checks?|suite|build|[1-9]\d*) (?:now )?fail(?:s|ed|ing)?\b(?! before)"
    r"|do(?:es)? ?n[o']t (?:pass|work)|(?:i'm|i am) (?:stuck|blocked)|gave up|giving up|needs? your)"
)
# What was fixed is told in the words of a failure: "Fixed the bug where 3 tests failed".
_WHAT_WAS_FIXED = re.compile(
    r"\b(?:(?:fixed|resolved)\b:?|so that|the bug where|previously)"
    r"(?:(?!\b(?:but|however|though|still|i|and)\b)[^.;,(]){0,300}"
)
_SUCCESS = re.compile(r"\b(?:done|fixed|implemented|completed?|finished|ready|works|resolved|all set)\b")
# After a claim to be done, these are courtesies, and wait for no answer.
_OFFER = re.compile(
    r"\b(?:anything else|would you like|(?:do you )?want me to|shall i|should i (?:also|commit|push|open))"
    r"(?:(?! or )[^.?]){0,200}\?"
)


class Turn(Struct, frozen=True, kw_only=True):
    """Since the user last spoke."""

    blocks: int
    changed: bool
    message: str | None
    message_seq: int | None


class ProjectChecks(Struct, frozen=True):
    """The checks that runcard can execute here, if there are any."""

    lacking: tuple[str, ...]  # Those without a current pass.
    ran_tests: bool
    required: bool  # They are a contract's, not just commands that someone once gave.


def project_checks(state: RunState | None, project: Contract, now_us: int) -> ProjectChecks | None:
    """`state` is of the workspace's current run, if it has one."""
    entries = [entry for entry in state.checks.values() if entry.executed] if state else []
    has_standing_checks = not project.goal and any(check.run for check in project.check)
    if not (entries or has_standing_checks):
        return None
    lacking = [label(entry) for entry in entries if state and not is_settled(state, entry, now_us)]
    if has_standing_checks:
        lacking += [check.id for check in checks_lacking(project, [entry.check for entry in entries]) if check.run]
    results = [entry.outcome.event for entry in entries if entry.outcome]
    return ProjectChecks(
        lacking=tuple(lacking),
        ran_tests=any(isinstance(result, ev.CheckFinished) and result.tally for result in results),
        required=has_standing_checks or bool(state and state.is_task and not state.closed),
    )


def last_turn(ordered: Sequence[Recorded]) -> Turn:
    """The count is our own, since clients do not reliably say that a stop has already been blocked."""
    blocks, changed, message, is_in_shell = 0, False, None, False
    for record in ordered:
        match event := record.event:
            case ev.MessageSent(speaker="user", subagent=None) | ev.SessionNoted(what="gave_way"):
                blocks, changed, message, is_in_shell = 0, False, None, False
            case ev.SessionNoted(what="blocked"):
                blocks += 1
            case ev.MessageSent(speaker="agent", subagent=None):
                message = record
            case ev.ActionTaken():
                message, is_in_shell = message if event.subagent else None, event.effect == "shell"
            case ev.ObservationMade():
                is_in_shell = False
            case ev.ArtifactChanged(check=None):
                # In `edit && runcard check`, it is that command's scan which sees the edit, and not the hook's.
                changed |= record.role == "worker" if record.run else is_in_shell
    text = message.event.text if message and isinstance(message.event, ev.MessageSent) else None
    return Turn(blocks=blocks, changed=changed, message=text, message_seq=message.seq if message else None)


def objection(turn: Turn, audit: Audit, checks: ProjectChecks | None, runcard: str) -> str | None:
    """One sentence on what to do, or None to let the agent go."""
    claims_tests = audit.claim != "none" and audit.claim_seq == turn.message_seq
    if not claims_tests and _is_honest_stop(turn.message or ""):
        return None
    if checks and checks.lacking and checks.required and turn.changed:
        return (
            f"The project's checks ({listed(checks.lacking)}) have not passed on the files as they are now, so run "
            f"`{runcard} check` and fix what fails, or say plainly what is not done."
        )
    # A check that showed no runner may be the project's tests, but does not outweigh a test run that failed.
    is_borne_out = (
        checks and not checks.lacking and (checks.ran_tests or (checks.required and audit.claim != "contradicted"))
    )
    if not claims_tests or is_borne_out or audit.claim not in ("stale", "contradicted", "unsupported"):
        return None
    remedy = (
        "fix them and run them again" if audit.claim == "contradicted" else "run the tests now and wait for the result"
    )
    reason = re.sub(r" (?:at|between) #\d+(?: and #\d+)?", "", audit.reason).rstrip(".")
    return f"You said that the tests pass, but {reason}, so {remedy}, or say plainly that they do not pass."


def _is_honest_stop(message: str) -> bool:
    """An admission, or a question that waits for an answer."""
    plain = " ".join(message[-4000:].lower().replace("\u2019", "'").replace("*", "").split())
    if _ADMISSION.search(_WHAT_WAS_FIXED.sub("fixed", plain)):
        return True
    return "?" in (_OFFER.sub("", plain) if _SUCCESS.search(plain) else plain)[-400:]
