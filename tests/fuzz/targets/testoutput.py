"""Test runners' command lines, output and JUnit files, and the result that a check takes from them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from fuzz.targets import Target, code_of, commands_in, files_in, literals, objects_in, text_of, vocabulary

from runcard.ledger.base.process import Execution
from runcard.ledger.checks.result import read_result
from runcard.ledger.checks.running import CommandRun
from runcard.ledger.core.contract.model import Check
from runcard.ledger.shell.exits import commands_in as commands_of
from runcard.ledger.testoutput import RunnerReport, read_junit, read_output, read_runs, runner_of

_SUITE = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="s" tests="3" failures="1" errors="0" skipped="1"><testcase classname="c" name="a"/>
<testcase name="b"><failure message="m">text</failure></testcase><testcase name="c"><skipped/></testcase>
</testsuite></testsuites>"""
_COMMANDS = ("pytest", "go test", "cargo test", "npm test", "npx jest", "mvn test", "gradle test", "ctest", "rspec")


def build(_scratch: Path) -> Target:
    readers = {"output": output, "check": check, "argv": argv, "junit": junit}
    return Target(readers, samples, vocabulary("ledger/testoutput/**/*.py"))


def require_storable(report: RunnerReport | None) -> None:
    """SQLite's integers have 64 bits."""
    for number in (report.passed, report.failed, report.skipped) if report else ():
        assert 0 <= (number or 0) < 2**63
    msgspec.to_builtins(report)


def output(body: bytes) -> None:
    require_storable(read_output(body.decode(errors="replace"), with_tests=True))


def check(body: bytes) -> None:
    for fields in objects_in(body):
        command, printed = text_of(fields, "command"), text_of(fields, "output")
        invocation = runner_of(command.split())
        for report in read_runs(printed, invocation.runner if invocation else None):
            require_storable(report)
        terms = Check(id="c", run=command, expect=text_of(fields, "expect") or None, min_tests=len(printed) % 2)
        execution = Execution(ending="exited", exit_code=code_of(fields), output=printed)
        assert (
            read_result(terms, CommandRun(execution, commands_of(command)), None, ()).result != "pass"
            or not execution.exit_code
        )


def argv(body: bytes) -> None:
    text = body.decode(errors="replace")
    runner_of(text.split(" "))
    read_result(
        Check(id="c", run=text), CommandRun(Execution(ending="exited", exit_code=0), commands_of(text)), None, ()
    )


def junit(body: bytes) -> None:
    require_storable(read_junit(body))


def samples(folders: Sequence[Path]) -> Iterator[tuple[str, object]]:
    outputs = literals("tests/ledger/testoutput/test_formats.py", "tests/ledger/testoutput/test_[on]*.py")
    for number, text in enumerate(text for text in outputs if " " in text):
        yield "output", text
        yield "check", {"command": _COMMANDS[number % len(_COMMANDS)], "output": text, "exit_code": 0, "expect": "1"}
    yield from (("argv", text) for text in literals("tests/ledger/testoutput/test_invocation.py"))
    yield from (("junit", text) for text in [_SUITE, *literals("tests/ledger/testoutput/test_junit.py")] if "<" in text)
    yield from (("check", fields) for fields in commands_in(folders))
    yield from (("junit", path.read_bytes()) for path in files_in(folders) if path.suffix == ".xml")
