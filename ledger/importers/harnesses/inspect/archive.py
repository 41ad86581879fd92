"""The JSON entries of an `.eval` zip. They are unpacked here, since `zipfile` lacks Zstandard and a size limit."""

import struct
import zipfile
import zlib
from io import BytesIO
from pathlib import Path
from typing import Any

from ....base.errors import BadInput
from ....base.text import decode_text, parse_json
from ....transcripts.files.compression import check_expansion, open_zstd

_ZSTANDARD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")


class Archive:
    def __init__(self, path: Path, data: bytes) -> None:
        self._path = path
        self._data = data
        try:
            # An entry that is written again, as when a sample is rescored, replaces the earlier one.
            self._entries = {entry.filename: entry for entry in zipfile.ZipFile(BytesIO(data)).infolist()}
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise BadInput(f"{path} is a zip archive that is cut off or damaged. Copy it again.") from error
        self.names = list(self._entries)
        # No entry is unpacked past its declared size, so this bounds them all.
        check_expansion(path, sum(entry.file_size for entry in self._entries.values()), len(data))

    def read(self, name: str) -> Any:
        """An entry's value, or None if the entry is missing or damaged."""
        entry = self._entries.get(name)
        if entry is None:
            return None
        content = self._unpack(entry)
        if content is None or zlib.crc32(content) != entry.CRC:
            return None
        return parse_json(decode_text(content))

    def _unpack(self, entry: zipfile.ZipInfo) -> bytes | None:
        try:
            name_size, extra_size = _LOCAL_HEADER.unpack_from(self._data, entry.header_offset)
            start = entry.header_offset + _LOCAL_HEADER.size + name_size + extra_size
            packed = self._data[start : start + entry.compress_size]
            if entry.compress_type == zipfile.ZIP_STORED:
                return packed[: entry.file_size]
            if entry.compress_type == zipfile.ZIP_DEFLATED:
                return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, entry.file_size + 1)
        except (struct.error, zlib.error):
            return None
        if entry.compress_type != _ZSTANDARD:
            raise BadInput(
                f"{self._path} uses zip method {entry.compress_type}, which runcard cannot read. "
                "Convert it with `inspect log convert --to json`."
            )
        stream, errors = open_zstd(self._path, BytesIO(packed))
        try:
            return stream.read(entry.file_size + 1)
        except errors:
            return None
