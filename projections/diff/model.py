"""The parts of a diff."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from runcard.ledger.core.events import Basis

from .fields import Field

Op = Literal["same", "changed", "only_a", "only_b"]
OP_NAMES = {"same": "same", "changed": "changed", "only_a": "only A", "only_b": "only B"}


class Side(Struct, frozen=True, kw_only=True):
    run: str
    as_of: int
    history: bool  # It was named with @SEQ.
    format: str
    model: str | None
    task: str | None
    trial: int | None
    final_message: str | None


class StepDiff(Struct, frozen=True, gc=False):
    """A tool call of one run, or a pair of them."""

    op: Op
    tool: str
    a_seq: int | None
    b_seq: int | None
    fields: tuple[Field, ...] = ()
    wrote: Basis | None = None  # How a step that differs is known to have written something.
    masked: bool = False  # It is the same only once ids, times and temporary paths are set aside.
    certain: bool = True  # False if arguments were redacted, erased or never recorded.


class Stretch(Struct, frozen=True):
    """One step that differs, or several in a row that do not."""

    index: int
    first: StepDiff
    length: int
    tools: tuple[str, ...]


class Flip(Struct, frozen=True, kw_only=True):
    """A check with another result in each run. `candidates` could explain that; none is known to."""

    id: str | None  # None for the agent's own test run.
    label: str
    a: str
    b: str
    a_seq: int
    b_seq: int
    basis: Basis  # `inferred` is the agent's own test run, as the audit reads it.
    candidates: tuple[str, ...]
    same_files: bool | None  # None where the files were not seen.


class FileDiff(Struct, frozen=True, kw_only=True):
    """Where the files were not seen, `only_a` and `only_b` say which run changed it, not which has it."""

    path: str
    op: Op
    basis: Basis
    note: str
    patch: str | None = None
