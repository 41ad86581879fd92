"""Builders of small transcripts in each client's format, and a view of what an importer made of them."""

from __future__ import annotations

import copy
import json
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self, TypeVar

from runcard.ledger.core.events import (
    ActionTaken,
    ArtifactChanged,
    MessageSent,
    ObservationMade,
    Recorded,
    SessionNoted,
)
from runcard.ledger.importers.formats import read_transcripts
from runcard.projections.audit import Audit, audit_run

Row = dict[str, Any]
E = TypeVar("E")

FIXTURES = Path(__file__).parents[2] / "fixtures" / "transcripts"
HARNESSES = FIXTURES / "harnesses"
PASSED = "...  [100%]\n3 passed in 0.02s\n"
FAILED = "..F  [100%]\n1 failed, 2 passed in 0.03s\n"
PATCH = "*** Begin Patch\n*** Update File: cart.py\n@@\n-rate = 1\n+rate = 2\n*** End Patch\n"
_ODD_VALUES = [None, True, -1, 1e308, 10**30, "", "x", "\udc80", [], [None], [[]], {}, {"type": []}, [{"text": 1}]]


def clock(seconds: float) -> str:
    return (datetime(2026, 3, 2, 9, tzinfo=UTC) + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def clock_ms(seconds: float) -> int:
    return round(datetime.fromisoformat(clock(seconds)).timestamp() * 1000)


class Read:
    """The one run in a file, or the one at `index` of several."""

    def __init__(self, path: Path, index: int | None = None) -> None:
        runs = list(read_transcripts(path))
        [self.transcript] = runs if index is None else [runs[index]]
        self.opened, self.described = self.transcript.opened, self.transcript.described
        self.problems = self.transcript.problems
        self.keys = [entry.key for entry in self.transcript.entries]
        self.actions = self.events(ActionTaken)
        self.messages = [(message.speaker, message.text) for message in self.events(MessageSent)]
        self.notes = [note.what for note in self.events(SessionNoted)]
        self.changes = [
            (change.path, change.before, change.after)
            for event in self.events(ArtifactChanged)
            for change in event.changes
        ]

    def events(self, kind: type[E]) -> list[E]:
        return [entry.event for entry in self.transcript.entries if isinstance(entry.event, kind)]

    def observations(self, call: str) -> list[ObservationMade]:
        return [seen for seen in self.events(ObservationMade) if seen.call == call]

    def results(self, call: str) -> list[tuple[str, int | None, str | None]]:
        return [(seen.status, seen.exit_code, seen.output) for seen in self.observations(call)]

    @property
    def outcomes(self) -> list[tuple[str, str | None, int | None]]:
        """Each call's tool, with its last status and exit code."""
        last = {seen.call: (seen.status, seen.exit_code) for seen in self.events(ObservationMade)}
        return [(action.tool, *last.get(action.call, (None, None))) for action in self.actions]

    def facts(self, *names: str) -> tuple[Any, ...]:
        return tuple(getattr(self.described, name) for name in names)

    def audit(self) -> Audit:
        timed = [(self.opened, None), *((entry.event, entry.occurred_us) for entry in self.transcript.entries)]
        common: Row = {"run": "r", "workspace": None, "kind": "", "actor": "", "role": "worker", "critical": False}
        return audit_run(
            [
                Recorded(seq=seq, event=event, occurred_us=when, recorded_us=0, **common)
                for seq, (event, when) in enumerate(timed, 1)
            ]
        )


def sample(name: str) -> Any:
    """A harness fixture as data to change: its JSON value, or a list of its lines' values."""
    content = (HARNESSES / name).read_text()
    return [json.loads(line) for line in content.splitlines()] if name.endswith(".jsonl") else json.loads(content)


def save(path: Path, value: Any) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in (value if path.suffix == ".jsonl" else [value])))
    return path


