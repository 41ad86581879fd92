"""Names runs that have no id of their own, and reports damage between the runs of a file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from ...errors import BadInput
from ..conversation import MAX_REPORTED_PROBLEMS
from ..files.source import Source
from ..transcript import Transcript
from ..values import MAX_DEPTH, storable

_INSTANCE_ID = re.compile(r"[\w.-]+__[\w.-]+")


def fingerprint(*parts: object) -> str:
    """A digest that survives saving the same data again, with other key order, spacing, nulls or `1.0` for `1`."""
    return sha256(msgspec.json.encode(_canonical(list(parts), MAX_DEPTH), order="sorted")).hexdigest()[:32]


def _canonical(value: Any, depth: int) -> Any:
    if isinstance(value, dict):
        return {key: _canonical(item, depth - 1) for key, item in value.items() if depth and item is not None}
    if isinstance(value, list):
        return [_canonical(item, depth - 1) for item in value if depth]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def runs_of_file(source: Source, transcripts: Iterable[Transcript]) -> Iterator[Transcript]:
    """Keep identical runs apart. A damaged line loses a whole run, so it is reported but marks no other run."""
    seen: Counter[str] = Counter()
    last = None
    for transcript in transcripts:
        if not transcript.entries:
            continue
        if last:
            yield last
        session = transcript.opened.session
        seen[session] += 1
        opened = replace(transcript.opened, session=f"{session}#{seen[session]}")
        last = transcript if seen[session] == 1 else replace(transcript, opened=opened)
    lost = [storable(f"Line {line} of {source.path.name} {what}.") for line, what in source.damage]
    if last:
        yield replace(last, problems=(*last.problems, *lost[:MAX_REPORTED_PROBLEMS]))


def whole_document(source: Source) -> dict[str, Any]:
    if not isinstance(source.document, dict):
        raise BadInput(f"{source.path} is not one whole JSON object. Copy it again, or wait until it has been written.")
    return source.document


def task_in_name(source: Source) -> str | None:
    """SWE-bench harnesses name each file for its instance, as in `owner__repo-123.traj`."""
    stem = source.stem.removesuffix(".traj")
    return stem if stem.isascii() and _INSTANCE_ID.fullmatch(stem) else None
