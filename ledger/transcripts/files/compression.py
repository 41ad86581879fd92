"""A file's bytes, decompressed if need be. The limits on the size of what an import reads are all here."""

from __future__ import annotations

import io
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ...base.errors import BadInput
from .looks import note

MAX_BYTES = 2 << 30  # After decompression. A session of several days takes a few hundred megabytes.
# Against the bytes read so far, so that a file that expands without end is stopped long before MAX_BYTES.
MAX_EXPANSION = 500
ALWAYS_ALLOWED_BYTES = 64 << 20

_BUFFER_BYTES = 64 << 10
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_GZIP_MAGIC = b"\x1f\x8b"


class Unpacked(io.RawIOBase):
    """Ends quietly, with `is_cut` set, where compressed data breaks off."""

    def __init__(self, path: Path, file: io.BufferedReader) -> None:
        self.is_cut = False
        self._path = path
        self._file = file
        self._total = 0
        self._stream: io.BufferedIOBase = file
        self._errors: tuple[type[Exception], ...] = ()
        if file.peek().startswith(_ZSTD_MAGIC):
            self._stream, self._errors = open_zstd(path, file)
        elif file.peek().startswith(_GZIP_MAGIC):
            import gzip
            import zlib

            self._stream = gzip.GzipFile(fileobj=file)
            self._errors = (EOFError, gzip.BadGzipFile, zlib.error)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = 0
        try:
            if not self.is_cut:
                size = self._stream.readinto1(buffer)
        except self._errors as error:
            if not self._total:
                raise BadInput(f"Cannot decompress {self._path}: {error}. Copy it again from its source.") from error
            self.is_cut = True
        self._total += size
        if self._total > ALWAYS_ALLOWED_BYTES:
            check_expansion(self._path, self._total, self._file.tell())
        return size


@contextmanager
def open_unpacked(path: Path) -> Iterator[io.BufferedReader[Unpacked]]:
    note(path)
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise BadInput(f"{path} is not a regular file. Name a transcript, or save the stream to a file first.")
        with within_memory(path), path.open("rb") as file:
            yield io.BufferedReader(Unpacked(path, file), _BUFFER_BYTES)
    except OSError as error:
        note(path, failed=not isinstance(error, FileNotFoundError))
        raise BadInput(f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions.") from error


def check_size(path: Path) -> None:
    """For a file that is to be read to its end. One that is too large is refused before it can fill the memory."""
    with suppress(OSError):  # Opening it reports the cause.
        size = path.stat().st_size
        check_expansion(path, size, size)


@contextmanager
def within_memory(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        note(path, failed=True)
        raise BadInput(f"There is not enough memory to read {path}. Allow more, or split the file.") from None


def check_expansion(path: Path, expanded_bytes: int, packed_bytes: int) -> None:
    limit = min(MAX_BYTES, max(ALWAYS_ALLOWED_BYTES, packed_bytes * MAX_EXPANSION))
    if expanded_bytes > limit:
        raise BadInput(
            f"{path} holds or expands to more than {limit >> 20} MiB of text, which is past the limit. "
            "Check that it is the right file, and if so, decompress it or split it at a line break."
        )


def open_zstd(path: Path, file: io.BufferedIOBase) -> tuple[io.BufferedIOBase, tuple[type[Exception], ...]]:
    try:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
    except ImportError as error:
        raise BadInput(f"This Python cannot read Zstandard. Run `zstd -d` on {path} first.") from error
    return zstd.ZstdFile(file), (EOFError, zstd.ZstdError)
