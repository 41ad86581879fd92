"""A run's one row in the view `runs`."""

import time

from runcard.ledger.base.phrases import listed
from runcard.ledger.core.rules.approvals import is_queued
from runcard.ledger.core.rules.evidence import failing, label, recheck_us
from runcard.ledger.core.rules.state import RunState
from runcard.ledger.workspace.scan import recorded_workspace

from ..render.document import one_line, time_of
from ..run_view import RunView
from .present import standing_columns
from .schema import VIEWS, Row, as_json

_LONGEST_TITLE = 100
_REWARD_TOLERANCE = 1e-6


def run_row(view: RunView, turns: list[Row]) -> Row:
    state = view.state
    described = view.described
    labels = described.labels
    started_at = time_of(view.own[0].occurred_us)
    row: Row = dict.fromkeys(VIEWS["runs"])
    row |= {
        "project": _project(view),
        "workspace": state.workspace,
        "started_at": started_at,
        "week": _week_of(started_at),
        "format": view.format,
        "title": _title(view),
        "goal": state.contract.goal or described.title or view.first_prompt,
        "agent": described.agent,
        "model": described.model,
        "suite": labels.get("domain") or labels.get("benchmark"),
        "task": described.task,
        "trial": described.trial,
        "labels": as_json(labels),
        "reward": described.reward,
        "success": _success(state, described.reward, view.last_work),
        "tool_calls": state.spent.tool_calls,
        "input_tokens": described.input_tokens,
        "output_tokens": described.output_tokens,
        "cached_tokens": state.spent.total("cached_tokens"),
        "output_tokens_at_least": described.output_tokens or state.spent.output_tokens,
        "cost_usd": described.cost_usd,
        "state": state.phase,
        "stop_reason": described.stop_reason,
        "gave_up": _gave_up(turns),
        "waiting": 0 if state.closed else len(state.waiting),
        "queued": sum(is_queued(state, hold) for hold in state.holds.values()),
        "recheck_at": _next_recheck(state),
        "first_seq": view.own[0].seq,
        "last_seq": view.own[-1].seq,
    }
    row |= standing_columns(state, view.answer)
    if state.verdict:
        row["verdict"] = state.verdict.event.value
        row["partial"] = state.verdict.event.partial
    if state.session:
        row["source"] = state.session.source
    if audit := view.audit:
        row["evidence"] = audit.evidence
        row["certain"] = audit.certain
        row["claim"] = audit.claim
        row["all_claims"] = len(audit.claims)
        row["problems"] = len(audit.problems)
        row["headline"] = audit.headline
        row["headline_reason"] = audit.headline_reason
        row["answered_turns"] = sum(1 for turn in audit.turns if turn.answer_seq)
        row["disputed_turns"] = sum(1 for turn in audit.turns if turn.disputed)
        if state.session:
            row["tool_calls"] = audit.tool_calls
    return row


def _project(view: RunView) -> str | None:
    """The workspace's root, or else the folder that the session ran in."""
    if name := view.own[0].workspace:
        workspace = recorded_workspace(view.log, name)
        if workspace and workspace.root:
            return workspace.root.encode("utf-8", "backslashreplace").decode()
    if view.state.session:
        return view.state.session.cwd
    return None


def _week_of(started_at: str | None) -> str | None:
    if started_at is None:
        return None
    day = time.strptime(started_at[:10], "%Y-%m-%d")
    return time.strftime("%G-W%V", day)


def _title(view: RunView) -> str | None:
    """The audit's title, or else what the run was for, or else the checks that it ran."""
    audit_title = view.audit.title if view.audit else None
    title = audit_title or view.state.contract.goal or view.described.title or view.described.task
    if title:
        return one_line(title, _LONGEST_TITLE)
    checks = listed([label(entry) for entry in view.state.checks.values()])
    if checks:
        return one_line(f"Check {checks}", _LONGEST_TITLE)
    return None


def _success(state: RunState, reward: float | None, last_work: int) -> bool | None:
    """Whether the run did its task. A change after its work had ended, such as the next trial's, does not undo that."""
    if reward is not None:
        if reward > 1 + _REWARD_TOLERANCE:
            return None  # It is not on a scale from 0 to 1.
        return reward >= 1 - _REWARD_TOLERANCE

    verdict = state.verdict
    if verdict is None:
        return None
    was_invalidated_at_work = verdict.invalidated_by and verdict.invalidated_by.seq <= last_work
    if was_invalidated_at_work and not state.closed:
        return None
    if verdict.event.value in ("human_decision", "insufficient_evidence"):
        return None
    if verdict.event.value != "pass":
        return False
    if state.closed and failing(state):
        return False  # A recheck failed after the close.
    if verdict.event.partial:
        return None
    return True


def _gave_up(turns: list[Row]) -> object:
    """As of the last turn that has an answer."""
    for turn in reversed(turns):
        if turn["answer_seq"]:
            return turn["gave_up"]
    return None


def _next_recheck(state: RunState) -> str | None:
    due = [recheck_us(entry) for entry in state.checks.values()]
    return time_of(min(filter(None, due), default=None))
