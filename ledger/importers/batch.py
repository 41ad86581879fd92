"""Imports many files, on every core where that pays. One bad file does not stop the rest."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Generic, Literal, TypeVar

from msgspec import Struct

from ..errors import BadInput, StorageError
from ..store.log import Log
from .formats import EmptyTranscript, UnknownFormat, read_transcripts
from .ingest import Imported, ingest
from .transcript import Transcript

Extra = TypeVar("Extra")
_WORTH_FORKING_BYTES = 4 << 20


class Outcome(Struct, Generic[Extra], frozen=True):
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
) -> Iterator[Outcome[Extra]]:
    """`amend` sees each run before it is stored, and `then` after, in whichever process read it."""

    def one(path: Path) -> Outcome[Extra]:
        runs = []
        try:
            for transcript in read_transcripts(path):
                imported = ingest(log, amend(transcript))
                runs.append((imported, then(imported)))
        except EmptyTranscript as error:
            return Outcome(path, runs, "empty", str(error))
        except BadInput as error:
            return Outcome(
                path, runs, "unknown format" if isinstance(error, UnknownFormat) else "unreadable", str(error)
            )
        return Outcome(path, runs)

    log.ledger_id()  # A file that is not a ledger is refused once, not blamed on each transcript.
    workers = min(_cores(), len(paths))
    if workers < 2 or threading.active_count() > 1 or sum(map(_size, paths)) < _WORTH_FORKING_BYTES:
        return map(one, paths)
    return _in_parallel(one, sorted(paths, key=_size, reverse=True), workers)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


_job: Callable[[Path], object] | None = None  # Forked workers inherit it, so it need not be picklable.


def _work(path: Path) -> object:
    assert _job is not None
    return _job(path)


def _in_parallel(job: Callable[[Path], Outcome[Extra]], paths: list[Path], workers: int) -> Iterator[Outcome[Extra]]:
    import multiprocessing
    import signal
    from concurrent.futures import ProcessPoolExecutor
    from concurrent.futures.process import BrokenProcessPool

    global _job
    _job = job
    pool = ProcessPoolExecutor(
        workers, multiprocessing.get_context("fork"), signal.signal, (signal.SIGINT, signal.SIG_IGN)
    )
    try:
        yield from pool.map(_work, paths, chunksize=1 + len(paths) // (workers * 200))  # type: ignore[misc]
    except BrokenProcessPool:
        raise StorageError(
            "An import worker died, perhaps for lack of memory. Import again; nothing is doubled."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
