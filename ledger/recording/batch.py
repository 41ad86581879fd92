"""Imports many files, on every core where that pays. One bad file does not stop the rest."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..base.errors import BadInput
from ..base.parallel import mapped
from ..importers.formats import EmptyTranscript, ImporterBug, UnknownFormat, read_transcripts, side_files_of
from ..store.log import Log
from ..transcripts.files.looks import recall, remember, watched
from .ingest import Imported, ingest, labelled

_WORTH_FORKING_BYTES = 4 << 20


class FileImport(Struct, frozen=True):
    """What became of one file."""

    path: Path
    runs: list[Imported]
    trouble: Literal["empty", "unknown format", "unreadable"] | None = None
    error: str | None = None


def import_files(
    log: Log, paths: Sequence[Path], labels: Mapping[str, str] | None = None, *, only_changed: bool = False
) -> Iterator[FileImport]:
    """With `only_changed`, a file is not read if it and all that it pulls in are as an earlier pass left them."""

    def one(path: Path) -> FileImport:
        runs = []
        try:
            for transcript in read_transcripts(path):
                runs.append(ingest(log, labelled(transcript, labels or {})))
        except EmptyTranscript as error:
            return FileImport(path, runs, "empty", str(error))
        except UnknownFormat as error:
            return FileImport(path, runs, "unknown format", str(error))
        except (BadInput, ImporterBug) as error:
            return FileImport(path, runs, "unreadable", str(error))
        return FileImport(path, runs)

    log.ledger_id()  # A file that is not a ledger is refused once, not blamed on each transcript.
    side_files = {path: side_files_of(path.absolute()) for path in paths if only_changed}
    unread = []
    for path in paths:
        remembered = recall("import", path.absolute(), tuple[list[Imported], list[str]]) if only_changed else None
        runs, side_files_then = remembered or ([], None)
        if remembered and side_files_then == side_files[path]:
            yield FileImport(path, runs)
        else:
            unread.append(path)
    if is_large := sum(map(_size, unread)) >= _WORTH_FORKING_BYTES:
        unread.sort(key=_size, reverse=True)
    # A new file in the folder bears on this one only if it is among the side files.
    outcomes = mapped(lambda path: watched(lambda: one(path), listings=False), unread, is_worth_forking=is_large)
    for done, looks in outcomes:
        if only_changed and not done.trouble:
            again = [replace(run, added=0) for run in done.runs]
            remember("import", done.path.absolute(), (again, side_files[done.path]), looks)
        yield done


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
