"""A file's bytes as UTF-8, whatever it was compressed or saved with."""

from __future__ import annotations

import codecs
import stat
import sys
from io import BufferedIOBase
from pathlib import Path

from ...base.errors import BadInput

MAX_BYTES = 2 << 30  # After decompression. A session of several days takes a few hundred megabytes.
# Against the bytes read so far, so that a file that expands without end is stopped long before MAX_BYTES.
MAX_EXPANSION = 500
ALWAYS_ALLOWED_BYTES = 64 << 20

ZIP = b"PK\x03\x04"

_CHUNK_BYTES = 4 << 20
_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"
_MARKS = (  # The UTF-32 marks come first, since one of them begins with a UTF-16 mark.
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# JSON opens with ASCII, so which of its first bytes are zero shows the byte order.
_UNMARKED: dict[tuple[bool, ...], str] = {
    (False, True, False, True): "utf-16-le",
    (True, False, True, False): "utf-16-be",
}


def read_utf8(path: Path, first_bytes: int | None = None) -> tuple[bytes, bool]:
    """The text of the file, or of its start, and whether a compressed stream broke off before its end."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BadInput(f"{path} is not a regular file. Name a transcript, or save the stream to a file first.")
        with path.open("rb") as file:
            magic = file.read(4)
            file.seek(0)
            if magic.startswith((_GZIP, _ZSTD)):
                data, broken = _decompress(path, file, magic, first_bytes)
            elif first_bytes is None and status.st_size > MAX_BYTES:
                raise _too_large(path, MAX_BYTES)
            else:
                data, broken = file.read(first_bytes), False
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadInput(f"Cannot read {path}: {cause}. Check the path and its permissions.") from error
    return _as_utf8(data), broken


def _decompress(path: Path, file: BufferedIOBase, magic: bytes, first_bytes: int | None) -> tuple[bytes, bool]:
    stream, errors = _open_gzip(file) if magic.startswith(_GZIP) else open_zstd(path, file)
    chunks: list[bytes] = []
    total = 0
    try:
        while (first_bytes is None or total < first_bytes) and (chunk := stream.read1(first_bytes or _CHUNK_BYTES)):
            chunks.append(chunk)
            total += len(chunk)
            check_expansion(path, total, file.tell())
    except errors as error:
        if not total:
            raise BadInput(f"Cannot decompress {path}: {error}. Copy it again from its source.") from error
        return b"".join(chunks), True
    return b"".join(chunks), False


def check_expansion(path: Path, expanded_bytes: int, packed_bytes: int) -> None:
    limit = min(MAX_BYTES, max(ALWAYS_ALLOWED_BYTES, packed_bytes * MAX_EXPANSION))
    if expanded_bytes > limit:
        raise _too_large(path, limit)


def _open_gzip(file: BufferedIOBase) -> tuple[BufferedIOBase, tuple[type[Exception], ...]]:
    import gzip
    import zlib

    return gzip.GzipFile(fileobj=file), (EOFError, gzip.BadGzipFile, zlib.error)


def open_zstd(path: Path, file: BufferedIOBase) -> tuple[BufferedIOBase, tuple[type[Exception], ...]]:
    try:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
    except ImportError as error:
        raise BadInput(f"This Python cannot read Zstandard. Run `zstd -d` on {path} first.") from error
    return zstd.ZstdFile(file), (EOFError, zstd.ZstdError)


def _too_large(path: Path, limit: int) -> BadInput:
    return BadInput(
        f"{path} holds or expands to more than {limit >> 20} MiB of text, which is past the limit. "
        "If it is a transcript, decompress it or split it at a line break."
    )


def _as_utf8(data: bytes) -> bytes:
    if data.startswith(ZIP):
        return data
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None:
        encoding = _UNMARKED.get(tuple(byte == 0 for byte in data[:4]))
    if encoding:
        data = data.decode(encoding, "replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    return data if b"\n" in data else data.replace(b"\r", b"\n")