def make_odd(value: Any, chance: random.Random) -> None:
    """Put a value that no client writes in three places of a transcript's data."""
    for holder, key in chance.sample(list(_places(value)), 3):
        holder[key] = copy.deepcopy(chance.choice(_ODD_VALUES))


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, key
            yield from _places(inner)


class Rows:
    def __init__(self, now: float = 0) -> None:
        self.rows: list[Row] = []
        self.now = now

    def tick(self, seconds: float = 1) -> str:
        self.now += seconds
        return clock(self.now)

    def raw(self, row: Row) -> Self:
        self.rows.append(row)
        return self

    def lines(self) -> list[bytes]:
        return [json.dumps(row).encode() + b"\n" for row in self.rows]

    def write(self, path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(self.lines()))
        return path

    def read(self, folder: Path) -> Read:
        return Read(self.write(folder / "s1.jsonl"))


class Claude(Rows):
    def __init__(self, session: str = "s1", agent: str | None = None, cwd: str = "/srv/shop", now: float = 0) -> None:
        super().__init__(now)
        self.common: Row = {"sessionId": session, "cwd": cwd, "version": "2.1.200", "isSidechain": bool(agent)}
        if agent:
            self.common["agentId"] = agent

    def add(self, kind: str, **fields: Any) -> Self:
        uuid = f"{self.common.get('agentId', 'u')}-{len(self.rows)}"
        return self.raw({"type": kind, "uuid": uuid, "timestamp": self.tick(), **self.common, **fields})

    def user(self, content: Any, **fields: Any) -> Self:
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, *blocks: Row, **message: Any) -> Self:
        turn = f"msg-{self.common.get('agentId', 'main')}-{len(self.rows)}"
        return self.add("assistant", message={"id": turn, "model": "opus", "content": list(blocks), **message})

    def say(self, text: str, **message: Any) -> Self:
        return self.reply({"type": "text", "text": text}, **message)

    def call(self, call: str, tool: str, **arguments: Any) -> Self:
        return self.reply({"type": "tool_use", "id": call, "name": tool, "input": arguments})

    def result(self, call: str, content: Any, *, error: bool = False, details: Any = None, **fields: Any) -> Self:
        block = {"type": "tool_result", "tool_use_id": call, "content": content, "is_error": error}
        return self.user([block], toolUseResult=details, **fields)

    def bash(self, call: str, output: str = PASSED, command: str = "pytest -q", **result: Any) -> Self:
        return self.call(call, "Bash", command=command).result(call, output, **result)

    def edit(self, call: str, path: str = "/srv/shop/cart.py") -> Self:
        return self.call(call, "Edit", file_path=path, old_string="1", new_string="2").result(call, "Updated.")


