"""Puts a diff together, with the checks whose results differ and what could explain that."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import asdict

from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.paths import matches, outputs_of
from runcard.ledger.core.rules.evidence import label
from runcard.ledger.core.rules.state import CheckState
from runcard.ledger.run import Run, journal_of

from ..audit.model import RunOfTests
from ..moment import At
from .fields import Field, differences
from .files import compare_files, differing_states
from .sides import ComparedRun
from .steps import ComparedCalls, compare_steps
from .view import Diff, Flip


def diff_runs(a: Run, b: Run, *, a_at: At = None, b_at: At = None, exact: bool = False) -> Diff:
    """How run `b` differs from run `a`, each as it ended or as of an event. They may be in different ledgers.

    With `exact`, ids, times and temporary paths count as differences.
    """
    left = ComparedRun(journal_of(a), a_at, to_present=a.id == b.id and b_at is not None)
    right = ComparedRun(journal_of(b), b_at, to_present=a.id == b.id and a_at is not None)
    calls_a, calls_b = ComparedCalls(left, right, exact), ComparedCalls(right, left, exact)
    steps, other_output = compare_steps(calls_a, calls_b, same_format=left.format == right.format)
    return Diff(
        a=left.side(),
        b=right.side(),
        outcomes=_beside(left.outcome(), right.outcome()),
        first_divergence=next((index for index, step in enumerate(steps) if step.op != "same"), None),
        first_write=next((index for index, step in enumerate(steps) if step.wrote), None),
        first_other_output=other_output,
        steps=tuple(steps),
        checks=tuple(_flips(left, right, calls_a, calls_b)),
        contract=tuple(differences(_terms(left.state.contract), _terms(right.state.contract))),
        files=tuple(compare_files(left, right, calls_a, calls_b)),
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


def _flips(a: ComparedRun, b: ComparedRun, calls_a: ComparedCalls, calls_b: ComparedCalls) -> Iterator[Flip]:
    def written_before(a_seq: int, b_seq: int) -> list[str]:
        sides = ((calls_a, a_seq), (calls_b, b_seq))
        return list(dict.fromkeys(what for compared, until in sides for seq, what in compared.written if seq <= until))

    for name, left in a.state.checks.items():
        right = b.state.checks.get(name)
        if not (right and left.outcome and right.outcome) or left.outcome.event.result == right.outcome.event.result:
            continue
        a_seq, b_seq = left.outcome.seq, right.outcome.seq
        paths = differing_states(a, b, a_seq, b_seq)
        candidates = written_before(a_seq, b_seq) if paths is None else _covered(a, left, right, paths)
        yield Flip(
            id=name, label=label(left), a=left.outcome.event.result, b=right.outcome.event.result, a_seq=a_seq,
            b_seq=b_seq, basis="observed" if left.executed and right.executed else "reported",
            candidates=(*(["the check's own definition"] if left.check != right.check else []), *candidates),
            same_files=None if paths is None else not paths,
        )  # fmt: skip
    theirs = _last_test_runs(b, calls_b)
    for command, ours in _last_test_runs(a, calls_a).items():
        if (other := theirs.get(command)) and ours.outcome != other.outcome:
            paths = differing_states(a, b, ours.seq, other.seq)
            yield Flip(
                id=None, label=command, a=ours.outcome, b=other.outcome, a_seq=ours.seq, b_seq=other.seq,
                basis="inferred", candidates=tuple(paths or written_before(ours.seq, other.seq)),
                same_files=None if paths is None else not paths,
            )  # fmt: skip


def _covered(a: ComparedRun, left: CheckState, right: CheckState, paths: Iterable[str]) -> list[str]:
    """What the check says that it reads. If none of that differs, it reads more than it says."""
    inputs = [path for path in paths if not matches((*outputs_of(left.check), *outputs_of(right.check)), path)]
    watched = [path for path in inputs if not matches(a.state.contract.ignore, path)]
    covers = (*left.check.covers, *right.check.covers) if left.check.covers and right.check.covers else ()
    return [path for path in watched if matches(covers, path)] or watched or inputs


def _last_test_runs(side: ComparedRun, compared: ComparedCalls) -> dict[str, RunOfTests]:
    own = {call.seq for call in side.calls}  # The audit also lists the checks that runcard executed.
    runs = side.audit.test_runs if side.audit else ()
    return {compared.mask.text(run.command): run for run in runs if run.seq in own}
