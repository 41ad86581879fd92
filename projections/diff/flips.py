"""Checks whose results differ, with what else differs that could explain it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from runcard.ledger.core.paths import matches, outputs_of
from runcard.ledger.core.rules.passed import label
from runcard.ledger.core.rules.state import CheckState

from ..audit.model import RunOfTests
from .files import differing_states
from .model import Flip
from .sides import ComparedRun
from .steps import ComparedCalls


def flips(a: ComparedRun, b: ComparedRun, calls_a: ComparedCalls, calls_b: ComparedCalls) -> Iterator[Flip]:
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
