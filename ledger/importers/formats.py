"""Finds transcripts, recognises each by its content, and hands it to the importer of its format."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..base.errors import BadInput, LedgerError
from ..clients import CLIENTS, load_client
from ..transcripts.files.folders import TranscriptSearch, candidates, written_us
from ..transcripts.files.looks import once, recalled
from ..transcripts.files.source import DATABASE, ZIP, FileFormat, SourceFile, file_of
from ..transcripts.transcript import Transcript
from ..transcripts.values import objects

_OTHER_CONTENT = (
    (ZIP, "a zip archive"),
    (DATABASE, "a SQLite database"),
    ("version https://git-lfs", "a Git LFS pointer, whose file `git lfs pull` fetches"),
    ("<", "HTML or XML"),
)


class UnknownFormat(BadInput):
    def __init__(self, path: Path, looks_like: str) -> None:
        super().__init__(path, looks_like)
        self.path = path
        self.looks_like = looks_like

    def __str__(self) -> str:
        names = ", ".join(sorted({known.name for known in _formats()}))
        return (
            f"{self.path} is not a transcript that runcard knows: it looks like {self.looks_like}. "
            f"Give a file in one of these formats: {names}."
        )


class EmptyTranscript(BadInput):
    """A session that was opened and never used. Clients leave many, so a folder's import can pass over them."""


class ImporterBug(LedgerError):
    """An importer failed in a way that no input should cause."""


@contextmanager
def _reporting_bugs(path: Path) -> Iterator[None]:
    """Makes a crash an error of this one file, so that the import of a folder goes on."""
    try:
        yield
    except (LedgerError, MemoryError):
        raise
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error}. Check the path and its permissions.") from error
    except Exception as error:
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise ImporterBug(
            f"runcard has a bug that kept it from reading {path}: {error!r} in {Path(frame.filename).name}, line "
            f"{frame.lineno}. The file may be fine. Keep it, and report this message to runcard's maintainers."
        ) from error


def read_transcripts(path: Path, client: str | None = None) -> Iterator[Transcript]:
    """The runs in a file, with their subagents. Raises BadInput or ImporterBug, and gives no run without steps."""
    source, is_empty = SourceFile(path), True
    with _reporting_bugs(path):
        found = _format_of(source, client)
        if found is None and not source.start.strip():
            raise EmptyTranscript(f"{path} is empty. Import it once a session has been written to it.")
        if found is None:
            raise UnknownFormat(path, _looks_like(source))
        for transcript in found.read(source):
            if transcript.entries:
                is_empty = False
                yield transcript
    if is_empty:
        raise EmptyTranscript(f"{path} is a {found.name} file with no message or tool call yet. Import it when it has.")


def read_parents(fork: Transcript) -> Iterator[Transcript]:
    """The sessions that it copied history from, as far as their files are at hand and can be read."""
    client, path = fork.opened.format, Path(fork.opened.source or "")
    with suppress(LedgerError), _reporting_bugs(path):
        for parent in load_client(client).transcripts().parents(SourceFile(path)):
            yield from read_transcripts(parent, client)


def is_clients_database(path: Path) -> bool:
    source = SourceFile(path)
    return source.start.startswith(DATABASE) and _format_of(source) is not None


def _format_of(source: SourceFile, client: str | None = None) -> FileFormat | None:
    is_database = source.start.startswith(DATABASE)  # Its pages hold text that must not be taken for lines.
    formats = (known for known in _formats(source, client) if known.reads_databases or not is_database)
    return next((known for known in formats if known.recognises(source)), None)


def _formats(source: SourceFile | None = None, client: str | None = None) -> Iterator[FileFormat]:
    """In the order in which they are tried, and loaded only when reached. `client` leaves out other clients."""
    if source is None or not source.start.startswith(ZIP):
        for name in [client] if client else reversed(CLIENTS):
            yield from load_client(name).transcripts().formats
    from .harnesses.known import HARNESS_FORMATS

    yield from HARNESS_FORMATS


def find_sources(path: Path) -> list[Path]:
    """The file itself, or the candidates in a folder, less those that another of them pulls in."""
    if not os.path.isdir(path):
        if not os.path.lexists(file_of(path)):
            raise BadInput(f"{path} does not exist. Name a transcript, or a folder that holds some.")
        return [path]
    if not os.access(path, os.R_OK | os.X_OK):
        raise BadInput(f"Cannot list {path}. Check its permissions.")
    return without_side_files(sorted(candidates(path)))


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


def without_side_files(paths: list[Path]) -> list[Path]:
    pulled_in: set[str] = set()
    for path in map(Path.absolute, paths):
        pulled_in.update(() if str(path) in pulled_in else side_files_of(path))
    return [path for path in paths if str(path.absolute()) not in pulled_in]


def side_files_of(path: Path) -> list[str]:
    def find() -> list[str]:
        with suppress(LedgerError), _reporting_bugs(path):  # It stays listed, and reading it reports the cause.
            if (owner := _format_of(source := SourceFile(path))) and owner.side_files:
                return list(map(str, owner.side_files(source)))
        return []

    return once(("side files", path), lambda: recalled("side files", path, list[str], find))


def _is_grader_report(fields: dict[str, Any]) -> bool:
    entries = [fields, *objects(fields.get("instances"))[:1], *objects(list(fields.values())[:1])]
    return any(not entry.keys().isdisjoint(("resolved", "resolved_ids", "verifier_result")) for entry in entries)


def _looks_like(source: SourceFile) -> str:
    start = source.start.lstrip()
    for magic, description in _OTHER_CONTENT:
        if start.startswith(magic):
            return description
    if _is_grader_report(source.first):
        return "a grader's report, which `runcard import --grades` takes"
    if source.head:
        keys = ", ".join(repr(key[:40]) for key in list(source.head[0])[:6])
        kind = "JSON records" if len(source.head) > 1 else "a JSON object"
        return f"{kind} with the keys {keys}" if keys else f"{kind} without keys"
    if start.startswith(("{", "[")):
        return "JSON that is cut off, malformed, nested too deeply or without objects"
    return "binary data" if "\0" in start else "plain text"
