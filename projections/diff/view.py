"""A diff's parts, and how it reads: outcomes first, then where the runs parted, then what followed."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal

from msgspec import Struct

from runcard.ledger.base.phrases import SHORT_ID, count, listed
from runcard.ledger.core.events import Basis

from ..render.document import Cell, Document, Section, Tone, Toned, View, abridged, labelled, one_line, quiet, toned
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
        patched = [file for file in self.files if file.patch][:_MOST_PATCHES]
        sections = [
            Section(None, [["A", _about(self.a)], ["B", _about(self.b)]]),
            _outcomes(self),
            Section("Where they part", list(_parting(self))),
            Section("Checks that flipped", [row for flip in self.checks for row in _flip_rows(flip)]),
            abridged("Steps", _step_rows(self), _MOST_ROWS, ("step", "A", "B", "", "call")),
            abridged("Contract", ([contrast(field)] for field in self.contract), _MOST_ROWS),
            abridged("Files", ([toned(f.op, OP_NAMES[f.op]), f.path, f.note] for f in self.files), _MOST_ROWS),
            *map(_patch, patched),
            Section("Cost", [_beside(each) for each in self.cost if (each.a, each.b) != (None, None)], ("", "A", "B")),
        ]
        return Document(f"Diff of {_name(self.a)} (A) and {_name(self.b)} (B)", None, sections)


def _name(side: Side) -> str:
    return side.run[:SHORT_ID] + (f"@{side.as_of}" if side.history else "")


def _about(side: Side) -> str:
    trial = None if side.trial is None else f"trial {side.trial}"
    history = f"history as of #{side.as_of}" if side.history else None
    return ", ".join(filter(None, (side.format, side.model, side.task and f"task {side.task}", trial, history)))


def _beside(field: Field) -> list[Cell]:
    def shown(value: object) -> Cell:
        return quiet("not recorded") if value is None else toned(value) if isinstance(value, str) else f"{value:,.12g}"

    return [field.path.replace("_usd", " (USD)").replace("_", " "), shown(field.a), shown(field.b)]


def _as_it_stands(diff: Diff, field: Field) -> list[Cell]:
    """A verdict has its colour only while it is valid now: not once it is invalidated, and not in history."""
    name, *cells = _beside(field)
    standings = next((each.a, each.b) for each in diff.outcomes if each.path == "standing")
    for index, (side, standing, value) in enumerate(zip((diff.a, diff.b), standings, (field.a, field.b), strict=True)):
        word = str(value).replace("_", " ")
        if standing == "valid" and side.history:
            cells[index] = word + (" then" if field.path == "standing" else "")
        elif standing not in ("valid", None) and field.path == "verdict":
            cells[index] = word
    return [name, *cells]


def _outcomes(diff: Diff) -> Section:
    differing = [field for field in diff.outcomes if field.a != field.b and None not in (field.a, field.b)]
    informative = [field for field in diff.outcomes if {field.a, field.b} - {None, "none"} and field.path != "state"]
    fields = (*differing, *(field for field in informative if field not in differing))
    rows = [_as_it_stands(diff, field) if field.path in ("verdict", "standing") else _beside(field) for field in fields]
    if diff.a.final_message != diff.b.final_message:
        rows.append(["last said", *(one_line(side.final_message or "", 110) for side in (diff.a, diff.b))])
    title = "The outcomes differ" if differing else "No outcome that both recorded differs"
    return Section(title, rows, ("", "A", "B"))


def _parting(diff: Diff) -> Iterator[list[Cell]]:
    steps, first, write, answer = diff.steps, diff.first_divergence, diff.first_write, diff.first_other_output
    if answer is not None and (first is None or answer < first):
        step = steps[answer]
        yield ["First answer", f"{_place(answer, step)}: {step.tool}, the same call, gave other output"]
    if first is None:
        yield ["Calls", f"no difference in {count(len(steps), 'call')}" if steps else "neither run made one"]
    else:
        yield from labelled("First call", _difference_at(first, steps[first]))
        if write is None:
            yield ["First write", quiet("no call that differs is known to have written anything")]
        else:
            told = ["that call"] if write == first else _difference_at(write, steps[write])
            yield from labelled("First write", [*told, quiet(f"that it wrote is {steps[write].wrote}")])
    if masked := sum(step.masked for step in steps):
        yield ["Set aside", f"ids, times or paths in {count(masked, 'call')}; --exact shows them"]
    if unseen := sum(not step.certain for step in steps):
        doubt = f"the arguments of {count(unseen, 'call')} were redacted, erased or not recorded, and may differ"
        yield ["Unknown", toned("unknown", doubt)]


def _place(index: int, step: StepDiff) -> str:
    events = (f"{side} #{seq}" for side, seq in (("A", step.a_seq), ("B", step.b_seq)) if seq)
    return f"step {index}, {', '.join(events)}"


def _difference_at(index: int, step: StepDiff) -> list[str]:
    what = f"{step.tool} differs" if step.op == "changed" else f"{OP_NAMES[step.op]} called {step.tool}"
    return [f"{_place(index, step)}: {what}", *_details(step)]


def _details(step: StepDiff) -> list[str]:
    lines = [contrast(field) if step.op == "changed" else stated(field) for field in step.fields[:_MOST_FIELDS]]
    return lines + ([f"and {len(step.fields) - _MOST_FIELDS:,} more"] if len(step.fields) > _MOST_FIELDS else [])


def stretches_of(steps: Iterable[StepDiff]) -> Iterator[Stretch]:
    for is_same, group in groupby(enumerate(steps), key=lambda pair: pair[1].op == "same"):
        numbered = list(group)
        if is_same:
            yield Stretch(*numbered[0], len(numbered), tuple(dict.fromkeys(step.tool for _, step in numbered)))
        else:
            yield from (Stretch(index, step, 1, (step.tool,)) for index, step in numbered)


def _step_rows(diff: Diff) -> Iterator[list[Cell]]:
    if diff.first_divergence is None:
        return
    for stretch in stretches_of(diff.steps):
        index, step = stretch.index, stretch.first
        if step.op == "same":
            span = f"{index}-{index + stretch.length - 1}" if stretch.length > 1 else str(index)
            yield [quiet(span), "", "", quiet("same"), quiet(listed(stretch.tools, 2))]
        else:
            events = (f"#{seq}" if seq else "" for seq in (step.a_seq, step.b_seq))
            call = "\n".join((step.tool + (" (wrote)" if step.wrote else ""), *_details(step)))
            yield [str(index), *events, toned("changed", OP_NAMES[step.op]), call]


def _flip_rows(flip: Flip) -> list[list[Cell]]:
    results = (toned(flip.a, f"{flip.a} at #{flip.a_seq}"), "->", toned(flip.b, f"{flip.b} at #{flip.b_seq}"))
    if flip.candidates:
        why = f"{listed(flip.candidates, 8)} (not shown to be the cause)"
    elif flip.same_files:
        why = "none: the files were the same, so it is flaky or depends on something else"
    else:
        why = "none in the record"
    name = "Agent's tests" if flip.basis == "inferred" else "Check"
    return [[name, one_line(flip.label)], ["Result", results], ["Candidates", why]]


def _patch(file: FileDiff) -> Section:
    lines = (file.patch or "").rstrip("\n").split("\n")
    rows = [[Toned(line.expandtabs(4)[:200], _LINE_TONES.get(line[:1], "plain"))] for line in lines[:_MOST_PATCH_LINES]]
    if len(lines) > _MOST_PATCH_LINES:
        rows.append([quiet(f"and {count(len(lines) - _MOST_PATCH_LINES, 'more line')}, which --json has")])
    return Section(file.path, rows)