class Codex(Rows):
    def __init__(self, thread: str = "t1", now: float = 0, **meta: Any) -> None:
        super().__init__(now)
        self.step = 1.5
        self.add("session_meta", {"id": thread, "cwd": "/srv/shop", "cli_version": "0.150.0", **meta})

    def add(self, kind: str, payload: Row) -> Self:
        row = {"timestamp": self.tick(self.step), "ordinal": len(self.rows), "type": kind, "payload": payload}
        return self.raw(row)

    def event(self, kind: str, **fields: Any) -> Self:
        return self.add("event_msg", {"type": kind, **fields})

    def message(self, role: str, text: str) -> Self:
        return self.add("response_item", {"type": "message", "role": role, "content": [{"text": text}]})

    def call(self, call: str, tool: str, **arguments: Any) -> Self:
        fields = {"type": "function_call", "call_id": call, "name": tool, "arguments": json.dumps(arguments)}
        return self.add("response_item", fields)

    def custom(self, call: str, tool: str, source: str) -> Self:
        return self.add("response_item", {"type": "custom_tool_call", "call_id": call, "name": tool, "input": source})

    def output(self, call: str, output: Any) -> Self:
        return self.add("response_item", {"type": "function_call_output", "call_id": call, "output": output})

    def exited(self, call: str, code: int, output: str) -> Self:
        return self.output(
            call, f"Chunk ID: a1\nWall time: 1 seconds\nProcess exited with code {code}\nOutput:\n{output}"
        )

    def running(self, call: str, session: int, output: str = "") -> Self:
        return self.output(call, f"Chunk ID: a1\nProcess running with session ID {session}\nOutput:\n{output}")

    def passing(self, call: str) -> Self:
        return self.call(call, "exec_command", cmd="pytest -q").exited(call, 0, PASSED)

    def patched(self, call: str, patch: str = PATCH) -> Self:
        return self.custom(call, "apply_patch", patch).output(call, "Exit code: 0\nOutput:\nSuccess.")

    def printed(self, call: str, *blocks: str | Row, state: str = "completed") -> Self:
        texts = [block if isinstance(block, str) else json.dumps(block, separators=(",", ":")) for block in blocks]
        return self.output(
            call, [{"text": text} for text in [f"Script {state}\nWall time 1 seconds\nOutput:\n", *texts]]
        )

    def item(self, kind: str, name: str, *, took: float = 0, **fields: Any) -> Self:
        end = self.now + self.step
        times = {"started_at_ms": clock_ms(end - took), "completed_at_ms": clock_ms(end)}
        return self.event("item_completed", item={"type": kind, "id": name, **fields}, **times)

    def ran(self, name: str, command: str, code: int | None, output: str, **fields: Any) -> Self:
        argv = ["/bin/bash", "-c", command]
        return self.item("CommandExecution", name, command=argv, exit_code=code, aggregated_output=output, **fields)

    def changed(self, name: str, status: str = "completed") -> Self:
        changes = {"/srv/shop/cart.py": {"type": "update", "unified_diff": "@@ -1 +1 @@\n-rate = 1\n+rate = 2\n"}}
        return self.item("FileChange", name, changes=changes, status=status)

    def tokens(self, total: int) -> Self:
        return self.event("token_count", info={"total_token_usage": {"input_tokens": total, "output_tokens": 0}})


def fork_of(parent: Codex, thread: str = "t2", **meta: object) -> Codex:
    """A rollout that starts with a copy of the parent's, stamped anew."""
    fork = Codex(thread, now=1000, forked_from_id=parent.rows[0]["payload"]["id"], **meta)
    fork.step = 0.001
    for row in parent.rows:
        fork.add(row["type"], row["payload"])
    fork.step = 1.5
    return fork


class Gemini(Rows):
    def __init__(self, session: str = "g1", now: float = 0, **header: Any) -> None:
        super().__init__(now)
        self.session = session
        self.raw({"sessionId": session, "projectHash": "0" * 64, "kind": "main", **header})

    def message(self, kind: str, content: Any, **fields: Any) -> Self:
        name = f"{self.session}-m{len(self.rows)}"
        return self.raw({"id": name, "timestamp": self.tick(), "type": kind, "content": content, **fields})

    def tool(self, call: str, tool: str, arguments: Row, response: Row, status: str = "success", **fields: Any) -> Self:
        """A call as the client writes it: once when it is scheduled, and again with its result."""
        asked = {"id": call, "name": tool, "args": arguments}
        self.message("gemini", "", model="pro", toolCalls=[{**asked, "status": "scheduled"}])
        done = {**asked, "status": status, "result": [{"functionResponse": {"response": response}}], **fields}
        return self.raw({**self.rows[-1], "toolCalls": [done]})

    def shell(self, call: str, output: str, **fields: Any) -> Self:
        return self.tool(call, "run_shell_command", {"command": "pytest -q"}, {"output": output}, **fields)

    def edit(self, call: str) -> Self:
        arguments = {"file_path": "cart.py", "old_string": "1", "new_string": "2"}
        return self.tool(call, "replace", arguments, {"output": "Successfully modified file: cart.py"})
