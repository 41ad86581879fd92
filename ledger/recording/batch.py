"""Imports many files, on every core where that pays. One bad file does not stop the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Generic, Literal, TypeVar

from msgspec import Struct

from ..base.errors import BadInput
from ..base.parallel import mapped
from ..importers.formats import EmptyTranscript, ImporterBug, UnknownFormat, read_transcripts
from ..store.log import Log
from ..transcripts.transcript import Transcript
from .ingest import Imported, ingest

Extra = TypeVar("Extra")
_WORTH_FORKING_BYTES = 4 << 20


class FileImport(Struct, Generic[Extra], frozen=True):
    """What became of one file."""

    path: Path
    runs: list[tuple[Imported, Extra]]
    trouble: Literal["empty", "unknown format", "unreadable"] | None = None
    error: str | None = None


def import_files(
    log: Log,
    paths: Sequence[Path],
    then: Callable[[Imported], Extra],
    amend: Callable[[Transcript], Transcript] = lambda transcript: transcript,
) -> Iterator[FileImport[Extra]]:
    """`amend` sees each run before it is stored, and `then` after, in whichever process read it."""

    def one(path: Path) -> FileImport[Extra]:
        runs = []
        try:
            for transcript in read_transcripts(path):
                imported = ingest(log, amend(transcript))
                runs.append((imported, then(imported)))
        except EmptyTranscript as error:
            return FileImport(path, runs, "empty", str(error))
        except UnknownFormat as error:
            return FileImport(path, runs, "unknown format", str(error))
        except (BadInput, ImporterBug) as error:
            return FileImport(path, runs, "unreadable", str(error))
        return FileImport(path, runs)

    log.ledger_id()  # A file that is not a ledger is refused once, not blamed on each transcript.
    is_large = sum(map(_size, paths)) >= _WORTH_FORKING_BYTES
    return mapped(one, sorted(paths, key=_size, reverse=True) if is_large else paths, is_worth_forking=is_large)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
