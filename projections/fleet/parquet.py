"""Writes a ledger's views as Parquet: a folder for each view, and in it a file for each ledger."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from runcard.ledger.base import extras, system
from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import moment
from runcard.ledger.custody import checkpoints
from runcard.ledger.store.log import Log
from runcard.ledger.workspace.scan import recorded_workspace

from ..tables.catch_up import Progress
from ..tables.present import Warn, runs_to_ask
from ..tables.schema import ALL_COLUMNS
from .outgoing import outgoing

ROWS_PER_GROUP = 50_000
_TYPES = {str: "string", int: "int64", float: "float64"}
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+:/", re.IGNORECASE)  # A path keeps one slash of `s3://`.
_LEDGERS: dict[str, type] = {"as_of": int, "head": str, "exported_at": str, "with_text": int}


def export(
    log: Log, folder: Path, warn: Warn, *, with_text: bool = False, progress: Progress = iter
) -> tuple[int, int]:
    """Replaces this ledger's files and no others. Returns the number of runs, and the event that they are as of."""
    if _SCHEME.match(str(folder)):  # It is not repeated, since it may contain a password.
        raise BadInput("Parquet is written to a folder, not to a URL. Name a folder, then copy or mount it there.")
    extras.require("parquet")
    ledger = checkpoints.take(log).ledger
    began = moment(log.clock())
    if not ledger.isalnum():
        raise BadInput("The ledger's id is not one that runcard made, so it cannot name a file. Run `runcard verify`.")
    with outgoing(log, warn, progress) as source, ExitStack() as stack:
        # Files are put in place last to first, so `ledgers` is never newer than the views.
        files = {}
        for view, columns in {"ledgers": _LEDGERS, **ALL_COLUMNS}.items():
            files[view] = stack.enter_context(_written(folder / view, ledger, columns))
        head_hash = log.hash_at(source.head) or b""
        files["ledgers"].add([[source.head, head_hash.hex(), began, int(with_text)]])
        if _is_in_a_workspace(source.log, folder):
            warn(f"{folder} is inside a workspace, so unless it is ignored, its files invalidate verdicts there.")
        runs = source.runs()
        for run in progress(runs):
            for view, rows in source.values(run, with_text=with_text, columns=ALL_COLUMNS).items():
                files[view].add(rows)
    return len(runs), source.head


def _is_in_a_workspace(log: Log, folder: Path) -> bool:
    for name in runs_to_ask(log):
        workspace = recorded_workspace(log, name)
        if workspace and folder.resolve().is_relative_to(workspace.root):
            return True
    return False


class _File:
    def __init__(self, writer: Any, ledger: str) -> None:
        self._writer = writer
        self._ledger = ledger
        self._rows: list[list[object]] = []

    def add(self, rows: Iterable[list[object]]) -> None:
        self._rows += ([self._ledger, *row] for row in rows)
        if len(self._rows) >= ROWS_PER_GROUP:
            self.flush()

    def flush(self) -> None:
        import pyarrow

        if self._rows:
            columns = list(zip(*self._rows, strict=True))
            self._writer.write_table(pyarrow.table(columns, schema=self._writer.schema))
        self._rows = []


@contextmanager
def _written(folder: Path, ledger: str, columns: dict[str, type]) -> Iterator[_File]:
    """Types come from the views, never from the values, so an empty column fits beside any other ledger's."""
    import pyarrow.parquet

    schema = pyarrow.schema([(name, _TYPES[kind]) for name, kind in {"ledger": str, **columns}.items()])
    folder.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(folder, ledger)
    partial = folder / f".{ledger}.{os.getpid()}.swp"  # Hidden from readers and from scans.
    try:
        with partial.open("wb") as stream, pyarrow.parquet.ParquetWriter(stream, schema, compression="zstd") as writer:
            file = _File(writer, ledger)
            yield file
            file.flush()
        partial.replace(folder / f"{ledger}.parquet")
    finally:
        partial.unlink(missing_ok=True)


def _remove_abandoned(folder: Path, ledger: str) -> None:
    """A killed export's partial file could keep erased text. A ledger has one host, so its process id is local."""
    for partial in folder.glob(f".{ledger}.*.swp"):
        with suppress(ValueError, OverflowError, PermissionError):
            if not system.is_running(int(partial.name.split(".")[2])):
                partial.unlink(missing_ok=True)
