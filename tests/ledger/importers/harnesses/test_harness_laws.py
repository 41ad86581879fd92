"""What holds for every harness's file, however it is saved and whatever is done to it."""

import gzip
import json
import random

import msgspec
import pytest

from runcard.ledger.base.errors import BadInput
from runcard.ledger.core.events import ActionTaken
from runcard.ledger.importers.formats import EmptyTranscript, UnknownFormat, read_transcripts
from support.transcripts import HARNESSES, make_odd, sample, save

NAMES = sorted(path.name for path in HARNESSES.iterdir())


def resaved(value):
    if isinstance(value, dict):
        return {key: resaved(item) for key, item in reversed(value.items())}
    if isinstance(value, list):
        return list(map(resaved, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


@pytest.mark.parametrize("name", NAMES)
def test_a_file_saved_again_under_another_name_holds_the_same_runs(tmp_path, name):
    def runs(path):
        return [(run.opened.format, run.opened.session, run.described, run.entries) for run in read_transcripts(path)]

    (tmp_path / "copy").write_bytes(gzip.compress(json.dumps(resaved(sample(name)), indent=3).encode("utf-16")))
    assert runs(tmp_path / "copy") == runs(HARNESSES / name)
    assert name.startswith(runs(HARNESSES / name)[0][0])


@pytest.mark.parametrize("name", NAMES)
def test_odd_values_trip_no_importer_and_give_unique_storable_entries(tmp_path, name):
    chance, readable = random.Random(4), 0
    for _ in range(120):
        odd = sample(name)
        make_odd(odd, chance)
        try:
            runs = list(read_transcripts(save(tmp_path / name, odd)))
        except (EmptyTranscript, UnknownFormat):
            continue
        readable += 1
        for run in runs:
            calls = [entry.event.call for entry in run.entries if isinstance(entry.event, ActionTaken)]
            assert len(set(calls)) == len(calls)
            assert len({entry.key for entry in run.entries}) == len(run.entries)
            for event in (run.opened, run.described, *(entry.event for entry in run.entries)):
                assert msgspec.json.decode(msgspec.json.encode(event), type=type(event)) == event
    assert readable > 50


@pytest.mark.parametrize("name", [name for name in NAMES if not name.endswith(".jsonl")])
@pytest.mark.parametrize("indent", [None, 1])
def test_a_document_that_is_cut_off_never_passes_for_a_whole_run(tmp_path, name, indent):
    content = json.dumps(sample(name), indent=indent)
    for cut in random.Random(5).sample(range(1, len(content)), 60):
        (tmp_path / name).write_text(content[:cut])
        with pytest.raises(BadInput):
            list(read_transcripts(tmp_path / name))
