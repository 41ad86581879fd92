"""A diff's parts, and how it reads: outcomes first, then where the runs parted, then what followed."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal

from msgspec import Struct

from runcard.ledger.base.phrases import SHORT_ID, count, listed
from runcard.ledger.core.events import Basis

from ..forensics.causes import Cause
from ..render.document import (
    Cell,
    Document,
    Section,
    Tone,
    Toned,
    View,
    abridged,
    aside,
    joined,
    labelled,
    one_line,
    quiet,
    toned,
)
from .fields import Field, contrast, stated

Op = Literal["same", "changed", "only_a", "only_b"]
OP_NAMES = {"same": "same", "changed": "changed", "only_a": "only A", "only_b": "only B"}
_MOST_ROWS = 40
_MOST_FIELDS = 4
_MOST_PATCHES = 10
_MOST_PATCH_LINES = 24
_LINE_TONES: dict[str, Tone] = {"+": "good", "-": "bad", "@": "quiet", "\\": "quiet"}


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
    """A check with another result in each run. `candidates` could explain that. Only a bisection shows a `cause`."""

    id: str | None  # None for the agent's own test run.
    label: str
    a: str
    b: str
    a_seq: int
    b_seq: int
    basis: Basis  # `inferred` is the agent's own test run, as the audit reads it.
    candidates: tuple[str, ...]
    same_files: bool | None  # None where the files were not seen.
    cause: Cause | None = None


class FileDiff(Struct, frozen=True, kw_only=True):
    """Where the files were not seen, `only_a` and `only_b` say which run changed it, not which has it."""

    path: str
    op: Op
    basis: Basis
    note: str
    patch: str | None = None


class Diff(View, frozen=True, kw_only=True):
    """Each `first_` field is an index into `steps`. `outcomes` and `cost` have both sides' values, equal or not."""

    a: Side
    b: Side
    outcomes: tuple[Field, ...]
    first_divergence: int | None
    first_write: int | None  # The first step that differs and wrote something.
    first_other_output: int | None  # The first equal call that got another answer.
    steps: tuple[StepDiff, ...]
    checks: tuple[Flip, ...]
    contract: tuple[Field, ...]
    files: tuple[FileDiff, ...]
    cost: tuple[Field, ...]

    def _document(self) -> Document:
        flips = []
        for flip in self.checks:
            flips += _flip_rows(flip)
        contract = [[contrast(field)] for field in self.contract]
        files: list[list[Cell]] = [[toned(file.op, OP_NAMES[file.op]), file.path, file.note] for file in self.files]
        patched = [file for file in self.files if file.patch]
        costs = [_beside(field) for field in self.cost if (field.a, field.b) != (None, None)]
        sections = [
            Section(None, [["A", _about(self.a)], ["B", _about(self.b)]]),
            _outcomes(self),
            Section("Where they part", list(_parting(self))),
            Section("Checks that flipped", flips),
            abridged("Steps", _step_rows(self), _MOST_ROWS, ("step", "A", "B", "", "call")),
            abridged("Contract", contract, _MOST_ROWS),
            abridged("Files", files, _MOST_ROWS),
            *map(_patch, patched[:_MOST_PATCHES]),
            *map(_further_patch, patched[_MOST_PATCHES:]),
            Section("Cost", costs, ("", "A", "B")),
        ]
        return Document(f"Diff of {_name(self.a)} (A) and {_name(self.b)} (B)", None, sections)


def _name(side: Side) -> str:
    if side.history:
        return f"{side.run[:SHORT_ID]}@{side.as_of}"
    return side.run[:SHORT_ID]


def _about(side: Side) -> str:
    parts = [side.format, side.model]
    if side.task:
        parts.append(f"task {side.task}")
    if side.trial is not None:
        parts.append(f"trial {side.trial}")
    if side.history:
        parts.append(f"history as of #{side.as_of}")
    return joined(", ", parts)


def _beside(field: Field) -> list[Cell]:
    name = field.path.replace("_usd", " (USD)").replace("_", " ")
    return [name, _value_cell(field.a), _value_cell(field.b)]


def _value_cell(value: object) -> Cell:
    if value is None:
        return quiet("not recorded")
    if isinstance(value, str):
        return toned(value)
    return f"{value:,.12g}"


def _outcome_row(diff: Diff, field: Field) -> list[Cell]:
    if field.path not in ("verdict", "standing"):
        return _beside(field)
    standing = next(outcome for outcome in diff.outcomes if outcome.path == "standing")
    return [
        field.path,
        _verdict_cell(field.path, field.a, diff.a, standing.a),
        _verdict_cell(field.path, field.b, diff.b, standing.b),
    ]


def _verdict_cell(path: str, value: object, side: Side, standing: str | None) -> Cell:
    """A verdict has its colour only while it is valid now: not once it is invalidated, and not in history."""
    word = str(value).replace("_", " ")
    if standing == "valid" and side.history:
        return f"{word} then" if path == "standing" else word
    if standing not in ("valid", None) and path == "verdict":
        return word
    return _value_cell(value)


def _outcomes(diff: Diff) -> Section:
    differing = []
    others = []
    for field in diff.outcomes:
        values = {field.a, field.b}
        if field.a != field.b and None not in values:
            differing.append(field)
        elif field.path != "state" and not values <= {None, "none"}:
            others.append(field)
    rows = [_outcome_row(diff, field) for field in differing + others]
    if diff.a.final_message != diff.b.final_message:
        rows.append(["last said", one_line(diff.a.final_message or "", 110), one_line(diff.b.final_message or "", 110)])
    title = "The outcomes differ" if differing else "No outcome that both recorded differs"
    return Section(title, rows, ("", "A", "B"))


