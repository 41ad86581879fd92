"""Finds transcripts where each client keeps them, reading only the heads of files."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from ..clients import CLIENTS, load_client
from ..transcripts.files.folders import TranscriptSearch, written_us
from .formats import without_side_files


class Place(Struct, frozen=True):
    """Where one client keeps transcripts, and those found there, the least recently written first."""

    client: str
    folder: Path
    exists: bool
    transcripts: tuple[Path, ...]


def discover(project: Path | None, environ: Mapping[str, str], since_us: int | None = None) -> list[Place]:
    """The transcripts of `project` and its subfolders, or of all projects, last written at or after `since_us`."""
    search, places = TranscriptSearch(project, since_us), []
    for name in CLIENTS:
        client = load_client(name)
        if home := client.home(environ):
            transcripts = client.transcripts()
            folder = home / transcripts.folder
            found = sorted(without_side_files(list(transcripts.find(folder, search))), key=written_us)
            places.append(Place(name, folder, os.path.isdir(folder), tuple(found)))
    return places
