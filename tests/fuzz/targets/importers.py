"""Transcripts from the file to the audit and the tables; graders' reports; and hooks' payloads."""

from __future__ import annotations

import gzip
import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from fuzz.targets import ROOT, Ledgers, Target, files_in, literals, objects_in, vocabulary
from msgspec.structs import replace

from runcard.ledger.api import log_of
from runcard.ledger.base.text import decode_text, parse_json
from runcard.ledger.clients import CLIENTS, load_client
from runcard.ledger.core.events import RUNTIME
from runcard.ledger.importers.formats import read_transcripts
from runcard.ledger.importers.grades import read_grades
from runcard.ledger.recording.ingest import ingest
from runcard.ledger.recording.session import action_of
from runcard.ledger.store.codec import Draft, seal
from runcard.ledger.store.redaction import Redactor
from runcard.ledger.transcripts.calls import CallResult, likeness
from runcard.projections.tables.catch_up import catch_up

_LONGEST_SEED = 16 << 10
_GRADES: list[object] = [
    {"a-1": {"resolved": True, "tests_status": {"FAIL_TO_PASS": {"success": ["t"], "failure": []}}}},
    {"resolved_ids": ["a-1"], "unresolved_ids": ["a-2"], "error_ids": [], "submitted_ids": ["a-1", "a-2"]},
    {"task_name": "a", "trial_name": "a__1", "verifier_result": {"rewards": {"reward": 1.0}}},
    [{"task": "a", "trial": 1, "passed": True, "score": 0.5, "cost_usd": 0.1, "model": "m"}],
    "task,trial,model,passed,score\na,1,m,true,1\nb,2,m,false,0.5\n",
]
_CALLS: list[tuple[str, object, object]] = [
    ("Bash", {"command": "pytest"}, {"stdout": "1 passed", "stderr": "", "interrupted": False}),
    ("Edit", {"file_path": "/p/a", "old_string": "a", "new_string": "b"}, {"filePath": "/p/a"}),
    ("Read", {"file_path": "/p/a"}, {"file": {"content": "a"}}),
    ("Grep", {"pattern": "a"}, {"filenames": ["a"]}),
    ("apply_patch", {"command": "*** Begin Patch\n*** Add File: a\n+b\n*** End Patch"}, "Done"),
    ("run_shell_command", {"command": "ls", "dir_path": "a"}, {"llmContent": "Output: a\nExit Code: 1"}),
    ("replace", {"file_path": "a", "old_string": "a", "new_string": "b"}, {"error": {"message": "no"}}),
]


def build(scratch: Path) -> Target:
    ledgers, sessions, path = Ledgers(scratch), count(), scratch / "input" / "sample"
    path.parent.mkdir()

    def transcript(body: bytes) -> None:
        path.write_bytes(body)
        for run in read_transcripts(path):
            log = log_of(ledgers.take())
            # A session that the ledger knows would add nothing.
            ingest(log, replace(run, opened=replace(run.opened, session=f"{run.opened.session}{next(sessions)}")))
            catch_up(log)  # Audits the run, and writes its rows.

    def grades(body: bytes) -> None:
        path.write_bytes(body)
        read_grades(path)

    def hook(body: bytes) -> None:
        fields = parse_json(decode_text(body))
        for client in CLIENTS:
            payload = load_client(client).hooks().payload(client, fields)
            payload.transcript = str(path)  # The readers open it, and must stay in the scratch folder.
            likeness(action := action_of(payload))
            result = load_client(client).hooks().result(payload, action.effect) or CallResult("unknown")
            for event in (action, result.as_event(action.call, duration_ms=payload.duration_ms)):
                seal(Draft(event, "run", None, RUNTIME, None, None), Redactor())

    def archive(body: bytes) -> None:
        """An Inspect log as the zip file that holds its parts."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as members:
            for log in objects_in(body)[:1]:
                samples = log.pop("samples", None)
                members.writestr("header.json", json.dumps(log))
                for number, sample in enumerate(samples if isinstance(samples, list) else ()):
                    members.writestr(f"samples/{number}_epoch_1.json", json.dumps(sample))
        transcript(packed.getvalue())

    readers = {"transcript": transcript, "grades": grades, "hook": hook, "archive": archive}
    return Target(
        readers,
        samples,
        vocabulary(
            "ledger/importers/**/*.py",
            "ledger/clients/**/*.py",
            "ledger/transcripts/**/*.py",
        ),
    )


def samples(folders: Sequence[Path]) -> Iterator[tuple[str, object]]:
    for path in files_in([ROOT / "fixtures" / "transcripts", *folders]):
        data = path.read_bytes()
        if b'"hook_event_name"' in data[:2000]:
            rows = [row.get("payload", row) for row in objects_in(data)]
            yield from [("hook", row) for row in rows if "tool_response" in row][-2:]
        elif len(data) <= _LONGEST_SEED or path.suffix == ".jsonl":
            data = data if len(data) <= _LONGEST_SEED else data[:_LONGEST_SEED].rpartition(b"\n")[0]
            yield "grades" if b'"resolved' in data[:500] else "transcript", data
    inspect = (ROOT / "fixtures/transcripts/harnesses/inspect.json").read_bytes()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as members:
        members.writestr("header.json", inspect)
        members.writestr("samples/1_epoch_1.json", json.dumps(json.loads(inspect)["samples"][0]))
    yield from [("archive", inspect), ("transcript", packed.getvalue()), ("transcript", gzip.compress(inspect))]
    for script in literals("tests/ledger/importers/test_code_mode.py"):
        if "tools." in script:
            call = {"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": script}
            result = {"type": "custom_tool_call_output", "call_id": "c", "output": "Script completed\nOutput:\n1"}
            rows = [{"type": "session_meta", "payload": {"id": "s", "cwd": "/p"}}]
            rows += [{"type": "response_item", "payload": item} for item in (call, result)]
            yield "transcript", "".join(json.dumps(row) + "\n" for row in rows)
    yield from (("grades", report) for report in _GRADES)
    for tool, arguments, response in _CALLS:
        head = {"session_id": "s", "cwd": "/p", "hook_event_name": "PostToolUse", "tool_use_id": "c", "duration_ms": 1}
        yield "hook", {**head, "tool_name": tool, "tool_input": arguments, "tool_response": response}
