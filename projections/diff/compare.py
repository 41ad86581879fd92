"""Puts a diff together."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec.structs import asdict

from runcard.ledger.core.contract.model import Contract
from runcard.ledger.run import Run, journal_of

from ..moment import At
from .fields import Field, differences
from .files import compare_files
from .flips import flips
from .sides import ComparedRun
from .steps import ComparedCalls, compare_steps
from .view import Diff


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
        checks=tuple(flips(left, right, calls_a, calls_b)),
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
