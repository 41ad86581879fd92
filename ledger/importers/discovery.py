"""Finds transcripts where each client keeps them, reading only the heads of files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from ..base.errors import BadInput
from ..clients.claude import reader as claude
from ..clients.codex import rollout as codex
from ..clients.gemini import reader as gemini
from ..transcripts.files.folders import candidates, subfolders
from ..transcripts.files.source import Source
from ..transcripts.values import dig, is_within, mapping, text
from .formats import without_side_files

_LONGEST_CLAUDE_NAME = 200  # A longer folder name is cut there and given a hash.


class Place(Struct, frozen=True):
    """Where one client keeps transcripts, and those found there, the least recently written first."""

    client: str
    folder: Path
    exists: bool
    transcripts: tuple[Path, ...]


class _Search:
    def __init__(self, project: Path | None, since_us: int | None) -> None:
        # A client records the folder as it was entered or with links resolved, depending on the client.
        self.roots = {os.path.abspath(project), os.path.realpath(project)} if project else set()
        self._since_us = since_us

    def covers(self, cwd: str) -> bool:
        return not self.roots or any(is_within(cwd, root) for root in self.roots)

    def among(self, paths: Iterable[Path], cwd_of: Callable[[Source], str] | None = None) -> Iterator[Path]:
        """Those that are recent enough and, if `cwd_of` is given, of the project."""
        for path in paths:
            if self._since_us is None or _written_us(path) >= self._since_us:
                try:
                    if not self.roots or cwd_of is None or self.covers(cwd_of(Source(path))):
                        yield path
                except BadInput:
                    yield path  # Whose it is cannot be told, and importing it reports the cause.


def discover(project: Path | None, environ: Mapping[str, str], since_us: int | None = None) -> list[Place]:
    """The transcripts of `project` and its subfolders, or of all projects, last written at or after `since_us`."""
    home = environ.get("HOME") or environ.get("USERPROFILE")

    def folder(variable: str, usual: str) -> Path | None:
        if given := environ.get(variable):
            return Path(home + given[1:] if home and (given == "~" or given.startswith("~/")) else given)
        return Path(home, usual) if home else None

    search, places = _Search(project, since_us), []
    for client, base, inside, find in (
        (claude.NAME, folder("CLAUDE_CONFIG_DIR", ".claude"), "projects", _claude_transcripts),
        (codex.NAME, folder("CODEX_HOME", ".codex"), "sessions", _codex_transcripts),
        (gemini.NAME, folder("GEMINI_CLI_HOME", ""), ".gemini/tmp", _gemini_transcripts),
    ):
        if base:
            found = sorted(without_side_files(list(find(base / inside, search))), key=_written_us)
            places.append(Place(client, base / inside, os.path.isdir(base / inside), tuple(found)))
    return places


def _written_us(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns // 1000
    except OSError:
        return 0


def _claude_transcripts(projects: Path, search: _Search) -> Iterator[Path]:
    # The name does not tell `shop/api` from `shop-api`, so it only narrows the search.
    names = tuple(re.sub(r"[^A-Za-z0-9]", "-", root)[:_LONGEST_CLAUDE_NAME] for root in search.roots)
    is_name_known = all(root.isascii() for root in search.roots)
    for folder in subfolders(projects):
        if not names or not is_name_known or folder.name.startswith(names):
            sessions = (path for path in candidates(folder, recursive=False) if ".jsonl" in path.name)
            yield from search.among(sessions, lambda source: text(claude.first_message(source).get("cwd")))


def _codex_transcripts(sessions: Path, search: _Search) -> Iterator[Path]:
    for folder in (sessions, sessions.with_name("archived_sessions")):
        rollouts = (path for path in candidates(folder) if path.name.startswith("rollout-"))
        yield from search.among(rollouts, lambda source: codex.identity_of(source).cwd)


def _gemini_projects(registry: Path) -> dict[str, str]:
    """Each project's path, by the name of its folder under `tmp`."""
    try:
        return {text(name): path for path, name in mapping(dig(Source(registry).document, "projects")).items()}
    except BadInput:
        return {}


def _gemini_transcripts(tmp: Path, search: _Search) -> Iterator[Path]:
    projects = _gemini_projects(tmp.with_name("projects.json"))
    hashes = {gemini.project_hash(root) for root in search.roots}
    for folder in subfolders(tmp):
        chats = (path for path in candidates(folder / "chats", recursive=False) if path.name.startswith("session-"))
        project = gemini.marked_project(folder) or projects.get(folder.name)
        if folder.name in hashes or (project and search.covers(project)):
            yield from search.among(chats)
        elif not project:
            yield from search.among(chats, lambda source: gemini.project_in_head(source, search.roots))
