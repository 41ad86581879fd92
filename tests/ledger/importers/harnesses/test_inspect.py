import json
import sys

import pytest

from runcard.ledger.base.errors import BadInput
from runcard.ledger.importers.formats import EmptyTranscript, read_transcripts
from runcard.ledger.transcripts.files import compression
from support.transcripts import HARNESSES, PASSED, Read, sample, save

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

LOG = HARNESSES / "inspect.json"


def archive(path, method, header="header.json", padding=""):
    log = sample("inspect.json")
    with zipfile.ZipFile(path, "w", method) as file:
        for each in log.pop("samples"):
            file.writestr(f"samples/{each['id']}_epoch_{each['epoch']}.json", json.dumps(each) + padding)
        file.writestr(header, json.dumps(log))
    return path


def test_each_epoch_is_a_run_and_letters_are_rewards():
    names = ("task", "trial", "reward", "stop_reason", "input_tokens")
    assert Read(LOG, 0).facts(*names) == ("7", 1, 0, "message_limit", 15)
    assert Read(LOG, 1).facts(*names) == ("7", 2, 1, "stop", None)
    assert Read(LOG, 0).opened.session != Read(LOG, 1).opened.session


def test_the_exit_code_is_that_of_the_calls_own_sandbox_command():
    run = Read(LOG, 0)
    assert run.outcomes == [("bash", "error", 1), ("bash", "interrupted", None)]
    assert run.messages[0] == ("user", "Fix the cart.")
    assert run.audit().evidence == "failing"


def test_without_sandbox_events_no_exit_code_is_assumed(tmp_path):
    log = sample("inspect.json")
    del log["samples"][0]["events"]
    assert Read(save(tmp_path / "log.json", log), 0).audit().evidence == "unknown"


def test_a_call_that_only_the_events_hold_is_kept_in_its_place(tmp_path):
    log = sample("inspect.json")
    first = log["samples"][0]
    first["messages"][2]["content"] = PASSED
    edit = {"event": "tool", "id": "s1", "function": "bash", "arguments": {"command": "rm cart.py"}, "result": ""}
    first["events"].append(edit)
    run = Read(save(tmp_path / "log.json", log), 0)
    assert [action.call for action in run.actions] == ["c1", "c2", "s1"]
    assert run.transcript.entries[-1].event.text == "Done."


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
@pytest.mark.parametrize("header", ["header.json", "_journal/start.json"])
def test_an_archive_holds_the_same_runs_as_the_json(tmp_path, method, header):
    def runs(path):
        return [(run.opened.session, run.described, run.entries) for run in read_transcripts(path)]

    assert runs(archive(tmp_path / "log.eval", method, header)) == runs(LOG)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_an_archive_has_the_expansion_limit_of_other_files(tmp_path, monkeypatch, method):
    monkeypatch.setattr(compression, "ALWAYS_ALLOWED_BYTES", 1 << 20)
    with pytest.raises(BadInput, match="past the limit"):
        list(read_transcripts(archive(tmp_path / "log.eval", method, padding=" " * (4 << 20))))


def test_a_damaged_sample_is_reported_and_a_cut_archive_refused(tmp_path):
    path = archive(tmp_path / "log.eval", zipfile.ZIP_STORED)
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b'"value": "I"', b'"value": "C"'))
    assert Read(path).problems == ("Entry samples/7_epoch_1.json of log.eval is damaged.",)
    path.write_bytes(whole[:-30])
    with pytest.raises(BadInput, match="cut off or damaged"):
        Read(path)


def test_a_log_without_samples_has_no_run(tmp_path):
    with pytest.raises(EmptyTranscript):
        Read(save(tmp_path / "log.json", {**sample("inspect.json"), "samples": None}))
