"""Finds the sessions that the clients have saved.

The law: what may hold a session of the project is listed or counted, whether or not runcard can read it. Importing a
listed file then says what is wrong with it.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from ..base.errors import LedgerError
from ..clients import CLIENTS, load_client
from ..clients.protocol import Transcripts
from ..transcripts.files.folders import TranscriptSearch, sessions_under, subfolders, written_us
from ..transcripts.files.looks import recalled
from ..transcripts.values import first_item
from .formats import EmptyTranscript, read_transcripts, without_side_files

_FOLDER_OF_SESSIONS = re.compile("session|chat|conversation|thread|transcript")


class Place(Struct, frozen=True):
    """Where one client keeps transcripts, and those found there, the least recently written first."""

    client: str
    folder: Path
    exists: bool
    transcripts: tuple[Path, ...]
    unplaced: int  # Sessions that were left out because they name no project.


def discover(project: Path | None, environ: Mapping[str, str], since_us: int | None = None) -> list[Place]:
    """The transcripts of `project` and its subfolders, or of all projects, last written at or after `since_us`."""
    places = []
    for name in CLIENTS:
        client = load_client(name)
        home = client.home(environ)
        if not home:
            continue
        transcripts = client.transcripts()
        for folder in _homes(home, transcripts, TranscriptSearch(project, since_us, environ)):
            places.append(_look_in(folder, name, transcripts, TranscriptSearch(project, since_us, environ)))
    return places


def _homes(home: Path, transcripts: Transcripts, search: TranscriptSearch) -> list[Path]:
    """The client's home and, each once, the other folders in which it has kept sessions."""
    homes = {os.path.realpath(home): home}
    if transcripts.elsewhere:
        for other in filter(os.path.isdir, transcripts.elsewhere(home, search)):
            homes.setdefault(os.path.realpath(other), other)
    return list(homes.values())


def _look_in(home: Path, client: str, transcripts: Transcripts, search: TranscriptSearch) -> Place:
    folder = home / transcripts.folder
    found = list(transcripts.find(folder, search))
    if not found and not _has_any(folder, transcripts, search.environ):
        found += search.among(_strays(home), lambda _: "")
    unplaced = 0
    for path in dict.fromkeys(search.unplaced):
        whose = _whose(path, search)
        if whose == "ours":
            found.append(path)
        elif whose == "unknown":
            unplaced += 1
    found = without_side_files(list(dict.fromkeys(found)))
    found.sort(key=written_us)
    exists = os.path.isdir(folder) or bool(found or unplaced)
    return Place(client, folder, exists, tuple(found), unplaced)


def _has_any(folder: Path, transcripts: Transcripts, environ: Mapping[str, str]) -> bool:
    everything = TranscriptSearch(None, None, environ)
    return first_item(transcripts.find(folder, everything)) is not None


def _strays(home: Path) -> Iterator[Path]:
    """Where a client may have put its sessions instead. Beside the usual files, these would be indexes and copies."""
    yield from sessions_under(home, "", recursive=False)
    for folder in subfolders(home):
        if _FOLDER_OF_SESSIONS.search(folder.name):
            yield from sessions_under(folder, "")


def _whose(path: Path, search: TranscriptSearch) -> str:
    """Reads all of a file whose start names no project."""

    def find() -> str:
        try:
            folders = [transcript.opened.cwd for transcript in read_transcripts(path)]
        except EmptyTranscript:
            return "nobody's"
        if not all(folders):
            return "unknown"
        return "ours" if all(search.covers(folder or "") for folder in folders) else "theirs"

    try:
        return recalled(("whose, in full", sorted(search.roots)), path.absolute(), str, find)
    except LedgerError:
        return "ours"  # It may be, and importing it reports the cause.
