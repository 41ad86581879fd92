"""The files that a change is compared with, and which of the differences are in tests."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec import Struct

from ... import testsource
from ...base import system
from ...base.errors import BadInput
from ...base.text import decode_text
from ...core.contract.model import Contract
from ...core.contract.parse import parse_contract
from ...core.paths import matches
from ...store import contents
from ...store.log import Log
from ...testsource.kinds import is_partly_setup
from ...workspace import commits
from ...workspace.locate import PROJECT_FILE, Workspace, path_bytes
from ...workspace.scan import artifacts_at


class Version(Struct, frozen=True):
    kind: str  # `file`, `exec` or `link`.
    data: bytes


Files = dict[str, Version | None]  # By path. None is no such file.


class Base(Struct, frozen=True):
    id: str  # A commit, or @SEQ.
    files: Files  # Only those that differ from today's.
    lost: list[str]  # Those that differ, and cannot be had as they were.
    contract: Contract | None  # Its runcard.toml, if that differs.


def resolve(log: Log, workspace: Workspace, name: str) -> str:
    if system.WINDOWS:
        raise BadInput("`check --against` builds its scratch copy from links, so on Windows run it under WSL or in CI.")
    if not (name.startswith("@") and name[1:].isdecimal()):
        if fork := commits.merge_base(workspace, commit := commits.resolve(workspace, name)):
            return fork
        remedy = "In a shallow clone, run `git fetch --unshallow` first."
        raise BadInput(f"HEAD shares no history with {name} ({commit[:8]}), so it has no base there. {remedy}")
    if int(name[1:]) > log.head() or log.latest(["artifact.changed"], workspace.id, until=int(name[1:])) is None:
        raise BadInput(f"No files were recorded here at #{name[1:]}. `runcard log` shows the events.")
    return name


def read_base(log: Log, workspace: Workspace, base: str, today: dict[str, str]) -> Base:
    if base.startswith("@"):
        then = artifacts_at(log, workspace.id, int(base[1:]))
        paths = {path for path, state in then.items() ^ today.items() if commits.could_be_committed(path, state)}
        states = {path: then.get(path) for path in paths}
        kept = {path: contents.fetch(log, state) for path, state in states.items() if state}
        blobs = {path: each.data or b"" for path, each in kept.items() if each.state == "whole"}
    else:
        states = commits.differences(workspace, base, today)
        blobs = commits.files_at(workspace, base, [path for path, state in states.items() if state])
    known = sorted((path, state) for path, state in states.items() if state is None or path in blobs)
    files: Files = {path: Version(state.partition(":")[0], blobs[path]) if state else None for path, state in known}
    project, contract = files.get(PROJECT_FILE), None
    with suppress(BadInput):
        contract = parse_contract(project.data, PROJECT_FILE) if project else None
    return Base(base, files, sorted(states.keys() - files.keys()), contract)


def read_today(root: str, paths: Iterable[str], states: dict[str, str]) -> Files:
    def version(path: str, kind: str) -> Version:
        place = os.path.join(os.fsencode(root), path_bytes(path))
        if kind == "link":
            return Version(kind, os.readlink(place))
        with open(place, "rb") as file:
            return Version(kind, file.read())

    return {path: version(path, states[path].partition(":")[0]) if path in states else None for path in paths}


def text_of(version: Version | None) -> str | None:
    return None if version is None else "" if b"\0" in version.data[:1000] else decode_text(version.data)


class Split(Struct):
    """A change, taken apart into tests and code. Each holds the files that differ from today's."""

    old_tests: Files = {}  # The base's tests and test set-up, with today's code.
    old_code: Files = {}  # The base's code, with today's tests.
    inseparable: list[str] = []  # Files that hold both, and cannot be taken apart.


def is_of_tests(path: str, corrections: Iterable[tuple[str, ...]]) -> bool:
    """A test or test set-up. `corrections` are each contract's `test_files`. It is one if any contract says so."""
    everything = ("**",) if testsource.kind_of(path) in ("test", "setup") else ()
    return any(matches((*everything, *patterns), path) for patterns in corrections)


def split(base: Files, today: Files, is_test: Callable[[str], bool]) -> Split:
    parts = Split()
    for path, old in base.items():
        new = today[path]
        if is_test(path):
            parts.old_tests[path] = old
        elif not (path.endswith(".rs") or is_partly_setup(path)):
            parts.old_code[path] = old
        elif old is None or new is None:  # A whole file of both came or went.
            holds_tests = path.endswith(".rs") and b"#[test]" in (old.data if old else b"")
            is_setup = not path.endswith(".rs") and testsource.setup_changed(path, text_of(old), text_of(new))
            parts.old_code[path] = old
            parts.old_tests |= {path: old} if is_setup and path.endswith((".ini", ".cfg", ".toml")) else {}
            parts.inseparable += [path] if holds_tests else []
        else:
            _split_file(parts, path, old, new)
    return parts


def _split_file(parts: Split, path: str, old: Version, new: Version) -> None:
    before, after = text_of(old) or "", text_of(new) or ""
    if not path.endswith(".rs") and not testsource.setup_changed(path, before, after):
        parts.old_code[path] = old
        return
    merge = testsource.with_tests_of if path.endswith(".rs") else testsource.with_setup_of
    with_old_tests, with_old_code = merge(path, before, after), merge(path, after, before)
    if with_old_tests is None:
        parts.inseparable.append(path)
    elif with_old_tests != after:
        parts.old_tests[path] = Version(new.kind, with_old_tests.encode())
    if with_old_code != after:
        parts.old_code[path] = old if with_old_code is None else Version(old.kind, with_old_code.encode())
