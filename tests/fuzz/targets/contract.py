"""Contracts, the gates' decisions under them, and the lines of `runcard record`."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from fuzz.targets import ROOT, Ledgers, Target, files_in, objects_in, text_of, vocabulary

from runcard.ledger.agent.lines import parse_line
from runcard.ledger.agent.reported import record_lines
from runcard.ledger.api import log_of
from runcard.ledger.core.contract.parse import parse_contract
from runcard.ledger.core.events import RUNTIME
from runcard.ledger.core.paths import matches
from runcard.ledger.run import journal_of
from runcard.projections.tables.catch_up import catch_up

_TASK = r"""
goal = "Refund the order"
owner = "dana"
ignore = ["*.log", "!keep.log", "./build/"]
protect = "tests/**"
allowed_tools = ["refund", "send*", "Bash"]
redact = ['ORD-\d+']
budget = { rounds = 2, tool_calls = 9, minutes = 5.5, tokens = 1000, cost_usd = 1.5, unknown_hours = 1 }
audit = { test_commands = ["./t"] }
[[check]]
id = "tests"
run = ["pytest", "-q"]
covers = ["src/[a-c]*.py"]
timeout_s = 5
expect = 3
[[check]]
id = "read"
evidence = "person"
case = "edge"
[[claim]]
phrase = "refunded"
tool = "refund"
result = "ok|done"
"""
_GATES = r"""
goal = "g"
owner = "dana"
[[gate]]
tool = "refund"
where = { amount = { min = 1, max = 100, max_total = 150 }, currency = ["EUR", 1, true] }
decision = "allow"
max_calls = 3
[[gate]]
tool = "send*"
where = { "mail.to.*" = { pattern = '\w+@shop\.example' }, mail = { "cc.0" = { one_of = ["a"] } } }
decision = "hold"
expires_minutes = 5
[[gate]]
tool = "shell"
where.command.pattern = "^git push"
decision = "deny"
fatal = true
reason = "Ask first."
"""
_CALLS: list[dict[str, Any]] = [
    {"tool": "refund", "arguments": {"amount": 90, "currency": "EUR"}},
    {"tool": "send", "arguments": {"mail": {"to": ["a@shop.example"], "cc": ["a"]}}},
    {"tool": "Bash", "arguments": {"command": "cd a && git push"}},
]
_LINES = [
    {"kind": "message.sent", "speaker": "agent", "text": "Tests pass.", "at": "2025-01-01T00:00:00Z", "key": "k"},
    {"kind": "action.taken", "call": "c", "tool": "sh", "command": "pytest", "cwd": "/p", "arguments": {"a": [1]}},
    {"kind": "observation.made", "call": "c", "exit_code": 1, "output": "1 failed in 1s", "duration_ms": 5},
    {"kind": "action.taken", "call": "e", "tool": "edit", "edits": [{"path": "a", "op": "write", "new": "b"}]},
    {"kind": "observation.made", "call": "e", "status": "ok", "output": {"a": 1}, "actor": "bot"},
    {"kind": "usage.reported", "model": "m", "input_tokens": 5, "output_tokens": 1, "cost_usd": 0.1},
    {"kind": "artifact.changed", "name": "n", "digest": "d"},
    {"kind": "run.stopped", "reason": "done"},
]


def build(scratch: Path) -> Target:
    ledgers = Ledgers(scratch)

    def toml(body: bytes, calls: Sequence[object] = _CALLS) -> None:
        contract = parse_contract(body, "runcard.toml")
        matches((*contract.ignore, *contract.protect), "src/shop/cart.py")
        run = ledgers.take().run(msgspec.to_builtins(contract), workspace=None)
        for call in calls[:6]:
            if isinstance(call, dict) and isinstance(arguments := call.get("arguments"), dict):
                ruling = run.gate(text_of(call, "tool"), arguments)
                if ruling.decision == "hold" and contract.owner:
                    run.approve(ruling.call, by=contract.owner)
                    run.gate(text_of(call, "tool"), arguments)

    def table(body: bytes) -> None:
        """A contract and some calls as JSON, so that mutations keep the TOML well formed."""
        for fields in objects_in(body)[:1]:
            terms, calls, text = fields.get("contract"), fields.get("calls"), ""
            with suppress(RecursionError):
                pairs = terms.items() if isinstance(terms, dict) else ()
                text = "".join(f"{_as_toml(key)} = {_as_toml(value)}\n" for key, value in pairs)
            toml(text.encode(errors="replace"), calls if isinstance(calls, list) else ())

    def lines(body: bytes) -> None:
        parsed = [parse_line(line, number) for number, line in enumerate(body.splitlines(), 1)]
        ledger = ledgers.take()
        record_lines(journal_of(ledger.run({"goal": "g"}, workspace=None)), RUNTIME, parsed)
        catch_up(log_of(ledger))

    words = vocabulary("ledger/core/contract/*.py", "ledger/core/rules/gates.py")
    words += ["(?i)", "(?u)", "(?a)", "(?L)", "(?P<a>", "{9999999999}", "[[:a:]]", "**/", "[z-a]", ".0", "1979-05-27"]
    return Target({"toml": toml, "table": table, "lines": lines}, samples, words)


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_toml(key)} = {_as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_toml, value)) + "]"
    if value is None:
        return "1979-05-27T07:32:00Z"  # TOML has no null, and JSON no dates.
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def samples(folders: Sequence[Path]) -> Iterator[tuple[str, object]]:
    files = [path.read_text() for path in files_in([ROOT / "fixtures", *folders]) if path.suffix == ".toml"]
    for text in (_TASK, _GATES, *files):
        yield "toml", text
        yield "table", {"contract": tomllib.loads(text), "calls": _CALLS}
    yield "toml", _GATES.encode("utf-16")
    yield from (("lines", line) for line in _LINES)
    yield "lines", "\n".join(map(json.dumps, _LINES))
