"""Writes a ledger's views as Parquet: a folder for each view, and in it a file for each ledger."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ...ledger.custody import checkpoints
from ...ledger.errors import BadInput
from ...ledger.phrases import moment
from ...ledger.store.log import Log
from ..tables.catch_up import Progress
from ..tables.present import Warn
from ..tables.schema import VIEWS
from . import extras
from .outgoing import outgoing

ROWS_PER_GROUP = 50_000
_TYPES = {str: "string", int: "int64", float: "float64"}
_LEDGERS: dict[str, type] = {"as_of": int, "head": str, "exported_at": str, "with_text": int}


def export(
    log: Log, folder: Path, warn: Warn, *, with_text: bool = False, progress: Progress = iter
) -> tuple[int, int]:
    """Replaces this ledger's files and no others. Returns the number of runs, and the event that they are as of."""
    extras.require("parquet")
    ledger, began = checkpoints.take(log).ledger, moment(log.clock())
    if not ledger.isalnum():
        raise BadInput("The ledger's id is not one that runcard made, so it cannot name a file. Run `runcard verify`.")
    with outgoing(log, warn, progress) as source, ExitStack() as stack:
        # Files are put in place last to first, so `ledgers` is never newer than the views.
        files = {
            view: stack.enter_context(_written(folder / view, ledger, columns))
            for view, columns in {"ledgers": _LEDGERS, **VIEWS}.items()
        }
        files["ledgers"].add([[source.head, (log.hash_at(source.head) or b"").hex(), began, int(with_text)]])
        runs = source.runs()
        for run in progress(runs):
            for view, rows in source.values(run, with_text=with_text).items():
                files[view].add(rows)
    return len(runs), source.head


class _File:
    def __init__(self, writer: Any, ledger: str) -> None:
        self._writer, self._ledger = writer, ledger
        self._rows: list[list[object]] = []

    def add(self, rows: Iterable[list[object]]) -> None:
        self._rows += ([self._ledger, *row] for row in rows)
        if len(self._rows) >= ROWS_PER_GROUP:
            self.flush()

    def flush(self) -> None:
        import pyarrow

        if self._rows:
            self._writer.write_table(pyarrow.table(list(zip(*self._rows, strict=True)), schema=self._writer.schema))
        self._rows = []


@contextmanager
def _written(folder: Path, ledger: str, columns: dict[str, type]) -> Iterator[_File]:
    """Types come from the views, never from the values, so an empty column fits beside any other ledger's."""
    import pyarrow.parquet

    schema = pyarrow.schema([(name, _TYPES[kind]) for name, kind in {"ledger": str, **columns}.items()])
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".{ledger}.{os.getpid()}.swp"  # Hidden from readers and from scans.
    try:
        with partial.open("wb") as stream, pyarrow.parquet.ParquetWriter(stream, schema, compression="zstd") as writer:
            yield (file := _File(writer, ledger))
            file.flush()
        partial.replace(folder / f"{ledger}.parquet")
    finally:
        partial.unlink(missing_ok=True)
