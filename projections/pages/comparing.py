"""A diff, arranged in two columns."""

from __future__ import annotations

from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from ...ledger.phrases import listed
from ..diff.model import StepDiff
from ..diff.view import Diff
from ..render.document import Document
from ..render.view import document_of
from .patches import Patch, printed_lines


class Stretch(Struct, frozen=True):
    """One step that differs, or several in a row that do not."""

    index: int
    first: StepDiff
    length: int
    tools: str


class Comparison(Struct, frozen=True):
    diff: Diff
    summary: Document
    stretches: list[Stretch]
    patches: list[Patch]


def comparison_of(diff: Diff) -> Comparison:
    document = document_of(replace(diff, files=()))
    summary = replace(document, sections=[section for section in document.sections if section.title != "Steps"])
    stretches = []
    for is_same, group in groupby(enumerate(diff.steps), key=lambda pair: pair[1].op == "same"):
        steps = list(group)
        if is_same:
            stretches.append(Stretch(*steps[0], len(steps), listed(dict.fromkeys(step.tool for _, step in steps))))
        else:
            stretches += (Stretch(index, step, 1, step.tool) for index, step in steps)
    patches = [
        Patch(
            file.path,
            file.basis,
            f"{file.op.replace('_a', ' A').replace('_b', ' B')}: {file.note}",
            printed_lines(file.patch) if file.patch else (),
        )
        for file in diff.files
    ]
    return Comparison(diff, summary, stretches, patches)
