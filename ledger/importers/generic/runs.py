"""What concerns a run as a whole: its name where it has no id, its grader's criteria, and damage between runs."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from ...base.errors import BadInput
from ...base.text import MAX_DEPTH, parse_json
from ...transcripts.conversation import MAX_REPORTED_PROBLEMS
from ...transcripts.files.source import Damage, SourceFile, read_text
from ...transcripts.transcript import Transcript
from ...transcripts.values import as_text

_INSTANCE_ID = re.compile(r"[\w.-]+__[\w.-]+")

_MOST_CRITERIA = 500
_LONGEST_TEXT = 20_000  # A grader's record can hold a whole transcript.
_DEEPEST = 4


def fingerprint(*parts: object) -> str:
    """A digest that survives saving the same data again, with other key order, spacing, nulls or `1.0` for `1`."""
    return sha256(msgspec.json.encode(_canonical(list(parts), MAX_DEPTH), order="sorted")).hexdigest()[:32]


def _canonical(value: Any, depth: int) -> Any:
    if isinstance(value, dict):
        return {key: _canonical(item, depth - 1) for key, item in value.items() if depth and item is not None}
    if isinstance(value, list):
        return [_canonical(item, depth - 1) for item in value if depth]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def runs_of_file(source: SourceFile, transcripts: Iterable[Transcript]) -> Iterator[Transcript]:
    """Keep identical runs apart. A damaged line loses a whole run, so it is reported but marks no other run."""
    return with_losses(_kept_apart(transcripts), lambda: [damage.sentence(source.path) for damage in source.damage])


def _kept_apart(transcripts: Iterable[Transcript]) -> Iterator[Transcript]:
    seen: Counter[str] = Counter()
    for transcript in transcripts:
        if transcript.entries:
            session = transcript.opened.session
            seen[session] += 1
            name = session if seen[session] == 1 else f"{session}#{seen[session]}"
            yield replace(transcript, opened=replace(transcript.opened, session=name))


def with_losses(transcripts: Iterable[Transcript], losses: Callable[[], list[str]]) -> Iterator[Transcript]:
    """The last run reports those that were lost, which are known only once the rest have been read."""
    last = None
    for transcript in transcripts:
        if last:
            yield last
        last = transcript
    if last:
        yield replace(last, problems=(*last.problems, *losses()[:MAX_REPORTED_PROBLEMS]))


def whole_document(source: SourceFile) -> dict[str, Any]:
    if not isinstance(source.document, dict):
        raise BadInput(f"{source.path} is not one whole JSON object. Copy it again, or wait until it has been written.")
    return source.document


def values_in(source: SourceFile) -> list[Any]:
    """The file's one JSON value, or else each line's, where a line may hold a list."""
    if source.document is not None:
        return [source.document]
    lines = read_text(source.path).split("\n") if source.start.lstrip().startswith("[") else []
    values = {number: parse_json(line) for number, line in enumerate(lines, 1) if line.strip()}
    if not isinstance(next(iter(values.values()), None), list):
        return [record for _, record in source.records(dict)]
    source.damage = [Damage(number, "is cut off or malformed") for number, value in values.items() if value is None]
    return [value for value in values.values() if value is not None]


def task_in_name(source: SourceFile) -> str | None:
    """SWE-bench harnesses name each file for its instance, as in `owner__repo-123.traj`."""
    stem = source.stem.removesuffix(".traj")
    return stem if stem.isascii() and _INSTANCE_ID.fullmatch(stem) else None


def criteria_in(said: object) -> dict[str, str] | None:
    """What a grader said beside the reward, as named pieces of text.

    A name is the path to its value, as `tests_status.FAIL_TO_PASS.failure`. A list of words has one on each line.
    """
    return dict(islice(_flattened("", said, _DEEPEST), _MOST_CRITERIA)) or None if isinstance(said, dict) else None


def _flattened(name: str, value: object, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        value = "\n".join(value)
    if depth and isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{name}.{key}" if name else str(key), inner, depth - 1)
    elif value not in (None, ""):
        yield name, as_text(value)[:_LONGEST_TEXT]
