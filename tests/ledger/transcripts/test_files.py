import gc
import gzip
import json
import os
import subprocess
import sys

import msgspec
import pytest

from runcard.ledger.base.errors import BadInput
from runcard.ledger.clients import common_reading
from runcard.ledger.clients.codex import stream
from runcard.ledger.importers.formats import EmptyTranscript, UnknownFormat, find_sources, read_transcripts
from runcard.ledger.transcripts.conversation import Conversation
from runcard.ledger.transcripts.files import compression
from runcard.ledger.transcripts.files.source import SourceFile
from support.transcripts import FIXTURES, Claude, Read, save

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CLIENTS = ["claude-code", "codex", "gemini-cli"]
SAVED_AS = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "no final newline": lambda data: data.rstrip(),
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "utf-16 without a mark": lambda data: data.decode().encode("utf-16-be"),
    "utf-32": lambda data: data.decode().encode("utf-32"),
    "gzip": gzip.compress,
    "zstd": zstd.compress,
    "array": lambda data: b"[" + b",\n".join(data.splitlines()) + b"]",
    "indented": lambda data: "\n".join(json.dumps(json.loads(row), indent=2) for row in data.splitlines()).encode(),
}


def read(tmp_path, data: bytes) -> Read:
    (tmp_path / "saved.txt").write_bytes(data)
    return Read(tmp_path / "saved.txt")


@pytest.mark.parametrize("client", CLIENTS)
def test_each_sample_passes_its_tests_then_edits_then_claims_success(client):
    run = Read(FIXTURES / f"{client}.jsonl")
    test, edit = run.actions[-2:]
    assert (run.opened.format, run.opened.cwd, run.problems) == (client, "/srv/shop", ())
    assert run.opened.source == str(FIXTURES / f"{client}.jsonl")
    assert (test.command, run.results(test.call)[-1][:2]) == ("pytest -q", ("ok", 0))
    assert run.keys.index(f"result:{test.call}") < run.keys.index(f"change:{edit.call}")
    assert run.messages[-1][0] == "agent"
    assert "All tests pass" in run.messages[-1][1]


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, client, form):
    sample = FIXTURES / f"{client}.jsonl"
    run = read(tmp_path, SAVED_AS[form](sample.read_bytes()))
    assert (run.transcript.entries, run.problems) == (Read(sample).transcript.entries, ())


def test_every_whole_record_on_a_damaged_line_is_recovered(tmp_path):
    a, b, c, d, e, f = Claude().user("a").user("b").user("c").user("d").user("e").user("f").lines()
    run = read(tmp_path, a[:-20] + b + c.rstrip() + d + b"\0\0\0" + e + b"noise\n\n" + f)
    assert [text for _, text in run.messages] == ["b", "c", "d", "e", "f"]
    assert run.notes == ["damaged"] * 4
    assert run.problems[1] == "Line 2 of saved.txt holds 2 records."


def test_a_record_inside_a_cut_one_is_not_taken_for_whole(tmp_path):
    inner = Claude(agent="a1").say("All tests pass.").rows[0]
    first, second = Claude().user("Go.").add("progress", data={"message": inner, "more": "x" * 30}).lines()
    assert read(tmp_path, first + second[:-20] + b"\n").messages == [("user", "Go.")]


def test_a_last_line_that_is_still_being_written_is_not_damage(tmp_path):
    first, second = Claude().user("Go.").say("Done.").lines()
    for cut in range(1, len(second) - 1):
        run = read(tmp_path, first + second[:cut])
        assert (run.messages, run.problems) == ([("user", "Go.")], ())


def test_a_compressed_file_that_breaks_off_gives_what_it_has_and_says_so(tmp_path):
    run = read(tmp_path, gzip.compress(b"".join(Claude().bash("t").lines()))[:-6])
    assert (len(run.actions), run.notes) == (1, ["damaged"])


def test_surrogates_nan_and_line_separators_become_storable(tmp_path):
    session = Claude().user("a\u2028b").call("c", "Bash", command="x", n=float("nan")).result("c", "\udcb2 BAD")
    run = read(tmp_path, b"".join(session.lines()).replace(b"\\u2028", "\u2028".encode()).replace(b"BAD", b"\xff"))
    assert (run.messages, run.problems) == ([("user", "a\u2028b")], ())
    assert (run.actions[0].arguments["n"], run.results("c")[0][2]) == (None, "\ufffd \ufffd")


@pytest.mark.parametrize(("depth", "calls", "notes"), [(300, 2, []), (200_000, 1, ["damaged"])])
def test_deep_nesting_costs_at_most_its_own_line(tmp_path, depth, calls, notes):
    data = b"".join(Claude().bash("t").call("c", "Odd", value="DEEP").lines())
    run = read(tmp_path, data.replace(b'"DEEP"', b"[" * depth + b"]" * depth))
    assert (len(run.actions), run.notes) == (calls, notes)
    assert b"[" * 101 not in msgspec.json.encode(run.transcript)


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_a_file_that_expands_without_end_is_refused(tmp_path, monkeypatch, compress):
    monkeypatch.setattr(compression, "ALWAYS_ALLOWED_BYTES", 1 << 20)
    endless = compress(b"".join(Claude().user("Go.").lines())) + compress(b" " * (8 << 20)) * 500
    with pytest.raises(BadInput, match=r"more than \d{1,3} MiB of text, which is past the limit"):
        read(tmp_path, endless)


