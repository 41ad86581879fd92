"""Small files, as people and their editors leave them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

MAX_SMALL_FILE_BYTES = 4 << 20


def read_small(path: str | bytes) -> bytes:
    """Empty if there is no such file. It does not wait on a pipe that stands in the file's place."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.read(MAX_SMALL_FILE_BYTES) or b""
    except OSError:
        return b""


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[str]:
    """A private file to write, which then takes the place of `path` all at once.

    It is named as an editor's swap file is, so that a scan meanwhile does not take it for a change.
    """
    folder, name = os.path.split(path)
    partial = os.path.join(folder, f".{name}.{os.getpid()}.swp")
    try:
        os.close(os.open(partial, os.O_WRONLY | os.O_CREAT, 0o600))
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        yield partial
        os.replace(partial, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial)