def _parting(diff: Diff) -> Iterator[list[Cell]]:
    steps = diff.steps
    first = diff.first_divergence
    answer = diff.first_other_output
    if answer is not None and (first is None or answer < first):
        step = steps[answer]
        yield ["First answer", f"{_place(answer, step)}: {step.tool}, the same call, gave other output"]
    if first is not None:
        yield from labelled("First call", _difference_at(first, steps[first]))
        yield from labelled("First write", _first_write(diff))
    elif steps:
        yield ["Calls", f"no difference in {count(len(steps), 'call')}"]
    else:
        yield ["Calls", "neither run made one"]
    if masked := sum(step.masked for step in steps):
        yield ["Set aside", f"ids, times or paths in {count(masked, 'call')}; --exact shows them"]
    if unseen := sum(not step.certain for step in steps):
        doubt = f"the arguments of {count(unseen, 'call')} were redacted, erased or not recorded, and may differ"
        yield ["Unknown", toned("unknown", doubt)]


def _first_write(diff: Diff) -> list[Cell]:
    index = diff.first_write
    if index is None:
        return [quiet("no call that differs is known to have written anything")]
    step = diff.steps[index]
    basis = quiet(f"that it wrote is {step.wrote}")
    if index == diff.first_divergence:
        return ["that call", basis]
    return [*_difference_at(index, step), basis]


def _place(index: int, step: StepDiff) -> str:
    events = (f"{side} #{seq}" for side, seq in (("A", step.a_seq), ("B", step.b_seq)) if seq)
    return f"step {index}, {', '.join(events)}"


def _difference_at(index: int, step: StepDiff) -> list[str]:
    if step.op == "changed":
        heading = f"{_place(index, step)}: {step.tool} differs"
    else:
        heading = f"{_place(index, step)}: {OP_NAMES[step.op]} called {step.tool}"
    return [heading, *_details(step)]


def _details(step: StepDiff) -> list[str]:
    describe = contrast if step.op == "changed" else stated
    lines = [describe(field) for field in step.fields[:_MOST_FIELDS]]
    if len(step.fields) > _MOST_FIELDS:
        lines.append(f"and {len(step.fields) - _MOST_FIELDS:,} more")
    return lines


def stretches_of(steps: Iterable[StepDiff]) -> Iterator[Stretch]:
    for is_same, group in groupby(enumerate(steps), key=lambda pair: pair[1].op == "same"):
        numbered = list(group)
        if is_same:
            index, first = numbered[0]
            tools = dict.fromkeys(step.tool for _, step in numbered)
            yield Stretch(index, first, len(numbered), tuple(tools))
        else:
            for index, step in numbered:
                yield Stretch(index, step, 1, (step.tool,))


def _step_rows(diff: Diff) -> Iterator[list[Cell]]:
    if diff.first_divergence is None:
        return
    for stretch in stretches_of(diff.steps):
        if stretch.first.op == "same":
            yield _same_row(stretch)
        else:
            yield _differing_row(stretch.index, stretch.first)


def _same_row(stretch: Stretch) -> list[Cell]:
    span = str(stretch.index)
    if stretch.length > 1:
        span += f"-{stretch.index + stretch.length - 1}"
    return [quiet(span), "", "", quiet("same"), quiet(listed(stretch.tools, 2))]


def _differing_row(index: int, step: StepDiff) -> list[Cell]:
    in_a = f"#{step.a_seq}" if step.a_seq else ""
    in_b = f"#{step.b_seq}" if step.b_seq else ""
    tool = step.tool
    if step.wrote:
        tool += " (wrote)"
    return [str(index), in_a, in_b, toned("changed", OP_NAMES[step.op]), "\n".join([tool, *_details(step)])]


def _flip_rows(flip: Flip) -> list[list[Cell]]:
    results = (toned(flip.a, f"{flip.a} at #{flip.a_seq}"), "->", toned(flip.b, f"{flip.b} at #{flip.b_seq}"))
    if flip.candidates:
        why = f"{listed(flip.candidates, 8)} (not shown to be the cause)"
    elif flip.same_files:
        why = "none: the files were the same, so it is flaky or depends on something else"
    else:
        why = "none in the record"
    name = "Agent's tests" if flip.basis == "inferred" else "Check"
    rows: list[list[Cell]] = [[name, one_line(flip.label)], ["Result", results]]
    if flip.cause:
        return [*rows, ["Cause", flip.cause.headline], *flip.cause.rows()]
    return [*rows, ["Candidates", why]]


def _patch(file: FileDiff) -> Section:
    rows = _patch_rows(file)
    shown, rest = rows[:_MOST_PATCH_LINES], rows[_MOST_PATCH_LINES:]
    if rest:
        shown.append([aside(f"and {count(len(rest), 'more line')}, which --full shows")])
    return Section(file.path, shown, rest=rest)


def _further_patch(file: FileDiff) -> Section:
    return Section(file.path, [], rest=_patch_rows(file))


def _patch_rows(file: FileDiff) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for line in (file.patch or "").rstrip("\n").split("\n"):
        text = line.expandtabs(4)
        rows.append([Toned(text[:200], _LINE_TONES.get(line[:1], "plain"), whole=text or None)])
    return rows