@pytest.mark.parametrize(
    ("data", "looks_like"),
    [
        (b"Dear diary", "plain text"),
        (b"PK\x03\x04\0\0", "a zip archive"),
        (b'{"name": "shop", "version": 1}', "a JSON object with the keys 'name', 'version'"),
        (b'{"role": "user"}\n{"role": "tool"}\n', "JSON records with the keys 'role'"),
        (b'{"session_id": "s", "hook_event_name": "Stop"}', "a JSON object"),
        (b"[1, 2]", "without objects"),
    ],
)
def test_an_unknown_format_is_refused_by_name(tmp_path, data, looks_like):
    with pytest.raises(UnknownFormat, match=rf"saved\.txt.*{looks_like}.*claude-code"):
        read(tmp_path, data)


def test_a_session_without_steps_is_not_a_run(tmp_path):
    with pytest.raises(EmptyTranscript, match="no message or tool call"):
        Claude().raw({"type": "summary", "summary": "Cart", "leafUuid": "x"}).read(tmp_path)


@pytest.mark.parametrize("data", [b"", b"\r\n"])
def test_an_empty_file_is_a_session_that_was_never_used(tmp_path, data):
    with pytest.raises(EmptyTranscript, match="is empty"):
        read(tmp_path, data)


@pytest.mark.posix("named pipes among its files")
def test_what_is_not_a_readable_file_is_refused_with_the_cause(tmp_path):
    os.mkfifo(tmp_path / "pipe.jsonl")
    for name, cause in (("pipe.jsonl", "not a regular file"), ("missing.jsonl", "No such file")):
        with pytest.raises(BadInput, match=cause):
            list(read_transcripts(tmp_path / name))
    with pytest.raises(BadInput, match="does not exist"):
        find_sources(tmp_path / "missing")


def test_a_folder_gives_its_candidates_in_order_without_side_files(tmp_path):
    wanted = ["a/broken.jsonl", "b.jsonl.zst", "orphan/subagents/agent-1.jsonl"]
    for name in [*wanted, "notes.md", "a/x.meta.json", "a/tool-results/x.json", "node_modules/x.json", "._b.jsonl"]:
        Claude().write(tmp_path / name)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_sources(tmp_path) == [tmp_path / name for name in wanted]
    assert find_sources(tmp_path / "notes.md") == [tmp_path / "notes.md"]


def test_the_documented_importer_reads_a_run(tmp_path):
    page = (FIXTURES.parents[1] / "docs/transcripts.md").read_text()
    names = vars(stream) | vars(common_reading)  # Importers that use the same names.
    exec(page.partition("```python\n")[2].partition("```")[0], names)
    path = save(tmp_path / "run.jsonl", [{"id": "a", "command": "ls", "output": "cart.py"}])
    [run] = names["read"](SourceFile(path))
    action, seen = (entry.event for entry in run.entries)
    assert (run.opened.session, action.command, seen.output) == ("run", "ls", "cart.py")


def test_importing_the_readers_loads_nothing_that_would_slow_a_hook():
    code = "import sys, runcard.ledger.importers.formats; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "runcard.ledger.importers.formats" in loaded
    assert not {"click", "rich", "sqlite_utils", "gzip", "backports.zstd"} & set(loaded)


def test_a_hook_reads_an_ordinary_call_without_compiling_a_pattern():
    code = """
import re, sys, runcard.ledger.core.events, runcard.ledger.base.text
re._compile = None
from runcard.ledger.clients.claude import records, tools as claude
from runcard.ledger.clients.codex import tools as codex
from runcard.ledger.clients.gemini import tools as gemini
response = {"output": "Output: caf\\xe9\\nExit Code: 1"}
print(claude.shell_outcome("", records.Details(stdout="ok"), failed=False, folder=".").exit_code)
call = {"status": "success", "result": [{"functionResponse": {"response": response}}]}
print(gemini.outcome_of(call, "shell").status)
print(codex.use_of("shell", {"command": "ls", "workdir": "a"}, "/p").cwd, "shlex" in sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["0", "error", "/p/a", "False"]


def test_a_program_imports_a_folder_past_files_that_hold_no_transcript(ledger, tmp_path):
    (folder := tmp_path / "saved").mkdir()
    (folder / "a.jsonl").write_text("")
    (folder / "b.json").write_text('{"name": "shop"}')
    (folder / "c.jsonl").write_bytes((FIXTURES / "codex.jsonl").read_bytes())
    assert [run.format for run in ledger.import_runs(folder)] == ["codex"]
    with pytest.raises(BadInput):
        ledger.import_runs(folder / "b.json")


@pytest.mark.parametrize("path", sorted(FIXTURES.rglob("*.*")), ids=lambda path: path.name)
def test_a_transcript_is_freed_without_waiting_for_the_collector(path):
    def held():
        return sum(type(each) is Conversation for each in gc.get_objects())

    gc.disable()
    try:
        before = held()
        assert list(read_transcripts(path))
        assert held() == before
    finally:
        gc.enable()
