"""Puts a diff together, with the checks whose results differ and what could explain that."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import asdict

from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.events import BisectFinished
from runcard.ledger.core.paths import matches, outputs_of
from runcard.ledger.core.rules.evidence import label
from runcard.ledger.core.rules.state import CheckState
from runcard.ledger.run import Run, journal_of

from ..audit.model import AuditTestRun
from ..forensics.causes import Cause, cause_in, causes_found
from ..moment import At
from .fields import Field, differences
from .files import compare_files, differing_states
from .sides import ComparedRun
from .steps import ComparedCalls, compare_steps
from .view import Diff, Flip


def diff_runs(
    a: Run, b: Run, *, a_at: At = None, b_at: At = None, exact: bool = False, paths: Sequence[str] = ()
) -> Diff:
    """How run `b` differs from run `a`, each as it ended or as of an event. They may be in different ledgers.

    With `exact`, ids, times and temporary paths count as differences. With `paths`, only those files and folders
    are compared.
    """
    is_same_run = a.id == b.id
    left = ComparedRun(journal_of(a), a_at, to_present=is_same_run and b_at is not None)
    right = ComparedRun(journal_of(b), b_at, to_present=is_same_run and a_at is not None)
    calls_a = ComparedCalls(left, right, exact)
    calls_b = ComparedCalls(right, left, exact)
    steps, other_output = compare_steps(calls_a, calls_b, same_format=left.format == right.format)
    return Diff(
        a=left.side(),
        b=right.side(),
        outcomes=_beside(left.outcome(), right.outcome()),
        first_divergence=next((index for index, step in enumerate(steps) if step.op != "same"), None),
        first_write=next((index for index, step in enumerate(steps) if step.wrote), None),
        first_other_output=other_output,
        steps=tuple(steps),
        checks=(*_check_flips(left, right, calls_a, calls_b), *_test_run_flips(left, right, calls_a, calls_b)),
        contract=tuple(differences(_terms(left.state.contract), _terms(right.state.contract))),
        files=tuple(compare_files(left, right, calls_a, calls_b, paths)),
        cost=_beside(left.cost(), right.cost()),
    )


def _beside(a: dict[str, Any], b: dict[str, Any]) -> tuple[Field, ...]:
    return tuple(Field(name, a[name], b[name]) for name in a)


def _terms(contract: Contract) -> dict[str, Any]:
    """Checks go by their ids, and gates by the numbers that rulings cite."""
    terms: dict[str, Any] = msgspec.to_builtins(contract)
    return terms | {
        "budget": asdict(contract.budget),
        "check": {check["id"]: check for check in terms.get("check", ())},
        "gate": {str(number): gate for number, gate in enumerate(terms.get("gate", ()), 1)},
    }


def _check_flips(a: ComparedRun, b: ComparedRun, calls_a: ComparedCalls, calls_b: ComparedCalls) -> Iterator[Flip]:
    for name, left in a.state.checks.items():
        right = b.state.checks.get(name)
        if not (right and left.outcome and right.outcome):
            continue
        if left.outcome.event.result == right.outcome.event.result:
            continue
        a_seq, b_seq = left.outcome.seq, right.outcome.seq
        paths = differing_states(a, b, a_seq, b_seq)
        candidates = []
        if left.check != right.check:
            candidates.append("the check's own definition")
        if paths is None:
            candidates += _written_by(calls_a, a_seq, calls_b, b_seq)
        else:
            candidates += _covered(a, left, right, paths)
        yield Flip(
            id=name,
            label=label(left),
            a=left.outcome.event.result,
            b=right.outcome.event.result,
            a_seq=a_seq,
            b_seq=b_seq,
            basis="observed" if left.executed and right.executed else "reported",
            candidates=tuple(candidates),
            same_files=_are_same_files(paths),
            cause=_cause_between(a, b, name, a_seq, b_seq),
        )


def _cause_between(a: ComparedRun, b: ComparedRun, check: str, a_seq: int, b_seq: int) -> Cause | None:
    """A change between two results of a check, which a bisection showed to make it fail."""
    workspace = a.state.workspace
    if workspace != b.state.workspace or a.log.ledger_id() != b.log.ledger_id():
        return None
    for record in reversed(causes_found(a.log, workspace)):
        event = record.event
        assert isinstance(event, BisectFinished)
        if event.check == check and min(a_seq, b_seq) < (event.first_bad or 0) < max(a_seq, b_seq):
            return cause_in(a.log, record)
    return None


def _test_run_flips(a: ComparedRun, b: ComparedRun, calls_a: ComparedCalls, calls_b: ComparedCalls) -> Iterator[Flip]:
    """The test commands that both agents ran, and that last ended differently."""
    runs_b = _last_test_runs(b, calls_b)
    for command, left in _last_test_runs(a, calls_a).items():
        right = runs_b.get(command)
        if right is None or left.outcome == right.outcome:
            continue
        paths = differing_states(a, b, left.seq, right.seq)
        candidates = paths or _written_by(calls_a, left.seq, calls_b, right.seq)
        yield Flip(
            id=None,
            label=command,
            a=left.outcome,
            b=right.outcome,
            a_seq=left.seq,
            b_seq=right.seq,
            basis="inferred",
            candidates=tuple(candidates),
            same_files=_are_same_files(paths),
        )


def _written_by(calls_a: ComparedCalls, a_seq: int, calls_b: ComparedCalls, b_seq: int) -> list[str]:
    """What the calls that differ had written by those events."""
    written = [what for seq, what in calls_a.written if seq <= a_seq]
    written += [what for seq, what in calls_b.written if seq <= b_seq]
    return list(dict.fromkeys(written))


def _are_same_files(differing: Collection[str] | None) -> bool | None:
    if differing is None:
        return None
    return not differing


def _covered(a: ComparedRun, left: CheckState, right: CheckState, paths: Iterable[str]) -> list[str]:
    """The paths that the check says it reads. If none of those differ, it must read others, so they are given."""
    outputs = (*outputs_of(left.check), *outputs_of(right.check))
    inputs = [path for path in paths if not matches(outputs, path)]
    watched = [path for path in inputs if not matches(a.state.contract.ignore, path)]
    covered = []
    if left.check.covers and right.check.covers:
        patterns = (*left.check.covers, *right.check.covers)
        covered = [path for path in watched if matches(patterns, path)]
    return covered or watched or inputs


def _last_test_runs(side: ComparedRun, compared: ComparedCalls) -> dict[str, AuditTestRun]:
    own = {call.seq for call in side.calls}  # The audit also lists the checks that runcard executed.
    runs = side.audit.test_runs if side.audit else ()
    return {compared.mask.text(run.command): run for run in runs if run.seq in own}
