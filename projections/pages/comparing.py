"""A diff, arranged in two columns."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from ..diff.model import OP_NAMES, Stretch
from ..diff.view import Diff, stretches_of
from ..render.document import Document
from ..render.view import document_of
from .patches import Patch, printed_lines


class Comparison(Struct, frozen=True):
    diff: Diff
    summary: Document
    stretches: list[Stretch]
    patches: list[Patch]


def comparison_of(diff: Diff) -> Comparison:
    document = document_of(replace(diff, files=()))
    summary = replace(document, sections=[section for section in document.sections if section.title != "Steps"])
    patches = [
        Patch(file.path, file.basis, f"{OP_NAMES[file.op]}: {file.note}", printed_lines(file.patch or ""))
        for file in diff.files
    ]
    return Comparison(diff, summary, list(stretches_of(diff.steps)), patches)
