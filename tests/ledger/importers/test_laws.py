"""What holds for every transcript, however it grows and whatever is done to it."""

import copy
import json
import random
import re

import msgspec
import pytest

from runcard.ledger.api import log_of
from runcard.ledger.importers import formats
from runcard.ledger.importers.formats import EmptyTranscript, UnknownFormat, read_transcripts
from runcard.ledger.recording.batch import import_files
from runcard.ledger.transcripts.shapes import UnknownShape
from support.transcripts import FAILED, FIXTURES, PASSED, PATCH, Claude, Codex, Gemini, Rows, make_odd


def busy_sessions() -> dict[str, Rows]:
    claude = Claude().user("Go.").bash("b", "Moved.", details={"backgroundTaskId": "b1"}).call("d", "Task")
    for row in Claude(agent="a1").edit("e").rows:
        claude.add("progress", parentToolUseID="d", data={"agentId": "a1", "message": row})
    claude.call("p", "TaskOutput", task_id="b1").result("p", "<status>failed</status><output>F</output>")
    claude.say("a", id="m", usage={"output_tokens": 1}).say("b", id="m", usage={"output_tokens": 9})
    script = f"await tools.apply_patch({json.dumps(PATCH)}); text(await tools.exec_command({{cmd: 'pytest'}}))"
    items = Codex(history_mode="paginated").custom("s", "exec", script).changed("x1")
    items.printed("s", {"session_id": 7, "output": ""}).ran("x2", "pytest", 0, PASSED, process_id="7").tokens(5)
    legacy = Codex().custom("s", "exec", script).printed("s", state="running with cell ID 1")
    legacy.call("w", "wait", cell_id="1").printed("w", {"session_id": 7, "output": ""})
    legacy.call("p", "write_stdin", session_id=7).exited("p", 1, FAILED).passing("t")
    gemini = Gemini().shell("b", "Command moved to background (PID: 4).").edit("e").raw({"$rewindTo": "g1-m1"})
    gemini.tool("p", "read_background_output", {"pid": 4}, {"output": FAILED})
    stream = Rows().raw({"type": "thread.started", "thread_id": "t"})
    for kind in ("item.started", "item.completed"):
        stream.raw({"type": kind, "item": {"id": "i", "type": "command_execution", "command": "ls", "exit_code": 0}})
    sessions = {"claude": claude, "items": items, "legacy": legacy, "gemini": gemini, "stream": stream}
    for sample in sorted(FIXTURES.glob("*.jsonl")):
        sessions[sample.name] = Rows()
        sessions[sample.name].rows = [json.loads(line) for line in sample.read_bytes().splitlines()]
    return sessions


SESSIONS = busy_sessions()


def entries_of(tmp_path, data: bytes):
    (tmp_path / "s.jsonl").write_bytes(data)
    try:
        return [entry for run in read_transcripts(tmp_path / "s.jsonl") for entry in run.entries]
    except (EmptyTranscript, UnknownFormat, UnknownShape):
        return []


@pytest.mark.parametrize("name", SESSIONS)
def test_a_prefix_gives_only_entries_that_the_whole_file_gives(tmp_path, name):
    data = b"".join(SESSIONS[name].lines())
    whole = {entry.key: entry for entry in entries_of(tmp_path, data)}
    line_ends = [index + 1 for index, byte in enumerate(data) if byte == ord("\n")]
    sizes = set()
    for cut in line_ends + random.Random(1).sample(range(len(data)), 40):
        entries = entries_of(tmp_path, data[:cut])
        assert entries == [whole.get(entry.key) for entry in entries]
        sizes.add(len(entries))
    assert len(sizes) > 2


@pytest.mark.parametrize("name", SESSIONS)
def test_odd_values_give_ordered_unique_and_storable_entries(tmp_path, name):
    chance, readable = random.Random(2), 0
    for _ in range(150):
        odd = Rows()
        odd.rows = copy.deepcopy(SESSIONS[name].rows)
        make_odd(odd.rows, chance)
        entries = entries_of(tmp_path, b"".join(odd.lines()))
        readable += bool(entries)
        assert len({entry.key for entry in entries}) == len(entries)
        reached = {}
        for event in (entry.event for entry in entries):
            assert msgspec.json.decode(msgspec.json.encode(event), type=type(event)) == event
            assert (event.position or 0) >= reached.get(event.subagent, 0)
            reached[event.subagent] = event.position or 0
    assert readable > 50


@pytest.mark.parametrize("name", SESSIONS)
def test_a_line_that_is_cut_short_is_always_reported(tmp_path, name):
    lines, chance = SESSIONS[name].lines(), random.Random(3)
    for index in range(1, len(lines)):
        cut = lines[index][: chance.randrange(1, len(lines[index]) - 1)] + b"\n"
        (tmp_path / "s.jsonl").write_bytes(b"".join([*lines[:index], cut, *lines[index + 1 :]]))
        [run] = read_transcripts(tmp_path / "s.jsonl")
        assert run.problems[0].startswith(f"Line {index + 1} of s.jsonl")


@pytest.mark.parametrize("part", ["recognises", "read"])
def test_an_importer_s_bug_is_called_a_bug_and_costs_only_its_file(tmp_path, monkeypatch, ledger, part):
    def crash(source):
        return source.head[9]

    broken = formats.FileFormat("odd", lambda source: "odd" in source.first, crash)
    if part == "recognises":
        broken = broken._replace(recognises=lambda source: "odd" in source.first and crash(source))
    known = list(formats._formats())
    monkeypatch.setattr(formats, "_formats", lambda *_: [broken, *known])
    (tmp_path / "a.jsonl").write_text('{"odd": 1}')
    Claude().user("Go.").write(tmp_path / "b.jsonl")
    failed, read = import_files(log_of(ledger), formats.find_sources(tmp_path))
    assert re.match(r"runcard has a bug .*a\.jsonl: IndexError.* in test_laws\.py, line \d+", failed.error)
    assert (failed.runs, len(read.runs)) == ([], 1)
