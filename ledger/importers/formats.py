"""Recognises each transcript by its content, and hands it to the importer of its format."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..base.errors import BadInput, LedgerError
from ..clients import CLIENTS, load_client
from ..transcripts.files.compression import check_size, within_memory
from ..transcripts.files.folders import sources_under
from ..transcripts.files.looks import once, recalled
from ..transcripts.files.source import DATABASE, ZIP, FileFormat, SourceFile, file_of
from ..transcripts.shapes import require_known_shape
from ..transcripts.transcript import Transcript
from ..transcripts.values import has_any_key, mapping, objects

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
            f"Give a file in one of these formats: {names}. If a coding agent saved it, try a newer runcard."
        )


class EmptyTranscript(BadInput):
    """A session that was opened and never used. Clients leave many, so a folder's import can pass over them."""


class ImporterBug(LedgerError):
    """An importer failed in a way that no input should cause."""


@contextmanager
def _reporting_bugs(path: Path) -> Iterator[None]:
    """Makes a crash an error of this one file, so that the import of a folder goes on."""
    try:
        with within_memory(path):
            yield
    except LedgerError:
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
    source = SourceFile(path)
    is_empty = True
    with _reporting_bugs(path):
        if not source.start.startswith(DATABASE):  # Of a database, only one session at a time is read.
            check_size(path)
        found = _format_of(source, client)
        if found is None and not source.start.strip():
            raise EmptyTranscript(f"{path} is empty. Import it once a session has been written to it.")
        if found is None:
            raise UnknownFormat(path, _looks_like(source))
        for transcript in found.read(source):
            if found.before_a_reply and client is None:  # A hook records the replies itself.
                require_known_shape(path, transcript, _records_and_messages(source), found.before_a_reply)
            if transcript.entries:
                is_empty = False
                yield transcript
    if is_empty:
        raise EmptyTranscript(f"{path} is a {found.name} file with no message or tool call yet. Import it when it has.")


def _records_and_messages(source: SourceFile) -> Iterator[dict[str, Any]]:
    """A record may only be a list of messages, or an update that sets that list."""
    for _, record in source.records(dict):
        holder = mapping(record.get("$set")) or record
        if isinstance(holder.get("messages"), list):
            yield from objects(holder["messages"])
        else:
            yield record


def read_parents(fork: Transcript) -> Iterator[Transcript]:
    """The sessions that a fork copied history from, as far as their files exist and can be read."""
    client = fork.opened.format
    path = Path(fork.opened.source or "")
    with suppress(LedgerError), _reporting_bugs(path):
        for parent in load_client(client).transcripts().parents(SourceFile(path)):
            yield from read_transcripts(parent, client)


def is_clients_database(path: Path) -> bool:
    source = SourceFile(path)
    return source.start.startswith(DATABASE) and _format_of(source) is not None


def _format_of(source: SourceFile, client: str | None = None) -> FileFormat | None:
    is_database = source.start.startswith(DATABASE)
    for known in _formats(source, client):
        if is_database and not known.reads_databases:
            continue  # A database's pages hold text that must not be mistaken for JSON lines.
        if known.recognises(source):
            return known
    return None


def _formats(source: SourceFile | None = None, client: str | None = None) -> Iterator[FileFormat]:
    """In the order in which they are tried, and loaded only when reached. `client` leaves out other clients."""
    is_archive = source is not None and source.start.startswith(ZIP)
    if not is_archive:
        clients = [client] if client else reversed(CLIENTS)
        for name in clients:
            yield from load_client(name).transcripts().formats
    from .harnesses.known import HARNESS_FORMATS

    yield from HARNESS_FORMATS


def find_sources(path: Path) -> list[Path]:
    """The file itself, or the candidates in a folder, except those that are read as a part of another."""
    if not os.path.isdir(path):
        if not os.path.lexists(file_of(path)):
            raise BadInput(f"{path} does not exist. Name a transcript, or a folder that holds some.")
        return [path]
    if not os.access(path, os.R_OK | os.X_OK):
        raise BadInput(f"Cannot list {path}. Check its permissions.")
    return without_side_files(sorted(sources_under(path)))


def without_side_files(paths: list[Path]) -> list[Path]:
    side_files: set[str] = set()
    for path in map(Path.absolute, paths):
        if str(path) not in side_files:
            side_files.update(side_files_of(path))
    return [path for path in paths if str(path.absolute()) not in side_files]


def side_files_of(path: Path) -> list[str]:
    """The files that are read as a part of this transcript, such as those of its subagents."""

    def find() -> list[str]:
        # A file that cannot be read stays listed, and importing it reports the cause.
        with suppress(LedgerError), _reporting_bugs(path):
            source = SourceFile(path)
            found = _format_of(source)
            if found and found.side_files:
                return list(map(str, found.side_files(source)))
        return []

    return once(("side files", path), lambda: recalled("side files", path, list[str], find))


def _is_grader_report(fields: dict[str, Any]) -> bool:
    first_instance = objects(fields.get("instances"))[:1]
    first_value = objects(list(fields.values())[:1])
    entries = [fields, *first_instance, *first_value]
    return any(has_any_key(entry, "resolved", "resolved_ids", "verifier_result") for entry in entries)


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
        if not keys:
            return f"{kind} without keys"
        return f"{kind} with the keys {keys}"
    if start.startswith(("{", "[")):
        return "JSON that is cut off, malformed, nested too deeply or without objects"
    if "\0" in start:
        return "binary data"
    return "plain text"
