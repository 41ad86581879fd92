"""A check made from a command that was given on the spot."""

import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from ..base import system
from ..base.errors import BadInput
from ..base.process import Command
from ..core.contract.model import Check
from ..core.paths import literally, matches_any
from ..core.rules.evidence import label
from ..core.rules.state import RunState
from ..store.key import Key

_BUILTINS = ("cd", "exit", "exec", "set", "source", ".", ":", "command", "export", "eval")
_REPORT_FLAG = re.compile(r"--junit-?xml(?:=(.+))?")


def normal_form(command: Command, verb: str = "check") -> str | tuple[str, ...]:
    """One argument that holds spaces is shell text, as in `check -- "make lint && make test"`."""
    words = [command] if isinstance(command, str) else [os.fspath(word) for word in command]
    if not words or not words[0].strip():
        example = "./agent.sh" if verb == "supervise" else "make test"
        raise BadInput(f"There is no command. Give one after two dashes, as in `runcard {verb} -- {example}`.")
    is_a_program = not isinstance(command, str) and os.path.isfile(words[0])
    if len(words) > 1 or is_a_program:
        return tuple(words)
    (text,) = words
    # This decides a check's id, so it must not change. Unlike `is_one_plain_command`, it takes no quotes.
    is_only_bare_words = re.fullmatch(r"[\w./:@%+,-]+(?: +[\w./:=@%+,-]+)*", text.strip())
    if is_only_bare_words and text.split()[0] not in _BUILTINS:
        return tuple(text.split())
    return text


def check_id(state: RunState, key: Key, command: str | tuple[str, ...], cwd: str) -> str:
    """The same for the same words in the same folder. An id is never erased, so it names only the program."""
    words = command.split() if isinstance(command, str) else command
    if len(words) > 2 and words[1] == "-m":
        words = words[2:]
    program = next((os.path.basename(word) for word in words if "=" not in word), "")
    name = re.sub(r"[^A-Za-z0-9_.]+", "", program)[:16] or "check"
    plain = sha256(ascii((command, cwd)).encode()).hexdigest()
    for entry in state.checks.values():  # It may have been added under no key, or under another.
        if entry.ad_hoc and (
            entry.check.id == f"{name}-{plain[:6]}" or (entry.command, entry.check.cwd) == (command, cwd)
        ):
            return entry.check.id
    return f"{name}-{key.digest(plain)[:6]}"


def report_named_in(command: str | tuple[str, ...]) -> str | None:
    """The JUnit file that a command line asks pytest for."""
    words: Sequence[str] = () if isinstance(command, str) else command
    for word, following in zip(words, [*words[1:], None], strict=False):
        if match := _REPORT_FLAG.fullmatch(word):
            return match[1] or following
    return None


def shell_text(command: Command) -> str:
    return command if isinstance(command, str) else shlex.join(command)


def check_for(state: RunState, key: Key, command: str | tuple[str, ...], options: Mapping[str, Any]) -> Check:
    """The run's check for this command, or a new one. A known check keeps the options that are not given again."""
    from ..core.contract.parse import build_contract

    given = dict(options)
    cwd = system.slashed(os.path.normpath(given.pop("cwd", ".")))
    name = check_id(state, key, command, cwd)
    for entry in state.checks.values():
        written = entry.check.run
        is_same = entry.check.id == name or (written and normal_form(written) == command and entry.check.cwd == cwd)
        if is_same and not given:
            return entry.check
    if name in state.checks:
        given = msgspec.to_builtins(state.checks[name].check) | given
    if report := report_named_in(command):
        given.setdefault("junit", report)
    table = {"id": name, "run": command, "cwd": cwd, **given}
    return replace(build_contract({"check": [table]}, "The check").check[0], run=None)


def with_local_patterns(check: Check, paths: Collection[str]) -> Check:
    """Patterns start at the workspace's root, but someone in a subfolder may well mean them from there."""
    if check.cwd == ".":
        return check
    covers = []
    for pattern in check.covers:
        local = f"{literally(check.cwd)}/{pattern.removeprefix('./')}"
        matches_locally = matches_any((local,), paths)
        if matches_any((pattern,), paths) or not matches_locally:
            covers.append(pattern)
        if matches_locally:
            covers.append(local)
    return replace(check, covers=tuple(dict.fromkeys(covers)))


def named(state: RunState, name: str) -> str:
    """A check's id, from that or from its command."""
    if name in state.checks:
        return name
    return next((entry.check.id for entry in state.checks.values() if label(entry) == name), name)
