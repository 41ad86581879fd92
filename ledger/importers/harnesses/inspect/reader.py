"""Recognises an Inspect log, and makes a run of each sample in each epoch."""

from collections.abc import Iterator
from typing import Any

from ....base.errors import BadInput
from ....base.text import storable
from ....core.events import SessionDescribed
from ....transcripts.files.compression import open_unpacked
from ....transcripts.files.source import ZIP, SourceFile, read_text
from ....transcripts.transcript import Transcript
from ....transcripts.values import (
    dig,
    first_item,
    has_any_key,
    identifier,
    integer,
    mapping,
    number,
    objects,
    text,
    total,
)
from ...generic.dialogue import Dialogue
from ...generic.runs import criteria_in, fingerprint, runs_of_file, whole_document, with_losses
from .sample import record_sample

NAME = "inspect"

_HEADERS = ("header.json", "_journal/start.json")  # An evaluation that did not end has only the second.
_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "YES": 1.0, "TRUE": 1.0, "NO": 0.0, "FALSE": 0.0}
_INPUT_TOKENS = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")


def recognises_archive(source: SourceFile) -> bool:
    if not source.start.startswith(ZIP):
        return False
    return any(name in source.start or name in read_text(source.path) for name in _HEADERS)


def recognises(source: SourceFile) -> bool:
    return "task" in mapping(source.first.get("eval")) and has_any_key(source.first, "version", "status")


def read(source: SourceFile) -> Iterator[Transcript]:
    log = whole_document(source)
    return runs_of_file(source, (_run(source, log, sample) for sample in objects(log.get("samples"))))


def read_archive(source: SourceFile) -> Iterator[Transcript]:
    from .archive import Archive

    with open_unpacked(source.path) as stream:
        archive = Archive(source.path, stream.read())
    header = first_item(filter(None, (mapping(archive.read(name)) for name in _HEADERS)))
    if header is None:
        raise BadInput(f"{source.path} is a zip archive without a readable Inspect header. Copy the log again.")
    names = list(filter(_is_sample_entry, archive.names))
    lost: list[str] = []

    def runs() -> Iterator[Transcript]:
        for name in names:
            if sample := mapping(archive.read(name)):
                yield _run(source, header, sample)
            else:
                lost.append(storable(f"Entry {name} of {source.path.name} is damaged."))

    yield from with_losses(runs(), lambda: lost)
    if lost and len(lost) == len(names):
        raise BadInput(f"Every sample in {source.path} is damaged. Copy the log again.")


def _is_sample_entry(name: str) -> bool:
    return name.startswith("samples/") and name.endswith(".json")


def _run(source: SourceFile, log: dict[str, Any], sample: dict[str, Any]) -> Transcript:
    dialogue = Dialogue()
    record_sample(dialogue, sample)
    spec = mapping(log.get("eval"))
    described = _describe(spec, sample)
    # A retry copies finished samples into its own log, and they keep their uuid.
    origin = text(sample.get("uuid")) or [spec.get(key) for key in ("run_id", "task_id", "task", "created")]
    session = fingerprint(origin, described.model, described.task, described.trial)
    return dialogue.finish(NAME, session, source, described)


def _describe(spec: dict[str, Any], sample: dict[str, Any]) -> SessionDescribed:
    sent = []
    received = []
    costs = []
    for usage in map(mapping, mapping(sample.get("model_usage")).values()):
        sent += [usage.get(key) for key in _INPUT_TOKENS]
        received.append(usage.get("output_tokens"))
        cost = number(usage.get("total_cost"))
        if cost is not None:
            costs.append(cost)
    labels = {}
    if benchmark := text(spec.get("task")):
        labels["benchmark"] = benchmark
    return SessionDescribed(
        model=text(spec.get("model")) or None,
        task=identifier(sample.get("id")),
        trial=integer(sample.get("epoch")),
        reward=_reward(sample),
        criteria=criteria_in(sample.get("scores")),
        cost_usd=sum(costs) if costs else None,
        input_tokens=total(*sent),
        output_tokens=total(*received),
        stop_reason=_stop_reason(sample),
        labels=labels,
    )


def _reward(sample: dict[str, Any]) -> float | None:
    """The first scorer's value, which is the log's headline. A value with several parts is no single reward."""
    score = sample.get("score")
    if scores := mapping(sample.get("scores")):
        score = first_item(scores.values())
    value = dig(score, "value")
    if isinstance(value, dict) and len(value) == 1:
        [value] = value.values()
    return _LETTERS.get(str(value).upper(), number(value))


def _stop_reason(sample: dict[str, Any]) -> str | None:
    if limit := text(dig(sample, "limit", "type")):
        return f"{limit}_limit"
    if sample.get("error"):
        return "error"
    choice = first_item(objects(dig(sample, "output", "choices")))
    return text(dig(choice, "stop_reason")) or None
