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
from ...transcripts.values import as_text, first_item

_INSTANCE_ID = re.compile(r"[\w.-]+__[\w.-]+")

_MOST_CRITERIA = 500
_LONGEST_TEXT = 20_000  # A grader's record can hold a whole transcript.
_DEEPEST = 4


def fingerprint(*parts: object) -> str:
    """A digest that survives saving the same data again, with other key order, spacing, nulls or `1.0` for `1`."""
    return sha256(msgspec.json.encode(_canonical(list(parts), MAX_DEPTH), order="sorted")).hexdigest()[:32]


def _canonical(value: Any, depth: int) -> Any:
    if isinstance(value, dict):
        if not depth:
            return {}
        return {key: _canonical(item, depth - 1) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        if not depth:
            return []
        return [_canonical(item, depth - 1) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def runs_of_file(source: SourceFile, transcripts: Iterable[Transcript]) -> Iterator[Transcript]:
    """Keep identical runs apart. A damaged line loses a whole run, so it is reported but marks no other run."""
    return with_losses(_kept_apart(transcripts), lambda: [damage.sentence(source.path) for damage in source.damage])


def _kept_apart(transcripts: Iterable[Transcript]) -> Iterator[Transcript]:
    seen: Counter[str] = Counter()
    for transcript in transcripts:
        if not transcript.entries:
            continue
        session = transcript.opened.session
        seen[session] += 1
        if seen[session] > 1:
            session = f"{session}#{seen[session]}"
        yield replace(transcript, opened=replace(transcript.opened, session=session))


def with_losses(transcripts: Iterable[Transcript], losses: Callable[[], list[str]]) -> Iterator[Transcript]:
    """Report the lost runs as problems of the last one, since they are known only once the rest have been read."""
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
    lines = _parsed_lines(source)
    if not isinstance(first_item(lines.values()), list):
        return [record for _, record in source.records(dict)]
    source.damage = [Damage(number, "is cut off or malformed") for number, value in lines.items() if value is None]
    return [value for value in lines.values() if value is not None]


def _parsed_lines(source: SourceFile) -> dict[int, Any]:
    """Each line's value by its number, if the file begins with a list. A malformed line's value is None."""
    if not source.start.lstrip().startswith("["):
        return {}
    lines = read_text(source.path).split("\n")
    return {number: parse_json(line) for number, line in enumerate(lines, 1) if line.strip()}


def task_in_name(source: SourceFile) -> str | None:
    """SWE-bench harnesses name each file for its instance, as in `owner__repo-123.traj`."""
    stem = source.stem.removesuffix(".traj")
    if stem.isascii() and _INSTANCE_ID.fullmatch(stem):
        return stem
    return None


def criteria_in(said: object) -> dict[str, str] | None:
    """What a grader said beside the reward, as named pieces of text.

    A name is the path to its value, as `tests_status.FAIL_TO_PASS.failure`. A list of words has one on each line.
    """
    if not isinstance(said, dict):
        return None
    criteria = dict(islice(_flattened("", said, _DEEPEST), _MOST_CRITERIA))
    return criteria or None


def _flattened(name: str, value: object, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        value = "\n".join(value)
    if depth and isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else enumerate(value)
        for key, child in children:
            path = f"{name}.{key}" if name else str(key)
            yield from _flattened(path, child, depth - 1)
    elif value not in (None, ""):
        yield name, as_text(value)[:_LONGEST_TEXT]
